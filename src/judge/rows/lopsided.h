/* Directions that differ, or that hinder each other. Pure functions. */
#ifndef BW_LOPSIDED_H
#define BW_LOPSIDED_H

#include "judge/health/facts.h"

/* The direction that is far below the other, or NULL. */
const bw_direction_facts *bw_weak_side(const bw_card_facts *card);
/* Whether both directions together moved less than the slower does alone. */
bool bw_is_weak_bidirectionally(const bw_card_facts *card);
/* Adds `lopsided` to the rows that show either. Saved rows are left as they were measured. */
void bw_mark_lopsided(bw_arena *arena, bw_run *run);

#endif
