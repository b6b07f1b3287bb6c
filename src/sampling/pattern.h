/* The seeded, position-dependent data that every transfer carries, on the host's side.
 * backends/kernels.h makes the same words on the device. */
#ifndef BW_PATTERN_H
#define BW_PATTERN_H

#include <stdint.h>

/* A destination is poisoned with the complement, so that every byte of it starts wrong. */
#define BW_POISON UINT64_MAX

/* What a destination holds after its transfers: the pattern in the first `bytes` of every
 * `stride`, and the poison between. A kernel may have turned each word x into x * factor + addend.
 */
typedef struct {
    uint64_t seed, bytes, stride, factor, addend;
} bw_pattern;

/* `memory` holds the buffer's bytes from `offset` on. Offsets and lengths are multiples of 8. */
void bw_pattern_fill(void *memory, uint64_t offset, uint64_t bytes, uint64_t seed, uint64_t flip);
/* The same, past the CPU's caches where it can, so that the next transfer does not meet them. */
void bw_pattern_stream(void *memory, uint64_t offset, uint64_t bytes, uint64_t seed, uint64_t flip);
/* The seed under which the same words stand `bytes` further on. */
uint64_t bw_shifted_seed(uint64_t seed, uint64_t bytes);
/* The offset of the first wrong byte, or -1. */
int64_t bw_pattern_check(const void *memory, uint64_t offset, uint64_t bytes,
                         const bw_pattern *pattern);

/* Reads every byte, as fast as one thread can. */
void bw_read_all(const void *memory, uint64_t bytes);
/* Reads one byte in every `step`. */
void bw_read_every(const void *memory, uint64_t bytes, uint64_t step);
#endif
