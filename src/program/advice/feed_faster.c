/* feed-faster: the thread that feeds the GPU runs in a data loader, or waits for one. */
#include "program/advice/kind.h"
#include "program/advice/known_work.h"

static void estimate(bw_arena *arena, const bw_idle_list *idle, bw_estimate_list *found) {
    bw_estimate all = {0};
    double waiting = 0;
    BW_EACH (entry, *idle) {
        if (entry->cause < BW_ON_CPU || !bw_calls_for(entry, BW_FEED_FASTER))
            continue;
        bw_add_idle_time(arena, &all, entry, entry->seconds);
        waiting += entry->cause == BW_BLOCKED ? entry->seconds : 0;
    }
    all.cause = 2 * waiting > all.seconds
                    ? "The GPU is idle while the program waits for its data loader."
                    : "The GPU is idle while the thread that feeds it loads data.";
    BW_PUSH(arena, *found, all);
}

const bw_advice_kind bw_feed_faster = {
    .id = BW_FEED_FASTER,
    .estimate_idle = estimate,
    .change = "Load the next batches in more worker processes, or make decoding cheaper",
    .code =
        {.pytorch =
             "raise `num_workers` of the DataLoader towards the number of CPUs, and pass `persistent_workers=True`"},
};
