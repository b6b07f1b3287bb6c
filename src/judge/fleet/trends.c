#include "judge/fleet/trends.h"

#include "judge/fleet/slower.h"
#include "judge/thresholds.h"
#include "util/statistics.h"

#include <inttypes.h>

static bool is_fair(const bw_sighting *seen, const bw_result *row) {
    return bw_is_pinned_copy(row) && bw_usable(row) && !bw_find_finding(row, BW_DEVICE_BUSY) &&
           bw_row_of_card(seen->run, row, seen->card);
}

static const char *backend_of(const bw_sighting *seen, const bw_result *row) {
    return bw_find_device(seen->run, row->device)->backend;
}

/* The upper quartile stands for the GPU at its best, so that a slow decline shows too. */
static void compare_rate(bw_arena *arena, const bw_card_history *history, const bw_sighting *now,
                         const bw_result *row, double tolerance_percent, bw_trends *worst) {
    bw_arena scratch = {0};
    bw_reals rates = {0}, steps = {0};
    const char *other_host = NULL;
    for (const bw_sighting *then = history->items; then < now; then++) {
        BW_EACH (earlier, then->run->results) {
            if (earlier->direction != row->direction || earlier->bytes != row->bytes ||
                !is_fair(then, earlier) || !bw_is(backend_of(then, earlier), backend_of(now, row)))
                continue;
            if (rates.count)
                BW_PUSH(&scratch, steps,
                        100 * fabs(earlier->gb_per_s / rates.items[rates.count - 1] - 1));
            BW_PUSH(&scratch, rates, earlier->gb_per_s);
            other_host = bw_is(then->run->host, now->run->host) ? other_host : then->run->host;
        }
    }
    double best = bw_quantile(&rates, 0.75),
           scatter = fmin(fmax(BW_HISTORY_STEPS * bw_median(&steps), 0), BW_SCATTER_MOST_PERCENT);
    double drop = bw_percent_slower(row->gb_per_s, best, row->spread_percent,
                                    fmax(tolerance_percent, scatter));
    if (drop > worst->drop_percent) {
        *worst = (bw_trends){.drop_percent = drop};
        BW_PUSH(arena, worst->problems,
                bw_format(arena,
                          "its bandwidth to the %s has fallen by %.0f%%, from %s to %s GB/s%s%s",
                          row->direction == BW_H2D ? "device" : "host", drop,
                          bw_rate_text(arena, best), bw_rate_text(arena, row->gb_per_s),
                          other_host ? ", and it was in " : "", bw_or(other_host, "")));
    }
    bw_arena_free(&scratch);
}

static int64_t total_of(const bw_sighting *seen, bool ecc, const char *name) {
    BW_EACH (counter, *(ecc ? &seen->card->ecc_counters : &seen->card->error_counters))
        if (bw_is(counter->name, name))
            return counter->after;
    return -1;
}

/* A total that is lower than the one before has started again from zero, after a boot. */
static const char *growth(bw_arena *arena, const bw_card_history *history, bool ecc,
                          const char *name) {
    const bw_sighting *last = &history->items[history->count - 1];
    int64_t rises = 0, errors = 0;
    size_t gaps = BW_MIN(history->count - 1, BW_GROWING_GAPS);
    for (const bw_sighting *seen = last - gaps; seen < last; seen++) {
        int64_t before = total_of(seen, ecc, name), after = total_of(seen + 1, ecc, name);
        if (before < 0 || after <= 0 || after == before)
            continue;
        rises++;
        errors += after > before ? after - before : after;
    }
    if (rises < BW_GROWING_RISES || errors < BW_GROWING_LEAST_ERRORS)
        return NULL;
    return bw_format(arena, "its %s error total '%s' keeps growing, by %" PRId64 " in %zu runs",
                     ecc ? "ECC" : "link", name, errors, gaps);
}

/* One fault of the signal moves several counters, so the first speaks for them. */
static void add_growth(bw_arena *arena, const bw_card_history *history, bool ecc,
                       bw_texts *problems) {
    const bw_device_record *card = history->items[history->count - 1].card;
    BW_EACH (counter, *(ecc ? &card->ecc_counters : &card->error_counters)) {
        const char *text =
            bw_counts_faults(counter->name) ? growth(arena, history, ecc, counter->name) : NULL;
        if (text) {
            BW_PUSH(arena, *problems, text);
            return;
        }
    }
}

bw_trends bw_find_trends(bw_arena *arena, const bw_card_history *history, const bw_run *now,
                         double tolerance_percent) {
    bw_trends trends = {0};
    const bw_sighting *seen = history->items;
    while (seen->run != now)
        seen++;
    BW_EACH (row, now->results)
        if (is_fair(seen, row))
            compare_rate(arena, history, seen, row, tolerance_percent, &trends);
    add_growth(arena, history, false, &trends.problems);
    add_growth(arena, history, true, &trends.problems);
    return trends;
}
