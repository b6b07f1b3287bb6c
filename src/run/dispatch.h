/* Hands the plan's jobs to the workers, and sees that one bad card costs the others nothing. */
#ifndef BW_DISPATCH_H
#define BW_DISPATCH_H

#include "device/cards.h"
#include "run/supervisor.h"

/* Adds a row to the run for each job. False if a signal cut it short. */
bool bw_dispatch(bw_supervisor *supervisor, const bw_machine *machine, const bw_plan *plan,
                 bw_run *run);

#endif
