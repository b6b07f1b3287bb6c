/* Finds the devices and runs the plan, entering each result in a journal that another thread
 * watches. */
#ifndef BW_RUNNER_H
#define BW_RUNNER_H

#include "model/request.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct {
    const bw_request *options;
    bw_arena arena; /* the runner's alone; the run's contents live in it */
    atomic_bool stop;

    pthread_mutex_t lock; /* of the rest */
    bw_run run;
    const char *usage_error;
    size_t step;              /* rises whenever the runner starts on something */
    const bw_result *current; /* the row being measured, or NULL */
    size_t total;
} bw_journal;

/* Blocks for as long as the drivers do. Sets run.complete unless it is stopped, finds no
 * device, loses one, or cannot start a backend that was asked for by name. */
void bw_run_all(bw_journal *journal);

#endif
