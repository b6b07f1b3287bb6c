/* From the call sites that a program's processes recorded to the lines of the user's own code. */
#ifndef BW_CALL_SITES_H
#define BW_CALL_SITES_H

#include "events.h"
#include "model/record.h"
#include "program/process/symbols.h"
#include "program/timeline/stacks.h"
#include "util/index.h"

/* It starts zeroed, apart from the first four. Its symbols are to be closed. */
typedef struct {
    bw_arena *arena;
    const bw_event_buffer *shared;
    bw_stacks *stacks;
    bool scripts_only; /* no installed package counts as the user's own */
    bw_symbols *symbols;
    bool needed_symbols;
    const bw_program_site *known[BW_MOST_CALL_SITES];
    uint32_t stack_numbers[BW_MOST_CALL_SITES];
    bw_index source_paths;
    BW_LIST(bw_texts) sources;
} bw_site_finder;

/* NULL if the call site is not known. The site's count and seconds are 0. */
const bw_program_site *bw_find_site(void *site_finder, size_t call_site);
bw_program_site bw_site_of_frame(bw_site_finder *finder, bw_frame frame, bool with_source);
/* Its node among the stacks, or 0. This reads no file. */
uint32_t bw_stack_of_call_site(bw_site_finder *finder, uint16_t call_site);

#endif
