/* Samples the threads that use a GPU: whether each runs, and where it is in Python. It sends them
 * no signal and stops none of them. */
#ifndef BW_SAMPLER_H
#define BW_SAMPLER_H

#include "program/timeline/event_order.h"
#include "program/timeline/stacks.h"

typedef struct bw_sampler bw_sampler;

bw_sampler *bw_new_sampler(bw_arena *arena, bw_event_buffer *shared, bw_stacks *stacks);
/* Takes a round of samples, and returns the seconds until the next. */
double bw_sample_threads(bw_sampler *sampler, bw_order *order);
/* The errno with which the system refused to show a stack, or 0. */
int bw_sampling_refusal(const bw_sampler *sampler);
void bw_close_sampler(bw_sampler *sampler);

#endif
