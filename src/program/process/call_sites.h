/* From the call sites that a program's processes recorded to the lines of the user's own code. */
#ifndef BW_CALL_SITES_H
#define BW_CALL_SITES_H

#include "events.h"
#include "model/record.h"
#include "program/process/symbols.h"

/* It starts zeroed, apart from the first two. Its symbols are to be closed. */
typedef struct {
    bw_arena *arena;
    const bw_event_buffer *shared;
    bw_symbols *symbols;
    bool needed_symbols;
    const bw_program_site *known[BW_MOST_CALL_SITES];
} bw_site_finder;

/* NULL if the call site is not known. The site's count and seconds are 0. */
const bw_program_site *bw_find_site(void *site_finder, size_t call_site);

#endif
