/* The rules of a direct path's health, and their order. Pure functions. */
#ifndef BW_PATH_RULES_H
#define BW_PATH_RULES_H

#include "judge/health/path_facts.h"

/* `path` is one of `all`. A path that nothing is known of gets no state. */
bw_path_health bw_apply_path_rules(bw_arena *arena, const bw_paths *all, const bw_path_facts *path);
/* The finding of a pair that is slow or indirect where comparable pairs are not; else NULL. */
const char *bw_oddity_of(bw_arena *arena, const bw_paths *pairs, const bw_path_facts *pair);

/* What to do about an NVLink fabric that does not work, as sentences. */
const char *bw_fabric_advice(bw_fabric_state state);

#endif
