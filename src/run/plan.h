/* From the request to a list of jobs. */
#ifndef BW_PLAN_H
#define BW_PLAN_H

#include "suites/job.h"

/* Rows of one device stay together, so that it is opened once. */
bw_plan bw_make_plan(bw_process *process, const bw_machine *machine);

#endif
