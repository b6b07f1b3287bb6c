/* --list: the GPUs and backends, with nothing measured. */
#include "commands/commands.h"
#include "commands/results.h"
#include "judge/health/health.h"
#include "run/origin.h"
#include "run/runner.h"
#include "util/signals.h"

bw_exit bw_list_command(bw_arena *arena, const bw_request *options) {
    bw_writer *write = bw_is(options->format, "json") ? bw_write_json : bw_write_list;
    bw_run run = bw_new_run(arena, options);
    bw_run_outcome outcome = bw_run_all(arena, options, &run, (bw_saver){0});
    if (outcome.usage_error)
        return bw_usage_error(options, outcome.usage_error);
    bw_release_signals();
    bw_judge_health(arena, &run);
    bool written = bw_finish_stdout(write(stdout, &(bw_report){.runs = {&run, 1, 1}}));
    return written && run.complete ? BW_EXIT_OK : BW_EXIT_FAILED;
}
