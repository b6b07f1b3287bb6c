/* Gathers the saved results of many files and directories into one report. */
#ifndef BW_GATHER_H
#define BW_GATHER_H

#include "model/record.h"

typedef struct {
    const char *path;
    bool in_directory; /* it was not named by itself */
} bw_input;

typedef BW_LIST(bw_input) bw_inputs;

/* Replaces each directory by its results, and drops a file's second mention. */
bw_inputs bw_list_inputs(bw_arena *arena, const bw_texts *names);
/* Whether it holds runs, and nothing that the reader refuses. */
bool bw_is_wholly_readable(const bw_input *input);
/* Each run comes once, however many files hold it. */
bw_report bw_gather(bw_arena *arena, const bw_inputs *inputs);
/* Those of the hosts that have no run. Case does not matter, and a name without a domain fits
 * every domain. */
bw_texts bw_hosts_without_run(bw_arena *arena, const bw_report *report, const bw_texts *hosts);

#endif
