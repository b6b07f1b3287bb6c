/* The repair list: the faults that are open, and those that were just cleared. Pure functions. */
#ifndef BW_REPAIRS_H
#define BW_REPAIRS_H

#include "judge/fleet/history.h"
#include "judge/health/problems.h"

/* What is not known is NULL, or -1. */
typedef struct {
    bw_problem_kind kind;
    const char *host;
    int64_t card;
    const char *pci, *slot, *serial, *uuid;
    bw_brief brief;
    const char *detail, *advice;
    const char *first_seen; /* the time of the first run that shows it */
    const bw_run *run;      /* the last one */
    bw_texts files;         /* that hold it while it is open */
    const char *retest;
    const bw_run *cleared_by;
    const char *outcome; /* of a cleared fault: "passed", "replaced" or "removed" */
} bw_repair;

typedef BW_LIST(bw_repair) bw_repairs;

typedef struct {
    bw_repairs open, cleared; /* the worst first, and then by host */
} bw_repair_list;

/* `problems` are those of the present. */
bw_repair_list bw_list_repairs(bw_arena *arena, const bw_present *present,
                               const bw_problems *problems);
/* Whether the entry tells of this problem or outlier of the run. */
bool bw_repair_covers(const bw_repair *repair, const bw_run *whole_run, const bw_problem *problem);

#endif
