/* bwtest's side of staging a program's copies. */
#ifndef BW_PROGRAM_STAGED_H
#define BW_PROGRAM_STAGED_H

#include "model/program.h"
#include "program/process/environment.h"
#include "staging.h"

typedef struct {
    const bw_staging_totals *totals;
    const char *refusal; /* why nothing can be staged, or NULL */
    bw_variables variables;
} bw_staged_run;

/* With `threads` below 1, it chooses their number. */
bw_staged_run bw_begin_staging(bw_arena *arena, int64_t threads);
void bw_describe_staging(const bw_staged_run *staged, bw_program *program);

#endif
