/* Rings of pinned memory. Each belongs to one context, and carries one copy at a time. */
#ifndef BW_STAGE_RING_H
#define BW_STAGE_RING_H

#include "stage/driver.h"

#include <staging.h>

typedef struct {
    char *host;
    cu_word device, stream;
    size_t bytes;
    bool uploads;
    unsigned helpers;
    unsigned long long context_id;
} bw_staged_copy;

typedef struct bw_ring bw_ring;

/* It never waits for one. `is_new` is set if the ring had to be set up. */
bw_staging_outcome bw_take_ring(const bw_driver *driver, unsigned long long context_id,
                                bw_ring **ring, bool *is_new);
void bw_give_ring_back(bw_ring *ring);
/* Whether another copy of its context is under way. */
bool bw_has_busy_neighbour(const bw_ring *ring);
/* An event for the ring's holder, between its copies. */
cu_word bw_spare_event(const bw_ring *ring);
/* `partner` is a second ring of the context that lends its memory, or NULL. Returns when all bytes
 * have arrived. After a failure, any part may have been copied, but nothing touches the program's
 * memory any more. */
bool bw_copy_through_ring(const bw_driver *driver, bw_ring *ring, bw_ring *partner,
                          const bw_staged_copy *copy);

/* For the helpers. */
bool bw_rings_have_work(void);
void bw_help_rings(unsigned helper);

#endif
