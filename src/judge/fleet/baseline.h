/* The checks of a run against earlier ones. Pure functions. */
#ifndef BW_BASELINE_H
#define BW_BASELINE_H

#include "judge/health/checks.h"
#include "util/index.h"

typedef struct {
    const bw_run *run;
    const bw_result *row; /* NULL in the list of a host's runs */
    double seconds;       /* the run's start; 0 if it is unknown */
} bw_earlier;

typedef BW_LIST(bw_earlier) bw_earlier_list;

/* The usable rows of earlier runs, by GPU and by what they measure, and the runs by host. */
typedef struct {
    bool is_history;
    bw_index keys;
    BW_LIST(bw_earlier_list) lists;
} bw_baseline;

/* From a history, a GPU is compared with the median of its own newest earlier runs. Otherwise it is
 * compared with the first row that fits, which may be another host's. */
bw_baseline bw_index_baseline(bw_arena *arena, const bw_report *earlier, bool is_history);
/* Sets each row's change and fails a drop. Unless --device named some, it also fails the GPUs that
 * the run's host had before and has no more. */
void bw_check_baseline(bw_arena *arena, bw_run *run, const bw_baseline *baseline,
                       double tolerance_percent);

#endif
