/* Keeps an output from destroying a file that the command needs. */
#ifndef BW_PROTECT_H
#define BW_PROTECT_H

#include "report/gather.h"
#include "report/output.h"

/* NULL, or why one of the outputs may not be written. `inputs` are those of --report. */
const char *bw_find_overwritten(bw_arena *arena, const bw_request *options,
                                const bw_outputs *outputs, const bw_inputs *inputs,
                                const bw_inputs *baseline);

#endif
