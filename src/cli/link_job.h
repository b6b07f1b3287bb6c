/* --link-of and --judge, which need no backend. */
#ifndef BW_LINK_JOB_H
#define BW_LINK_JOB_H

#include "cli/options.h"

/* Prints the answer, and returns the exit status. */
int bw_run_link_job(bw_arena *arena, const bw_options *options);

#endif
