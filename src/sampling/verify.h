/* Filling and checking allocations at memory speed, on the side that holds them. Every call waits
 * for its work. */
#ifndef BW_VERIFY_H
#define BW_VERIFY_H

#include "device/allocation.h"
#include "sampling/pattern.h"

typedef enum { BW_ON_HOST, BW_ON_DEVICE } bw_side;

/* Part of an allocation. Both are multiples of 8. */
typedef struct {
    uint64_t offset, bytes;
} bw_range;

/* Writes the pattern, xored with `flip`. An allocation filled on the host is left mapped, and what
 * lies before the range may be lost. */
bw_status bw_fill_on(bw_side side, bw_allocation *allocation, bw_range range, uint64_t seed,
                     uint64_t flip, bw_error *error);
/* Sets *bad to the offset of the first wrong byte, or to -1. BW_FAILED also stands for a check that
 * proved faulty itself. */
bw_status bw_check_on(bw_side side, bw_allocation *allocation, bw_range range,
                      const bw_pattern *pattern, int64_t *bad, bw_error *error);

/* The same on whichever side is faster, leaving the allocation ready for the device. */
bw_status bw_fill(bw_allocation *allocation, bw_range range, uint64_t seed, uint64_t flip,
                  bw_error *error);
bw_status bw_check(bw_allocation *allocation, bw_range range, const bw_pattern *pattern,
                   int64_t *bad, bw_error *error);
/* Fails unless the range holds what bw_fill wrote. After a mismatch, this tells a faulty fill from
 * a faulty transfer. */
bw_status bw_confirm_fill(bw_side side, bw_allocation *allocation, bw_range range, uint64_t seed,
                          uint64_t flip, bw_error *error);
bw_side bw_faster_side(const bw_allocation *allocation);

/* Copies the two words of the device's answer allocation to or from the device. */
bw_status bw_exchange_answer(struct bw_open_device *opened, bool to_device, uint32_t words[2],
                             bw_error *error);

#endif
