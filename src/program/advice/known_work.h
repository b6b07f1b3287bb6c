/* What well-known functions do, and the known fixes for them. */
#ifndef BW_KNOWN_WORK_H
#define BW_KNOWN_WORK_H

#include "model/program.h"
#include "program/timeline/stacks.h"

typedef struct {
    bw_change change; /* BW_NO_CHANGE where nothing is lost, as in polling for input */
    /* Patterns. A function in C has no frame, so it is known by the text of the line that calls it.
     */
    const char *file, *function, *source;
    bool covers_user;       /* it also counts where it calls the user's own code */
    const char *what, *fix; /* of a known fix */
} bw_known_work;

bw_landmark_finder bw_find_known_work;
/* NULL if nothing is known of it. */
const bw_known_work *bw_known_work_of(const bw_idle_entry *entry);
/* Whether it recurs, and is known to call for this change. */
bool bw_calls_for(const bw_idle_entry *entry, bw_change change);

#endif
