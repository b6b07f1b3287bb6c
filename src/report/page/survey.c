/* The page for many runs: its hosts, and GPUs of one model side by side. */
#include "judge/fleet/cluster.h"
#include "report/page/page.h"
#include "util/index.h"

static void add_groups(bw_page *page, const bw_cluster *cluster) {
    bw_arena *arena = page->arena;
    bw_index titles = {0};
    BW_EACH (group, cluster->groups) {
        const char *title = bw_format(arena, "%s, through %s", group->name, group->backend);
        size_t number = bw_index_add(arena, &titles, title);
        if (number >= page->sections.count) {
            bw_section section = {
                .title = title, .caption = "GB/s across GPUs of this model", .labels = 1};
            BW_LINE(arena, &section, "test", "size", "GPUs", "lowest", "median", "highest");
            BW_PUSH(arena, page->sections, section);
        }
        BW_LINE(arena, &page->sections.items[number], bw_row_name(arena, group->example),
                bw_size_cell(arena, group->example), bw_format(arena, "%zu", group->gb_per_s.count),
                bw_rate_text(arena, group->least), bw_rate_text(arena, group->median),
                bw_rate_text(arena, group->most));
        BW_PUSH(arena, page->sections.items[number].groups, group);
    }
}

const char *bw_outlier_text(bw_arena *arena, const bw_problem *outlier) {
    return outlier->row
               ? bw_format(arena, "%s: %s", bw_row_label(arena, outlier->row), outlier->text)
               : outlier->text;
}

static const char *counted(bw_arena *arena, size_t count, const char *noun, const char *rest) {
    return count ? bw_format(arena, " %zu %s%s%s.", count, noun, bw_plural(count), rest) : "";
}

void bw_add_survey(bw_page *page, const bw_report *report) {
    bw_arena *arena = page->arena;
    bw_cluster cluster = bw_survey(arena, report);
    const bw_report *present = &cluster.present.report;
    size_t runs = report->runs.count, invalid = 0,
           outliers = bw_outliers_among(cluster.problems).count;
    add_groups(page, &cluster);
    BW_EACH (run, report->runs) {
        bw_section section =
            run->program.framework ? bw_program_section(arena, run) : (bw_section){0};
        section.title = bw_run_name(arena, run);
        section.subtitle = section.program ? bw_program_summary(arena, &run->program) : NULL;
        if (section.program)
            BW_PUSH(arena, page->sections, section);
    }
    page->repairs = bw_describe_repairs(arena, &cluster.repairs);
    bw_add_hosts(page, &cluster);
    BW_EACH (file, report->unreadable)
        BW_PUSH(arena, page->notices, ((bw_notice){"unreadable", *file, BW_ALARM, false}));
    BW_EACH (run, present->runs)
        BW_EACH (row, run->results)
            invalid += bw_is_invalid(row);

    page->subject = bw_format(arena, "%zu run%s", runs, bw_plural(runs));
    page->summary =
        bw_format(arena, "%s, %zu outlier%s.%s%s%s%s%s %s.", page->subject, outliers,
                  bw_plural(outliers), counted(arena, cluster.repairs.open.count, "open fault", ""),
                  counted(arena, runs - present->runs.count, "older run", " served as history"),
                  counted(arena, report->missing_hosts.count, "host", " gave no result"),
                  counted(arena, invalid, BW_INVALID_MARK " result", ""),
                  counted(arena, report->unreadable.count, "file", " could not be read"),
                  bw_states_text(arena, cluster.states));
    BW_EACH (notice, page->notices)
        page->tone = BW_MAX(page->tone, notice->tone);
}
