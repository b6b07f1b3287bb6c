/* avoid-wait: a synchronization keeps the CPU from running ahead, so the GPU is idle after it. */
#include "program/advice/kind.h"

typedef struct {
    uint64_t wait_end;     /* of its last blocking call */
    double asleep_seconds; /* since then */
    double lead_seconds;   /* how far ahead it could be, had it not waited */
    uint16_t lead_site;    /* where it lost that lead */
} thread_state;

typedef struct {
    uint64_t counted_until; /* so that threads do not claim the same idle time */
    bw_site_totals waits;
    struct {
        double possible, on_cpu;
    } gains[BW_MOST_CALL_SITES];
} state;

/* The GPU's idle time between two blocking calls is saved up to the thread's lead, and uses it up.
 */
static double spend_lead(state *s, thread_state *thread, const bw_step *step) {
    uint64_t start = step->event->start;
    double gap = bw_seconds_between(thread->wait_end, start);
    if (!thread->wait_end || gap == 0 || gap > BW_LONGEST_GAP_SECONDS)
        return 0;
    double idle = bw_inactive_seconds(step->gpu, BW_MAX(thread->wait_end, s->counted_until), start);
    double gain = fmin(thread->lead_seconds, idle);
    double on_cpu = gain * (1 - thread->asleep_seconds / gap);
    s->gains[thread->lead_site].possible += gain;
    s->gains[thread->lead_site].on_cpu += on_cpu;
    if (gain > 0)
        s->counted_until = start;
    thread->lead_seconds -= gain;
    return on_cpu;
}

/* A blocking call raises the possible lead to the time that kernels ran during the call. */
static double read_step(const bw_step *step, void *context, void *threads) {
    state *s = context;
    const bw_program_event *call = step->event;
    if (call->kind == BW_COPY_RAN)
        return 0;
    thread_state *thread = (thread_state *)threads + step->thread.index;
    if (step->thread.is_new)
        *thread = (thread_state){0};
    thread->asleep_seconds += (double)call->asleep * 1e-9;
    if (!step->waits)
        return 0;
    double gain = spend_lead(s, thread, step);
    double lead = bw_kernel_seconds(step->gpu, call->start, call->end);
    if (lead > thread->lead_seconds) {
        thread->lead_seconds = lead;
        thread->lead_site = call->call_site;
    }
    bool had_work = bw_busy_between(&step->gpu->active, thread->wait_end, call->end) > 0;
    bw_add_at(&s->waits, call->call_site, had_work && !step->ends_copy, 0);
    thread->wait_end = call->end;
    thread->asleep_seconds = 0;
    return gain;
}

/* Synchronizations count where they recur, and their thread mostly runs afterwards. A coarse CPU
 * clock makes that share meaningless for a single call, so it is decided for each call site. */
static bw_estimate estimate(const bw_subject *subject, void *context) {
    state *s = context;
    double seconds = 0, count = 0;
    for (size_t site = 0; site < BW_MOST_CALL_SITES; site++) {
        struct bw_site_total *waits = &s->waits.at[site];
        if (waits->count < BW_LEAST_REPEATS)
            continue;
        double possible = s->gains[site].possible, on_cpu = fmin(s->gains[site].on_cpu, possible);
        waits->seconds = on_cpu > BW_RUNNING_SHARE * possible ? on_cpu : 0;
        seconds += waits->seconds;
        count += waits->count;
    }
    return (bw_estimate){.seconds = seconds,
                         .idle_seconds = seconds,
                         .cause = bw_format(subject->arena,
                                            "The GPU is idle after each of %.0f synchronizations.",
                                            count),
                         .sites = &s->waits};
}

const bw_advice_kind bw_avoid_wait = {
    .id = BW_AVOID_WAIT,
    .shared_bytes = BW_MOST_THREADS * sizeof(thread_state),
    .state_bytes = sizeof(state),
    .read = read_step,
    .all_in_step = true,
    .estimate = estimate,
    .closes_gaps = true,
    .change =
        "If the next step does not need this value, keep it on the GPU and read it less often",
    .code =
        {.pytorch =
             "accumulate with `.detach()` in place of `.item()`, mask with `torch.where`, and upload once or with `non_blocking=True`",
         .cupy =
             "accumulate in a CuPy array in place of `float()` or `.get()`, mask with `cupy.where`, and upload constants once",
         .jax = "keep JAX arrays in place of `float(x)`, and remove `block_until_ready()`",
         .pyopencl =
             "keep the event from `done = cl.enqueue_copy(..., is_blocking=False)`, and call `done.wait()` a step later, before you read the array; remove `queue.finish()`",
         .cuda = "use `cudaMemcpyAsync` with pinned memory, and wait for its event a step later",
         .opencl =
             "pass `CL_FALSE` for blocking, and wait for the event a step later, before you read the data"},
};
