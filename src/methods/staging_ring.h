/* Threads that pipeline pageable memory through a small ring of pinned chunks.
 *
 * All work on the same chunk, a grain each. So the link stands still for one chunk's copy by all of
 * them, and not by one, and the ring can be small enough to stay in the CPU's cache. */
#ifndef BW_STAGING_RING_H
#define BW_STAGING_RING_H

#include "sampling/flow.h"
#include "util/system.h"

#define BW_STAGING_GRAIN_BYTES (64 * BW_KIB)

typedef struct {
    size_t threads;
    uint64_t chunk_bytes; /* whole grains */
    bool cached; /* uploads are written into the ring through the CPU's caches, and not past them */
} bw_staging_shape;

typedef struct bw_staging_ring bw_staging_ring;

/* Makes a ring for the flow's allocations, with room for every shape up to `most`. It is to be
 * closed even if this fails. */
bw_status bw_staging_open(const bw_flow *flow, bw_staging_shape most, bw_staging_ring **out,
                          bw_error *error);
/* Returns when the data has arrived. */
bw_status bw_staging_move(bw_staging_ring *ring, bw_staging_shape shape, const bw_command *transfer,
                          bw_error *error);
void bw_staging_close(bw_staging_ring *ring);

#endif
