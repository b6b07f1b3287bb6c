/* The processes that a profiled program starts, and those of them that the recorders miss. */
#ifndef BW_DESCENDANTS_H
#define BW_DESCENDANTS_H

#include "util/text.h"

#include <sys/types.h>

typedef struct {
    pid_t pid;
    bool is_descendant;
} bw_known_process;

/* It starts zeroed. */
typedef struct {
    bw_arena lists[2]; /* the latest is in one of these */
    size_t scans;
    BW_LIST(bw_known_process) known; /* by pid */
    double next_scan;
    char running[16];    /* the name of one that ran at the latest scan, or empty */
    char unrecorded[16]; /* the name of one that loaded a GPU library without the recorders */
} bw_descendants;

/* Whatever exists by now is not the program's. From now on, its orphans become children of this
 * process. */
void bw_begin_descendants(bw_descendants *descendants);
/* Looks at them if that is due, and reaps the orphans that have ended. */
void bw_scan_descendants(bw_descendants *descendants, pid_t program, bool is_due);
void bw_end_descendants(bw_descendants *descendants);

#endif
