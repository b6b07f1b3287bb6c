/* Only evidence clears a fault. This is the one place that says what counts as evidence. */
#ifndef BW_OPEN_FAULTS_H
#define BW_OPEN_FAULTS_H

#include "model/record.h"

typedef enum {
    BW_STILL_OPEN,
    BW_NO_FAULT,
    BW_PASSED,   /* a later run tested the same, and it passed */
    BW_REPLACED, /* the GPU has left its host */
    BW_REPEATED, /* a later run has the same fault or result, and speaks for this one */
} bw_ending;

/* What has become of a fault, or of a result. */
typedef struct {
    bw_ending how;
    const bw_run *by;
} bw_fate;

/* What is left of one run beside the later runs of its host. Each array has an entry for each item
 * of the run's list. */
typedef struct {
    const bw_run *run;
    double seconds; /* its start; 0 if that is unreadable or impossible */
    bw_fate *rows;  /* a result that is no fault is open until a later one repeats it */
    bw_fate *paths, *failures, *unseen, *cards;
    bool *needed; /* of the GPUs: some fault or failed check of it is open */
} bw_remains;

static inline bool bw_is_open(bw_fate fate) {
    return fate.how == BW_STILL_OPEN;
}

/* `now` is 0 if it is unknown. */
double bw_believed_seconds(const bw_run *run, double now);
/* Sets the fates for all runs of one host, which come oldest first. Their health must have been
 * judged. Failures that are about neither a GPU nor a missing one are left to the caller. */
void bw_find_open_faults(bw_arena *arena, bw_remains *const *runs, size_t count);

#endif
