/* Turns the samples of two flows that run for a time into a point for each second. */
#ifndef BW_SERIES_H
#define BW_SERIES_H

#include "sampling/flow.h"
#include "util/suspension.h"

/* It starts zeroed, apart from what its log needs. */
typedef struct {
    bw_soak_log log;
    bw_suspension_watch suspension;
    int samples_to_skip;              /* since a suspension has emptied the queues */
    double seconds;                   /* of load so far */
    double bytes[2], busy_seconds[2]; /* of each flow, since the last point */
} bw_series;

/* Adds the last sample of the flow into the GPU, or to its peer, and of the one back. Says whether
 * a point is due. Time in which the process was suspended does not count. */
bool bw_extend_series(bw_series *series, const bw_flow flows[2]);
/* Adds that point, with the state of the GPU and its link. The flows' evidence is up to date. */
void bw_add_point(bw_series *series, const bw_flow flows[2]);

#endif
