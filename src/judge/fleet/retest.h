/* The command that tests a fault again. */
#ifndef BW_RETEST_H
#define BW_RETEST_H

#include "model/record.h"

/* It repeats what `run` measured and checked, with the checks of the report, as a line for a shell.
 * It fails with fewer than `least_gpus`, and saves a new file beside the run's. */
const char *bw_retest_command(bw_arena *arena, const bw_report *report, const bw_run *run,
                              size_t least_gpus);

#endif
