/* From the request to a list of jobs. */
#ifndef BW_PLAN_H
#define BW_PLAN_H

#include "device/cards.h"
#include "suites/job.h"

/* Rows of one device stay together, so that it is opened once. */
bw_plan bw_make_plan(bw_arena *arena, const bw_request *options, const bw_machine *machine);

#endif
