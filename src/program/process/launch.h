/* Runs someone else's program as it would run by itself, with bwtest's modules loaded into it. */
#ifndef BW_LAUNCH_H
#define BW_LAUNCH_H

#include "program/process/environment.h"

typedef struct {
    bw_texts command;
    bw_variables variables;
    BW_LIST(int) kept; /* descriptors that bwtest was given, and needs afterwards */
    bw_texts *gaps;    /* if set, it is told of the processes that the recorders miss */
    /* If set, it is called while the program runs, and gives the seconds until its next call. */
    double (*meanwhile)(void *context, double seconds);
    void *context;
} bw_launch;

typedef struct {
    int refusal; /* the errno that kept it from starting; if set, nothing else is */
    int status;  /* of waitpid */
    double seconds;
} bw_program_outcome;

/* Returns when the program has ended. */
bw_program_outcome bw_run_program(bw_arena *arena, const bw_launch *launch);

#endif
