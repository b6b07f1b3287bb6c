/* When something happened: by the clock, and by how much of its work the GPU had done. */
#ifndef BW_EXTENT_H
#define BW_EXTENT_H

#include "model/vocabulary.h"

/* It starts zeroed. All are nanoseconds. */
typedef struct {
    uint64_t first_moment, last_moment, first_busy, last_busy;
} bw_extent;

/* A GPU's whole period, and the time in which it ran kernels. */
typedef struct {
    uint64_t length, busy;
} bw_period;

static inline bw_extent bw_extent_at(uint64_t moment, uint64_t busy) {
    return (bw_extent){moment, moment, busy, busy};
}

void bw_extend(bw_extent *extent, bw_extent more);
bw_phase bw_phase_of(bw_extent extent, bw_period period);

#endif
