#include "judge/fleet/cluster.h"

#include "judge/fleet/open_faults.h"
#include "judge/fleet/slower.h"
#include "judge/fleet/trends.h"
#include "judge/fleet/versions.h"
#include "judge/health/checks.h"
#include "judge/thresholds.h"
#include "util/index.h"
#include "util/statistics.h"

#include <stdlib.h>
#include <string.h>

/* A shortfall, as a percentage, ranks between the first two and the rest. */
enum { WARNING = 0, FAILED_CHECK = 1, UNFINISHED = 101, MISSING, ERROR, INVALID };
#define FAULTY 50.0 /* a faulty GPU ranks as one at half the usual bandwidth, or lower */

/* What most nodes with GPUs of one name have. */
typedef struct {
    bw_reals card_counts, states, default_bytes;
} model;

typedef struct {
    bw_arena *arena;
    bw_index keys, names;
    BW_LIST(model) models;
    bw_versions versions;
    size_t runs_with_gpus;
    bw_reals newest_seconds; /* of each host */
    double usual_seconds, old_seconds;
    bw_problems problems; /* of the run that is being assessed */
    bw_problems outliers;
    bw_cluster cluster;
} survey;

static model *model_of(survey *s, const bw_device_record *card) {
    size_t number = bw_index_add(s->arena, &s->names, card->name);
    if (number >= s->models.count)
        BW_PUSH(s->arena, s->models, (model){0});
    return &s->models.items[number];
}

/* The size that bwtest chose for the GPU, which shrinks with its memory or the host's; or NaN. */
static double default_bytes(const bw_run *run, const bw_device_record *card) {
    BW_EACH (row, run->results)
        if (row->test == BW_TEST_BANDWIDTH && bw_row_of_card(run, row, card))
            return run->sizes_chosen_by == BW_BY_USER ? NAN : (double)row->bytes;
    return NAN;
}

static const bw_past *past_of(const survey *s, const bw_run *run) {
    return &s->cluster.present.pasts.items[run - s->cluster.present.report.runs.items];
}

static double believed_seconds(const survey *s, const bw_run *run) {
    return bw_believed_seconds(run, s->cluster.present.report.now);
}

static void count_in(survey *s, const bw_run *run) {
    const bw_past *past = past_of(s, run);
    size_t gpus = bw_count_gpus(past->whole);
    s->runs_with_gpus += gpus > 0;
    bw_count_versions(s->arena, &s->versions, run);
    if (past->newest && believed_seconds(s, run) > 0)
        BW_PUSH(s->arena, s->newest_seconds, bw_run_seconds(run));
    if (gpus && past->describes_host && bw_selects_every_card(run)) {
        model *same = model_of(s, past->whole->devices.items);
        BW_PUSH(s->arena, same->card_counts, (double)gpus);
    }
    BW_EACH (each, run->cards) {
        const bw_device_record *card = each->first;
        if (!bw_is_gpu(card) || card->past)
            continue;
        model *same = model_of(s, card);
        double bytes = default_bytes(run, card);
        s->cluster.states[card->health.state]++;
        BW_PUSH(s->arena, same->states, card->health.state);
        if (bw_known(bytes))
            BW_PUSH(s->arena, same->default_bytes, bytes);
    }
}

/* Leaves only the upper median, so that it is worked out once. */
static void keep_typical(bw_reals *values) {
    if (!values->count)
        return;
    values->items[0] =
        bw_quantile(values, floor((double)values->count / 2) / fmax((double)values->count - 1, 1));
    values->count = 1;
}

static double typical(const bw_reals *values) {
    return values->count ? round(values->items[0]) : NAN;
}

/* The link is no part of the key: a GPU in a bad slot is what the survey is for. */
static bw_group *group_of(survey *s, const bw_run *run, const bw_result *row) {
    bw_arena scratch = {0};
    const bw_device_record *device =
        bw_find_device(run, row->parts.count ? row->parts.items[0].device : row->device);
    bw_group group = {.name = device ? device->name : "unknown",
                      .backend = device ? device->backend : "unknown",
                      .example = row};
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

static bw_problem assess(survey *s, const bw_run *run, const bw_result *row) {
    bw_problem found = {.run = run, .row = row, .change_percent = NAN};
    BW_EACH (problem, s->problems) {
        if (problem->row != row)
            continue;
        bool invalid = problem->status == BW_EXIT_INVALID;
        found.text = invalid ? "INVALID" : bw_format(s->arena, "ERROR: %s", bw_or(row->reason, ""));
        found.severity = invalid ? INVALID : ERROR;
        return found;
    }
    if (!bw_usable(row) || bw_is_path_check(row))
        return found;
    const bw_group *group = group_of(s, run, row);
    double drop = bw_percent_slower(row->gb_per_s, group->median, row->spread_percent,
                                    group->scatter_percent);
    if (drop > 0) {
        found.change_percent = -drop;
        found.severity = FAILED_CHECK + drop * 0.99;
        found.text = bw_format(s->arena, "%s GB/s, %.0f%% below the median of %s GB/s",
                               bw_rate_text(s->arena, row->gb_per_s), drop,
                               bw_rate_text(s->arena, group->median));
        return found;
    }
    if (bw_has_finding_that(row, BW_OF_LINK) && !row->peer)
        found.text = "its bandwidth is normal for its model, but its link has a warning";
    found.severity = WARNING;
    return found;
}

static void keep_worse(bw_problem *kept, bw_problem found) {
    if (found.text && (!kept->text || found.severity > kept->severity))
        *kept = found;
}

static bw_problem about_run(const bw_run *run, const char *problem, double severity) {
    return (bw_problem){.run = run,
                        .text = problem,
                        .change_percent = NAN,
                        .severity = severity,
                        .grave = severity >= UNFINISHED};
}

static void add_trends(survey *s, const bw_run *run, const bw_device_record *card,
                       bw_problem *worst) {
    const bw_past *past = past_of(s, run);
    bw_trends trends = bw_find_trends(s->arena, past->cards[card - run->devices.items], past->whole,
                                      s->cluster.present.report.tolerance_percent);
    if (!trends.problems.count)
        return;
    const char *text = bw_join(s->arena, &trends.problems, "; ");
    if (!worst->text)
        *worst = about_run(run, text, FAILED_CHECK);
    else
        worst->text = bw_format(s->arena, "%s; %s", worst->text, text);
    worst->severity = fmax(worst->severity, FAILED_CHECK + trends.drop_percent * 0.99);
}

/* With `card` NULL, it is about the rows that belong to no one GPU. */
static void assess_card(survey *s, const bw_run *run, const bw_device_record *card) {
    bw_arena *arena = s->arena;
    bw_problem worst = {0};
    bw_texts ids = {0};
    if (card && bw_is_gpu(card)) {
        const bw_health *health = &card->health;
        const model *same = model_of(s, card);
        double bytes = default_bytes(run, card), usual = typical(&same->default_bytes);
        if (bytes < usual && !card->past)
            worst = about_run(
                run,
                bw_format(
                    arena,
                    "its default size shrank to %s where others of its model have %s, so it or the host is short of memory",
                    bw_size_text(arena, (uint64_t)fmax(bytes, 0)),
                    bw_size_text(arena, (uint64_t)usual)),
                FAILED_CHECK);
        if (health->state == BW_FAULTY ||
            (!card->spared.reason && !card->past && (double)health->state < typical(&same->states)))
            keep_worse(&worst,
                       about_run(run,
                                 bw_format(arena, "%s: %s", BW_NAME(health, state), health->reason),
                                 health->state == BW_FAULTY ? FAULTY : FAILED_CHECK));
    }
    BW_EACH (row, run->results)
        if (bw_row_of_card(run, row, card))
            keep_worse(&worst, assess(s, run, row));
    if (card && bw_is_gpu(card) && !card->past)
        add_trends(s, run, card, &worst);
    if (!worst.text)
        return;
    worst.card = card;
    worst.grave = worst.severity >= UNFINISHED || (card && card->health.state == BW_FAULTY);
    BW_EACH (problem, s->problems)
        worst.grave |= card && problem->failure && bw_same_card(problem->card, card);
    worst.pci = card ? card->pci : NULL;
    BW_EACH (row, run->results)
        BW_EACH (finding, row->findings)
            if (bw_row_of_card(run, row, card) &&
                bw_add_once(arena, &ids, bw_finding_name(finding)))
                BW_PUSH(arena, worst.findings, *finding);
    if (worst.row && card && card->health.state && card->health.state < BW_HEALTHY)
        worst.cause = bw_format(arena, "The GPU is %s: %s.", BW_NAME(&card->health, state),
                                card->health.reason);
    else if (worst.row && worst.row->findings.count && worst.row->verdict != BW_ERROR)
        worst.cause = worst.row->findings.items->message;
    BW_PUSH(arena, s->outliers, worst);
}

static const char *host_problem(survey *s, const bw_run *run) {
    const bw_past *past = past_of(s, run);
    size_t gpus = bw_count_gpus(past->whole);
    double usual = gpus ? typical(&model_of(s, past->whole->devices.items)->card_counts) : NAN;
    size_t hidden = 0;
    BW_EACH (gpu, run->unseen) {
        gpus += bw_is_missing(run, gpu); /* those are outliers themselves */
        hidden += gpu->hidden;
    }
    if (!bw_selects_every_card(run))
        return NULL;
    if (!gpus && 2 * s->runs_with_gpus >= s->cluster.present.report.runs.count)
        return "it has no GPU, and most hosts do";
    if ((double)gpus < usual)
        return bw_format(s->arena, "it has %zu GPU%s, and similar nodes have %.0f", gpus,
                         bw_plural(gpus), usual);
    if (gpus + hidden < past->most_gpus)
        return bw_format(s->arena, "it has %zu GPU%s, and had %zu before", gpus, bw_plural(gpus),
                         past->most_gpus);
    return NULL;
}

static bw_problem assess_run(survey *s, const bw_run *run, bool has_odd_card) {
    BW_EACH (problem, s->problems)
        if (!problem->failure && !problem->row && !(run->complete && run->results.count))
            return about_run(run, run->results.count ? problem->text : "nothing was measured",
                             UNFINISHED);
    const char *text = past_of(s, run)->describes_host ? host_problem(s, run) : NULL;
    if (text)
        return about_run(run, text, MISSING);
    BW_EACH (problem, s->problems) {
        if (!problem->failure || (has_odd_card && problem->failure->check == BW_CHECK_HEALTH))
            continue;
        bw_problem failed =
            about_run(run, bw_format(s->arena, "check failed: %s", problem->text), FAILED_CHECK);
        failed.grave = failed.implied = true;
        return failed;
    }
    return (bw_problem){0};
}

/* These are worth a look, though the GPUs may be healthy. */
static void add_differences(survey *s, const bw_run *run) {
    bw_odd_versions odd = bw_find_odd_versions(s->arena, &s->versions, run);
    BW_EACH (version, odd) {
        bw_problem found = about_run(run, version->problem, WARNING);
        found.card = version->card;
        found.pci = found.card ? found.card->pci : NULL;
        BW_PUSH(s->arena, s->outliers, found);
    }
    double seconds = believed_seconds(s, run);
    size_t spared = 0;
    BW_EACH (card, run->cards)
        spared += card->first->spared.reason && !card->first->past;
    if (spared && spared == bw_count_gpus(past_of(s, run)->whole))
        BW_PUSH(s->arena, s->outliers,
                about_run(run, "all its GPUs were in use, so none was tested", WARNING));
    if (run->time && seconds == 0)
        BW_PUSH(
            s->arena, s->outliers,
            about_run(
                run,
                bw_format(
                    s->arena,
                    "%s has an unreadable, ancient or future time ('%s'), so it clears no fault, and its own faults remain open until its file is moved away",
                    bw_or(run->file, "a run"), run->time),
                FAILED_CHECK));
    if (past_of(s, run)->newest && seconds > 0 && seconds < s->old_seconds)
        BW_PUSH(s->arena, s->outliers,
                about_run(run,
                          bw_format(s->arena,
                                    "its newest result is from %.10s, %.0f days before most hosts'",
                                    run->time, (s->usual_seconds - seconds) / 86400),
                          FAILED_CHECK));
}

static void find_outliers(survey *s, const bw_run *run) {
    size_t before = s->outliers.count;
    s->problems = bw_problems_of_run(s->arena, run);
    BW_EACH (card, run->cards)
        assess_card(s, run, card->first);
    assess_card(s, run, NULL);
    BW_EACH (gpu, run->unseen) {
        bw_problem missing =
            about_run(run, bw_format(s->arena, "unseen: %s", gpu->reason), MISSING);
        missing.pci = gpu->pci;

        if (bw_is_missing(run, gpu))
            BW_PUSH(s->arena, s->outliers, missing);
    }
    bw_problem whole = assess_run(s, run, s->outliers.count > before);
    if (whole.text)
        BW_PUSH(s->arena, s->outliers, whole);
    add_differences(s, run);
    for (size_t i = before; i < s->outliers.count; i++) {
        bw_problem *outlier = &s->outliers.items[i];
        BW_EACH (repair, s->cluster.repairs.open)
            outlier->implied |= (outlier->grave || outlier->card) &&
                                bw_repair_covers(repair, past_of(s, run)->whole, outlier);
    }
}

static int worst_first(const void *left, const void *right) {
    const bw_problem *a = left, *b = right;
    if (a->grave != b->grave)
        return a->grave ? -1 : 1;
    if (a->severity != b->severity)
        return a->severity < b->severity ? 1 : -1;
    int order = bw_compare_runs(a->run, b->run);
    return order ? order : strcmp(bw_or(a->pci, ""), bw_or(b->pci, ""));
}

bw_cluster bw_survey(bw_arena *arena, const bw_report *all) {
    survey s = {.arena = arena, .cluster.present = bw_find_present(arena, all)};
    const bw_report *report = &s.cluster.present.report;
    BW_EACH (run, report->runs) {
        count_in(&s, run);
        BW_EACH (row, run->results) {
            bw_group *group =
                bw_usable(row) && !bw_is_path_check(row) ? group_of(&s, run, row) : NULL;
            if (group)
                BW_PUSH(arena, group->gb_per_s, row->gb_per_s);
        }
    }
    BW_EACH (same, s.models) {
        keep_typical(&same->card_counts);
        keep_typical(&same->states);
        keep_typical(&same->default_bytes);
    }
    BW_EACH (group, s.cluster.groups) {
        group->median = bw_median(&group->gb_per_s);
        group->least = bw_quantile(&group->gb_per_s, 0);
        group->most = bw_quantile(&group->gb_per_s, 1);
        /* Judged from the faster half, which slow GPUs cannot widen. */
        double upper = 100 * (bw_quantile(&group->gb_per_s, 0.75) / group->median - 1);
        group->scatter_percent =
            fmax(report->tolerance_percent,
                 group->gb_per_s.count >= BW_SCATTER_LEAST_CARDS
                     ? fmin(BW_SCATTER_QUARTILES * upper, BW_SCATTER_MOST_PERCENT)
                     : 0);
    }
    s.usual_seconds = bw_median(&s.newest_seconds);
    s.old_seconds =
        s.usual_seconds -
        fmax(BW_OLD_RESULT_SECONDS,
             BW_SCATTER_QUARTILES * (bw_quantile(&s.newest_seconds, 0.75) - s.usual_seconds));
    s.cluster.problems = bw_list_problems(arena, report);
    s.cluster.repairs = bw_list_repairs(arena, &s.cluster.present, &s.cluster.problems);
    BW_EACH (run, report->runs)
        find_outliers(&s, run);
    if (s.outliers.items)
        qsort(s.outliers.items, s.outliers.count, sizeof(bw_problem), worst_first);

    BW_EACH (outlier, s.outliers) {
        outlier->kind = BW_OUTLIER;
        outlier->host = bw_run_name(arena, outlier->run);
        BW_PUSH(arena, s.cluster.problems, *outlier);
    }
    return s.cluster;
}
