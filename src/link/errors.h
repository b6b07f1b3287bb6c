/* The error counters of a GPU's path: its driver's, and AER's on every hop. */
#ifndef BW_ERRORS_H
#define BW_ERRORS_H

#include "link/telemetry.h"

#define BW_AER_COUNTERS 3
#define BW_ERROR_COUNTERS (BW_READINGS - BW_READ_REPLAYS + BW_AER_COUNTERS)

typedef struct {
    int64_t counts[BW_ERROR_COUNTERS]; /* -1 where there is no such counter */
} bw_error_counts;

bw_error_counts bw_read_errors(const char *sysfs, const bw_path *path, bw_telemetry telemetry);
/* One bad packet raises several counters, so this is the largest rise of those that mean one. */
uint64_t bw_errors_between(const bw_error_counts *before, const bw_error_counts *after);
bw_error_counters bw_list_errors(bw_arena *arena, const bw_error_counts *before,
                                 const bw_error_counts *after);

#endif
