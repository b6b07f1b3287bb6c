/* The health of the direct paths between GPUs. Pure functions. */
#ifndef BW_PATHS_H
#define BW_PATHS_H

#include "model/record.h"

/* Sets the run's paths. Its GPUs must have the health that they have by themselves. */
void bw_judge_paths(bw_arena *arena, bw_run *run);
/* The worst path that this GPU is to blame for, or NULL. */
const bw_path_health *bw_path_blamed_on(const bw_run *run, const bw_device_record *card);
/* Adds a finding to the rows of each pair that is slow or indirect where comparable pairs are not.
 */
void bw_mark_odd_pairs(bw_arena *arena, bw_run *run);
size_t bw_count_odd_pairs(bw_arena *arena, const bw_run *run);

#endif
