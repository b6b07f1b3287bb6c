#include "program/timeline/idle_totals.h"

#include "events.h"
#include "judge/thresholds.h"

#include <math.h>

enum {
    MOST_BRANCHES = 1 << 14,
    MOST_PLACES = MOST_BRANCHES + (1 << 13),
    MOST_TOTALS = MOST_PLACES + BW_MOST_PROCESSES * BW_CAUSE_END, /* the last have no place */
    SLOTS = 1 << 16,
    /* The busy time is cut into epochs, each of which ends 1.41 times as late as the one before. So
     * all but the latest eight lie in its first tenth, however long the program goes on. */
    EPOCHS = 8,
};

typedef struct {
    double seconds, count, starts, squared_starts;
} epoch_sum;

typedef struct {
    uint16_t process;
    uint8_t cause, epoch; /* the latest */
    uint32_t stack, parent, previous;
    uint64_t own_gap, marked_gap; /* the latest of its own, and with those below it */
    double gaps;                  /* with those below it */
    double previous_votes;
    bw_idle_sum own;
    epoch_sum earlier, epochs[EPOCHS];
} total;

struct bw_idle_totals {
    const bw_stacks *stacks;
    uint64_t origin; /* of the starts */
    uint32_t count, slots[SLOTS];
    total items[1 + MOST_TOTALS]; /* each comes after its parent */
};

bw_idle_totals *bw_new_idle_totals(bw_arena *arena, const bw_stacks *stacks) {
    bw_idle_totals *totals = bw_alloc(arena, 1, sizeof *totals);
    totals->stacks = stacks;
    totals->count = 1;
    return totals;
}

static uint32_t *slot_of(bw_idle_totals *totals, const bw_idle_piece *piece, uint32_t stack) {
    for (uint64_t hash =
             bw_mix(stack, (uint64_t)piece->process << 40 | (uint64_t)piece->cause << 32);
         ; hash++) {
        uint32_t *slot = &totals->slots[hash % SLOTS];
        const total *found = &totals->items[*slot];
        if (!*slot || (found->stack == stack && found->process == piece->process &&
                       found->cause == piece->cause))
            return slot;
    }
}

/* Without room, the nearest caller takes it, and at last the cause alone. */
static uint32_t find_total(bw_idle_totals *totals, const bw_idle_piece *piece) {
    uint32_t missing[BW_MOST_PYTHON_FRAMES + 2], stack = piece->stack, found;
    size_t count = 0;
    while (!(found = *slot_of(totals, piece, stack)) && count < BW_COUNT(missing)) {
        missing[count++] = stack;
        if (!(stack = bw_stack_node_of(totals->stacks, stack)->parent))
            break;
    }
    while (count > 0 && !(found && totals->count >= MOST_BRANCHES)) {
        bool has_room = totals->count < MOST_PLACES;
        stack = has_room ? missing[--count] : 0;
        uint32_t *slot = slot_of(totals, piece, stack);
        if (!*slot)
            totals->items[ *slot = totals->count++] =
                (total){piece->process, (uint8_t)piece->cause, .stack = stack, .parent = found};
        found = *slot;
    }
    return found;
}

static uint8_t epoch_of(uint64_t busy) {
    return (uint8_t)(2 * log2((double)busy + 1));
}

static void add_epoch(epoch_sum *sum, epoch_sum more) {
    *sum = (epoch_sum){sum->seconds + more.seconds, sum->count + more.count,
                       sum->starts + more.starts, sum->squared_starts + more.squared_starts};
}

void bw_add_idle_sum(bw_idle_sum *sum, const bw_idle_sum *more) {
    sum->seconds += more->seconds;
    sum->count += more->count;
    sum->late = bw_add_late_gaps(sum->late, more->late, 1);
    sum->starts += more->starts;
    sum->squared_starts += more->squared_starts;
    bw_extend(&sum->extent, more->extent);
}

double bw_spread_seconds(const bw_idle_sum *early) {
    double mean = early->starts / early->seconds;
    return sqrt(12 * fmax(early->squared_starts / early->seconds - mean * mean, 0));
}

void bw_add_idle_piece(bw_idle_totals *totals, const bw_idle_piece *piece) {
    total *t = &totals->items[find_total(totals, piece)];
    double count = t->own_gap == piece->gap ? 0 : piece->count;
    t->own_gap = piece->gap;
    bw_add_idle_sum(&t->own,
                    &(bw_idle_sum){piece->seconds, count, piece->late, .extent = piece->extent});
    for (uint8_t epoch = epoch_of(piece->extent.last_busy); t->epoch < epoch;) {
        epoch_sum *oldest = &t->epochs[++t->epoch % EPOCHS];
        add_epoch(&t->earlier, *oldest);
        *oldest = (epoch_sum){0};
    }
    totals->origin = totals->origin ? totals->origin : piece->extent.last_moment;
    double start = (double)(int64_t)(piece->extent.last_moment - totals->origin) * 1e-9;
    add_epoch(
        &t->epochs[t->epoch % EPOCHS],
        (epoch_sum){piece->seconds, count, piece->seconds * start, piece->seconds * start * start});
    if (t->previous_votes <= 0)
        t->previous = piece->previous;
    t->previous_votes += t->previous == piece->previous ? piece->seconds : -piece->seconds;
    for (; t != totals->items && t->marked_gap != piece->gap; t = &totals->items[t->parent]) {
        t->marked_gap = piece->gap;
        t->gaps += piece->count;
    }
}

static bw_idle_sum early_part(const total *t, bw_period period) {
    epoch_sum early = t->earlier;
    int first_late = epoch_of((uint64_t)(BW_PHASE_SHARE * (double)period.busy));
    for (int epoch = BW_MAX(t->epoch - EPOCHS + 1, 0); epoch <= t->epoch && epoch < first_late;
         epoch++)
        add_epoch(&early, t->epochs[epoch % EPOCHS]);
    if (early.seconds <= 0)
        return (bw_idle_sum){0};
    double share = early.seconds / t->own.seconds;
    return (bw_idle_sum){early.seconds, early.count,
                         bw_add_late_gaps((bw_late_gaps){0}, t->own.late, share),
                         .starts = early.starts, .squared_starts = early.squared_starts};
}

/* What is left at a total, of its own and of those below it that are no groups. */
typedef struct {
    bw_idle_sum all, early;
    uint32_t largest; /* of those below it */
} remainder_at;

static bw_idle_group make_group(const bw_idle_totals *totals, const remainder_at *left,
                                uint32_t number) {
    const total *t = &totals->items[number];
    bw_idle_group group = {t->process, t->cause, .previous = t->previous, left[number].all,
                           left[number].early};
    while (left[number].largest && 2 * left[left[number].largest].all.seconds > group.all.seconds)
        number = left[number].largest;
    group.stack = totals->items[number].stack;
    return group;
}

bw_idle_groups bw_group_idle_time(bw_arena *arena, const bw_idle_totals *totals,
                                  const bw_period *periods) {
    bw_idle_groups groups = {0};
    bw_arena scratch = {0};
    remainder_at *left = bw_alloc(&scratch, totals->count, sizeof *left);
    for (uint32_t number = totals->count; number-- > 1;) {
        const total *t = &totals->items[number];
        remainder_at *here = &left[number], *above = &left[t->parent];
        bw_idle_sum early = early_part(t, periods[t->process]);
        bw_add_idle_sum(&here->all, &t->own);
        bw_add_idle_sum(&here->early, &early);
        here->all.count = fmin(here->all.count, t->gaps);
        here->early.count = fmin(here->early.count, t->gaps);
        bool stands_alone =
            !bw_stack_node_of(totals->stacks, t->stack)->is_detail &&
            here->all.seconds >= BW_OWN_ENTRY_SHARE * (double)periods[t->process].length * 1e-9;
        if (here->all.seconds <= 0)
            continue;
        if (!t->parent || stands_alone) {
            BW_PUSH(arena, groups, make_group(totals, left, number));
            continue;
        }
        bw_add_idle_sum(&above->all, &here->all);
        bw_add_idle_sum(&above->early, &here->early);
        if (!above->largest || here->all.seconds > left[above->largest].all.seconds)
            above->largest = number;
    }
    bw_arena_free(&scratch);
    return groups;
}
