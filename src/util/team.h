/* Threads that are started once and then given work. They inherit their creator's NUMA binding. */
#ifndef BW_TEAM_H
#define BW_TEAM_H

#include "backend.h"

typedef struct bw_team bw_team;

/* The calling thread counts as member 0. */
bw_status bw_team_start(size_t members, bw_team **out, bw_error *error);

/* Every member calls `work` once; this returns when all have. */
void bw_team_run(bw_team *team, void (*work)(void *argument, size_t member), void *argument);
/* Divides `bytes` into pieces of whole pages, and has the members call `work` once for each. */
void bw_team_share(bw_team *team, uint64_t bytes,
                   void (*work)(void *argument, uint64_t offset, uint64_t bytes), void *argument);
/* Accepts NULL. */
void bw_team_stop(bw_team *team);

#endif
