/* The checks that a user asks for, and the exit status. Pure functions. */
#ifndef BW_CHECKS_H
#define BW_CHECKS_H

#include "model/exit_status.h"
#include "model/record.h"
#include "util/index.h"

/* The usable rows of earlier runs, by device and by what they measure. */
typedef struct {
    bw_index keys;
    bw_rows rows;
} bw_baseline;

bw_baseline bw_index_baseline(bw_arena *arena, const bw_report *earlier);
/* Sets each row's change, and adds to failed_checks. */
void bw_check_baseline(bw_arena *arena, bw_run *run, const bw_baseline *baseline,
                       double tolerance_percent);
/* For a run that selected every device: fails those that its host had before, and has no more. */
void bw_check_presence(bw_arena *arena, bw_run *run, const bw_report *earlier);
/* One of the two thresholds is NaN. Adds to failed_checks. */
void bw_check_minimum(bw_arena *arena, bw_run *run, double gb_per_s, double percent);

bw_exit bw_exit_status(const bw_report *report);

#endif
