/* Hands the plan's jobs to the workers, and sees that one bad GPU costs the others nothing. */
#ifndef BW_DISPATCH_H
#define BW_DISPATCH_H

#include "device/cards.h"
#include "run/supervisor.h"

/* Is given the rows that are under way in a long run, now and then. */
typedef struct {
    void (*save)(void *context, const bw_rows *unfinished);
    void *context;
} bw_checkpoint;

/* Adds a row to the run for each job; those that run side by side come last. False if a signal or
 * the deadline cut it short. */
bool bw_dispatch(bw_supervisor *supervisor, const bw_machine *machine, const bw_plan *plan,
                 bw_run *run, bw_checkpoint checkpoint);

#endif
