#include "judge/rows/overlap_spans.h"

#include <stdlib.h>

static int by_end(const void *a, const void *b) {
    double x = ((const bw_span *)a)->end_seconds, y = ((const bw_span *)b)->end_seconds;
    return (x > y) - (x < y);
}

static size_t engine(const bw_span *span, bool one_copy_engine) {
    return span->stage == BW_COMPUTE ? 1 : one_copy_engine || span->stage == BW_UPLOAD ? 0 : 2;
}

double bw_timeline_seconds(const bw_result *row) {
    double seconds = 0;
    BW_EACH (span, row->timeline)
        seconds = fmax(seconds, span->end_seconds);
    return seconds;
}

/* Walks from one start or end to the next. */
static double overlapped_seconds(const bw_result *row) {
    double total = 0;
    for (double now = 0;;) {
        double next = INFINITY;
        int running = 0;
        BW_EACH (span, row->timeline) {
            running += span->start_seconds <= now && now < span->end_seconds;
            if (span->end_seconds > now)
                next =
                    fmin(next, span->start_seconds > now ? span->start_seconds : span->end_seconds);
        }
        if (!bw_known(next))
            return total;
        total += running > 1 ? next - now : 0;
        now = next;
    }
}

void bw_settle_timeline(bw_result *row, bool one_copy_engine) {
    if (row->timeline.count == 0)
        return;
    double origin = INFINITY, free_at[BW_STAGES] = {0};
    qsort(row->timeline.items, row->timeline.count, sizeof(bw_span), by_end);
    BW_EACH (span, row->timeline)
        origin = fmin(origin, span->start_seconds);
    BW_EACH (span, row->timeline) {
        double *engine_free = &free_at[engine(span, one_copy_engine)];
        span->start_seconds = fmax(span->start_seconds - origin, *engine_free);
        span->end_seconds -= origin;
        *engine_free = span->end_seconds;
    }
    row->overlap_percent = 100 * overlapped_seconds(row) / bw_timeline_seconds(row);
}

double bw_ideal_speedup(const bw_result *serial) {
    double stages[BW_STAGES] = {0};
    BW_EACH (span, serial->timeline)
        stages[engine(span, false)] += span->end_seconds - span->start_seconds;
    double chunks = (double)serial->timeline.count / BW_STAGES;
    double total = stages[0] + stages[1] + stages[2];
    double longest = fmax(stages[0], fmax(stages[1], stages[2]));
    return total * chunks / (total + longest * (chunks - 1));
}
