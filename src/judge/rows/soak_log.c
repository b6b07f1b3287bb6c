#include "judge/rows/soak_log.h"

#include "judge/rows/shortfall.h"

#include <inttypes.h>

static void add_event(bw_soak_log *log, bw_event event, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

static void add_event(bw_soak_log *log, bw_event event, const char *format, ...) {
    if (log->counts[event.id]++ >= BW_MOST_EVENTS)
        return;
    va_list args;
    va_start(args, format);
    event.message = bw_vformat(log->arena, format, args);
    va_end(args);
    BW_PUSH(log->arena, log->events, event);
    /* A fall is known only once it has lasted. */
    for (bw_event *at = &log->events.items[log->events.count - 1];
         at > log->events.items && at[-1].seconds > event.seconds; at--) {
        at[0] = at[-1];
        at[-1] = event;
    }
}

static bw_event event_at(double seconds, bw_finding_id id) {
    return (bw_event){.seconds = seconds, .id = id, .offset = -1, .wrong_bits = -1};
}

void bw_log_wrong_transfer(bw_soak_log *log, double seconds, int64_t offset, bw_corruption wrong) {
    bw_event event = {seconds, BW_DATA_MISMATCH, .direction = wrong.direction, .offset = offset,
                      .wrong_bits = wrong.bits};
    if (wrong.bits < 0) {
        add_event(log, event, "a copy was corrupted from offset %" PRId64, offset);
        return;
    }
    add_event(log, event,
              "%s had %" PRId64 " flipped bit%s, from offset %" PRId64 " (0x%016" PRIx64
              " in that word)",
              wrong.direction == BW_H2D   ? "an upload"
              : wrong.direction == BW_D2H ? "a download"
                                          : "a round trip",
              wrong.bits, bw_plural((size_t)wrong.bits), offset, wrong.difference);
}

static void merge(bw_point *into, const bw_point *next) {
    double weight = next->span_seconds / (into->span_seconds + next->span_seconds);
    into->seconds = next->seconds;
    into->span_seconds += next->span_seconds;
    into->gb_per_s += weight * (next->gb_per_s - into->gb_per_s);
    into->h2d_gb_per_s += weight * (next->h2d_gb_per_s - into->h2d_gb_per_s);
    into->d2h_gb_per_s += weight * (next->d2h_gb_per_s - into->d2h_gb_per_s);
    into->min_gb_per_s = fmin(into->min_gb_per_s, next->min_gb_per_s);
    into->max_gb_per_s = fmax(into->max_gb_per_s, next->max_gb_per_s);
    into->generation = BW_MIN(into->generation, next->generation);
    into->width = BW_MIN(into->width, next->width);
    into->link_errors = next->link_errors;
    into->celsius = BW_MAX(into->celsius, next->celsius);
    into->watts = BW_MAX(into->watts, next->watts);
    if (!into->throttled || (next->throttled && into->throttled == BW_BY_POWER))
        into->throttled = next->throttled; /* the power cap is the least of them */
}

static void add_point(bw_soak_log *log, const bw_point *second) {
    if (log->seconds == (size_t)BW_MOST_POINTS << log->thinnings) {
        log->point_count /= 2;
        log->thinnings++;
        for (size_t i = 0; i < log->point_count; i++) {
            log->points[i] = log->points[2 * i];
            merge(&log->points[i], &log->points[2 * i + 1]);
        }
    }
    if (log->seconds % ((size_t)1 << log->thinnings))
        merge(&log->points[log->point_count - 1], second);
    else
        log->points[log->point_count++] = *second;
}

static void watch_link(bw_soak_log *log, const bw_point *second) {
    const bw_point *last = &log->last;
    bw_arena scratch = {0};
    if (log->seconds && last->width > 0 && second->width > 0 &&
        (second->generation != last->generation || second->width != last->width))
        add_event(log, event_at(second->seconds, BW_LINK_RETRAINED), "the link went from %s to %s",
                  bw_pcie_text(&scratch, last->generation, last->width),
                  bw_pcie_text(&scratch, second->generation, second->width));
    if (second->link_errors > BW_MAX(last->link_errors, 0))
        add_event(log, event_at(second->seconds, BW_LINK_ERRORS), "link errors rose");
    bw_arena_free(&scratch);
}

/* A fall is a stretch whose best second is well below an earlier stretch's worst. */
static void watch_rate(bw_soak_log *log, const bw_point *second) {
    size_t lasting =
        (size_t)fmin(fmax(log->duration_seconds / 4, BW_LEAST_LASTING_SECONDS), BW_LASTING_SECONDS);
    double least = INFINITY, most = 0;
    bw_arena scratch = {0};
    log->recent[log->seconds % lasting] = second->gb_per_s;
    if (log->seconds + 1 < lasting)
        return;
    for (size_t i = 0; i < lasting; i++) {
        least = fmin(least, log->recent[i]);
        most = fmax(most, log->recent[i]);
    }
    bool fallen = most < BW_UNSTEADY_RATIO * log->level_gb_per_s;
    if (fallen && !log->fallen)
        add_event(log, event_at(second->seconds - (double)lasting, BW_UNSTEADY),
                  "the bandwidth fell from %s to %s GB/s%s",
                  bw_rate_text(&scratch, log->level_gb_per_s), bw_rate_text(&scratch, most),
                  second->celsius < 0 ? ""
                                      : bw_format(&scratch, ", at %" PRId64 " C", second->celsius));
    log->fallen = fallen;
    log->level_gb_per_s = fmax(log->level_gb_per_s, least);
    bw_arena_free(&scratch);
}

void bw_log_second(bw_soak_log *log, bw_point second) {
    second.span_seconds = second.seconds - log->last.seconds;
    second.gb_per_s = second.min_gb_per_s = second.max_gb_per_s =
        second.h2d_gb_per_s + second.d2h_gb_per_s;
    add_point(log, &second);
    watch_link(log, &second);
    watch_rate(log, &second);
    log->last = second;
    log->seconds++;
}

/* "At 1:05 the link went from ... (3 times in all)"; NULL if there was no such event. */
static const char *first_event(bw_arena *arena, const bw_soak_log *log, bw_finding_id id) {
    BW_EACH (event, log->events)
        if (event->id == id)
            return bw_format(arena, "At %s %s%s.", bw_clock_text(arena, event->seconds),
                             event->message,
                             log->counts[id] > 1
                                 ? bw_format(arena, " (the first of %" PRIu64 ")", log->counts[id])
                                 : "");
    return NULL;
}

bw_reals bw_soak_times(bw_arena *arena, const bw_soak_log *log, bw_direction direction,
                       uint64_t bytes) {
    bw_reals seconds = {0};
    for (const bw_point *point = log->points; point < log->points + log->point_count; point++)
        BW_PUSH(arena, seconds,
                (double)bytes / 1e9 /
                    (direction == BW_H2D   ? point->h2d_gb_per_s
                     : direction == BW_D2H ? point->d2h_gb_per_s
                                           : point->gb_per_s));
    return seconds;
}

void bw_judge_soak(bw_arena *arena, const bw_soak_log *log, const bw_evidence *evidence,
                   const bw_link *link, bw_result *row) {
    const char *wrong = first_event(arena, log, BW_DATA_MISMATCH),
               *retrained = first_event(arena, log, BW_LINK_RETRAINED),
               *fell = first_event(arena, log, BW_UNSTEADY);
    bw_link_facts facts = bw_find_link_facts(arena, link, evidence->site);
    const char *advice = bw_signal_advice(&facts);
    if (retrained)
        bw_add_finding(arena, row, BW_LINK_RETRAINED,
                       "%s A healthy link does not retrain under load. %s", retrained, advice);
    if (fell)
        bw_add_finding(
            arena, row, BW_UNSTEADY,
            "%s Heat, a power limit or other work on the host could explain it; check the cooling, and what ran at that time.",
            fell);
    bw_judge(arena, row, evidence);
    BW_EACH (part, row->parts)
        row->first_bad_offset = BW_MAX(row->first_bad_offset, part->first_bad_offset);
    BW_EACH (finding, row->findings)
        if (finding->id == BW_DATA_MISMATCH)
            finding->message = bw_format(
                arena, "%s Look for ECC and PCIe errors in `dmesg`, and test the memory.", wrong);
    row->link_errors = log->last.link_errors < 0 ? -1 : BW_MAX(row->link_errors, 0);
    row->wrong_transfers = (int64_t)log->counts[BW_DATA_MISMATCH];
    row->series.items = (bw_point *)log->points;
    row->series.count = log->point_count;
    row->events.items = log->events.items;
    row->events.count = log->events.count;
}

double bw_worst_second(const bw_result *row) {
    double worst = NAN;
    BW_EACH (point, row->series)
        worst = fmin(worst, point->min_gb_per_s);
    return worst / row->gb_per_s;
}
