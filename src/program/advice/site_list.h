/* From the totals of call sites to a list of the user's lines. */
#ifndef BW_SITE_LIST_H
#define BW_SITE_LIST_H

#include "model/record.h"
#include "program/timeline/timeline.h"

/* Tells the line of a call site, or NULL if it is not known. */
typedef struct {
    const bw_program_site *(*find)(void *context, size_t call_site);
    void *context;
} bw_site_source;

/* Adds up the `count` tables. Call sites that lead to one line are one entry, and the costliest
 * entry comes first. */
bw_site_list bw_list_sites(bw_arena *arena, const bw_site_source *source,
                           const bw_site_totals *const *tables, size_t count);

#endif
