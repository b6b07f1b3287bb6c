/* How a number is earned: warm up, poison, sample on two clocks, check every byte. */
#ifndef BW_SAMPLER_H
#define BW_SAMPLER_H

#include "sampling/leg.h"

/* Runs the legs in one shared window. Leaves each leg's evidence in it, and the window's in
 * `whole`, whose limit is the sum of theirs. The evidence lasts until the row ends. */
bw_status bw_sample(bw_leg *legs, size_t count, bw_evidence *whole, bw_error *error);

/* Judges one sampled leg as the row. */
void bw_judge_leg(const bw_leg *leg, bw_result *row);
/* Judges each sampled leg as a part of the row. */
void bw_add_parts(const bw_leg *legs, size_t count, bw_result *row);
/* Samples and judges: one leg as the row, or several as its parts. */
bw_status bw_measure(bw_leg *legs, size_t count, bw_result *row, bw_error *error);

/* The seconds from the first start to the last end of the chosen legs, for each sample. */
bw_reals bw_window_seconds(const bw_leg *legs, size_t count, const bool *chosen);

#endif
