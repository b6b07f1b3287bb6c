/* What one run shows about its host, and the subjects under which that is filed. */
#ifndef BW_RUN_CLAIMS_H
#define BW_RUN_CLAIMS_H

#include "judge/fleet/claims.h"

/* Its health must have been judged. */
void bw_add_run_claims(bw_claims *claims, const bw_run *run);
/* The later run that shows another GPU in this one's place, or shows that the host has as many as
 * it should without it; else NULL. */
const bw_run *bw_find_departure(bw_claims *claims, const bw_run *run, const bw_device_record *card);

/* Tells a GPU from the others of its host. These take NULL for a GPU that the run does not list. */
const char *bw_card_key(bw_arena *arena, const bw_run *run, const bw_device_record *device);
const char *bw_pair_key(bw_arena *arena, const bw_device_record *from, const bw_device_record *to);
/* Equal for the results of one test on one GPU, at any size. */
const char *bw_test_key(bw_arena *arena, const bw_run *run, const bw_result *row);
/* A soak test's length, or any other test's size. */
double bw_test_extent(const bw_run *run, const bw_result *row);
/* The length of the GPU's soak test; 0 without one. */
double bw_soak_seconds(const bw_run *run, const bw_device_record *card);
bool bw_shows_fault(const bw_run *run, const bw_result *row);
/* Whether the result, or one of its parts, is of that GPU. */
bool bw_involves(const bw_run *run, const bw_result *row, const bw_device_record *card);
const bw_device_record *bw_card_numbered(const bw_run *run, int64_t number);

#endif
