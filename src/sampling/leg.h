/* A leg is one stream of transfers, and its method says how they move. The sampler drives one leg,
 * or several at once. */
#ifndef BW_LEG_H
#define BW_LEG_H

#include "device/rig.h"
#include "judge/verdict.h"
#include "sampling/contents.h"

#define BW_MOST_SAMPLES 25

typedef struct bw_leg bw_leg;

/* Only `move` is required. It and `finish` are timed, and may run in a thread of their own, so
 * they leave the arenas alone unless the method never runs beside another. */
typedef struct {
    bw_method_id id;
    uint64_t needs; /* BW_BIT of features */
    bool unbatched; /* one transfer a sample, always in the same place */
    bool dma;       /* with pinned memory, its bytes are sure to cross the link */

    /* Gets blocks, and may adjust the leg. Default: bw_leg_reserve. */
    bw_status (*prepare)(bw_leg *leg, bw_error *error);
    /* Writes the pattern of leg->seed and poisons the destination. Default: bw_leg_arm. */
    bw_status (*arm)(bw_leg *leg, bw_error *error);
    bw_status (*move)(bw_leg *leg, const bw_command *command, bw_error *error);
    /* Returns when the data has arrived. Default: waits for the queue. */
    bw_status (*finish)(bw_leg *leg, bw_error *error);
    /* Called after each sample, untimed. */
    bw_status (*review)(bw_leg *leg, bw_error *error);
    /* Default: bw_leg_check. */
    bw_status (*check)(bw_leg *leg, int64_t *bad, bw_error *error);
    /* Undoes `prepare`, even one that failed. */
    void (*end)(bw_leg *leg);
} bw_method;

struct bw_leg {
    /* Set by the caller. */
    bw_rig *rig;
    bw_rig *peer;  /* the receiver of a copy between cards */
    bool off_link; /* that copy has a path of its own */
    const bw_method *method;
    bw_feature kind; /* of the host's memory */
    bw_direction direction;
    int lane;
    uint64_t bytes;
    uint64_t batch;   /* transfers in a sample; 0 chooses */
    uint64_t samples; /* unless the user says otherwise; 0 samples until steady */
    void *state;      /* the method's */

    /* These may also be set by `prepare`. */
    bool host_clock;  /* the CPU is in the path */
    bool blocking;    /* `move` holds up its thread */
    bool fresh;       /* armed before and checked after every sample */
    uint64_t repeats; /* transfers of `bytes` in one `move` */
    int64_t threads;
    bw_block *src, *dst;

    size_t abreast; /* legs that run at once, this one among them */
    /* Transfers take the slots of the blocks in turn. */
    uint64_t stride, slots, moved, seed;
    bw_queue *queue;
    double began, ended;
    bw_reals beginnings; /* of the samples, on the host's clock */
    bw_witness witness;
    bw_evidence evidence;
};

/* Chooses the batch and the slots. */
bw_status bw_leg_lay_out(bw_leg *leg, bw_error *error);
/* Does that, and calls the method's `prepare`. */
bw_status bw_leg_prepare(bw_leg *leg, bw_error *error);
/* Takes the lane's pooled blocks as source and destination; one that is set is kept. */
bw_status bw_leg_reserve(bw_leg *leg, bw_error *error);
bw_status bw_leg_arm(bw_leg *leg, bw_error *error);
bw_status bw_leg_check(bw_leg *leg, int64_t *bad, bw_error *error);
bw_pattern bw_leg_pattern(const bw_leg *leg);

static inline uint64_t bw_leg_span(const bw_leg *leg) {
    return leg->slots * leg->stride;
}
static inline bool bw_leg_crosses(const bw_leg *leg) {
    return leg->direction == BW_H2D || leg->direction == BW_D2H;
}

/* 256 MiB, or less on a small device or host. */
uint64_t bw_default_bytes(const bw_bench *bench, const bw_device *device);

#endif
