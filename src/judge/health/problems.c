#include "judge/health/problems.h"

#include "judge/health/checks.h"

#include <stdlib.h>

/* Where bwtest could not ask for the GPUs, their absence says nothing about them. `pci` may be
 * NULL, for any GPU. */
static bool is_only_unproven(const bw_run *run, const char *pci) {
    BW_EACH (gpu, run->unseen)
        if (gpu->present && (!pci || bw_is(gpu->pci, pci)))
            return true;
    return run->could_not_ask;
}

static bw_problem_kind kind_of(const bw_run *run, const bw_failure *failure,
                               const bw_device_record *card) {
    if (failure->unseen || failure->check == BW_CHECK_CARDS || failure->check == BW_CHECK_PRESENCE)
        return is_only_unproven(run, failure->unseen) ? BW_NOT_PROVEN : BW_MISSING_CARD;
    if (failure->check != BW_CHECK_HEALTH)
        return BW_FAILED_CHECK;
    return card && card->health.state == BW_FAULTY ? BW_FAULTY_CARD : BW_NOT_PROVEN;
}

/* Whether it has a result, or a good reason to have none. */
static bool has_measured(const bw_run *run) {
    BW_EACH (row, run->results)
        if (bw_known(row->gb_per_s))
            return true;
    return bw_count_spared(run) || run->program.framework || run->reduced;
}

static void add(bw_arena *arena, const bw_run *run, bw_problem problem, bw_problems *problems) {
    problem.run = run;
    problem.host = bw_run_name(arena, run);
    problem.implied = !problem.failure && problems->count;
    BW_PUSH(arena, *problems, problem);
}

bw_problems bw_problems_of_run(bw_arena *arena, const bw_run *run) {
    bw_problems found = {0};
    BW_EACH (failure, run->failures) {
        const bw_device_record *card = bw_find_device(run, failure->device);
        add(arena, run,
            (bw_problem){kind_of(run, failure, card), BW_EXIT_THRESHOLD, failure->message,
                         .card = card, .failure = failure},
            &found);
    }
    BW_EACH (row, run->results)
        if (bw_is_invalid(row) || row->verdict == BW_ERROR)
            add(arena, run,
                (bw_problem){BW_NOT_PROVEN, bw_is_invalid(row) ? BW_EXIT_INVALID : BW_EXIT_FAILED,
                             bw_format(arena, "%s: %s", bw_row_label(arena, row),
                                       bw_or(row->reason, "invalid")),
                             .card = bw_find_device(run, row->device), .row = row},
                &found);
    if (!run->complete || !has_measured(run))
        add(arena, run,
            (bw_problem){BW_NOT_PROVEN, BW_EXIT_FAILED,
                         .text = run->complete ? "nothing was measured" : "the run is incomplete"},
            &found);
    return found;
}

static int by_host(const void *a, const void *b) {
    return bw_compare_runs(*(const bw_run *const *)a, *(const bw_run *const *)b);
}

bw_problems bw_list_problems(bw_arena *arena, const bw_report *report) {
    bw_problems all = {0}, sorted = {0};
    BW_LIST(const bw_run *) runs = {0};
    BW_EACH (run, report->runs)
        BW_PUSH(arena, runs, run);
    if (runs.items)
        qsort((void *)runs.items, runs.count, sizeof(bw_run *), by_host);
    BW_EACH (run, runs) {
        bw_problems own = bw_problems_of_run(arena, *run);
        BW_EACH (problem, own)
            BW_PUSH(arena, all, *problem);
    }
    BW_EACH (host, report->missing_hosts)
        BW_PUSH(
            arena, all,
            ((bw_problem){BW_MISSING_HOST, BW_EXIT_THRESHOLD, "it gave no result", .host = *host}));
    if (report->trouble)
        BW_PUSH(arena, all,
                ((bw_problem){BW_OWN_TROUBLE, BW_EXIT_FAILED, .text = report->trouble}));
    BW_EACH (file, report->unreadable)
        BW_PUSH(arena, all, ((bw_problem){BW_OWN_TROUBLE, BW_EXIT_FAILED, .text = *file}));
    for (bw_problem_kind rank = 0; rank <= BW_PROBLEM_KINDS; rank++)
        BW_EACH (problem, all)
            if (rank == (problem->implied ? BW_PROBLEM_KINDS : problem->kind))
                BW_PUSH(arena, sorted, *problem);
    return sorted;
}

bw_problems bw_outliers_among(bw_problems all) {
    for (; all.count && all.items->kind != BW_OUTLIER; all.count--)
        all.items++;
    all.capacity = all.count;
    return all;
}

bw_problems bw_main_problems(bw_problems all) {
    all.count -= bw_outliers_among(all).count;
    while (all.count && all.items[all.count - 1].implied)
        all.count--;
    return all;
}

bw_exit bw_exit_status(const bw_problems *all) {
    static const bw_exit worst_first[] = {BW_EXIT_INVALID, BW_EXIT_FAILED, BW_EXIT_THRESHOLD};
    for (size_t i = 0; i < BW_COUNT(worst_first); i++)
        BW_EACH (problem, *all)
            if (problem->status == worst_first[i])
                return problem->status;
    return BW_EXIT_OK;
}
