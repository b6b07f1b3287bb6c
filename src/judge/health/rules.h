/* The rules of a GPU's health, and their order. */
#ifndef BW_RULES_H
#define BW_RULES_H

#include "judge/health/facts.h"

/* The result holds nothing that points into the facts. */
bw_health bw_apply_rules(bw_arena *arena, const bw_card_facts *card);

#endif
