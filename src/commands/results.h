/* What the commands that yield results share: the checks and the outputs. */
#ifndef BW_RESULTS_H
#define BW_RESULTS_H

#include "compat/compat.h"
#include "judge/fleet/baseline.h"
#include "report/gather.h"
#include "report/output.h"

typedef struct {
    bw_arena *arena;
    const bw_request *options;
    bw_compat compat;
    bw_outputs outputs;
    bw_inputs inputs;  /* of --report */
    bw_report earlier; /* of --baseline */
    bw_baseline baseline;
    bw_report report;
} bw_results;

/* Ends a command that has no report, and returns `status`. The problem has been said on stderr, and
 * under --check it becomes the last line too. */
bw_exit bw_give_up(const bw_request *options, bw_exit status, const char *problem);
/* Says what is wrong, and gives up with BW_EXIT_USAGE. */
bw_exit bw_usage_error(const bw_request *options, const char *problem);
/* Tries the outputs and reads the baseline, so that whatever can be refused is refused before
 * anything is measured. `origin` gives the host and the rank for the files' names. */
bw_exit bw_prepare_results(bw_results *results, const bw_run *origin);
/* Makes the checks on the report, and writes it everywhere. Under --check=npd, the status is
 * BW_EXIT_THRESHOLD for a faulty or missing GPU, and for nothing else. */
bw_exit bw_deliver_results(bw_results *results);

/* Makes the checks on an unfinished run, and replaces the output files. `context` is the results.
 */
void bw_save_so_far(void *context, bw_arena *scratch, bw_run *so_far);

#endif
