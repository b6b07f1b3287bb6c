/* The sections of one GPU: each test's rows, with the backends side by side. */

#include "judge/rows/cost.h"
#include "report/page/page.h"

#include <inttypes.h>

#define CELL(name)                                                                                 \
    static const char *name(__attribute__((unused)) bw_arena *arena, const bw_result *row)

static const char *number(bw_arena *arena, double value, int decimals, const char *unit) {
    return bw_known(value) ? bw_format(arena, "%.*f%s", decimals, value, unit) : "-";
}

static const char *unless_invalid(const bw_result *row, const char *text) {
    return row->verdict == BW_INVALID ? BW_INVALID_MARK : text;
}

/* clang-format off */
CELL(test) { return BW_NAME(row, test); }
CELL(device) { return row->device; }
CELL(memory) { return BW_NAME(row, memory); }
CELL(method) { return BW_NAME(row, method); }
CELL(variant) { return row->variant; }
CELL(source) { return bw_or(row->variant, "pinned memory"); }
CELL(action) { return row->variant ? bw_format(arena, "%s, %s", method(arena, row), row->variant) : method(arena, row); }
CELL(reason) { return row->true_gb_per_s > 0 ? row->reason : NULL; }
CELL(speedup) { return unless_invalid(row, number(arena, row->speedup, 2, "x")); }
CELL(ideal) { return number(arena, row->ideal_speedup, 2, "x"); }
CELL(overlapped) { return number(arena, row->overlap_percent, 0, "%"); }
CELL(of_idle) { return unless_invalid(row, number(arena, 100 * row->gb_per_s / row->alone_gb_per_s, 0, "%")); }
CELL(load) { return number(arena, row->load_gb_per_s, 0, ""); }
CELL(pieces) { return bw_format(arena, "%" PRId64 " of %s", row->pieces, bw_size_cell(arena, row)); }
CELL(pages) { return row->numa_node < 0 ? "unknown" : bw_format(arena, "node %" PRId64, row->numa_node); }
CELL(true_rate) { return row->true_gb_per_s > 0 ? bw_rate_text(arena, row->true_gb_per_s) : "-"; }
/* clang-format on */

CELL(plain_rate) {
    return bw_known(row->gb_per_s) ? bw_rate_text(arena, row->gb_per_s) : bw_rate_cell(arena, row);
}

CELL(valid_rate) {
    return unless_invalid(row, plain_rate(arena, row));
}

CELL(duration) {
    return bw_known(row->seconds) ? bw_time_text(arena, row->seconds) : bw_rate_cell(arena, row);
}

CELL(p99) {
    return unless_invalid(row,
                          bw_known(row->p99_seconds) ? bw_time_text(arena, row->p99_seconds) : "-");
}

CELL(rate_or_cost) {
    return (row->method == BW_ALLOCATE ? duration : bw_rate_cell)(arena, row);
}

CELL(change) {
    return bw_known(row->change_percent) ? bw_format(arena, "%+.1f%%", row->change_percent) : "-";
}

typedef struct {
    const char *head; /* NULL for the backend's name */
    bw_row_text *text;
} column;

typedef struct {
    bw_test test;
    const char *caption; /* behind what the rows of a section have in common */
    bw_row_text *split;  /* gives that; NULL for one section */
    column labels[5], values[5];
    bool compares;
} view;

/* clang-format off */
static const view views[] = {
    {BW_TEST_BANDWIDTH, " per transfer; median GB/s", bw_size_cell,
     {{"memory", memory}, {"method", method}, {"direction", bw_direction_cell}},
     {{NULL, bw_rate_cell}, {"of link", bw_share_cell}}, true},
    {BW_TEST_LATENCY, "Latency: median and 99th percentile of one transfer", NULL,
     {{"memory", memory}, {"how", variant}, {"direction", bw_direction_cell}, {"size", bw_size_cell}},
     {{NULL, duration}, {"p99", p99}}, false},
    {BW_TEST_OVERLAP, " uploaded, computed on and downloaded, in chunks", bw_size_cell,
     {{"memory", memory}, {"issue", variant}},
     {{NULL, duration}, {"gain", speedup}, {"ideal", ideal}, {"overlap", overlapped}}, false},
    {BW_TEST_HOST, "CPU access: GB/s of one thread, or time; speed relative to pageable memory", NULL,
     {{"memory", memory}, {"action", action}, {"size", bw_size_cell}},
     {{NULL, rate_or_cost}, {"speed", speedup}}, false},
    {BW_TEST_SCATTER, "Scattered pieces: median GB/s, and the gain over one copy per piece", NULL,
     {{"direction", bw_direction_cell}, {"pieces", pieces}, {"method", method}},
     {{NULL, bw_rate_cell}, {"gain", speedup}}, false},
    {BW_TEST_CONTENTION, " pinned copy beside other work; median GB/s", bw_size_cell,
     {{"direction", bw_direction_cell}, {"beside", variant}},
     {{NULL, bw_rate_cell}, {"of idle", of_idle}, {"load", load}}, false},
    {BW_TEST_LOAD, " from a file to the GPU; median GB/s", bw_size_cell,
     {{"from", source}, {"method", method}}, {{NULL, bw_rate_cell}, {"of link", bw_share_cell}}, true},
    {BW_TEST_NUMA, " pinned copy from each NUMA node; median GB/s", bw_size_cell,
     {{"asked for", variant}, {"direction", bw_direction_cell}},
     {{NULL, bw_rate_cell}, {"of link", bw_share_cell}, {"pages on", pages}}, false},
    {BW_TEST_SELF_CHECK, ", with mistakes made on purpose; GB/s", device,
     {{"mistake", variant}},
     {{"false", plain_rate}, {"true", true_rate}, {"outcome", reason}}, false},
    {BW_NO_TEST, ": median GB/s", test, {{"test", bw_row_name}, {"size", bw_size_cell}},
     {{NULL, bw_rate_cell}, {"of link", bw_share_cell}}, false},
};
static const view sweep_view = {BW_TEST_BANDWIDTH, ": median GB/s by size", bw_row_name,
     {{"size", bw_size_cell}}, {{NULL, bw_rate_cell}, {"of link", bw_share_cell}}, true};
/* clang-format on */

typedef struct {
    bw_arena *arena;
    const view *view;
    bw_row_groups devices;
    bool changes;
    bw_section section;
} grid;

/* Three backends fit into 80 columns with their bare bandwidths, and the first one's share of the
 * link.
 */
static const column *values_of(const grid *g, size_t device) {
    static const column bare[][3] = {{{NULL, valid_rate}, {"of link", bw_share_cell}},
                                     {{NULL, valid_rate}}};
    return g->devices.count > 2 ? bare[device > 0] : g->view->values;
}

/* To the first device's bandwidth. */
static bool has_ratio(const grid *g, size_t device) {
    return g->view->compares && device > 0 && !g->changes;
}

/* `cells` holds each device's row, or NULL. */
static void add_line(grid *g, const bw_result **cells, const bw_result *any, bool is_part) {
    bw_texts line = {0};
    for (const column *c = g->view->labels; c->text; c++) {
        const char *text = bw_or(c->text(g->arena, any), "");
        BW_PUSH(g->arena, line,
                !is_part                       ? text
                : c->text == bw_direction_cell ? bw_format(g->arena, " %s", text)
                                               : "");
    }
    for (size_t i = 0; i < g->devices.count; i++) {
        for (const column *c = values_of(g, i); c->text; c++)
            BW_PUSH(g->arena, line, cells[i] ? bw_or(c->text(g->arena, cells[i]), "") : "");
        if (g->changes)
            BW_PUSH(g->arena, line, cells[i] && !is_part ? change(g->arena, cells[i]) : "");
        bool both = cells[0] && cells[i] && bw_usable(cells[0]) && bw_usable(cells[i]);
        if (has_ratio(g, i))
            BW_PUSH(g->arena, line,
                    both ? number(g->arena, cells[i]->gb_per_s / cells[0]->gb_per_s, 2, "") : "");
    }
    BW_PUSH(g->arena, g->section.lines, line);
}

/* Adds the line of rows that measure one thing, and with `parts` a line for each of theirs. */
static void add_lines(grid *g, const bw_rows *alike, bool parts) {
    for (size_t part = 0;; part++) {
        const bw_result **cells = bw_alloc(g->arena, g->devices.count, sizeof(bw_result *));
        const bw_result *any = NULL;
        BW_EACH (row, *alike)
            for (size_t i = 0; i < g->devices.count && part <= (*row)->parts.count; i++)
                if (bw_is((*row)->device, g->devices.items[i].items[0]->device))
                    any = cells[i] = part ? &(*row)->parts.items[part - 1] : *row;
        if (!any || (part && !parts))
            return;
        add_line(g, cells, any, part > 0);
    }
}

static void add_header(grid *g, const bw_run *run) {
    bw_texts line = {0};
    for (const column *c = g->view->labels; c->text; c++)
        BW_PUSH(g->arena, line, c->head);
    g->section.labels = line.count;
    BW_EACH (rows, g->devices) {
        const bw_device_record *record = bw_find_device(run, rows->items[0]->device);
        size_t i = (size_t)(rows - g->devices.items);
        for (const column *c = values_of(g, i); c->text; c++) {
            BW_PUSH(g->arena, line,
                    bw_or(c->head, record ? record->backend : rows->items[0]->device));
            g->section.ends_in_words = c->text == reason;
        }
        if (g->changes)
            BW_PUSH(g->arena, line, "change");
        if (has_ratio(g, i))
            BW_PUSH(g->arena, line, "ratio");
    }
    BW_PUSH(g->arena, g->section.lines, line);
}

static void add_remarks(bw_arena *arena, bw_section *section, const bw_result *row) {
    if (bw_known(row->plateau_gb_per_s) && row->near_plateau_bytes > 0 &&
        row->half_plateau_bytes > 0 && bw_known(row->fixed_seconds))
        BW_PUSH(
            arena, section->remarks,
            bw_format(
                arena,
                "%s: a transfer costs %s before its first byte. The plateau is %s GB/s; %s reaches 50%% of it, and %s 90%%.",
                row->device, bw_time_text(arena, row->fixed_seconds),
                bw_rate_text(arena, row->plateau_gb_per_s),
                bw_size_text(arena, (uint64_t)row->half_plateau_bytes),
                bw_size_text(arena, (uint64_t)row->near_plateau_bytes)));
    if (bw_known(row->break_even_transfers))
        BW_PUSH(arena, section->remarks,
                bw_format(arena, "%s: %s memory pays for itself after %.0f transfer%s of %s.",
                          row->device, bw_or(BW_NAME(row, memory), "this"),
                          row->break_even_transfers, row->break_even_transfers > 1 ? "s" : "",
                          bw_size_cell(arena, row)));
}

static void add_pinning_remark(bw_arena *arena, bw_section *section, const bw_rows *rows,
                               const bw_result *huge) {
    BW_EACH (row, *rows)
        if (bw_usable(*row) && bw_usable(huge) && (*row)->memory == BW_PINNED &&
            (*row)->method == BW_ALLOCATE && (*row)->bytes == huge->bytes &&
            bw_is((*row)->device, huge->device))
            BW_PUSH(
                arena, section->remarks,
                bw_format(
                    arena,
                    "%s: touching %s of huge pages from several threads, and then registering them, is %.1fx as fast as allocating pinned memory.",
                    huge->device, bw_size_cell(arena, huge), huge->gb_per_s / (*row)->gb_per_s));
}

static int64_t largest_size(const bw_run *run, const bw_result *like) {
    int64_t bytes = 0;
    BW_EACH (row, run->results)
        if (row->test == like->test && bw_is(row->device, like->device))
            bytes = BW_MAX(bytes, row->bytes);
    return bytes;
}

static void add_section(bw_page *page, const bw_run *run, const view *v, const bw_rows *rows) {
    bw_arena *arena = page->arena;
    grid g = {.arena = arena, .view = v, .devices = bw_group_rows(arena, rows, device)};
    g.section.caption =
        bw_format(arena, "%s%s", v->split ? v->split(arena, rows->items[0]) : "", v->caption);
    BW_EACH (row, *rows) {
        g.changes |= bw_known((*row)->change_percent);
        add_remarks(arena, &g.section, *row);
        if ((*row)->timeline.count)
            BW_PUSH(arena, g.section.timelines, *row);
    }
    add_header(&g, run);
    if (v->test == BW_TEST_SCATTER)
        bw_advise_on_scatter(arena, &g.section.remarks, rows);
    BW_EACH (own, g.devices)
        if (v->test == BW_TEST_NUMA)
            BW_PUSH(arena, g.section.remarks,
                    bw_format(arena, "%s: %s.", own->items[0]->device, bw_numa_advice(arena, own)));
    BW_EACH (own, g.devices)
        if (v->test == BW_TEST_LOAD && bw_load_advice(arena, own))
            BW_PUSH(arena, g.section.remarks,
                    bw_format(arena, "%s: %s", own->items[0]->device, bw_load_advice(arena, own)));
    BW_EACH (own, g.devices)
        if (v->test == BW_TEST_LOAD && bw_file_cost(arena, run, own) &&
            own->items[0]->bytes == largest_size(run, own->items[0]))
            BW_PUSH(
                arena, g.section.remarks,
                bw_format(arena, "%s: %s", own->items[0]->device, bw_file_cost(arena, run, own)));
    BW_EACH (row, *rows)
        if (bw_is((*row)->variant, BW_VARIANT_HUGE))
            add_pinning_remark(arena, &g.section, rows, *row);
    bw_row_groups lines = bw_group_rows(arena, rows, bw_row_key);
    BW_EACH (alike, lines) {
        add_lines(&g, alike, v != &sweep_view);
        BW_EACH (row, *alike)
            if (v == views && bw_known((*row)->gb_per_s) &&
                ((*row)->direction == BW_H2D || (*row)->direction == BW_D2H))
                BW_PUSH(arena, g.section.bars, *row);
    }
    BW_EACH (curve, g.devices)
        if (v == &sweep_view)
            BW_PUSH(arena, g.section.curves, *curve);
    BW_PUSH(arena, page->sections, g.section);
}

static void add_fitting_sections(bw_page *page, const bw_run *run, const view *v,
                                 const bw_rows *rows) {
    bw_row_groups devices = bw_group_rows(page->arena, rows, device);
    if (v->compares || devices.count <= 2) {
        add_section(page, run, v, rows);
        return;
    }
    BW_EACH (own, devices)
        add_section(page, run, v, own);
}

void bw_add_card_sections(bw_page *page, const bw_run *run, const bw_rows *rows) {
    bw_row_groups tests = bw_group_rows(page->arena, rows, test);
    BW_EACH (of_test, tests) {
        if (of_test->items[0]->test == BW_TEST_SOAK) {
            BW_EACH (row, *of_test)
                bw_add_soak_section(page, *row);
            continue;
        }
        const view *v = views;
        while (v->test && v->test != of_test->items[0]->test)
            v++;
        if (v == views && bw_is_sweep(page->arena, of_test))
            v = &sweep_view;
        bw_row_groups sections = bw_group_rows(page->arena, of_test, v->split ? v->split : test);
        BW_EACH (section, sections)
            if (v->test == BW_TEST_SCATTER)
                bw_sort_scatter(section);
        BW_EACH (section, sections)
            add_fitting_sections(page, run, v, section);
    }
}
