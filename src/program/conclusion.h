/* What the record of a profiled program comes to. Pure functions. */
#ifndef BW_PROGRAM_CONCLUSION_H
#define BW_PROGRAM_CONCLUSION_H

#include "model/record.h"

/* The sentences that stand in for advice. */
bw_texts bw_conclude_program(bw_arena *arena, const bw_program *program);
/* Fails the run for each function that has more of these blocking sites than in `before`, and if
 * either was profiled only in part. */
void bw_check_blocking_sites(bw_arena *arena, bw_run *run, const bw_site_list *sites,
                             const bw_run *before);

#endif
