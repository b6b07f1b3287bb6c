#include "program/advice/advisor.h"

#include <stdlib.h>

enum { MOST_CHANGES = 3, MOST_SITES = 16 };

static const bw_advice_kind *const kinds[] = {
    &bw_pin_memory,   &bw_reuse_pinned, &bw_join_copies, &bw_avoid_wait, &bw_overlap_copies,
    &bw_keep_buffers, &bw_load_faster,  &bw_faster_link, &bw_move_less,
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

static bw_advice write_advice(bw_arena *arena, const bw_advice_kind *kind,
                              const bw_estimate *estimate, const bw_site_source *sites,
                              bw_framework framework) {
    const char *code = code_for(&kind->code, framework);
    bw_advice advice = {.id = kind->id,
                        .seconds_saved = estimate->seconds,
                        .cause = estimate->cause,
                        .message =
                            code ? bw_format(arena, "%s: %s", kind->change, code) : kind->change,
                        .sites = bw_list_sites(arena, sites, &estimate->sites, 1)};
    keep_weighty_sites(kind, &advice.sites);
    return advice;
}

typedef struct {
    const bw_advice_kind *kind;
    bw_estimate estimate;
} candidate;

static int best_first(const void *left, const void *right) {
    const candidate *a = left, *b = right;
    if (a->estimate.seconds != b->estimate.seconds)
        return a->estimate.seconds > b->estimate.seconds ? -1 : 1;
    return (a->kind->id > b->kind->id) - (a->kind->id < b->kind->id);
}

/* GPUs mostly work side by side, so the one with the most to gain sets the program's gain. */
void bw_advise_program(bw_arena *arena, bw_advisor *advisor, const bw_profiled_gpus *gpus,
                       const bw_site_source *sites, bw_run *run) {
    bw_program *program = &run->program;
    candidate best[BW_COUNT(kinds)];
    for (size_t i = 0; i < BW_COUNT(kinds); i++)
        best[i] = (candidate){.kind = kinds[i]};
    BW_EACH (gpu, *gpus) {
        bw_link_speeds speeds = bw_find_link_speeds(run, &gpu->device, gpu->timeline);
        bw_estimates all = bw_estimate_changes(arena, advisor, gpu, &speeds);
        if (gpu == gpus->items || all.waiting_seconds > program->waiting_seconds) {
            program->working_seconds = gpu->timeline->working_seconds;
            program->computing_seconds = bw_seconds_of(gpu->timeline->kernels.total);
            program->waiting_seconds = all.waiting_seconds;
        }
        for (size_t i = 0; i < BW_COUNT(kinds); i++) {
            const bw_estimate *found = &all.of[kinds[i]->id];
            if (found->seconds > best[i].estimate.seconds &&
                bw_is_worth_saving(found->seconds, gpu->timeline->working_seconds))
                best[i].estimate = *found;
        }
    }
    qsort(best, BW_COUNT(best), sizeof *best, best_first);
    for (int last_resort = 0; last_resort <= 1; last_resort++)
        for (const candidate *c = best; c < best + MOST_CHANGES; c++)
            if (c->estimate.seconds > 0 && c->kind->last_resort == last_resort)
                BW_PUSH(arena, program->advice,
                        write_advice(arena, c->kind, &c->estimate, sites, program->framework));
}
