/* Before a result counts against a GPU, it is measured again, and then from the CPU's cache. */
#ifndef BW_RETRIES_H
#define BW_RETRIES_H

#include "suites/job.h"

/* Runs a job on the open devices. The row is that of the last try, never the best. */
bw_status bw_run_until_sure(bw_process *process, const bw_job *job, bw_result *row,
                            bw_error *error);

#endif
