/* Accounts for each process's period, from its first GPU operation to its last. At every moment a
 * kernel runs, or the process is idle for one cause. It is a pure function of the events. */
#ifndef BW_IDLE_H
#define BW_IDLE_H

#include "events.h"
#include "program/timeline/idle_totals.h"

/* Is told of each part of a long gap, in the order of time. */
typedef void bw_gap_reader(void *context, const bw_idle_piece *piece, uint64_t start, uint64_t end);

typedef struct bw_idle bw_idle;

/* `read` may be NULL. */
bw_idle *bw_new_idle(bw_arena *arena, const bw_stacks *stacks, bw_gap_reader *read, void *context);
/* Kernels and copies come once, at their start. `stack` is that of a sample or of a call site. */
void bw_add_to_idle(bw_idle *idle, const bw_program_event *event, uint32_t stack);
/* Accounts for all that has come. The groups of a process add up to its period less its busy time.
 */
bw_idle_groups bw_settle_idle(bw_arena *arena, bw_idle *idle, bw_period periods[BW_MOST_PROCESSES]);
bool bw_has_sampled_stacks(const bw_idle *idle, size_t process);

#endif
