/* One kind of advice. It reads the timeline, and owns its rule, its estimate and its text. */
#ifndef BW_ADVICE_KIND_H
#define BW_ADVICE_KIND_H

#include "judge/thresholds.h"
#include "program/advice/link_speeds.h"

/* What a change would save on one GPU, by itself. */
typedef struct {
    double seconds;
    double idle_seconds; /* that it accounts for, beyond the time of the copies */
    double copy_seconds; /* that it accounts for, so that later kinds do not */
    bool needs_ring;     /* the pinned ring has to be measured for it */
    const char *cause;   /* as a sentence */
    const bw_site_totals *sites;
    /* An estimate from the idle time has these in place of `sites`. */
    bw_site_list lines;
    const char *fix; /* if it is known better than the kind's own text tells it */
} bw_estimate;

typedef BW_LIST(bw_estimate) bw_estimate_list;

/* Adds so much of an entry's idle time to the estimate, and to its line. */
void bw_add_idle_time(bw_arena *arena, bw_estimate *estimate, const bw_idle_entry *entry,
                      double seconds);

typedef struct {
    bw_arena *arena;
    const bw_gpu_timeline *gpu;
    const bw_link_speeds *speeds;
    const bw_estimate *earlier; /* of the kinds that stand before this one in the table, by id */
} bw_subject;

/* How a change is written with each framework. */
typedef struct {
    const char *pytorch, *cupy, *jax, *pyopencl, *cuda, *opencl;
} bw_code_examples;

typedef struct {
    bw_change id;
    /* It gets zeroed state of these sizes: one for the program, and one for each GPU. */
    size_t shared_bytes, state_bytes;
    /* May be NULL. Returns the idle time that it finds in the step, beyond that of a copy. */
    double (*read)(const bw_step *step, void *state, void *shared);
    /* It has one of these: for one GPU's transfers, or for the idle time of the whole program. */
    bw_estimate (*estimate)(const bw_subject *subject, void *state);
    void (*estimate_idle)(bw_arena *arena, const bw_idle_list *idle, bw_estimate_list *found);
    bool closes_gaps;    /* it also saves time in which no copy runs */
    bool needs_cpu_wait; /* a CPU that never waits for the GPU gains nothing from it */
    bool all_in_step;    /* each site in a loop's step must change, or the next undoes the gain */
    bool can_be_staged;  /* with CUDA, staging brings much of the same gain */
    bool last_resort;    /* it asks the most of the user */
    const char *change;
    bw_code_examples code;
} bw_advice_kind;

extern const bw_advice_kind bw_pin_memory, bw_reuse_pinned, bw_join_copies, bw_avoid_wait,
    bw_overlap_copies, bw_keep_buffers, bw_load_faster, bw_faster_link, bw_move_less,
    bw_feed_faster, bw_save_in_background, bw_fewer_launches, bw_host_work;

/* Whether a saving is worth changing a program for, beside the time in which it used its GPU. */
static inline bool bw_is_worth_saving(double seconds, double working_seconds) {
    return seconds >= fmax(BW_WORTHWHILE_SHARE * working_seconds, BW_WORTHWHILE_SECONDS);
}

#endif
