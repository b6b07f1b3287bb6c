/* host-work: the thread that feeds the GPU does other work. Each place is advice of its own, except
 * where one known fix serves several. Such a fix also ends the waiting for a compiler's workers. */
#include "program/advice/kind.h"
#include "program/advice/known_work.h"

static const char *cause_of(bw_arena *arena, const bw_idle_entry *entry,
                            const bw_known_work *work) {
    if (work)
        return bw_format(arena, "The GPU is idle while %s.", work->what);
    if (entry->within)
        return bw_format(arena, "The GPU is idle while the CPU runs %s.", entry->within);
    if (entry->previous_site.file)
        return bw_format(arena, "The GPU is idle while the CPU works between %s and this call.",
                         bw_line_text(arena, &entry->previous_site));
    return "The GPU is idle while the CPU runs this line.";
}

/* After a wait for input, the first launch is in the same long gap, and is no work to move. */
static bool is_sliver(const bw_idle_entry *entry, double idle_seconds) {
    return entry->seconds < BW_SLIVER_SECONDS * (double)entry->count &&
           entry->seconds < BW_SLIVER_SHARE * idle_seconds;
}

static bool counts(const bw_idle_entry *entry, const bw_known_work *work, double idle_seconds) {
    if (!entry->recurs || !entry->site.file || entry->cause < BW_ON_CPU)
        return false;
    if (work)
        return work->change == BW_HOST_WORK;
    return entry->cause == BW_ON_CPU && !entry->is_warm_up && !is_sliver(entry, idle_seconds);
}

static void estimate(bw_arena *arena, const bw_idle_list *idle, bw_estimate_list *found) {
    double idle_seconds = 0;
    BW_EACH (entry, *idle)
        idle_seconds += entry->seconds;
    BW_EACH (entry, *idle) {
        const bw_known_work *work = bw_known_work_of(entry);
        bw_estimate *same = NULL;
        if (!counts(entry, work, idle_seconds))
            continue;
        BW_EACH (earlier, *found)
            same = work && earlier->fix == work->fix ? earlier : same;
        if (!same) {
            BW_PUSH(arena, *found,
                    ((bw_estimate){.cause = cause_of(arena, entry, work),
                                   .fix = work ? work->fix : NULL}));
            same = &found->items[found->count - 1];
        }
        bw_add_idle_time(arena, same, entry, entry->seconds);
    }
}

const bw_advice_kind bw_host_work = {
    .id = BW_HOST_WORK,
    .estimate_idle = estimate,
    .change = "Move this work to another thread or process, do it on the GPU, or do it less often",
};
