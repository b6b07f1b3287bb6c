#include "judge/cluster.h"

#include "judge/thresholds.h"
#include "util/index.h"
#include "util/statistics.h"

#include <stdlib.h>

/* A shortfall, as a percentage, ranks between these. */
enum { WARNING = 0, FAILED_CHECK = 1, UNFINISHED = 101, ERROR = 102, INVALID = 103 };

typedef struct {
    bw_arena *arena;
    bw_index keys;
    bw_cluster cluster;
} survey;

/* The link is no part of the key: a card in a bad slot is what the survey is for. */
static bw_group *group_of(survey *s, const bw_run *run, const bw_result *row) {
    bw_arena scratch = {0};
    const bw_device_record *device =
        bw_find_device(run, row->parts.count ? row->parts.items[0].device : row->device);
    bw_group group = {.name = device ? device->name : "unknown",
                      .backend = device ? device->backend : "unknown",
                      .like = row};
    size_t number;
    const char *key = bw_format(&scratch, "%s/%s/%zu/%s", group.name, group.backend,
                                row->parts.count, bw_row_key(&scratch, row));
    if (!bw_index_find(&s->keys, key, &number)) {
        number = bw_index_add(s->arena, &s->keys, bw_format(s->arena, "%s", key));
        BW_PUSH(s->arena, s->cluster.groups, group);
    }
    bw_arena_free(&scratch);
    return &s->cluster.groups.items[number];
}

static bw_outlier assess(survey *s, const bw_run *run, const bw_result *row) {
    bw_outlier found = {.run = run, .row = row, .change_percent = NAN};
    bool invalid = bw_is_false(row);
    if (invalid || row->verdict == BW_ERROR) {
        found.problem =
            invalid ? "INVALID" : bw_format(s->arena, "ERROR: %s", bw_or(row->reason, ""));
        found.severity = invalid ? INVALID : ERROR;
        return found;
    }
    if (!bw_usable(row))
        return found;
    const bw_group *group = group_of(s, run, row);
    double drop = 100 * (1 - row->gb_per_s / group->median);
    if (drop > fmax(group->scatter_percent, row->spread_percent)) {
        found.change_percent = -drop;
        found.severity = FAILED_CHECK + drop * 0.99;
        found.problem = bw_format(s->arena, "%s GB/s, %.0f%% below the median of %s",
                                  bw_rate_text(s->arena, row->gb_per_s), drop,
                                  bw_rate_text(s->arena, group->median));
        return found;
    }
    if (bw_has_finding_that(row, BW_OF_LINK))
        found.problem = "no slower than its like, but its link needs a look";
    found.severity = WARNING;
    return found;
}

static void gather_findings(bw_arena *arena, bw_outlier *outlier) {
    bw_texts ids = {0};
    BW_EACH (row, outlier->run->results)
        BW_EACH (finding, row->findings)
            if (bw_is(row->device, outlier->row->device) &&
                bw_add_once(arena, &ids, bw_finding_name(finding)))
                BW_PUSH(arena, outlier->findings, *finding);
}

static void find_outliers(survey *s, const bw_run *run) {
    size_t first = s->cluster.outliers.count;
    BW_EACH (row, run->results) {
        bw_outlier found = assess(s, run, row);
        if (!found.problem)
            continue;
        size_t at = first;
        while (at < s->cluster.outliers.count &&
               !bw_is(s->cluster.outliers.items[at].row->device, row->device))
            at++;
        if (at == s->cluster.outliers.count)
            BW_PUSH(s->arena, s->cluster.outliers, found);
        else if (found.severity > s->cluster.outliers.items[at].severity)
            s->cluster.outliers.items[at] = found;
    }
    for (size_t at = first; at < s->cluster.outliers.count; at++)
        gather_findings(s->arena, &s->cluster.outliers.items[at]);

    bw_outlier whole = {.run = run, .change_percent = NAN, .severity = UNFINISHED};
    if (run->results.count == 0 || !run->complete) {
        whole.problem = run->results.count ? "the run is incomplete" : "nothing was measured";
    } else if (run->failed_checks.count) {
        whole.problem = bw_format(s->arena, "check failed: %s", run->failed_checks.items[0]);
        whole.severity = FAILED_CHECK;
    }
    if (whole.problem)
        BW_PUSH(s->arena, s->cluster.outliers, whole);
}

static int worst_first(const void *left, const void *right) {
    const bw_outlier *a = left, *b = right;
    if (a->severity != b->severity)
        return a->severity < b->severity ? 1 : -1;
    return a->run != b->run ? (a->run > b->run ? 1 : -1) : (a->row > b->row) - (a->row < b->row);
}

bw_cluster bw_survey(bw_arena *arena, const bw_report *report) {
    survey s = {.arena = arena};
    BW_EACH (run, report->runs) {
        BW_EACH (row, run->results) {
            bw_group *group = bw_usable(row) ? group_of(&s, run, row) : NULL;
            if (group)
                BW_PUSH(arena, group->gb_per_s, row->gb_per_s);
        }
    }
    BW_EACH (group, s.cluster.groups) {
        group->median = bw_median(&group->gb_per_s);
        group->least = bw_quantile(&group->gb_per_s, 0);
        group->most = bw_quantile(&group->gb_per_s, 1);
        /* Judged from the faster half, which slow cards cannot widen. */
        double upper = 100 * (bw_quantile(&group->gb_per_s, 0.75) / group->median - 1);
        group->scatter_percent =
            fmax(report->tolerance_percent,
                 group->gb_per_s.count >= BW_SCATTER_LEAST_CARDS
                     ? fmin(BW_SCATTER_QUARTILES * upper, BW_SCATTER_MOST_PERCENT)
                     : 0);
    }
    BW_EACH (run, report->runs)
        find_outliers(&s, run);
    if (s.cluster.outliers.items)
        qsort(s.cluster.outliers.items, s.cluster.outliers.count, sizeof(bw_outlier), worst_first);
    return s.cluster;
}
