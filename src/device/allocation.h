/* A backend's buffer, with the rules for allocating it. All allocation passes through here, so
 * that nothing excluded or too large is ever asked of a driver. */
#ifndef BW_ALLOCATION_H
#define BW_ALLOCATION_H

#include "backend.h"

#include <stdbool.h>

struct bw_open_device;

typedef struct {
    /* Set by the caller. */
    bw_feature kind;
    uint64_t bytes;
    bool bare;     /* as malloc gives it: untouched, and without asking for huge pages */
    bool migrates; /* pageable memory that a kernel will touch */
    struct bw_open_device *const
        *users; /* if set, equal parts of it are first touched on their nodes */
    size_t user_count;

    struct bw_open_device *opened;
    bw_buffer *buffer;
    char *own;     /* the frontend's memory behind it */
    char *pointer; /* while it is mapped; pageable and pinned allocations always are */
    uint64_t held_bytes;
    int numa_node; /* where its pages were last seen, or -1 */
} bw_allocation;

/* BW_UNSUPPORTED: the kind is excluded or the device lacks it. BW_NO_MEMORY: it does not fit. A
 * failure leaves the allocation zeroed. */
bw_status bw_allocation_allocate(struct bw_open_device *opened, bw_allocation *allocation,
                                 bw_error *error);
/* Its two halves, so that the second can be timed. After a failure the caller releases it. */
bw_status bw_allocation_admit(struct bw_open_device *opened, bw_allocation *allocation,
                              bw_error *error);
bw_status bw_allocation_obtain(bw_allocation *allocation, bw_error *error);
/* No command may still be using it. Accepts a zeroed allocation, and leaves one. */
void bw_allocation_release(bw_allocation *allocation);

/* Sets `pointer` for the first `bytes`, unless it is set. */
bw_status bw_allocation_map(bw_allocation *allocation, uint64_t bytes, bw_map_mode mode,
                            bw_error *error);
/* Hands the allocation back to the device, and waits. */
bw_status bw_allocation_unmap(bw_allocation *allocation, bw_error *error);

#endif
