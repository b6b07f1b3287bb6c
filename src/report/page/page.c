#include "report/page/page.h"

#include "report/formats/formats.h"

#include <inttypes.h>

void bw_add_line(bw_arena *arena, bw_section *section, const char *const *cells, size_t count) {
    bw_texts line = {0};
    for (size_t i = 0; i < count; i++)
        BW_PUSH(arena, line, bw_or(cells[i], ""));
    BW_PUSH(arena, section->lines, line);
}

const char *bw_rate_cell(bw_arena *arena, const bw_result *row) {
    if (!bw_known(row->gb_per_s))
        return row->verdict == BW_ERROR ? BW_ERROR_MARK : "skipped";
    const char *rate = bw_rate_text(arena, row->gb_per_s);
    return bw_known(row->spread_percent) ? bw_format(arena, "%s ±%.0f%%", rate, row->spread_percent)
                                         : rate;
}

const char *bw_share_cell(bw_arena *arena, const bw_result *row) {
    double percent = bw_percent(row->gb_per_s / row->limit_gb_per_s);
    if (row->verdict == BW_INVALID)
        return BW_INVALID_MARK;
    return bw_known(percent) ? bw_format(arena, "%.0f%%", percent) : "-";
}

const char *bw_card_title(bw_arena *arena, const bw_device_record *device) {
    const char *title = device->card < 0
                            ? device->name
                            : bw_format(arena, "GPU %" PRId64 ": %s", device->card, device->name);
    return device->pci ? bw_format(arena, "%s (%s)", title, device->pci) : title;
}

const char *bw_link_text(bw_arena *arena, const bw_link *link, bool cpu) {
    const char *name = link->kind == BW_LINK_C2C ? "NVLink-C2C" : bw_link_name(arena, link);
    if (bw_known(link->limit_gb_per_s))
        return bw_format(arena, "%s%sat most %s GB/s per direction%s", bw_or(name, ""),
                         name ? ", " : "", bw_rate_text(arena, link->limit_gb_per_s),
                         link->source == BW_FROM_OPTION ? " (--link)"
                         : link->upper_bound            ? " (upper bound)"
                                                        : "");
    if (cpu)
        return "a CPU, with no link";
    if (link->kind == BW_LINK_SHARED)
        return "shares the host's memory, with no link";
    if (link->kind == BW_LINK_FABRIC)
        return "on Infinity Fabric, so no PCIe limit applies";
    if (link->kind == BW_LINK_C2C)
        return "on NVLink, so no PCIe limit applies";
    return link->source == BW_FROM_OPTION ? "no limit (--link)" : "link unknown, so no limit";
}

const char *bw_device_link_text(bw_arena *arena, const bw_device_record *device) {
    const char *text = bw_link_text(arena, &device->link, device->type == BW_CPU);
    const char *detected = bw_link_name(arena, &device->detected_link);
    return detected ? bw_format(arena, "%s; detected: %s", text, detected) : text;
}

const char *bw_hop_text(bw_arena *arena, const bw_hop *hop) {
    if (hop->generation < 0)
        return "unknown";
    const char *now = bw_pcie_text(arena, hop->generation, hop->width);
    if (hop->max_generation <= hop->generation && hop->max_width <= hop->width)
        return now;
    return bw_format(arena, "%s (capable of Gen%" PRId64 " x%" PRId64 ")", now, hop->max_generation,
                     hop->max_width);
}

static bool spans_cards(const bw_result *row) {
    return row->test == BW_TEST_CONCURRENT || row->test == BW_TEST_PEER || row->peer;
}

/* With `card` NULL, takes the rows whose device the run does not describe. */
static void add_card(bw_page *page, const bw_run *run, const bw_device_record *card) {
    bw_rows rows = {0};
    BW_EACH (row, run->results) {
        if (!spans_cards(row) && bw_row_of_card(run, row, card))
            BW_PUSH(page->arena, rows, row);
    }
    bw_section heading = {.title = "Other devices"};
    if (card)
        heading = (bw_section){.title = bw_card_title(page->arena, card),
                               .subtitle = bw_device_link_text(page->arena, card),
                               .link = bw_real_link(card),
                               .details = bw_card_details(page->arena, card)};
    if (card || rows.count)
        BW_PUSH(page->arena, page->sections, heading);
    bw_add_card_sections(page, run, &rows);
}

bw_page bw_make_page(bw_arena *arena, const bw_report *report) {
    bw_page page = {.arena = arena};
    if (!bw_is_single(report)) {
        bw_add_survey(&page, report);
        return page;
    }
    const bw_run *run = report->runs.items;
    page.subject = bw_format(arena, "%s%s%s", bw_run_name(arena, run), run->time ? ", " : "",
                             bw_or(run->time, ""));
    if (run->file) {
        bw_cluster cluster = bw_survey(arena, report);
        page.repairs = bw_describe_repairs(arena, &cluster.repairs);
    }
    page.cards = bw_list_cards(arena, run);
    page.footer = bw_footer(arena, run);
    if (run->program.framework)
        BW_PUSH(arena, page.sections, bw_program_section(arena, run));
    BW_EACH (card, run->cards)
        add_card(&page, run, card->first);
    add_card(&page, run, NULL);
    bw_rows concurrent = {0}, peer = {0}, soaked = {0};
    BW_EACH (row, run->results) {
        bw_rows *rows = row->test == BW_TEST_PEER ? &peer : row->peer ? &soaked : &concurrent;
        if (spans_cards(row))
            BW_PUSH(arena, *rows, row);
    }
    bw_add_concurrent_section(&page, &concurrent);
    bw_add_peer_sections(&page, &peer);
    bw_add_path_soak_section(&page, &soaked);
    bw_add_conclusion(&page, run);
    return page;
}
