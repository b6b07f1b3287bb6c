/* The checks that a user asks for. Pure functions. Each check replaces the
 * saved failures of its own kind, and one that cannot be made fails. */
#ifndef BW_CHECKS_H
#define BW_CHECKS_H

#include "model/record.h"

void bw_begin_check(bw_run *run, bw_check_kind check);
void bw_fail_check(bw_arena *arena, bw_run *run, bw_failure failure);
/* Does nothing if `why` is NULL, or the row's GPU was spared. */
void bw_fail_row_check(bw_arena *arena, bw_run *run, bw_check_kind check, const bw_result *row,
                       const char *why);
/* Fails each GPU that has none of the `checked` devices. */
void bw_require_every_card(bw_arena *arena, bw_run *run, bw_check_kind check,
                           const bw_texts *checked, const char *why);

/* Whether it was meant to test every GPU: it has no --device, and is not a program's profile. */
bool bw_selects_every_card(const bw_run *run);
size_t bw_count_gpus(const bw_run *run);
size_t bw_count_spared(const bw_run *run);
/* Whether it should have been measured, and could not be. */
bool bw_is_missing(const bw_run *run, const bw_unseen *gpu);

/* One of the two thresholds is NaN. */
void bw_check_minimum(bw_arena *arena, bw_run *run, double gb_per_s, double percent);
void bw_check_peer_minimum(bw_arena *arena, bw_run *run, double gb_per_s);
void bw_check_card_count(bw_arena *arena, bw_run *run, size_t least);
/* Against run->expected. */
void bw_check_links(bw_arena *arena, bw_run *run);
/* The health must have been judged. */
void bw_check_health(bw_arena *arena, bw_run *run);

#endif
