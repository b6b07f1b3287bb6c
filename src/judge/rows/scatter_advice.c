/* The advice that follows from the scatter test. */
#include "judge/rows/advice.h"
#include "judge/thresholds.h"

#include <stdlib.h>

static int by_piece(const void *left, const void *right) {
    const bw_result *a = *(const bw_result *const *)left, *b = *(const bw_result *const *)right;
    if (a->direction != b->direction)
        return a->direction > b->direction ? 1 : -1;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? 1 : -1;
    return a->method != b->method ? (a->method > b->method ? 1 : -1) : (a > b) - (a < b);
}

void bw_sort_scatter(bw_rows *rows) {
    qsort(rows->items, rows->count, sizeof(bw_result *), by_piece);
}

static const char *subject(bw_arena *arena, const bw_result *row) {
    return bw_format(arena, "%s %s", row->device, bw_direction_cell(arena, row));
}

/* The loop, unless another method is worth its trouble; NULL without a comparison. */
static const bw_result *winner(const bw_rows *alike) {
    const bw_result *best = NULL;
    BW_EACH (row, *alike) {
        bool counts = (*row)->method == BW_BY_COPY || (*row)->speedup >= BW_WORTHWHILE_SPEEDUP;
        if (counts && bw_usable(*row) && bw_known((*row)->speedup) &&
            (!best || (*row)->speedup > best->speedup))
            best = *row;
    }
    return alike->count > 1 ? best : NULL;
}

static const char *times(bw_arena *arena, double speedup) {
    return bw_format(arena, "%.*fx", speedup < 10, speedup);
}

void bw_advise_on_scatter(bw_arena *arena, bw_texts *remarks, const bw_rows *sorted) {
    bw_row_groups subjects = bw_group_rows(arena, sorted, subject);
    BW_EACH (rows, subjects) {
        bw_row_groups sizes = bw_group_rows(arena, rows, bw_size_cell);
        const char *advice = "";
        bw_method_id last = BW_NO_METHOD;
        BW_EACH (alike, sizes) {
            const bw_result *best = winner(alike);
            if (!best)
                continue;
            const char *opening =
                best->method == last
                    ? ","
                    : bw_format(arena, "%s %s at", last ? ";" : "",
                                best->method == BW_BY_COPY
                                    ? "one copy per piece will do"
                                    : bw_format(arena, "%s wins", BW_NAME(best, method)));
            advice = bw_format(arena, "%s%s %s%s", advice, opening, bw_size_cell(arena, best),
                               best->method == BW_BY_COPY
                                   ? ""
                                   : bw_format(arena, " (%s)", times(arena, best->speedup)));
            last = best->method;
        }
        if (last)
            BW_PUSH(arena, *remarks,
                    bw_format(arena, "%s:%s.", subject(arena, rows->items[0]), advice));
    }
}

const char *bw_scatter_summary(bw_arena *arena, const bw_run *run) {
    const bw_result *best = NULL;
    BW_EACH (row, run->results)
        if (row->test == BW_TEST_SCATTER && bw_usable(row) &&
            row->speedup > (best ? best->speedup : BW_WORTHWHILE_SPEEDUP))
            best = row;
    return best ? bw_format(arena, "For pieces of %s, %s is %s faster than one copy per piece.",
                            bw_size_cell(arena, best), bw_or(BW_NAME(best, method), "another way"),
                            times(arena, best->speedup))
                : NULL;
}
