/* Many runs at once: GPUs of one model are grouped, and those that stand out are listed. */
#ifndef BW_CLUSTER_H
#define BW_CLUSTER_H

#include "judge/fleet/repairs.h"

/* The usable results of one kind of row, on GPUs of one name, through one backend. */
typedef struct {
    const char *name, *backend;
    const bw_result *example; /* one of the rows */
    bw_reals gb_per_s;
    double median, least, most;
    double scatter_percent; /* among the GPUs */
} bw_group;

typedef struct {
    bw_present present;   /* the rest is of this, and points into it */
    bw_problems problems; /* the outliers come last, and the worst of them first */
    bw_repair_list repairs;
    BW_LIST(bw_group) groups;

    size_t states[BW_HEALTHY + 1]; /* how many GPUs are in each */
} bw_cluster;

/* The health must have been judged. */
bw_cluster bw_survey(bw_arena *arena, const bw_report *all);

#endif
