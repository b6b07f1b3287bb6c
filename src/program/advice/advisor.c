#include "program/advice/advisor.h"

#include "program/advice/known_work.h"

#include <stdlib.h>

enum { MOST_CHANGES = 3, MOST_SITES = 16 };

static const bw_advice_kind *const kinds[] = {
    &bw_pin_memory,         &bw_reuse_pinned,   &bw_join_copies, &bw_avoid_wait, &bw_overlap_copies,
    &bw_keep_buffers,       &bw_load_faster,    &bw_faster_link, &bw_move_less,  &bw_feed_faster,
    &bw_save_in_background, &bw_fewer_launches, &bw_host_work,
};

struct bw_advisor {
    bw_arena *arena;
    void *shared[BW_COUNT(kinds)], *states[BW_MOST_USED_CARDS][BW_COUNT(kinds)];
    double waiting_seconds[BW_MOST_PROCESSES];
};

bw_advisor *bw_new_advisor(bw_arena *arena) {
    bw_advisor *advisor = bw_alloc(arena, 1, sizeof *advisor);
    advisor->arena = arena;
    for (size_t i = 0; i < BW_COUNT(kinds); i++)
        advisor->shared[i] = bw_alloc(arena, 1, kinds[i]->shared_bytes);
    return advisor;
}

static void *state_of(bw_advisor *advisor, size_t card, size_t kind) {
    if (!advisor->states[card][kind])
        advisor->states[card][kind] = bw_alloc(advisor->arena, 1, kinds[kind]->state_bytes);
    return advisor->states[card][kind];
}

void bw_read_step(void *context, const bw_step *step) {
    bw_advisor *advisor = context;
    const bw_program_event *event = step->event;
    double *waiting = &advisor->waiting_seconds[event->process];
    if (event->kind == BW_COPY_RAN)
        *waiting += step->idle_seconds;
    for (size_t i = 0; i < BW_COUNT(kinds); i++)
        if (kinds[i]->read)
            *waiting += kinds[i]->read(step, state_of(advisor, event->card, i), advisor->shared[i]);
}

double bw_waiting_seconds_of(const bw_advisor *advisor, size_t process) {
    return advisor->waiting_seconds[process];
}

bw_estimates bw_estimate_changes(bw_arena *arena, bw_advisor *advisor, const bw_profiled_gpu *gpu,
                                 const bw_link_speeds *speeds) {
    const bw_gpu_timeline *timeline = gpu->timeline;
    bw_estimates all = {0};
    bw_subject subject = {arena, timeline, speeds, all.of};
    double cpu_wait = bw_cpu_wait_seconds(timeline);
    double waiting =
        fmin(timeline->transfer_seconds, cpu_wait + timeline->back_to_back.idle_seconds);
    for (size_t i = 0; i < BW_COUNT(kinds); i++) {
        if (!kinds[i]->estimate)
            continue;
        bw_estimate found = kinds[i]->estimate(&subject, state_of(advisor, gpu->index, i));
        if (kinds[i]->needs_cpu_wait)
            found.seconds = fmin(found.seconds, cpu_wait);
        waiting += found.idle_seconds;
        all.of[kinds[i]->id] = found;
    }
    double idle = timeline->working_seconds - bw_seconds_of(timeline->kernels.total);
    all.waiting_seconds = fmin(waiting, fmax(idle, 0));
    for (bw_change id = BW_PIN_MEMORY; id < BW_CHANGE_END; id++)
        all.of[id].seconds = fmin(fmax(all.of[id].seconds, 0), all.waiting_seconds);
    return all;
}

static const char *code_for(const bw_code_examples *code, bw_framework framework) {
    const char *const by_framework[BW_NO_CARD_USED + 1] = {
        [BW_PYTORCH] = code->pytorch, [BW_CUPY] = code->cupy,
        [BW_JAX] = code->jax,         [BW_PYOPENCL] = code->pyopencl,
        [BW_PLAIN_CUDA] = code->cuda, [BW_PLAIN_OPENCL] = code->opencl};
    return by_framework[framework];
}

static void keep_weighty_sites(const bw_advice_kind *kind, bw_site_list *sites) {
    size_t kept = 0;
    BW_EACH (site, *sites) {
        bool in_step = kind->all_in_step &&
                       (double)site->count >=
                           fmax(BW_SAME_STEP_SHARE * (double)sites->items->count, BW_LEAST_REPEATS);
        if (kept < MOST_SITES &&
            (in_step || site->seconds >= BW_WEIGHTY_SITE_SHARE * sites->items->seconds))
            sites->items[kept++] = *site;
    }
    sites->count = kept;
}

typedef struct {
    const bw_advice_kind *kind;
    bw_estimate estimate;
    bool recurs;
    double rank_seconds;
} candidate;

typedef BW_LIST(candidate) candidates;

static bw_advice write_advice(bw_arena *arena, const candidate *c, const bw_site_source *sites,
                              bw_framework framework) {
    const bw_estimate *estimate = &c->estimate;
    const char *code = code_for(&c->kind->code, framework);
    const char *usual = code ? bw_format(arena, "%s: %s", c->kind->change, code) : c->kind->change;
    if (c->kind->can_be_staged && framework != BW_PYOPENCL && framework != BW_PLAIN_OPENCL)
        usual = bw_format(
            arena,
            "%s. Or leave the code as it is, and run it with `bwtest --access=staged -- PROGRAM`",
            usual);
    bw_advice advice = {.id = c->kind->id,
                        .seconds_saved = estimate->seconds,
                        .cause = estimate->cause,
                        .message = bw_or(estimate->fix, usual),
                        .sites = estimate->sites ? bw_list_sites(arena, sites, &estimate->sites, 1)
                                                 : estimate->lines};
    keep_weighty_sites(c->kind, &advice.sites);
    return advice;
}

/* Of equals, one about transfers comes first, since it is the smaller change. */
static int best_first(const void *left, const void *right) {
    const candidate *a = left, *b = right;
    if (a->recurs != b->recurs)
        return b->recurs - a->recurs;
    if (a->rank_seconds != b->rank_seconds)
        return a->rank_seconds > b->rank_seconds ? -1 : 1;
    return (a->kind->id > b->kind->id) - (a->kind->id < b->kind->id);
}

static bool mostly_recurs(const bw_gpu_timeline *gpu, const bw_site_totals *sites) {
    double balance = 0;
    for (size_t site = 0; site < BW_MOST_CALL_SITES; site++)
        if (sites->at[site].seconds > 0)
            balance += bw_phase_of(gpu->site_extents[site], gpu->period) == BW_RECURS
                           ? sites->at[site].seconds
                           : -sites->at[site].seconds;
    return balance >= 0;
}

/* A server loses nothing between requests, so that time does not count. */
static double counted_seconds(const bw_program *program) {
    double seconds = program->kernel_seconds + program->idle_seconds;
    BW_EACH (entry, program->idle) {
        const bw_known_work *work = bw_known_work_of(entry);
        bool polls = work && work->change == BW_NO_CHANGE;
        if (polls || (entry->cause == BW_BLOCKED && !work))
            seconds -= entry->seconds;
    }
    return seconds;
}

/* GPUs mostly work side by side, so the one with the most to gain sets the program's gain. */
static void add_transfer_candidates(bw_arena *arena, bw_advisor *advisor,
                                    const bw_profiled_gpus *gpus, bw_run *run, candidates *list) {
    bw_program *program = &run->program;
    candidate best[BW_COUNT(kinds)] = {0};
    BW_EACH (gpu, *gpus) {
        bw_link_speeds speeds = bw_find_link_speeds(run, &gpu->device, gpu->timeline);
        bw_estimates all = bw_estimate_changes(arena, advisor, gpu, &speeds);
        double counted = gpu->timeline->working_seconds;
        if (gpus->count == 1 && program->idle.count)
            counted = fmin(counted, counted_seconds(program));
        if (gpu == gpus->items || all.waiting_seconds > program->waiting_seconds) {
            program->working_seconds = gpu->timeline->working_seconds;
            program->computing_seconds = bw_seconds_of(gpu->timeline->kernels.total);
            program->waiting_seconds = all.waiting_seconds;
        }
        for (size_t i = 0; i < BW_COUNT(kinds); i++) {
            const bw_estimate *found = &all.of[kinds[i]->id];
            if (found->seconds > best[i].estimate.seconds &&
                bw_is_worth_saving(found->seconds, counted))
                best[i] = (candidate){kinds[i], *found, mostly_recurs(gpu->timeline, found->sites),
                                      found->seconds};
        }
    }
    for (size_t i = 0; i < BW_COUNT(kinds); i++)
        if (best[i].kind)
            BW_PUSH(arena, *list, best[i]);
}

static void add_idle_candidates(bw_arena *arena, const bw_program *program, candidates *list) {
    for (size_t i = 0; i < BW_COUNT(kinds); i++) {
        bw_estimate_list estimates = {0};
        if (kinds[i]->estimate_idle)
            kinds[i]->estimate_idle(arena, &program->idle, &estimates);
        BW_EACH (found, estimates)
            if (bw_is_worth_saving(found->seconds, counted_seconds(program)))
                BW_PUSH(arena, *list, ((candidate){kinds[i], *found, true, found->seconds}));
    }
}

/* A change to the transfers that closes most of the gaps ranks with the best other way to do so. */
static void prefer_smaller_changes(candidates *list) {
    double all = 0, best = 0;
    BW_EACH (c, *list) {
        all += c->kind->estimate_idle ? c->estimate.seconds : 0;
        best = fmax(best, c->kind->estimate_idle ? c->estimate.seconds : 0);
    }
    BW_EACH (c, *list)
        if (c->kind->closes_gaps && 2 * c->estimate.seconds > all)
            c->rank_seconds = fmax(c->rank_seconds, best);
}

static void put_last_resort_behind(candidates *list) {
    BW_EACH (last, *list)
        BW_EACH (other, *list)
            if (last->kind->last_resort && other->kind->estimate && other->recurs == last->recurs)
                last->rank_seconds = fmin(last->rank_seconds, other->rank_seconds);
}

void bw_advise_program(bw_arena *arena, bw_advisor *advisor, const bw_profiled_gpus *gpus,
                       const bw_site_source *sites, bw_run *run) {
    candidates list = {0};
    add_transfer_candidates(arena, advisor, gpus, run, &list);
    add_idle_candidates(arena, &run->program, &list);
    if (!list.items)
        return;
    prefer_smaller_changes(&list);
    qsort(list.items, list.count, sizeof *list.items, best_first);
    list.count = BW_MIN(list.count, MOST_CHANGES);
    put_last_resort_behind(&list);
    qsort(list.items, list.count, sizeof *list.items, best_first);
    BW_EACH (c, list)
        BW_PUSH(arena, run->program.advice, write_advice(arena, c, sites, run->program.framework));
}
