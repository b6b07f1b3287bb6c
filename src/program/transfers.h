/* A program's copies, as its record lists them. */
#ifndef BW_TRANSFERS_H
#define BW_TRANSFERS_H

#include "program/advice/advisor.h"

/* By direction, kind of memory and class of size. */
bw_transfer_list bw_list_transfers(bw_arena *arena, const bw_gpu_timeline *gpu, const char *device);
/* Gives the run's program its transfers, its blocking sites, and the load on its busiest link. */
void bw_add_transfers(bw_arena *arena, const bw_profiled_gpus *gpus, const bw_site_source *sites,
                      bw_run *run);

#endif
