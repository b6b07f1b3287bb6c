/* Whose fault it is when a job does not end: the GPU's and its driver's, or bwtest's own. */
#ifndef BW_WORKER_FAILURE_H
#define BW_WORKER_FAILURE_H

#include "model/record.h"

/* "was ended by signal 9 (Killed)", from the status of waitpid. */
const char *bw_ending_text(bw_arena *arena, int status);
/* For a worker of that backend which ended by itself: crashed, or cut-short. */
bw_finding bw_blame_ending(bw_arena *arena, const char *backend, int status);
/* Turns a failure into cut-short if this process's own limits could have caused it. */
bw_finding bw_blame_limits_first(bw_arena *arena, bw_finding failure);

#endif
