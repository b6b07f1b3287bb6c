/* What the device's timestamps say about an overlap job. */
#ifndef BW_OVERLAP_SPANS_H
#define BW_OVERLAP_SPANS_H

#include "model/record.h"

#define BW_STAGES 3

/* A start timestamp may be taken while the command still waits for its engine. This moves each
 * start to when the engine became free, makes the first start zero, and sets overlap_percent: the
 * share of the job's time in which two or more stages ran. */
void bw_settle_timeline(bw_result *row, bool one_copy_engine);
/* What a perfect pipeline of the one-stream row's chunks would gain; NaN without a timeline. */
double bw_ideal_speedup(const bw_result *serial);
double bw_timeline_seconds(const bw_result *row);

#endif
