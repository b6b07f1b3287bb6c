/* What a GPU's earlier runs show, and its newest alone does not. */
#ifndef BW_TRENDS_H
#define BW_TRENDS_H

#include "judge/fleet/history.h"

typedef struct {
    bw_texts problems;
    double drop_percent; /* of a bandwidth that has fallen; or 0 */
} bw_trends;

/* `now` is the GPU's current run, and is in the history. */
bw_trends bw_find_trends(bw_arena *arena, const bw_card_history *history, const bw_run *now,
                         double tolerance_percent);

#endif
