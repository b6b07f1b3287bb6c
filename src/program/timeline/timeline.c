#include "program/timeline/timeline.h"

#include "judge/thresholds.h"

#include <math.h>

typedef struct {
    bw_gpu_timeline timeline;
    uint64_t first_use, last_use, busy_since;
    uint64_t small_copy_end; /* 0 if the latest copy was not small */
    struct {
        double count, seconds;
        uint16_t call_site;        /* of the latest */
    } freed[BW_DEVICE_MEMORY + 1]; /* and not allocated again yet */
} gpu_state;

struct bw_timeline_state {
    bw_arena *arena;
    bw_step_reader *read;
    void *context;
    gpu_state *gpus[BW_MOST_USED_CARDS];
    bw_thread_table threads;
    bw_program_event last_calls[BW_MOST_THREADS];
    struct {
        uint64_t total, until;
    } kernels[BW_MOST_PROCESSES];
};

bw_program_timeline *bw_new_timeline(bw_arena *arena, bw_step_reader *read, void *context) {
    bw_program_timeline *timeline = bw_alloc(arena, 1, sizeof *timeline);
    timeline->arena = arena;
    timeline->read = read;
    timeline->context = context;
    return timeline;
}

double bw_kernel_seconds(const bw_gpu_timeline *gpu, uint64_t from, uint64_t to) {
    return bw_seconds_of(bw_busy_between(&gpu->kernels, from, to));
}

double bw_inactive_seconds(const bw_gpu_timeline *gpu, uint64_t from, uint64_t to) {
    return bw_seconds_between(from, to) - bw_seconds_of(bw_busy_between(&gpu->active, from, to));
}

double bw_cpu_wait_seconds(const bw_gpu_timeline *gpu) {
    return fmax(gpu->blocking_seconds, gpu->backlog_seconds);
}

static void note_use(gpu_state *gpu, uint64_t start, uint64_t end) {
    bool resumes =
        !gpu->last_use || bw_seconds_between(gpu->last_use, start) > BW_LONGEST_GAP_SECONDS;
    gpu->timeline.working_seconds += bw_seconds_between(resumes ? start : gpu->last_use, end);
    gpu->last_use = BW_MAX(gpu->last_use, end);
    gpu->first_use = gpu->first_use ? gpu->first_use : start;
    gpu->timeline.period = (bw_period){gpu->last_use - gpu->first_use, gpu->timeline.kernels.total};
}

/* A GPU that stays busy for long has a CPU that is ahead of it, and so waits somewhere. */
static void note_activity(gpu_state *gpu, uint64_t start, uint64_t end) {
    uint64_t before = bw_intervals_end(&gpu->timeline.active);
    if (bw_seconds_between(before, start) > BW_ISSUING_SECONDS)
        gpu->busy_since = start;
    if (bw_seconds_between(gpu->busy_since, end) > BW_LONG_BUSY_SECONDS) {
        bool counted = bw_seconds_between(gpu->busy_since, before) > BW_LONG_BUSY_SECONDS;
        gpu->timeline.backlog_seconds +=
            bw_seconds_between(counted ? before : gpu->busy_since, end);
    }
    bw_add_interval(&gpu->timeline.active, start, end);
    note_use(gpu, start, end);
}

static void add_kernel(bw_program_timeline *timeline, gpu_state *gpu,
                       const bw_program_event *kernel) {
    __typeof__(*timeline->kernels) *process = &timeline->kernels[kernel->process];
    if (kernel->end > process->until) {
        process->total += kernel->end - BW_MAX(kernel->start, process->until);
        process->until = kernel->end;
    }
    bw_add_interval(&gpu->timeline.kernels, kernel->start, kernel->end);
    note_activity(gpu, kernel->start, kernel->end);
    gpu->timeline.kernel_stream = kernel->stream;
}

static int size_class(const bw_program_event *copy) {
    if (bw_is_small_copy(copy))
        return BW_SMALL_COPIES;
    return copy->bytes / BW_MAX(copy->batch, 1) < BW_LARGE_COPY_BYTES ? BW_MEDIUM_COPIES
                                                                      : BW_LARGE_COPIES;
}

/* Returns the time in which the GPU did nothing but wait for it. Of copies that overlap, the one
 * that ends first gets the time that they share. */
static double count_copy(gpu_state *gpu, const bw_program_event *copy, uint64_t start) {
    double so_far = bw_seconds_between(bw_busy_before(&gpu->timeline.kernels, copy->end),
                                       bw_busy_before(&gpu->timeline.active, copy->end));
    double idle =
        bw_seconds_between(start, copy->end) - bw_kernel_seconds(&gpu->timeline, start, copy->end);
    idle = fmax(fmin(idle, so_far - gpu->timeline.transfer_seconds), 0);
    bw_copy_total *total = &gpu->timeline.copies[copy->direction][copy->memory][size_class(copy)];
    total->count += BW_MAX(copy->batch, 1);
    total->bytes += (double)copy->bytes;
    total->seconds += bw_seconds_between(start, copy->end);
    total->idle_seconds += idle;
    gpu->timeline.transfer_seconds += idle;
    return idle;
}

/* Small copies that follow each other closely wait for nothing but the calls that issue them, so
 * the pause is part of their cost. */
static void add_small_copy(gpu_state *gpu, bw_step *step) {
    const bw_program_event *copy = step->event;
    uint64_t before = gpu->small_copy_end;
    double longest = copy->blocks ? BW_BLOCKING_ISSUE_SECONDS : BW_ISSUING_SECONDS;
    bool follows = before && bw_seconds_between(before, copy->start) <= longest &&
                   bw_kernel_seconds(step->gpu, before, copy->start) == 0;
    uint64_t start = follows ? BW_MIN(before, copy->start) : copy->start;
    note_activity(gpu, start, copy->end);
    step->idle_seconds = count_copy(gpu, copy, start);
    step->back_to_back = follows && copy->direction != BW_D2D;
    gpu->small_copy_end = copy->end;
    if (!step->back_to_back)
        return;
    gpu->timeline.back_to_back.count++;
    gpu->timeline.back_to_back.bytes += (double)copy->bytes;
    gpu->timeline.back_to_back.idle_seconds += step->idle_seconds;
}

static void end_copy(gpu_state *gpu, bw_step *step) {
    const bw_program_event *copy = step->event;
    step->idle_seconds = count_copy(gpu, copy, copy->start);
    step->is_host_copy = copy->direction != BW_D2D;
    gpu->small_copy_end = 0;
    if (step->is_host_copy)
        bw_add_at(&gpu->timeline.host_copies, copy->call_site, 1, step->idle_seconds);
}

static void add_memory_call(gpu_state *gpu, bw_step *step) {
    const bw_program_event *call = step->event;
    __typeof__(*gpu->freed) *freed = &gpu->freed[call->memory];
    double idle = bw_inactive_seconds(step->gpu, call->start, call->end);
    if (call->kind == BW_FREE_CALL) {
        freed->count++;
        freed->seconds += idle;
        freed->call_site = call->call_site;
    } else if (freed->count > 0) {
        step->reallocates = true;
        step->free_site = freed->call_site;
        step->free_seconds = freed->seconds / freed->count--;
        step->idle_seconds = idle + step->free_seconds;
        freed->seconds -= step->free_seconds;
        note_use(gpu, call->start, call->end);
    }
}

static void add_call(bw_program_timeline *timeline, gpu_state *gpu, bw_step *step) {
    const bw_program_event *call = step->event;
    double seconds = bw_seconds_between(call->start, call->end);
    step->thread = bw_find_thread(&timeline->threads, call);
    bw_program_event *last = &timeline->last_calls[step->thread.index];
    bool blocking_copy = call->kind == BW_COPY_CALL && call->blocks;
    step->waits = call->kind == BW_SYNC_CALL || blocking_copy;
    step->ends_copy = call->kind == BW_SYNC_CALL && !step->thread.is_new &&
                      last->kind == BW_COPY_CALL && last->blocks &&
                      last->call_site == call->call_site;
    if (step->waits || seconds > BW_ISSUING_SECONDS)
        gpu->timeline.blocking_seconds +=
            bw_seconds_of(bw_busy_between(&step->gpu->active, call->start, call->end));
    if ((blocking_copy || step->ends_copy) && !call->site_is_guess)
        bw_add_at(&gpu->timeline.blocking_copies, call->call_site, blocking_copy, seconds);
    if (call->kind == BW_ALLOCATE_CALL || call->kind == BW_FREE_CALL)
        add_memory_call(gpu, step);
    *last = *call;
}

static bool moved_nothing(const bw_program_event *copy) {
    return copy->memory == BW_MAPPED &&
           (double)copy->bytes > BW_FASTEST_LINK_GB_PER_S * (double)(copy->end - copy->start);
}

void bw_add_to_timeline(void *context, const bw_program_event *event, bool at_end) {
    bw_program_timeline *timeline = context;
    if (!timeline->gpus[event->card])
        timeline->gpus[event->card] = bw_alloc(timeline->arena, 1, sizeof(gpu_state));
    gpu_state *gpu = timeline->gpus[event->card];
    bw_step step = {.event = event, .gpu = &gpu->timeline};
    if (event->kind == BW_KERNEL_RAN) {
        add_kernel(timeline, gpu, event);
        return;
    }
    if (event->kind != BW_COPY_RAN) {
        add_call(timeline, gpu, &step);
    } else if (moved_nothing(event)) {
        return;
    } else if (bw_is_small_copy(event)) {
        add_small_copy(gpu, &step);
    } else if (at_end) {
        end_copy(gpu, &step);
    } else {
        note_activity(gpu, event->start, event->end);
        return;
    }
    bw_extend(&gpu->timeline.site_extents[event->call_site],
              bw_extent_at(event->start, gpu->timeline.kernels.total));
    timeline->read(timeline->context, &step);
}

const bw_gpu_timeline *bw_timeline_of_gpu(const bw_program_timeline *timeline, size_t card) {
    const gpu_state *gpu = timeline->gpus[card];
    return gpu && gpu->timeline.active.count ? &gpu->timeline : NULL;
}

double bw_kernel_seconds_of(const bw_program_timeline *timeline, size_t process) {
    return bw_seconds_of(timeline->kernels[process].total);
}
