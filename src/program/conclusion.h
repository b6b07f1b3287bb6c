/* What the record of a profiled program comes to. Pure functions. */
#ifndef BW_PROGRAM_CONCLUSION_H
#define BW_PROGRAM_CONCLUSION_H

#include "model/record.h"

/* The sentences that follow its advice, or stand in for it. */
bw_texts bw_conclude_program(bw_arena *arena, const bw_program *program);
/* Fails the run for each function that has more lines with a blocking copy than in `before`, and if
 * either was profiled only in part. */
void bw_check_blocking_sites(bw_arena *arena, bw_run *run, const bw_run *before);

#endif
