/* The default command: measure, check and report. */
#include "commands/commands.h"
#include "commands/results.h"
#include "judge/sweep.h"
#include "run/origin.h"
#include "run/supervisor.h"

#include <stdlib.h>

static bw_exit deliver(bw_results *results, bw_journal *journal) {
    bw_run *run = &journal->run;
    BW_EACH (backend, run->backends)
        if (backend->message && (backend->module || !run->complete))
            bw_complain("%s: %s", backend->name, backend->message);
    if (journal->stop)
        bw_complain("interrupted; the finished rows are kept");
    bw_advise(run);
    BW_PUSH(results->arena, results->report.runs, *run);
    return bw_deliver_results(results);
}

bw_exit bw_measure_command(bw_arena *arena, const bw_request *options) {
    bw_results results = {.arena = arena, .options = options};
    bw_journal journal = {
        .options = options, .lock = PTHREAD_MUTEX_INITIALIZER, .run = bw_new_run(arena, options)};
    bw_exit status = bw_prepare_results(&results, &journal.run);
    if (status != BW_EXIT_OK)
        return status;
    bool finished = bw_supervise(arena, &journal);
    status =
        journal.usage_error ? bw_usage_error(journal.usage_error) : deliver(&results, &journal);
    if (!finished)
        _Exit((int)status); /* a driver still holds its thread */
    bw_arena_free(&journal.arena);
    return status;
}
