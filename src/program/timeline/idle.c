#include "program/timeline/idle.h"

#include "judge/thresholds.h"
#include "program/timeline/blame.h"
#include "program/timeline/intervals.h"

/* A gap up to this long may fall between two rounds of sampling. */
#define BRIEF_GAP_SECONDS 0.02

typedef struct {
    uint16_t number;
    uint64_t first, cursor; /* all between these two is accounted for */
    uint64_t busy, kernels_until, copies_until;
    uint64_t copy_gap;      /* the time of a copy counts as one gap, which has this number */
    uint64_t latest_launch; /* of the kernels so far; those of one graph share a launch */
    uint32_t copy_stack;    /* of the copy that ends last */
    uint32_t call_stack;    /* of the latest call that has one */
    bw_idle_piece launches; /* short gaps that no sample has placed yet */
    bw_blame brief;         /* of the latest brief gap that was sampled */
    struct {
        uint32_t thread, stack;
        uint64_t since;
    } newcomer; /* a thread that ran before it could be sampled */
    bw_samples samples;
} process_state;

struct bw_idle {
    bw_arena *arena;
    const bw_stacks *stacks;
    bw_gap_reader *read;
    void *context;
    bw_idle_totals *totals;
    uint64_t gaps;
    process_state *processes[BW_MOST_PROCESSES];
};

bw_idle *bw_new_idle(bw_arena *arena, const bw_stacks *stacks, bw_gap_reader *read, void *context) {
    bw_idle *idle = bw_alloc(arena, 1, sizeof *idle);
    *idle = (bw_idle){arena, stacks, read, context, .totals = bw_new_idle_totals(arena, stacks)};
    return idle;
}

/* Accounts for the kernels and copies that run before that moment. */
static void advance(bw_idle *idle, process_state *p, uint64_t moment) {
    uint64_t kernels_end = BW_MIN(moment, p->kernels_until),
             copies_end = BW_MIN(moment, p->copies_until);
    if (kernels_end > p->cursor) {
        p->busy += kernels_end - p->cursor;
        p->cursor = kernels_end;
    }
    if (copies_end <= p->cursor)
        return;
    bw_add_idle_piece(idle->totals,
                      &(bw_idle_piece){p->number, BW_IN_TRANSFER, p->copy_stack, .gap = p->copy_gap,
                                       .extent = bw_extent_at(p->cursor, p->busy),
                                       .seconds = bw_seconds_between(p->cursor, copies_end),
                                       .count = 1});
    p->cursor = copies_end;
}

static void place_launches(bw_idle *idle, process_state *p, uint32_t stack) {
    if (p->launches.count > 0) {
        p->launches.process = p->number;
        p->launches.cause = BW_IN_LAUNCH;
        p->launches.stack = bw_stack_node_of(idle->stacks, stack)->step;
        p->launches.gap = ++idle->gaps;
        bw_add_idle_piece(idle->totals, &p->launches);
    }
    p->launches = (bw_idle_piece){.stack = stack};
}

/* Few short gaps have a sample. One that has places those since the last such gap too. */
static void add_short_gap(bw_idle *idle, process_state *p, const bw_program_event *next,
                          uint32_t feeder, uint32_t stack) {
    double seconds = bw_seconds_between(p->cursor, next->start);
    bool is_late = next->kind == BW_KERNEL_RAN && next->queued_at > p->latest_launch &&
                   bw_seconds_between(next->queued_at, p->cursor) < BW_LAUNCH_LATENCY_SECONDS;
    p->launches.seconds += seconds;
    p->launches.count++;
    p->launches.late =
        bw_add_late_gaps(p->launches.late, (bw_late_gaps){seconds, 1, next->is_graph}, is_late);
    bw_extend(&p->launches.extent, bw_extent_at(p->cursor, p->busy));
    if (p->samples.has_stacks)
        stack = p->samples.count && p->samples.items->moment < next->start
                    ? bw_blame_round(&p->samples, idle->stacks, 0, feeder).stack
                    : 0;
    if (stack)
        place_launches(idle, p, stack);
}

/* It goes from the cursor to `end`. Without a stack of its own, the calls round the gap place it.
 */
static void add_part(bw_idle *idle, process_state *p, bw_idle_piece gap, bw_blame blame,
                     uint64_t end) {
    if (end <= p->cursor)
        return;
    gap.cause = blame.cause;
    gap.seconds = bw_seconds_between(p->cursor, end);
    if (blame.stack) {
        gap.stack = blame.stack;
        gap.previous = 0;
    }
    bw_add_idle_piece(idle->totals, &gap);
    if (idle->read)
        idle->read(idle->context, &gap, p->cursor, end);
    p->cursor = end;
}

/* Each round of samples stands for the time that is nearest to it. A gap without any is like the
 * last one of its size, or else gets the cause that leads to no advice. */
static void add_sampled_parts(bw_idle *idle, process_state *p, bw_idle_piece gap, uint32_t feeder,
                              uint64_t end) {
    bw_samples *samples = &p->samples;
    bool is_brief = bw_seconds_between(p->cursor, end) < BRIEF_GAP_SECONDS;
    bw_blame blame = is_brief && p->brief.cause ? p->brief : (bw_blame){BW_BLOCKED, 0};
    uint64_t before = 0;
    for (size_t first = 0; first < samples->count && samples->items[first].moment < end;
         first = bw_end_of_round(samples, first)) {
        uint64_t moment = samples->items[first].moment;
        bw_blame next = bw_blame_round(samples, idle->stacks, first, feeder);
        if (!next.cause)
            continue;
        if (before)
            add_part(idle, p, gap, blame, before + (moment - before) / 2);
        blame = next;
        before = moment;
    }
    add_part(idle, p, gap, blame, end);
    if (is_brief && before)
        p->brief = blame;
}

static void add_long_gap(bw_idle *idle, process_state *p, uint64_t end, uint32_t feeder,
                         uint32_t stack) {
    bw_idle_piece gap = {p->number,
                         .stack = stack,
                         .previous = p->call_stack,
                         .gap = ++idle->gaps,
                         .extent = bw_extent_at(p->cursor, p->busy),
                         .count = 1};
    bool is_new =
        feeder == p->newcomer.thread &&
        (!p->samples.has_stacks || bw_stack_node_of(idle->stacks, p->newcomer.stack)->is_own);
    add_sampled_parts(idle, p, gap, feeder, is_new ? BW_MIN(p->newcomer.since, end) : end);
    add_part(idle, p, gap, (bw_blame){BW_ON_CPU, p->samples.has_stacks ? p->newcomer.stack : 0},
             end);
}

/* Of one that comes late, only the part after the cursor counts. */
static void add_operation(bw_idle *idle, process_state *p, const bw_program_event *event,
                          uint32_t stack) {
    uint32_t feeder = event->launcher ? event->launcher : p->samples.latest_feeder;
    if (!p->first)
        p->first = p->cursor = event->start;
    advance(idle, p, event->start);
    bw_drop_samples_before(&p->samples, p->cursor);
    if (bw_seconds_between(p->cursor, event->start) >= BW_LONG_GAP_SECONDS)
        add_long_gap(idle, p, event->start, feeder, stack);
    else if (event->start > p->cursor)
        add_short_gap(idle, p, event, feeder, stack);
    p->cursor = BW_MAX(p->cursor, event->start);
    bw_drop_samples_before(&p->samples, event->end);
    p->samples.latest_feeder = feeder;
    if (feeder == p->newcomer.thread)
        p->newcomer.thread = UINT32_MAX;
    if (event->kind == BW_KERNEL_RAN) {
        p->kernels_until = BW_MAX(p->kernels_until, event->end);
        p->latest_launch = BW_MAX(p->latest_launch, event->queued_at);
    } else if (event->end > p->copies_until) {
        p->copies_until = event->end;
        p->copy_stack = stack;
        p->copy_gap = ++idle->gaps;
    }
}

void bw_add_to_idle(bw_idle *idle, const bw_program_event *event, uint32_t stack) {
    process_state *p = idle->processes[event->process];
    if (!p) {
        p = idle->processes[event->process] = bw_alloc(idle->arena, 1, sizeof *p);
        p->number = event->process;
        p->newcomer.thread = UINT32_MAX;
    }
    if (event->kind == BW_SAMPLE) {
        p->samples.has_stacks |= stack != 0;
        if (event->start >= BW_MAX(p->kernels_until, p->copies_until))
            bw_keep_sample(&p->samples,
                           (bw_sample){event->start, event->thread, stack, !event->blocks});
        return;
    }
    if (event->kind == BW_THREAD_RAN) {
        p->newcomer.thread = event->thread;
        p->newcomer.stack = stack;
        p->newcomer.since = event->start;
        return;
    }
    if (!bw_is_call(event))
        add_operation(idle, p, event, stack);
    /* A copy's call may end before the copy starts, and so inside the gap that the copy ends. */
    if (stack && event->kind != BW_COPY_CALL)
        p->call_stack = stack;
}

bw_idle_groups bw_settle_idle(bw_arena *arena, bw_idle *idle,
                              bw_period periods[BW_MOST_PROCESSES]) {
    for (size_t i = 0; i < BW_MOST_PROCESSES; i++) {
        process_state *p = idle->processes[i];
        periods[i] = (bw_period){0};
        if (!p)
            continue;
        advance(idle, p, UINT64_MAX);
        place_launches(idle, p, p->launches.stack ? p->launches.stack : p->call_stack);
        periods[i] = (bw_period){p->cursor - p->first, p->busy};
    }
    return bw_group_idle_time(arena, idle->totals, periods);
}

bool bw_has_sampled_stacks(const bw_idle *idle, size_t process) {
    return idle->processes[process] && idle->processes[process]->samples.has_stacks;
}
