/* The variables that load bwtest's modules into a program and into its children. */
#ifndef BW_ENVIRONMENT_H
#define BW_ENVIRONMENT_H

#include "util/text.h"

typedef struct {
    const char *name, *value;
} bw_variable;

typedef BW_LIST(bw_variable) bw_variables;

/* Whatever keeps a recorder out is added to `gaps`. */
bw_variables bw_profiling_variables(bw_arena *arena, int event_buffer, bw_texts *gaps);
/* Empty if the module is not installed. */
bw_variables bw_staging_variables(bw_arena *arena, int totals);

#endif
