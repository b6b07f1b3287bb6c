/* Times the driver's copies against staged ones, for each direction and size, and chooses. */
#ifndef BW_STAGE_CHOICE_H
#define BW_STAGE_CHOICE_H

#include <staging.h>
#include <stdbool.h>
#include <stddef.h>

/* How much of a copy the driver is to make and be timed for: none, a part, or all. */
size_t bw_bytes_for_driver(bool uploads, size_t bytes);

typedef struct {
    bool is_staged, uploads;
    size_t bytes; /* of the whole copy */
    uint64_t began;
    uint64_t driver_turns; /* by then */
    unsigned sharers;      /* copies that are made in the same way, with this one */
} bw_timing;

bw_timing bw_begin_timing(bool is_staged, bool uploads, size_t bytes);
/* So many bytes were moved; 0 after a failure. This also brings the totals up to date. */
void bw_end_timing(const bw_timing *timing, size_t moved_bytes, bw_staging_totals *totals);

#endif
