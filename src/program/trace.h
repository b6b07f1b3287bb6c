/* Keeps a program's first events and long gaps, for --trace. */
#ifndef BW_PROGRAM_TRACE_H
#define BW_PROGRAM_TRACE_H

#include "model/request.h"
#include "program/process/call_sites.h"
#include "program/timeline/idle.h"

typedef struct bw_trace bw_trace;

bw_trace *bw_new_trace(bw_arena *arena, bw_site_finder *sites);
void bw_trace_event(bw_trace *trace, const bw_program_event *event);
/* The trace is the context. */
bw_gap_reader bw_trace_gap;
/* Gives them to the run's program, with their names. */
void bw_add_trace(bw_trace *trace, const bw_used_cards *used, bw_run *run);

#endif
