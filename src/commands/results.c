#include "commands/results.h"

#include "commands/protect.h"
#include "judge/fleet/history.h"
#include "judge/health/health.h"
#include "judge/health/problems.h"
#include "report/read.h"

#include "util/signals.h"

#include <time.h>

static bool has_format_on_stdout(const bw_request *options) {
    return options->format && !options->outputs.count && !options->for_npd;
}

bw_exit bw_give_up(const bw_request *options, bw_exit status, const char *problem) {
    bw_writer *write = options->for_npd ? bw_write_npd : bw_write_check;
    if (options->check && options->command != BW_DO_PROFILE && !has_format_on_stdout(options))
        (void)bw_finish_stdout(write(stdout, &(bw_report){.trouble = problem}));
    return status;
}

bw_exit bw_usage_error(const bw_request *options, const char *problem) {
    bw_complain("%s", problem);
    return bw_give_up(options, BW_EXIT_USAGE, problem);
}

static bw_exit read_baseline(bw_results *results, const bw_inputs *inputs) {
    bw_report earlier = bw_gather(results->arena, inputs);
    const char *problem = NULL;
    BW_EACH (file, earlier.unreadable) {
        problem = bw_format(results->arena, "--baseline: %s", *file);
        bw_complain("%s", problem);
    }
    if (!earlier.runs.count)
        return bw_give_up(results->options, BW_EXIT_FAILED,
                          bw_or(problem, "--baseline holds no run"));
    results->earlier = earlier;
    results->baseline = bw_index_baseline(results->arena, &earlier, inputs->items[0].in_directory);
    return BW_EXIT_OK;
}

bw_exit bw_prepare_results(bw_results *results, const bw_run *origin) {
    bw_arena *arena = results->arena;
    const bw_request *options = results->options;
    const char *baseline = options->baseline;
    bw_inputs earlier = bw_list_inputs(arena, &(bw_texts){&baseline, baseline != NULL, 1});
    const char *problem = bw_plan_outputs(arena, options, origin, &results->outputs);
    if (problem)
        return bw_usage_error(options, problem);
    if (BW_MAX(results->inputs.count, earlier.count) > BW_MAX_FILES)
        return bw_usage_error(options, "--report and --baseline read at most 100,000 files");
    if ((problem =
             bw_find_overwritten(arena, options, &results->outputs, &results->inputs, &earlier)))
        return bw_usage_error(options, problem);
    BW_EACH (output, results->outputs)
        if ((problem = bw_try_output(arena, output)))
            return bw_give_up(options, BW_EXIT_FAILED, problem);
    return baseline ? read_baseline(results, &earlier) : BW_EXIT_OK;
}

static void check(bw_arena *arena, const bw_request *options, const bw_baseline *baseline,
                  bw_run *run) {
    bool minimum = bw_known(options->min_gb_per_s) || bw_known(options->min_percent);
    if (minimum) {
        run->expected.min_gb_per_s = options->min_gb_per_s;
        run->expected.min_percent = options->min_percent;
    }
    if (options->expected_link.width > 0) {
        run->expected.generation = options->expected_link.generation;
        run->expected.width = options->expected_link.width;
    }
    bw_judge_health(arena, run);
    if (options->check)
        bw_check_health(arena, run);
    if (options->expected_cards)
        bw_check_card_count(arena, run, (size_t)options->expected_cards);
    if (options->expected_link.width > 0)
        bw_check_links(arena, run);
    if (minimum)
        bw_check_minimum(arena, run, options->min_gb_per_s, options->min_percent);
    if (bw_known(options->min_peer_gb_per_s))
        bw_check_peer_minimum(arena, run, options->min_peer_gb_per_s);
    if (options->baseline)
        bw_check_baseline(arena, run, baseline, options->tolerance_percent);
}

void bw_save_so_far(void *context, bw_arena *scratch, bw_run *so_far) {
    bw_results *results = context;
    check(scratch, results->options, &results->baseline, so_far);
    bw_replace_files(scratch, &results->outputs, &(bw_report){.runs = {so_far, 1, 1}});
}

static bw_writer *standard_writer(const bw_request *options) {
    if (has_format_on_stdout(options) && !(options->check && bw_is(options->format, "table")))
        return bw_find_writer(options->format);
    return options->for_npd       ? bw_write_npd
           : !options->check      ? bw_write_table
           : options->only_health ? bw_write_check
                                  : bw_write_table_and_check;
}

bw_exit bw_deliver_results(bw_results *results) {
    bw_arena *arena = results->arena;
    const bw_request *options = results->options;
    bw_report *report = &results->report;
    BW_EACH (run, report->runs)
        check(arena, options, &results->baseline, run);
    report->now = (double)time(NULL);
    report->tolerance_percent = options->tolerance_percent;
    report->trouble = bw_write_outputs(arena, &results->outputs, report);
    bw_release_signals();
    if (results->compat.tool)
        return bw_deliver_as_tool(&results->compat, options, report->runs.items, !report->trouble);

    bw_report present = bw_find_present(arena, report).report;
    bw_problems problems = bw_list_problems(arena, &present);
    bw_exit status = bw_exit_status(&problems);
    bw_writer *write = standard_writer(options);
    bool taken = bw_takes_stdout(&results->outputs);
    if (!bw_finish_stdout(taken || write(stdout, report)) && status != BW_EXIT_INVALID)
        status = BW_EXIT_FAILED;
    BW_EACH (problem, problems)
        if (problem->status == BW_EXIT_THRESHOLD &&
            (taken || (has_format_on_stdout(options) && !bw_is(options->format, "table"))))
            bw_complain("check failed: %s",
                        problem->run ? problem->text
                                     : bw_format(arena, "%s: %s", problem->host, problem->text));
    if (options->for_npd && problems.count)
        return problems.items[0].kind <= BW_MISSING_CARD ? BW_EXIT_THRESHOLD : BW_EXIT_FAILED;
    return status;
}
