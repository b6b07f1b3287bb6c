/* After a profiled program: the transfers that it made, beside the best way to make them. */
#ifndef BW_SHAPES_H
#define BW_SHAPES_H

#include "suites/job.h"

/* Measures the request's used GPUs, and of several of one model only the first. */
void bw_plan_shapes(bw_plan *plan, const bw_devices *devices);

#endif
