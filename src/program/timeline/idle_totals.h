/* Idle time, added up by process, cause and stack in bounded memory. */
#ifndef BW_IDLE_TOTALS_H
#define BW_IDLE_TOTALS_H

#include "model/program.h"
#include "program/timeline/extent.h"
#include "program/timeline/stacks.h"

/* A stretch of idle time with one cause and one place. */
typedef struct {
    uint16_t process;
    bw_cause cause;
    uint32_t stack;
    uint32_t previous; /* the stack of the call before its gap, or 0 */
    uint64_t gap;      /* numbers the gap that it is in */
    bw_extent extent;  /* of the starts of its gaps */
    double seconds, count;
    bw_late_gaps late;
} bw_idle_piece;

typedef struct {
    double seconds, count;
    bw_late_gaps late;
    bw_extent extent;
    double starts, squared_starts; /* of its gaps in seconds, each weighted by its length */
} bw_idle_sum;

/* The idle time in one function below one call site, less that of the groups below it. */
typedef struct {
    uint16_t process;
    bw_cause cause;
    uint32_t stack; /* the deepest that most of its time shares */
    uint32_t previous;
    bw_idle_sum all, early; /* the second is its part in about the first tenth of the busy time */
} bw_idle_group;

typedef BW_LIST(bw_idle_group) bw_idle_groups;
typedef struct bw_idle_totals bw_idle_totals;

bw_idle_totals *bw_new_idle_totals(bw_arena *arena, const bw_stacks *stacks);
void bw_add_idle_piece(bw_idle_totals *totals, const bw_idle_piece *piece);
/* Every piece is in exactly one group. `periods` has an entry for each process. */
bw_idle_groups bw_group_idle_time(bw_arena *arena, const bw_idle_totals *totals,
                                  const bw_period *periods);
/* The seconds over which evenly spread gaps would scatter as much as an early part's do. Small gaps
 * hardly add to that. */
double bw_spread_seconds(const bw_idle_sum *early);
void bw_add_idle_sum(bw_idle_sum *sum, const bw_idle_sum *more);

#endif
