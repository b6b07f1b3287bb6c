/* What a process's threads did while its GPUs were idle, and which of them is to blame. */
#ifndef BW_BLAME_H
#define BW_BLAME_H

#include "events.h"
#include "program/timeline/stacks.h"

enum { BW_MOST_KEPT_SAMPLES = 4096 };

typedef struct {
    uint64_t moment; /* the same for all threads in one round of sampling */
    uint32_t thread, stack;
    bool runs;
} bw_sample;

/* It starts zeroed. */
typedef struct {
    bool has_stacks;        /* its threads' stacks can be read */
    uint32_t owner;         /* the thread that last fed a GPU from the user's own code */
    uint32_t latest_feeder; /* before this gap */
    uint64_t spacing;       /* of the rounds that are kept; it grows in a long gap */
    size_t count;
    bw_sample items[BW_MOST_KEPT_SAMPLES];
} bw_samples;

typedef struct {
    bw_cause cause;
    uint32_t stack; /* 0 if it is not known */
} bw_blame;

/* Samples come in the order of time. */
void bw_keep_sample(bw_samples *samples, bw_sample sample);
/* The index behind the round that starts at `first`. */
size_t bw_end_of_round(const bw_samples *samples, size_t first);
/* For that round, in a gap that the thread `feeder` has ended. Its cause is BW_NO_CAUSE if the
 * round tells nothing. */
bw_blame bw_blame_round(bw_samples *samples, const bw_stacks *stacks, size_t first,
                        uint32_t feeder);
void bw_drop_samples_before(bw_samples *samples, uint64_t moment);

#endif
