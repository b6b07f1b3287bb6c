#include "program/timeline/event_order.h"

#include "program/timeline/threads.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_HELD = 1 << 17,
    MOST_PAIRS = 1 << 17,
};

typedef struct {
    uint64_t moment;
    bw_program_event event;
    bool at_end;
} held_event;

/* What a copy and its call know about each other. */
typedef struct {
    uint32_t id, thread;
    uint16_t process, call_site;
    bool blocks, crosses;
    uint8_t direction;
} pair;

struct bw_order {
    bw_event_taker *take;
    void *context;
    size_t count;
    held_event held[MOST_HELD];
    pair pairs[MOST_PAIRS];
    bw_thread_table threads;
    bw_program_event last_calls[BW_MOST_THREADS];
};

bw_order *bw_new_order(bw_arena *arena, bw_event_taker *take, void *context) {
    bw_order *order = bw_alloc(arena, 1, sizeof *order);
    order->take = take;
    order->context = context;
    return order;
}

static pair *pair_of(bw_order *order, const bw_program_event *event) {
    pair *found = &order->pairs[(event->id + event->process * 40503U) % MOST_PAIRS];
    if (found->id != event->id || found->process != event->process)
        *found = (pair){.id = event->id, .process = event->process};
    return found;
}

/* Frameworks make a blocking copy of one that does not block, and a wait in the same line. */
static void note_pair(bw_order *order, const bw_program_event *event) {
    if (event->kind == BW_COPY_RAN) {
        pair *p = pair_of(order, event);
        p->crosses = true;
        p->direction = event->direction;
        p->blocks |= event->blocks;
        return;
    }
    bw_thread_slot thread = bw_find_thread(&order->threads, event);
    bw_program_event *last = &order->last_calls[thread.index];
    if (event->kind == BW_COPY_CALL) {
        pair *p = pair_of(order, event);
        p->call_site = event->call_site;
        p->thread = event->thread;
        p->blocks |= event->blocks;
    } else if (event->kind == BW_SYNC_CALL && last->kind == BW_COPY_CALL && event->call_site &&
               last->call_site == event->call_site && !thread.is_new) {
        pair_of(order, last)->blocks = true;
    }
    *last = *event;
}

static int earliest_first(const void *left, const void *right) {
    const held_event *a = left, *b = right;
    return a->moment != b->moment ? (a->moment > b->moment) - (a->moment < b->moment)
                                  : a->event.kind - b->event.kind;
}

/* Of the first `sorted` events. */
static void hand_on(bw_order *order, size_t sorted, size_t count) {
    qsort(order->held, sorted, sizeof *order->held, earliest_first);
    for (held_event *held = order->held; held < order->held + count; held++) {
        bw_program_event *event = &held->event;
        if (event->kind == BW_COPY_RAN || event->kind == BW_COPY_CALL) {
            const pair *p = pair_of(order, event);
            event->blocks = p->blocks && p->crosses;
            if (event->kind == BW_COPY_CALL) {
                event->direction = p->direction;
            } else if (p->thread) {
                event->call_site = p->call_site;
                event->launcher = p->thread;
            }
        }
        order->take(order->context, event, held->at_end);
    }
    order->count -= count;
    memmove(order->held, order->held + count, order->count * sizeof *order->held);
}

static void hold(bw_order *order, const bw_program_event *event, bool at_end) {
    if (order->count == MOST_HELD)
        hand_on(order, MOST_HELD, MOST_HELD / 2);
    order->held[order->count++] = (held_event){at_end ? event->end : event->start, *event, at_end};
}

void bw_add_to_order(bw_order *order, const bw_program_event *event) {
    if (event->kind == BW_COPY_RAN || bw_is_call(event))
        note_pair(order, event);
    hold(order, event, bw_is_call(event));
    if (event->kind == BW_COPY_RAN && !bw_is_small_copy(event))
        hold(order, event, true);
}

void bw_settle_order(bw_order *order, uint64_t horizon) {
    size_t due = 0;
    for (held_event *held = order->held; held < order->held + order->count; held++) {
        if (held->moment >= horizon)
            continue;
        held_event other = order->held[due];
        order->held[due++] = *held;
        *held = other;
    }
    hand_on(order, due, due);
}
