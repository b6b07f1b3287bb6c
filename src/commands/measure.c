/* The default command: measure, check and report. */
#include "commands/commands.h"
#include "commands/results.h"
#include "judge/health/paths.h"
#include "judge/rows/lopsided.h"
#include "judge/rows/sweep.h"
#include "run/origin.h"
#include "run/runner.h"

bw_exit bw_measure_command(bw_arena *arena, const bw_request *options, const bw_compat *compat) {
    bw_results results = {.arena = arena, .options = options, .compat = *compat};
    bw_run run = bw_new_run(arena, options);
    bw_exit status = bw_prepare_results(&results, &run);
    if (status != BW_EXIT_OK)
        return status;
    bw_run_outcome outcome = bw_run_all(arena, options, &run, (bw_saver){bw_save_so_far, &results});
    if (outcome.usage_error)
        return bw_usage_error(options, outcome.usage_error);
    BW_EACH (backend, run.backends)
        if (backend->message && (backend->module || !run.complete))
            bw_complain("%s: %s", backend->name,
                        run.complete ? bw_harmless_text(arena, compat, backend->message)
                                     : backend->message);
    if (outcome.interrupted)
        bw_complain("%s; the finished results are kept",
                    outcome.past_deadline ? "the deadline has passed" : "interrupted");
    bw_advise(&run);
    bw_mark_lopsided(arena, &run);
    bw_mark_odd_pairs(arena, &run);
    BW_PUSH(arena, results.report.runs, run);
    return bw_deliver_results(&results);
}
