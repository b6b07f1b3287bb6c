/* A soak's section, and the sentence on what it has shown. */
#include "judge/health/facts.h"
#include "judge/rows/soak_log.h"
#include "report/page/page.h"

#include <inttypes.h>

void bw_add_soak_section(bw_page *page, const bw_result *row) {
    bw_arena *arena = page->arena;
    int64_t hottest = -1, most_watts = -1;
    double seconds = 0;
    bw_texts throttled = {0};
    BW_EACH (point, row->series) {
        hottest = BW_MAX(hottest, point->celsius);
        most_watts = BW_MAX(most_watts, point->watts);
        seconds = point->seconds;
        if (point->throttled)
            bw_add_once(arena, &throttled, BW_NAME(point, throttled));
    }
    bw_section section = {
        .caption = bw_format(arena, "Soak test of %s through %s, in chunks of %s; median GB/s",
                             bw_clock_text(arena, seconds), row->device, bw_size_cell(arena, row)),
        .labels = 1,
        .soak = row->series.count ? row : NULL};
    BW_LINE(arena, &section, "direction", "bandwidth", "of link");
    BW_LINE(arena, &section, bw_direction_cell(arena, row), bw_rate_cell(arena, row),
            bw_share_cell(arena, row));
    BW_EACH (part, row->parts)
        BW_LINE(arena, &section, bw_format(arena, " %s", bw_direction_cell(arena, part)),
                bw_rate_cell(arena, part), bw_share_cell(arena, part));
    BW_EACH (event, row->events) {
        const bw_event *first = row->events.items;
        while (first->id != event->id)
            first++;
        if (event->id != BW_LINK_ERRORS || event == first) /* the chart marks the rest */
            BW_PUSH(
                arena, section.remarks,
                bw_format(arena, "%s  %s", bw_clock_text(arena, event->seconds), event->message));
    }
    if (hottest >= 0)
        BW_PUSH(
            arena, section.remarks,
            bw_format(arena, "The GPU reached %" PRId64 " C%s.", hottest,
                      most_watts < 0 ? "" : bw_format(arena, " and %" PRId64 " W", most_watts)));
    if (throttled.count)
        BW_PUSH(arena, section.remarks,
                bw_format(arena, "Its clocks were throttled by %s.",
                          bw_join(arena, &throttled, " and ")));
    BW_PUSH(arena, page->sections, section);
}

void bw_add_path_soak_section(bw_page *page, const bw_rows *rows) {
    bw_arena *arena = page->arena;
    bw_section section = {
        .title = "Peer-to-peer soak test", .caption = "Bidirectional; median GB/s", .labels = 2};
    BW_LINE(arena, &section, "GPU", "peer", "bandwidth", "of link", "checked", "corrupted");
    BW_EACH (item, *rows) {
        const bw_result *row = *item;
        bool began = row->checked_bytes >= 0;
        if (row->verdict != BW_SKIPPED)
            BW_LINE(arena, &section, row->device, row->peer, bw_rate_cell(arena, row),
                    bw_share_cell(arena, row),
                    began ? bw_volume_text(arena, (double)row->checked_bytes) : NULL,
                    began ? bw_format(arena, "%" PRId64, row->wrong_transfers) : NULL);
    }
    if (section.lines.count > 1)
        BW_PUSH(arena, page->sections, section);
}

const char *bw_soak_summary(bw_arena *arena, const bw_run *run) {
    double bytes = 0, wrong = 0, errors = 0, worst = NAN;
    bool counted = true;
    BW_EACH (row, run->results) {
        if (row->checked_bytes < 0)
            continue;
        bytes += (double)row->checked_bytes;
        wrong += (double)BW_MAX(row->wrong_transfers, 0);
        counted &= row->link_errors >= 0 || row->peer;
        if (!bw_find_finding(row, BW_DEVICE_BUSY))
            worst = fmin(worst, bw_worst_second(row));
    }
    if (!(bytes > 0))
        return NULL;
    BW_EACH (card, run->cards) {
        bw_card_facts facts = bw_find_card_facts(arena, run, card->first);
        errors += facts.link_errors + facts.nvlinks.replays + facts.nvlinks.recoveries;
    }
    const char *data =
        wrong > 0 ? bw_format(arena, "with %.0f corrupted transfer%s", wrong, wrong > 1 ? "s" : "")
                  : "without data corruption";
    const char *link =
        errors > 0  ? bw_format(arena, ", %s %.0f link error%s", wrong > 0 ? "and" : "but with",
                                errors, errors > 1 ? "s" : "")
        : !counted  ? " (link errors could not be counted)"
        : wrong > 0 ? " and no link error"
                    : " or a link error";
    return bw_format(arena, "%s crossed %s%s%s.", bw_volume_text(arena, bytes), data, link,
                     bw_known(worst)
                         ? bw_format(arena, "; the worst second was %.0f%% of the median",
                                     floor(100 * worst + 0.05))
                         : "");
}
