#include "program/idle_list.h"

#include "judge/thresholds.h"
#include "program/timeline/intervals.h"

#include <inttypes.h>
#include <stdlib.h>

/* Smaller entries are listed only as the remainder of their cause. */
enum { MOST_ENTRIES = 200 };
#define LEAST_ENTRY_SHARE 2e-4
#define NANOSECOND 1e-9

typedef struct {
    uint16_t process;
    bw_cause cause;
    bw_phase phase;
    uint32_t stack, previous;
    bw_idle_sum sum;
} part;

typedef BW_LIST(part) parts;

/* It has no file if the call site is not known. */
static bw_program_site site_of(bw_site_finder *sites, uint32_t stack, bool with_source) {
    const bw_stack_node *root = bw_stack_node_of(sites->stacks, bw_root_of(sites->stacks, stack));
    if (root->frame.function)
        return bw_site_of_frame(sites, root->frame, with_source);
    const bw_program_site *native = root->call_site ? bw_find_site(sites, root->call_site) : NULL;
    return native ? *native : (bw_program_site){0};
}

const char *bw_stack_text(bw_arena *arena, bw_site_finder *sites, uint32_t stack) {
    bw_program_site site = site_of(sites, stack, false);
    const bw_python_function *named = bw_named_function(sites->stacks, stack);
    if (!site.file)
        return NULL;
    return named ? bw_format(arena, "%s, in %s", bw_line_text(arena, &site), named->qualified)
                 : bw_site_text(arena, &site);
}

static int largest_group_first(const void *left, const void *right) {
    const bw_idle_group *a = left, *b = right;
    return (a->all.seconds < b->all.seconds) - (a->all.seconds > b->all.seconds);
}

/* Groups that a reader cannot tell apart become one, with the stack of the largest. */
static bw_idle_groups merge_alike(bw_arena *arena, bw_site_finder *sites, bw_idle_groups groups) {
    bw_idle_groups merged = {0};
    bw_index keys = {0};
    if (groups.items)
        qsort(groups.items, groups.count, sizeof *groups.items, largest_group_first);
    BW_EACH (group, groups) {
        const char *place = bw_stack_text(arena, sites, group->stack);
        size_t number = bw_index_add(
            arena, &keys,
            bw_format(arena, "%d/%d/%d/%s", group->process, group->cause,
                      bw_stack_node_of(sites->stacks, group->stack)->landmark, bw_or(place, "")));
        if (number >= merged.count) {
            BW_PUSH(arena, merged, *group);
            continue;
        }
        bw_add_idle_sum(&merged.items[number].all, &group->all);
        bw_add_idle_sum(&merged.items[number].early, &group->early);
    }
    return merged;
}

/* A line whose first call loads or compiles would otherwise seem to cost that in every step. */
static void add_parts(bw_arena *arena, const bw_idle_group *group, bw_period period, parts *list) {
    const bw_idle_sum *early = &group->early;
    part whole = {group->process, group->cause,    bw_phase_of(group->all.extent, period),
                  group->stack,   group->previous, group->all};
    if (whole.phase == BW_RECURS && early->seconds > BW_MOSTLY_START_UP_SHARE * whole.sum.seconds &&
        bw_spread_seconds(early) <= BW_SPREAD_SHARE * bw_seconds_of(period.length)) {
        part first = whole;
        first.phase = BW_START_UP;
        first.sum = *early;
        BW_PUSH(arena, *list, first);
        whole.sum.seconds -= early->seconds;
        whole.sum.count -= early->count;
        whole.sum.late = bw_add_late_gaps(whole.sum.late, early->late, -1);
    }
    if (whole.sum.seconds >= NANOSECOND)
        BW_PUSH(arena, *list, whole);
}

/* A rank that waits for another is about as idle as that one, and shows nothing of the cause. */
static size_t most_idle_process(const parts *list, const bw_period *periods) {
    double recurring[BW_MOST_PROCESSES] = {0};
    size_t most = 0;
    BW_EACH (p, *list)
        if (p->phase == BW_RECURS)
            recurring[p->process] +=
                p->sum.seconds * (p->cause == BW_BLOCKED ? BW_BLOCKED_WEIGHT : 1);
    for (size_t i = 1; i < BW_MOST_PROCESSES; i++)
        if (recurring[i] > recurring[most] ||
            (recurring[i] == recurring[most] && periods[i].length > periods[most].length))
            most = i;
    return most;
}

static bw_site_list stack_of(bw_arena *arena, bw_site_finder *sites, const bw_idle_entry *entry,
                             uint32_t stack) {
    size_t depth = 1;
    for (uint32_t at = stack; (at = bw_stack_node_of(sites->stacks, at)->parent);)
        depth++;
    bw_site_list list = {bw_alloc(arena, depth, sizeof *list.items), depth, depth};
    for (; depth-- > 1; stack = bw_stack_node_of(sites->stacks, stack)->parent) {
        list.items[depth] =
            bw_site_of_frame(sites, bw_stack_node_of(sites->stacks, stack)->frame, false);
        list.items[depth].count = -1;
        list.items[depth].seconds = NAN;
    }
    list.items[0] = entry->site;
    return list;
}

static bw_idle_entry describe(bw_arena *arena, bw_site_finder *sites, const part *p,
                              bw_period period) {
    const bw_python_function *named = bw_named_function(sites->stacks, p->stack);
    bw_idle_entry entry = {.cause = p->cause,
                           .phase = p->phase,
                           .seconds = p->sum.seconds,
                           .count = (int64_t)fmax(p->sum.count, 1),
                           .recurs = p->phase == BW_RECURS,
                           .site = site_of(sites, p->stack, true),
                           .previous_site = site_of(sites, p->previous, true),
                           .within = named ? named->qualified : NULL,
                           .landmark = bw_stack_node_of(sites->stacks, p->stack)->landmark,
                           .late = p->sum.late};
    entry.is_warm_up = entry.count < BW_WARM_UP_GAPS &&
                       (double)p->sum.extent.last_busy < BW_WARM_UP_SHARE * (double)period.busy;
    entry.site.count = entry.previous_site.count = entry.count;
    entry.site.seconds = entry.previous_site.seconds = entry.seconds;
    if (named && named->file[0] != '<')
        entry.site.library =
            bw_format(arena, "%s in %s", named->qualified, bw_short_path(named->file));
    if (entry.site.file)
        entry.stack = stack_of(arena, sites, &entry, p->stack);
    return entry;
}

static int largest_part_first(const void *left, const void *right) {
    const part *a = left, *b = right;
    return (a->sum.seconds < b->sum.seconds) - (a->sum.seconds > b->sum.seconds);
}

/* The followed process's parts, with one remainder for each cause. */
static parts choose_parts(bw_arena *arena, bw_site_finder *sites, parts all, size_t process,
                          bw_period period) {
    parts kept = {0};
    bw_idle_sum remainders[BW_CAUSE_END] = {0};
    double least = LEAST_ENTRY_SHARE * bw_seconds_between(period.busy, period.length);
    if (all.items)
        qsort(all.items, all.count, sizeof *all.items, largest_part_first);
    BW_EACH (p, all) {
        if (p->process != process)
            continue;
        if (kept.count < MOST_ENTRIES && p->sum.seconds >= least &&
            site_of(sites, p->stack, false).file)
            BW_PUSH(arena, kept, *p);
        else
            bw_add_idle_sum(&remainders[p->cause], &p->sum);
    }
    for (bw_cause cause = BW_IN_TRANSFER; cause < BW_CAUSE_END; cause++)
        if (remainders[cause].seconds > 0)
            BW_PUSH(arena, kept,
                    ((part){.cause = cause,
                            .phase = bw_phase_of(remainders[cause].extent, period),
                            .sum = remainders[cause]}));
    if (kept.items)
        qsort(kept.items, kept.count, sizeof *kept.items, largest_part_first);
    return kept;
}

size_t bw_list_idle_time(bw_arena *arena, bw_idle *idle, bw_site_finder *sites,
                         bw_program *program) {
    bw_arena scratch = {0};
    bw_period *periods = bw_alloc(&scratch, BW_MOST_PROCESSES, sizeof *periods);
    bw_idle_groups groups = merge_alike(&scratch, sites, bw_settle_idle(&scratch, idle, periods));
    parts all = {0};
    BW_EACH (group, groups)
        add_parts(&scratch, group, periods[group->process], &all);
    size_t process = most_idle_process(&all, periods);
    parts kept = choose_parts(&scratch, sites, all, process, periods[process]);
    program->kernel_seconds = bw_seconds_of(periods[process].busy);
    program->idle_seconds = bw_seconds_between(periods[process].busy, periods[process].length);
    BW_EACH (p, kept)
        BW_PUSH(arena, program->idle, describe(arena, sites, p, periods[process]));
    bw_arena_free(&scratch);
    return process;
}
