/* Only evidence clears a fault. This is the one place that says what counts as evidence. */
#ifndef BW_OPEN_FAULTS_H
#define BW_OPEN_FAULTS_H

#include "model/record.h"

/* What is left of one run beside the later runs of its host. Each array has a flag for each item of
 * the run's list. */
typedef struct {
    const bw_run *run;
    double seconds;                  /* its start; 0 if that is unreadable or impossible */
    bool *rows;                      /* no later row has replaced it */
    bool *paths, *failures, *unseen; /* it is a fault, and stands */
    bool *cards;                     /* likewise */
    bool *needed;                    /* of the cards: some fault, row or failure of it stands */
} bw_remains;

/* `now` is 0 if it is unknown. */
double bw_believed_seconds(const bw_run *run, double now);
/* Sets the flags for all runs of one host, which come oldest first. Their health must have been
 * judged. Failures that are about neither a card nor a missing one are left to the caller. */
void bw_find_open_faults(bw_arena *arena, bw_remains *const *runs, size_t count);
/* Tells a card from the others of its host. */
const char *bw_card_key(bw_arena *arena, const bw_run *run, const bw_device_record *device);
/* How to get rid of a fault of this run, as a sentence. `card` may be NULL. */
const char *bw_way_out(bw_arena *arena, const bw_run *run, const bw_device_record *card);

#endif
