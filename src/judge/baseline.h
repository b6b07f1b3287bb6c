/* The checks of a run against earlier ones. Pure functions. */
#ifndef BW_BASELINE_H
#define BW_BASELINE_H

#include "judge/checks.h"
#include "util/index.h"

typedef struct {
    const bw_run *run;
    const bw_result *row;
} bw_earlier_row;

/* The usable rows of earlier runs, by card and by what they measure. */
typedef struct {
    const bw_report *report;
    bw_index keys;
    BW_LIST(bw_earlier_row) rows;
} bw_baseline;

bw_baseline bw_index_baseline(bw_arena *arena, const bw_report *earlier);
/* Sets each row's change and fails a drop. Unless --device named some, it also fails the cards that
 * the run's host had before and has no more. */
void bw_check_baseline(bw_arena *arena, bw_run *run, const bw_baseline *baseline,
                       double tolerance_percent);

#endif
