/* How many thread groups a kernel gets on a GPU, the same for every backend. */
#ifndef BW_GRID_H
#define BW_GRID_H

#include <backend.h>
#include <stdbool.h>

/* The most that NVIDIA's OpenCL accepts for every kernel. */
#define BW_GROUP_THREADS 256

static inline uint64_t bw_grid_groups(bw_kernel kernel, uint64_t bytes, uint64_t compute_units,
                                      bool on_device) {
    uint64_t enough = bytes / 16 / BW_GROUP_THREADS + 1;
    uint64_t most = compute_units * 8;
    /* Two groups a unit fill the link, and leave room for a kernel in the other direction. The
     * device's own memory is fastest with one element a thread. */
    if (kernel == BW_KERNEL_COPY || kernel == BW_KERNEL_GATHER)
        most = on_device ? UINT64_C(1) << 22 : compute_units * 2;
    return enough < most ? enough : most;
}

#endif
