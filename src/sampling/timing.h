/* Times one sample: every flow's batch, from a common start to a full synchronisation. */
#ifndef BW_TIMING_H
#define BW_TIMING_H

#include "sampling/flow.h"

/* Flows that run at once. */
typedef struct {
    bw_flow *items;
    size_t count;
    bw_thread_pool *pool; /* a thread for each flow, or NULL where one thread can issue them all */
    struct bw_outcome *outcomes;
    atomic_size_t ready;
} bw_flow_group;

typedef enum {
    BW_TIMED,   /* after a settling load, where the group needs one */
    BW_UNTIMED, /* without */
    BW_PROBING, /* without, and the links are read meanwhile, which disturbs the times */
} bw_sample_kind;

/* Call it when the flows are prepared. The caller stops the pool. */
bw_status bw_start_group(bw_flow_group *group, bw_error *error);
/* Whether a timed sample must follow some untimed load, as on one GPU that goes in both directions.
 */
bool bw_needs_settling(const bw_flow_group *group);
/* Sets each flow's `began` and `ended`. */
bw_status bw_time_sample(bw_flow_group *group, bw_sample_kind kind, bw_error *error);

#endif
