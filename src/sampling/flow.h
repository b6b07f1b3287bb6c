/* A flow is a series of like transfers in one direction, and its method says how they move. The
 * sampler drives one flow, or several at once. */
#ifndef BW_FLOW_H
#define BW_FLOW_H

#include "device/open_device.h"
#include "judge/verdict.h"
#include "sampling/byte_counter.h"
#include "sampling/verify.h"

#define BW_MOST_SAMPLES 25

typedef struct bw_flow bw_flow;

/* Only `move` is required. It and `finish` are timed, and may run in a thread of their own, so
 * they leave the arenas alone unless the method never runs beside another. */
typedef struct {
    bw_method_id id;
    uint64_t needs; /* BW_BIT of features */
    bool unbatched; /* one undivided transfer a sample, always in the same place */

    bool dma; /* with pinned memory, its bytes are sure to cross the link */

    bool pairs; /* its `move` is the copy kernel, so a backend may join two directions */

    /* Gets allocations, and may adjust the flow. Default: bw_flow_reserve. */
    bw_status (*prepare)(bw_flow *flow, bw_error *error);
    /* Writes the pattern of flow->state.seed and poisons the destination. Default: bw_flow_arm. */
    bw_status (*arm)(bw_flow *flow, bw_error *error);
    bw_status (*move)(bw_flow *flow, const bw_command *command, bw_error *error);
    /* Returns when the data has arrived. Default: waits for the queue. */
    bw_status (*finish)(bw_flow *flow, bw_error *error);
    /* Called after each sample, untimed. */
    bw_status (*review)(bw_flow *flow, bw_error *error);
    /* Default: bw_flow_check. It follows every sample, as `arm` precedes it. */
    bw_status (*check)(bw_flow *flow, int64_t *bad, bw_error *error);
    /* Undoes `prepare`, even one that failed. */
    void (*end)(bw_flow *flow);
} bw_method;

/* What is asked. A method's `prepare` may adjust it. */
typedef struct {
    bw_open_device *opened;
    bw_open_device *peer; /* the other card of a transfer between cards */
    bool pulls;           /* from that card, rather than pushing to it */
    bool off_link;        /* that transfer has a path of its own */
    bool own_lane;        /* it makes its own queue and buffers, since many flows share its card */
    const bw_method *method;
    bw_feature kind; /* of the host's memory */
    bw_direction direction;
    int queue_index; /* which of the device's queues and pooled buffers it uses */
    uint64_t bytes;
    uint64_t batch;     /* transfers in a sample; 0 chooses */
    uint64_t samples;   /* 0 samples until steady */
    size_t threads;     /* of a method that has any; 0 chooses */
    bool host_clock;    /* the CPU is in the path */
    size_t sweep_sizes; /* of the sweep that it is part of */
    uint64_t sweep_largest_bytes;
} bw_flow_spec;

/* The sampler's state. */
typedef struct {
    /* `prepare` sets these. */
    bool blocking;    /* `move` holds up its thread */
    bool fresh;       /* the source is written anew before every transfer, the warm-up's too */
    uint64_t repeats; /* transfers of `bytes` in one `move` */
    size_t threads_used;
    uint64_t chunk_bytes;
    bw_allocation *src, *dst;

    size_t flows_at_once; /* flows that run at once, this one among them */
    /* Transfers take the slots of the allocations in turn. */
    uint64_t stride, slots, moved, seed;
    /* Beside others, only the first part of a sample is timed, so chosen that all those parts end
     * together. The rest keeps the link loaded until they have. */
    uint64_t timed_bytes;
    uint64_t lead_in_bytes; /* moved before the last sample, into its rest */
    bw_range range;         /* the slots of this sample */
    bool source_kept;       /* from the last sample, with its seed */
    bw_queue *queue;
    bw_stamps stamps;
    bw_flow *partner; /* with which it shares a queue, and a kernel that goes both ways */
    bw_command half;  /* its part of that kernel */
    bw_allocation own_src, own_dst;
    double began, ended;
    bw_reals beginnings; /* of the samples, on the host's clock */
    bw_byte_counter counter;
} bw_flow_state;

struct bw_flow {
    bw_flow_spec spec;
    bw_flow_state state;
    bw_evidence evidence;
    void *method_data;
};

/* Chooses the batch and the slots. */
bw_status bw_flow_lay_out(bw_flow *flow, bw_error *error);
/* Does that, and calls the method's `prepare`. */
bw_status bw_flow_prepare(bw_flow *flow, bw_error *error);
/* Waits for what is queued, and undoes that, even after a failure. */
void bw_flow_end(bw_flow *flow);
/* Takes the queue's pooled allocations as source and destination; one that is set is kept. */
bw_status bw_flow_reserve(bw_flow *flow, bw_error *error);
bw_status bw_flow_arm(bw_flow *flow, bw_error *error);
bw_status bw_flow_check(bw_flow *flow, int64_t *bad, bw_error *error);
/* For one transfer to the host whose padding holds no poison. */
bw_status bw_flow_check_payload(bw_flow *flow, bw_pattern pattern, int64_t *bad, bw_error *error);
bw_pattern bw_flow_pattern(const bw_flow *flow);

static inline bw_open_device *bw_sender(const bw_flow *flow) {
    return flow->spec.pulls ? flow->spec.peer : flow->spec.opened;
}
static inline bw_open_device *bw_receiver(const bw_flow *flow) {
    return flow->spec.peer && !flow->spec.pulls ? flow->spec.peer : flow->spec.opened;
}
static inline uint64_t bw_flow_span(const bw_flow *flow) {
    return flow->state.slots * flow->state.stride;
}
static inline uint64_t bw_sample_bytes(const bw_flow *flow) {
    return flow->spec.batch * flow->spec.bytes;
}
static inline double bw_timed_share(const bw_flow *flow) {
    return (double)flow->state.timed_bytes / (double)bw_sample_bytes(flow);
}
static inline bool bw_flow_crosses(const bw_flow *flow) {
    return flow->spec.direction == BW_H2D || flow->spec.direction == BW_D2H;
}

/* 256 MiB, or less on a small device or host. */
uint64_t bw_default_bytes(bw_room host, const bw_device *device);

#endif
