/* One timed pass: every leg's batch, from a common start to a full synchronisation. */
#ifndef BW_PASS_H
#define BW_PASS_H

#include "sampling/leg.h"

/* Legs that run at once. */
typedef struct {
    bw_leg *items;
    size_t count;
    bw_team *team; /* a thread for each leg, or NULL where one thread can issue them all */
    struct bw_outcome *outcomes;
    atomic_size_t ready;
} bw_crew;

/* Call it when the legs are prepared. The caller stops the team. */
bw_status bw_crew_start(bw_crew *crew, bw_error *error);
/* Sets each leg's `began` and `ended`. With `probing`, which spoils the times, it reads the links
 * while the transfers are under way. */
bw_status bw_pass(bw_crew *crew, bool probing, bw_error *error);

#endif
