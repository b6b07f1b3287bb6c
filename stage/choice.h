/* Times the driver's copies against staged ones, for each direction and size, and chooses. */
#ifndef BW_STAGE_CHOICE_H
#define BW_STAGE_CHOICE_H

#include <staging.h>
#include <stdbool.h>
#include <stddef.h>

/* How much of a copy the driver is to make and be timed for: none, a part, or all. */
size_t bw_bytes_for_driver(bool uploads, size_t bytes);
/* `part_bytes` of a copy of `bytes` took so long. These two also bring the totals up to date. */
void bw_note_driver_time(bool uploads, size_t bytes, size_t part_bytes, uint64_t nanoseconds,
                         bw_staging_totals *totals);
void bw_note_staged_time(bool uploads, size_t bytes, size_t part_bytes, uint64_t nanoseconds,
                         bw_staging_totals *totals);

#endif
