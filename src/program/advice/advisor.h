/* Shows the timeline to every kind of advice, and chooses among their estimates. */
#ifndef BW_ADVISOR_H
#define BW_ADVISOR_H

#include "program/advice/kind.h"
#include "program/advice/site_list.h"

typedef struct bw_advisor bw_advisor;

typedef struct {
    size_t index; /* in the events */
    const bw_gpu_timeline *timeline;
    bw_device_record device; /* as measured, or else what the program told of it */
} bw_profiled_gpu;

typedef BW_LIST(bw_profiled_gpu) bw_profiled_gpus;

typedef struct {
    bw_estimate of[BW_CHANGE_END];
    double waiting_seconds; /* for transfers, in all; no estimate exceeds it */
} bw_estimates;

bw_advisor *bw_new_advisor(bw_arena *arena);
/* The advisor is the context. */
bw_step_reader bw_read_step;
/* What each change would save on one GPU, so far. */
bw_estimates bw_estimate_changes(bw_arena *arena, bw_advisor *advisor, const bw_profiled_gpu *gpu,
                                 const bw_link_speeds *speeds);
/* The time in which the GPUs waited for the transfers of one process. */
double bw_waiting_seconds_of(const bw_advisor *advisor, size_t process);
/* The run's program must have its idle time. Gives it its advice, and the times of the GPU that
 * waits most. */
void bw_advise_program(bw_arena *arena, bw_advisor *advisor, const bw_profiled_gpus *gpus,
                       const bw_site_source *sites, bw_run *run);

#endif
