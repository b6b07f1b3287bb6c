#include "program/trace.h"

#include "program/idle_list.h"
#include "program/process/event_buffer.h"

enum { MOST_TRACED = 200000 };

typedef struct {
    uint64_t start, end;
    uint32_t stack;
    uint16_t process;
    bw_cause cause;
} gap_part;

struct bw_trace {
    bw_arena *arena;
    bw_site_finder *sites;
    size_t event_count;
    BW_LIST(bw_program_event) events;
    BW_LIST(gap_part) gaps;
    const char *names[BW_MOST_NAMES];
};

bw_trace *bw_new_trace(bw_arena *arena, bw_site_finder *sites) {
    bw_trace *trace = bw_alloc(arena, 1, sizeof *trace);
    trace->arena = arena;
    trace->sites = sites;
    return trace;
}

void bw_trace_event(bw_trace *trace, const bw_program_event *event) {
    if (trace->event_count++ < MOST_TRACED)
        BW_PUSH(trace->arena, trace->events, *event);
}

void bw_trace_gap(void *context, const bw_idle_piece *piece, uint64_t start, uint64_t end) {
    bw_trace *trace = context;
    const bw_stacks *stacks = trace->sites->stacks;
    gap_part *last = trace->gaps.count ? &trace->gaps.items[trace->gaps.count - 1] : NULL;
    if (last && last->end == start && last->process == piece->process &&
        last->cause == piece->cause &&
        bw_root_of(stacks, last->stack) == bw_root_of(stacks, piece->stack) &&
        bw_named_function(stacks, last->stack) == bw_named_function(stacks, piece->stack))
        last->end = end;
    else if (trace->event_count < MOST_TRACED && trace->gaps.count < MOST_TRACED)
        BW_PUSH(trace->arena, trace->gaps,
                ((gap_part){start, end, piece->stack, piece->process, piece->cause}));
}

static const char *kernel_name(bw_trace *trace, const bw_program_event *event) {
    const bw_event_buffer *shared = trace->sites->shared;
    size_t number = event->name, bytes;
    if (event->kind != BW_KERNEL_RAN || !number || number >= BW_MOST_NAMES)
        return NULL;
    if (!trace->names[number])
        trace->names[number] = bw_demangle(
            trace->arena, bw_shared_text(trace->arena, shared, &shared->names[number], &bytes));
    return trace->names[number];
}

void bw_add_trace(bw_trace *trace, const bw_used_cards *used, bw_run *run) {
    bw_arena *arena = trace->arena;
    const bw_event_buffer *shared = trace->sites->shared;
    BW_EACH (event, trace->events) {
        bool has_site = event->call_site && event->kind != BW_KERNEL_RAN;
        bw_traced_event traced = {event, .pid = shared->processes[event->process].pid,
                                  .site = has_site ? bw_find_site(trace->sites, event->call_site)
                                                   : NULL,
                                  .name = kernel_name(trace, event)};
        BW_EACH (card, *used)
            traced.device = card->index == event->card ? card->device : traced.device;
        BW_PUSH(arena, run->program.trace, traced);
    }
    BW_EACH (gap, trace->gaps)
        BW_PUSH(arena, run->program.traced_gaps,
                ((bw_traced_gap){gap->start, gap->end, shared->processes[gap->process].pid,
                                 gap->cause, bw_stack_text(arena, trace->sites, gap->stack)}));
    if (trace->event_count > MOST_TRACED)
        BW_PUSH(arena, run->notes,
                bw_format(arena, "The trace holds the first %d of %zu events.", MOST_TRACED,
                          trace->event_count));
}
