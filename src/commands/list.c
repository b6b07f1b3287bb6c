/* --list: the cards and backends, with nothing measured. */
#include "commands/commands.h"
#include "commands/results.h"
#include "run/origin.h"
#include "run/supervisor.h"

#include <stdlib.h>

static bw_exit print(const bw_request *options, bw_run *run) {
    bw_writer *write = bw_is(options->format, "json") ? bw_write_json : bw_write_list;
    bw_release_signals();
    bool written = bw_finish_stdout(write(stdout, &(bw_report){.runs = {run, 1, 1}}));
    return written && run->complete ? BW_EXIT_OK : BW_EXIT_FAILED;
}

bw_exit bw_list_command(bw_arena *arena, const bw_request *options) {
    bw_journal journal = {
        .options = options, .lock = PTHREAD_MUTEX_INITIALIZER, .run = bw_new_run(arena, options)};
    bool finished = bw_supervise(arena, &journal);
    bw_exit status =
        journal.usage_error ? bw_usage_error(journal.usage_error) : print(options, &journal.run);
    if (!finished)
        _Exit((int)status); /* a driver still holds its thread */
    bw_arena_free(&journal.arena);
    return status;
}
