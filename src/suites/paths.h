/* The jobs that prove the direct paths between GPUs. Each function takes the selected devices. */
#ifndef BW_PATHS_SUITE_H
#define BW_PATHS_SUITE_H

#include "suites/job.h"

/* A short copy from every GPU to every other, unless the plan has such copies already. */
void bw_plan_path_checks(bw_plan *plan, const bw_devices *devices);
/* Copies in both directions between every pair, in rounds that together last as long as the soak.
 */
void bw_plan_path_soak(bw_plan *plan, const bw_devices *devices, int first_round);

#endif
