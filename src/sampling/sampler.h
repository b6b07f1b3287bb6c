/* How a number is earned: warm up, poison, sample on two clocks, check every byte. */
#ifndef BW_SAMPLER_H
#define BW_SAMPLER_H

#include "sampling/flow.h"

/* Runs the flows in one shared window. Leaves each flow's evidence in it, and the window's in
 * `whole`, whose limit is the sum of theirs. The evidence lasts until the row ends. */
bw_status bw_sample(bw_flow *flows, size_t count, bw_evidence *whole, bw_error *error);

/* Judges one sampled flow as the row. */
void bw_judge_flow(const bw_flow *flow, bw_result *row);
/* Judges each sampled flow as a part of the row. */
void bw_add_parts(const bw_flow *flows, size_t count, bw_result *row);
/* Samples and judges: one flow as the row, or several as its parts. */
bw_status bw_measure(bw_flow *flows, size_t count, bw_result *row, bw_error *error);

#endif
