/* A flow is a series of equal transfers: a source, a destination, and the device that moves the
 * bytes. Its method says how they move. The sampler drives one flow, or several at once. */
#ifndef BW_FLOW_H
#define BW_FLOW_H

#include "device/open_device.h"
#include "judge/rows/soak_log.h"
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
    bool dma;       /* with pinned memory, its bytes are sure to cross the link */
    bool joins;     /* its `move` is the copy kernel, so a backend may run two directions as one */
    bool via_host;  /* between two GPUs, its bytes pass through the host's memory */
    /* If not 0, so many samples are under way at once, and `check` is of the oldest. Such a method
     * counts its own traffic and its checked bytes. */
    int depth;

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

/* A kind of memory, and the device that allocates it. */
typedef struct {
    bw_open_device *device;
    bw_feature kind;
} bw_endpoint;

/* What is asked. A method's `prepare` may adjust it. */
typedef struct {
    bw_endpoint source, destination;
    bw_open_device *mover; /* one of their devices */
    const bw_method *method;
    uint64_t bytes;
    uint64_t batch;     /* transfers in a sample; 0 chooses */
    uint64_t samples;   /* 0 samples until the median is steady */
    double seconds;     /* if above 0, it is sampled for so long instead */
    bool gives_way;     /* that time ends when another process comes to the GPU */
    size_t threads;     /* of a method that has any; 0 chooses */
    bool from_disk;     /* a file is read past the page cache */
    bool host_clock;    /* the CPU is in the path */
    size_t sweep_sizes; /* of the sweep that it is part of */
    uint64_t sweep_largest_bytes;
    bool may_use_kernel; /* where its copy turns out to be slower */
} bw_flow_spec;

/* Where a flow's bytes travel. */
typedef enum {
    BW_NO_LINK, /* within the host, or within a GPU */
    BW_HOST_LINK,
    BW_VIA_HOST, /* this and the rest are between two GPUs */
    BW_PEER_PCIE,
    BW_PEER_UNKNOWN, /* direct, and the driver does not say by what */
    BW_PEER_NVLINK,
} bw_route;

/* The sampler's state. */
typedef struct {
    /* The flows of a job take each device's queues and buffers in turn. */
    size_t flows_at_once, queue_index, source_index, destination_index;
    bw_route route;

    /* `prepare` sets these. */
    bool blocking;        /* `move` holds up its thread */
    bool rewrites_source; /* before every transfer, the warm-up's too */
    uint64_t repeats;     /* transfers of `bytes` in one `move` */
    size_t threads_used;
    uint64_t chunk_bytes;
    bool chose_kernel; /* in place of its method's copy */
    bw_allocation *src, *dst;

    /* Transfers take the slots of the allocations in turn. */
    uint64_t stride, slots, moved, seed;
    /* Beside other flows, only the head of a sample is timed, so sized that all heads end together.
     * The tail keeps the link loaded until they have. */
    uint64_t timed_bytes;
    uint64_t settling_bytes; /* moved just before the last sample, into its tail */
    bw_range range;          /* the slots of this sample */
    bool source_kept;        /* from the last sample, with its seed */
    bool ending;             /* a method with a depth is to start no more transfers */
    uint64_t checked_bytes;
    bw_corruption wrong; /* `check` may add what it knows about a mismatch */
    bw_queue *queue;
    bw_stamps stamps;
    bw_flow *opposite;              /* the other direction, where one kernel moves both */
    bw_command command;             /* its half of that kernel */
    bw_allocation own_src, own_dst; /* where the device's pooled buffers are taken */
    double began, ended;
    bw_reals beginnings; /* of the samples, on the host's clock */
    bw_byte_counter counter;
} bw_flow_state;

struct bw_flow {
    bw_flow_spec spec;
    bw_flow_state state;
    bw_evidence evidence;
    void *method_data;
    void **shared_data; /* one place for all flows that are sampled together; it starts as NULL */
};

/* Shares out the queues and buffers among flows that run at once. */
void bw_number_flows(bw_flow *flows, size_t count);
/* Chooses the batch and the slots. */
bw_status bw_flow_lay_out(bw_flow *flow, bw_error *error);
/* Does that, and calls the method's `prepare`. */
bw_status bw_flow_prepare(bw_flow *flow, bw_error *error);
/* Waits for what is queued, and undoes that, even after a failure. */
void bw_flow_end(bw_flow *flow);
/* Gets the source's and the destination's allocations; one that is set is kept. */
bw_status bw_flow_reserve(bw_flow *flow, bw_error *error);
bw_status bw_flow_arm(bw_flow *flow, bw_error *error);
bw_status bw_flow_check(bw_flow *flow, int64_t *bad, bw_error *error);
/* For one transfer to the host whose padding holds no poison. */
bw_status bw_flow_check_payload(bw_flow *flow, bw_pattern pattern, int64_t *bad, bw_error *error);
bw_pattern bw_flow_pattern(const bw_flow *flow);

static inline bw_direction bw_flow_direction(const bw_flow *flow) {
    bool to_card = bw_kind_is(flow->spec.destination.kind, BW_ON_CARD);
    if (bw_kind_is(flow->spec.source.kind, BW_ON_CARD))
        return to_card ? BW_D2D : BW_D2H;
    return to_card ? BW_H2D : BW_NO_DIRECTION;
}
/* The kind of its memory on the host, if it has any. */
static inline bw_feature bw_host_kind(const bw_flow *flow) {
    return bw_kind_is(flow->spec.source.kind, BW_ON_CARD) ? flow->spec.destination.kind
                                                          : flow->spec.source.kind;
}
/* The GPU that does not move the bytes, or NULL if there is only one. */
static inline bw_open_device *bw_other_card(const bw_flow *flow) {
    bw_open_device *from = flow->spec.source.device, *to = flow->spec.destination.device;
    return from == to ? NULL : from == flow->spec.mover ? to : from;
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

/* The least size of a buffer on the GPU. Only a large one can be shown to be there. */
uint64_t bw_least_card_bytes(const bw_open_device *opened);
/* 256 MiB, or less on a small device or host. */
uint64_t bw_default_bytes(bw_room host, const bw_device *device);

#endif
