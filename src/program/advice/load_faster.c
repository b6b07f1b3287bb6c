/* load-faster: a long burst of uploads, with hardly a kernel, leaves the link idle. */
#include "program/advice/kind.h"

/* Uploads that follow each other closely. */
typedef struct {
    uint64_t start, end, kernel_time, active_time;
    double bytes, allocation_seconds, asleep_seconds, count, after_kernels;
    bool pageable;
} burst;

typedef struct {
    double bytes, seconds, idle_seconds, allocation_seconds;
} loading;

typedef struct {
    burst latest;
    loading earlier, before_steps;
    double steps, asleep_seconds; /* the second is since the latest upload */
    uint64_t kernel_time;         /* at the latest upload */
    bw_site_totals uploads;
} state;

/* Pageable batches with a kernel after each are no loading: they need pinned memory. Nor are frames
 * for which the program sleeps. */
static void add_if_loading(const burst *b, loading *total) {
    double seconds = bw_seconds_between(b->start, b->end);
    if (b->count < BW_LEAST_REPEATS || b->bytes < BW_LEAST_LOADED_BYTES ||
        b->bytes < BW_LEAST_LOADING_GB_PER_S * 1e9 * seconds ||
        bw_seconds_of(b->kernel_time) > BW_HARDLY_COMPUTING_SHARE * seconds ||
        (b->pageable && 2 * b->after_kernels > b->count) ||
        b->asleep_seconds > BW_RUNNING_SHARE * seconds)
        return;
    total->bytes += b->bytes;
    total->seconds += seconds;
    total->idle_seconds += seconds - bw_seconds_of(b->active_time);
    total->allocation_seconds += b->allocation_seconds;
}

static bool continues(const burst *b, const bw_step *step) {
    const bw_program_event *copy = step->event;
    return copy->direction == BW_H2D && b->count > 0 &&
           bw_kernel_seconds(step->gpu, b->end, copy->end) <=
               BW_HARDLY_COMPUTING_SHARE * bw_seconds_between(b->start, copy->end) &&
           bw_seconds_between(b->end, copy->start) <= BW_LOADING_GAP_SECONDS;
}

/* In a program whose uploads alternate with steps, only what comes before the first is loading. */
static void count_step(state *s, const bw_step *step) {
    uint64_t kernel_time = bw_busy_before(&step->gpu->kernels, step->event->end);
    bool has_uploaded = s->latest.count > 0;
    if (has_uploaded && bw_seconds_between(s->kernel_time, kernel_time) >= BW_STEP_SECONDS &&
        s->steps++ == 0) {
        s->before_steps = s->earlier;
        add_if_loading(&s->latest, &s->before_steps);
    }
    s->kernel_time = kernel_time;
}

static double read_step(const bw_step *step, void *context, void *shared) {
    state *s = context;
    burst *b = &s->latest;
    const bw_program_event *copy = step->event;
    (void)shared;
    if (step->reallocates)
        b->allocation_seconds += step->idle_seconds;
    if (bw_is_call(copy))
        s->asleep_seconds += (double)copy->asleep * 1e-9;
    if (!step->is_host_copy)
        return 0;
    count_step(s, step);
    if (!continues(b, step)) {
        add_if_loading(b, &s->earlier);
        *b = (burst){.start = copy->start, .end = copy->start, .pageable = true};
        s->asleep_seconds = 0;
    }
    if (copy->direction != BW_H2D)
        return 0;
    uint64_t kernel_time = bw_busy_between(&step->gpu->kernels, b->end, copy->end);
    b->kernel_time += kernel_time;
    b->active_time += bw_busy_between(&step->gpu->active, b->end, copy->end);
    b->after_kernels += kernel_time > 0;
    b->pageable &= copy->memory == BW_PAGEABLE;
    b->bytes += (double)copy->bytes;
    b->count++;
    b->asleep_seconds += fmin(s->asleep_seconds, bw_inactive_seconds(step->gpu, b->end, copy->end));
    s->asleep_seconds = 0;
    b->end = BW_MAX(b->end, copy->end);
    bw_add_at(&s->uploads, copy->call_site, 1, bw_seconds_between(copy->start, copy->end));
    return 0;
}

static bw_estimate estimate(const bw_subject *subject, void *context) {
    const state *s = context;
    const bw_link_speeds *speeds = subject->speeds;
    loading all = s->earlier;
    add_if_loading(&s->latest, &all);
    if (s->steps >= BW_LEAST_REPEATS)
        all = s->before_steps;
    double seconds = all.seconds - all.allocation_seconds;
    bw_estimate found = {.needs_ring = bw_is_worth_saving(seconds, subject->gpu->working_seconds),
                         .sites = &s->uploads};
    if (!bw_known(bw_top_speed(speeds)) ||
        all.bytes / bw_top_speed(speeds) >= BW_IDLE_LINK_SHARE * all.seconds)
        return found;
    found.copy_seconds = all.seconds - all.idle_seconds;
    if (!bw_known(speeds->ring) || seconds <= all.bytes / speeds->ring)
        return found;
    found.seconds = seconds - all.bytes / speeds->ring;
    found.idle_seconds = fmax(all.idle_seconds - all.allocation_seconds, 0);
    found.cause = bw_format(subject->arena, "%s is loaded at %s GB/s, and the link is mostly idle.",
                            bw_volume_text(subject->arena, all.bytes),
                            bw_rate_text(subject->arena, all.bytes / all.seconds / 1e9));
    return found;
}

const bw_advice_kind bw_load_faster = {
    .id = BW_LOAD_FASTER,
    .state_bytes = sizeof(state),
    .read = read_step,
    .estimate = estimate,
    .closes_gaps = true,
    .change =
        "If the data is in the page cache, let several threads read it into a ring of pinned buffers, as examples/load.cu does",
    .code =
        {.pytorch =
             "`file.readinto(pinned.numpy())`, then `tensor.copy_(pinned, non_blocking=True)`",
         .cupy = "`file.readinto(pinned)`, then `array.set(pinned, stream=stream)`",
         .jax = "call `jax.device_put` on the pieces from a thread pool",
         .pyopencl =
             "`file.readinto(mapped)`, then `done = cl.enqueue_copy(..., is_blocking=False)`; call `done.wait()` before you reuse that buffer",
         .cuda = "`pread` into pinned chunks, each followed by `cudaMemcpyAsync`",
         .opencl =
             "`pread` into mapped chunks, each followed by a non-blocking `clEnqueueWriteBuffer`"},
};
