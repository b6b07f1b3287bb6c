/* Events arrive late and out of order. This holds a bounded number back, tells each copy and its
 * call about each other, and hands them on in the order of time. */
#ifndef BW_EVENT_ORDER_H
#define BW_EVENT_ORDER_H

#include "events.h"
#include "util/arena.h"

#include <stdbool.h>

/* Below the first, a copy's fixed cost outweighs its bytes. */
enum { BW_SMALL_COPY_BYTES = 256 << 10, BW_LARGE_COPY_BYTES = 16 << 20 };

/* Calls come at their end, and the rest at their start. A copy that is not small comes
 * again at its end. Each copy has its call's call site, each call its copy's direction, and both
 * have `blocks` if the host waited for it. One that crosses no link never blocks. */
typedef void bw_event_taker(void *context, const bw_program_event *event, bool at_end);

typedef struct bw_order bw_order;

bw_order *bw_new_order(bw_arena *arena, bw_event_taker *take, void *context);
/* One thread's calls must come in the order in which it made them. */
void bw_add_to_order(bw_order *order, const bw_program_event *event);
/* Hands on all that lies before this moment. */
void bw_settle_order(bw_order *order, uint64_t horizon);

static inline bool bw_is_small_copy(const bw_program_event *copy) {
    return copy->bytes / BW_MAX(copy->batch, 1) < BW_SMALL_COPY_BYTES;
}

#endif
