/* A backend's buffer, with the rules for allocating it. All allocation passes through here, so
 * that nothing excluded or too large is ever asked of a driver. */
#ifndef BW_BLOCK_H
#define BW_BLOCK_H

#include "backend.h"

#include <stdbool.h>

struct bw_rig;

typedef struct {
    /* Set by the caller. */
    bw_feature kind;
    uint64_t bytes;
    bool bare;     /* as malloc gives it: untouched, and without asking for huge pages */
    bool migrates; /* pageable memory that a kernel will touch */
    struct bw_rig *const *users; /* if set, equal parts of it are first touched on their nodes */
    size_t user_count;

    struct bw_rig *rig;
    bw_buffer *buffer;
    char *own;     /* the frontend's memory behind it */
    char *pointer; /* while it is mapped; pageable and pinned blocks always are */
    uint64_t held_bytes;
    int numa_node; /* where its pages were last seen, or -1 */
} bw_block;

/* BW_UNSUPPORTED: the kind is excluded or the device lacks it. BW_NO_MEMORY: it does not fit. A
 * failure leaves the block zeroed. */
bw_status bw_block_allocate(struct bw_rig *rig, bw_block *block, bw_error *error);
/* Its two halves, so that the second can be timed. After a failure the caller releases it. */
bw_status bw_block_admit(struct bw_rig *rig, bw_block *block, bw_error *error);
bw_status bw_block_obtain(bw_block *block, bw_error *error);
/* No command may still be using it. Accepts a zeroed block, and leaves one. */
void bw_block_release(bw_block *block);

/* Sets `pointer` for the first `bytes`, unless it is set. */
bw_status bw_block_map(bw_block *block, uint64_t bytes, bw_map_mode mode, bw_error *error);
/* Hands the block back to the device, and waits. */
bw_status bw_block_unmap(bw_block *block, bw_error *error);

#endif
