/* A soak's section, and the sentence on what it has shown. */
#include "judge/soak_log.h"
#include "report/page/page.h"

#include <inttypes.h>

void bw_add_soak_section(bw_page *page, const bw_result *row) {
    bw_arena *arena = page->arena;
    int64_t hottest = -1;
    double seconds = 0;
    BW_EACH (point, row->series) {
        hottest = BW_MAX(hottest, point->celsius);
        seconds = point->seconds;
    }
    bw_section section = {
        .caption = bw_format(arena, "Soak of %s through %s, in chunks of %s; median GB/s",
                             bw_clock_text(arena, seconds), row->device, bw_size_cell(arena, row)),
        .labels = 1,
        .soak = row->series.count ? row : NULL};
    BW_LINE(arena, &section, "direction", "rate", "of link");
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
        BW_PUSH(arena, section.remarks,
                bw_format(arena, "The card reached %" PRId64 " C.", hottest));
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
        errors += (double)BW_MAX(row->link_errors, 0);
        counted &= row->link_errors >= 0;
        worst = fmin(worst, bw_worst_second(row));
    }
    if (!(bytes > 0))
        return NULL;
    const char *data =
        wrong > 0 ? bw_format(arena, "with %.0f wrong transfer%s", wrong, wrong > 1 ? "s" : "")
                  : "without a wrong byte";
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
