/* Why a link runs below what the GPU can do, and what to do about it. Pure functions. */
#ifndef BW_SHORTFALL_H
#define BW_SHORTFALL_H

#include "judge/rows/link_facts.h"

typedef struct {
    bw_state state;     /* none if the link is all that it can be, or all that is expected */
    const char *reason; /* "the link is downtrained (Gen4 x4, capable of x16)" */
    const char *advice; /* sentences */
} bw_shortfall;

bw_shortfall bw_link_shortfall(bw_arena *arena, const bw_link_facts *link);
/* The whole of it, as sentences; NULL if there is none. */
const char *bw_shortfall_text(bw_arena *arena, bw_shortfall shortfall);

/* What to do about a poor signal on this path, as a sentence. */
const char *bw_signal_advice(const bw_link_facts *link);

/* The same in a few words. */
const char *bw_link_action(const bw_link_facts *link);

#endif
