/* Threads that are started once and then given work. They inherit their creator's NUMA binding. */
#ifndef BW_THREAD_POOL_H
#define BW_THREAD_POOL_H

#include "backend.h"

typedef struct bw_thread_pool bw_thread_pool;

/* The calling thread counts as member 0. */
bw_status bw_pool_start(size_t members, bw_thread_pool **out, bw_error *error);

/* Every member calls `work` once; this returns when all have. */
void bw_pool_run(bw_thread_pool *pool, void (*work)(void *argument, size_t member), void *argument);
/* Divides `bytes` into pieces of whole pages, and has the members call `work` once for each. */
void bw_pool_share(bw_thread_pool *pool, uint64_t bytes,
                   void (*work)(void *argument, uint64_t offset, uint64_t bytes), void *argument);
/* Accepts NULL. */
void bw_pool_stop(bw_thread_pool *pool);

#endif
