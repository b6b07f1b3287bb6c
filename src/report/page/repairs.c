/* The repair list, in words. */
#include "report/page/page.h"

#include <inttypes.h>

static const char *gpu_cell(bw_arena *arena, const bw_repair *repair) {
    if (repair->card < 0)
        return bw_or(repair->pci, "-");
    return repair->pci ? bw_format(arena, "%" PRId64 " (%s)", repair->card, repair->pci)
                       : bw_format(arena, "%" PRId64, repair->card);
}

static const char *files_text(bw_arena *arena, const bw_texts *files) {
    bw_texts quoted = {0};
    BW_EACH (file, *files)
        BW_PUSH(arena, quoted, bw_path_text(arena, *file));
    return bw_join(arena, &quoted, ", ");
}

static bw_repair_details describe(bw_arena *arena, const bw_repair *repair) {
    bool of_gpu = repair->card >= 0 || repair->pci;
    bw_repair_details details = {.heading = bw_format(arena, "%s: %s%s%s%s", repair->host,
                                                      of_gpu ? "GPU " : "",
                                                      of_gpu ? gpu_cell(arena, repair) : "",
                                                      repair->kind == BW_FAULTY_CARD ? " faulty: "
                                                      : of_gpu                       ? ": "
                                                                                     : "",
                                                      repair->detail),
                                 .lines = bw_sentences(arena, repair->advice),
                                 .retest = repair->retest};
    if (repair->files.count)
        BW_PUSH(arena, details.lines,
                bw_format(arena, "Open since %s, in %s",
                          bw_or(repair->first_seen, "an unknown time"),
                          files_text(arena, &repair->files)));
    return details;
}

/* Entries of one run that follow each other share what they have in common; the last one says it.
 */
static void drop_repeats(bw_repair_details *details, const bw_repair *repair,
                         const bw_repair *next) {
    if (next->run != repair->run || !repair->run)
        return;
    if (bw_is(next->retest, repair->retest))
        details->retest = NULL;
    if (bw_is(next->advice, repair->advice) && next->files.count == repair->files.count &&
        bw_is(next->first_seen, repair->first_seen))
        details->lines.count = 0;
}

static const char *clearing_text(bw_arena *arena, const bw_repair *repair) {
    return bw_format(arena, "GPU %s%s: %s", bw_is(repair->outcome, "passed") ? "" : "was ",
                     repair->outcome, bw_or(repair->cleared_by->file, "this run"));
}

static bw_section table_of(bw_arena *arena, const bw_repairs *repairs, bool cleared) {
    bw_section table = {.labels = 6};
    if (!repairs->count)
        return table;
    table.caption = bw_format(arena, "%zu %s fault%s", repairs->count, cleared ? "cleared" : "open",
                              bw_plural(repairs->count));
    BW_LINE(arena, &table, "host", "GPU", "slot", "serial", "problem",
            cleared ? "cleared by" : "action");
    BW_EACH (repair, *repairs)
        BW_LINE(arena, &table, repair->host, gpu_cell(arena, repair), bw_or(repair->slot, "-"),
                bw_or(repair->serial, "-"), repair->brief.problem,
                cleared ? clearing_text(arena, repair) : repair->brief.action);
    return table;
}

bw_repair_page bw_describe_repairs(bw_arena *arena, const bw_repair_list *list) {
    bw_repair_page page = {.open = table_of(arena, &list->open, false),
                           .cleared = table_of(arena, &list->cleared, true)};
    BW_EACH (repair, list->open) {
        bw_repair_details details = describe(arena, repair);
        if (repair + 1 < list->open.items + list->open.count)
            drop_repeats(&details, repair, repair + 1);
        BW_PUSH(arena, page.details, details);
    }
    return page;
}
