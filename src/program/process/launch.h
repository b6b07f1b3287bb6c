/* Runs someone else's program as it would run by itself, with the recorders loaded into it. */
#ifndef BW_LAUNCH_H
#define BW_LAUNCH_H

#include "util/text.h"

typedef struct {
    bw_texts command;
    int event_buffer;  /* its descriptor, or -1 to run the program unprofiled */
    BW_LIST(int) kept; /* descriptors that bwtest was given, and needs afterwards */
    /* Is called often while it runs, and says whether there was work. */
    bool (*meanwhile)(void *context, double seconds);
    void *context;
} bw_launch;

typedef struct {
    int refusal; /* the errno that kept it from starting; if set, nothing else is */
    int status;  /* of waitpid */
    double seconds;
} bw_program_outcome;

/* Returns when the program has ended. Whatever keeps a recorder out is added to `gaps`. */
bw_program_outcome bw_run_program(bw_arena *arena, const bw_launch *launch, bw_texts *gaps);

#endif
