/* overlap-copies: copies and kernels are serialized. */
#include "program/advice/kind.h"

typedef enum { PAGEABLE, BLOCKING, ONE_STREAM, EVENTS, REASONS } reason;

typedef struct {
    uint64_t copy_end; /* of the latest copy */
    double unmatched_copies, unmatched_kernels, matched_seconds, steps;
    double seconds_by_reason[REASONS];
} state;

static reason reason_of(const bw_step *step) {
    if (step->event->memory == BW_PAGEABLE)
        return PAGEABLE;
    if (step->event->blocks)
        return BLOCKING;
    return step->event->stream == step->gpu->kernel_stream ? ONE_STREAM : EVENTS;
}

/* Each step matches the copies' time with that of the kernels next to them. Only a little is
 * carried over, so that a model's loading is not set against the work that follows. */
static double read_step(const bw_step *step, void *context, void *shared) {
    state *s = context;
    (void)shared;
    if (!step->is_host_copy)
        return 0;
    double kernels =
        s->copy_end ? bw_kernel_seconds(step->gpu, s->copy_end, step->event->start) : 0;
    if (kernels > 0) {
        s->unmatched_kernels += kernels;
        double matched = fmin(s->unmatched_copies, s->unmatched_kernels);
        s->matched_seconds += matched;
        s->steps += matched > 0;
        s->unmatched_copies = fmin(s->unmatched_copies - matched, BW_CARRIED_STEPS * matched);
        s->unmatched_kernels = fmin(s->unmatched_kernels - matched, BW_CARRIED_STEPS * matched);
    }
    s->unmatched_copies += step->idle_seconds;
    s->seconds_by_reason[reason_of(step)] += step->idle_seconds;
    s->copy_end = BW_MAX(s->copy_end, step->event->end);
    return 0;
}

static bw_estimate estimate(const bw_subject *subject, void *context) {
    static const char *const texts[] = {[PAGEABLE] = "the memory is pageable",
                                        [BLOCKING] = "the calls block",
                                        [ONE_STREAM] = "they share one stream",
                                        [EVENTS] = "each waits for the other"};
    const state *s = context;
    if (s->steps < BW_LEAST_REPEATS - 1)
        return (bw_estimate){0};
    reason chief = 0;
    for (reason other = 0; other < REASONS; other++)
        if (s->seconds_by_reason[other] > s->seconds_by_reason[chief])
            chief = other;
    double last_step =
        fmin(s->unmatched_copies, bw_kernel_seconds(subject->gpu, s->copy_end, UINT64_MAX));
    return (bw_estimate){.seconds = s->matched_seconds + last_step,
                         .cause = bw_format(subject->arena,
                                            "Copies and kernels are serialized, because %s.",
                                            texts[chief]),
                         .sites = &subject->gpu->host_copies};
}

const bw_advice_kind bw_overlap_copies = {
    .id = BW_OVERLAP_COPIES,
    .state_bytes = sizeof(state),
    .read = read_step,
    .needs_cpu_wait = true,
    .estimate = estimate,
    .change = "Copy the next batch while the GPU works on this one",
    .code =
        {.pytorch =
             "under `torch.cuda.stream(other)`, copy pinned memory with `non_blocking=True`, then call `wait_stream(other)`",
         .cupy = "`array.set(pinned, stream=other)`, then `wait_event(other.record())`",
         .jax = "call `jax.device_put` on the next batch before the step that uses this one",
         .pyopencl =
             "keep the event from `cl.enqueue_copy(other_queue, ..., is_blocking=False)` of pinned memory, and pass it as `wait_for`",
         .cuda =
             "`cudaMemcpyAsync` of pinned memory on a second stream, then `cudaStreamWaitEvent`",
         .opencl =
             "enqueue non-blocking copies of pinned memory on a second queue, and let the kernel wait for their events"},
};
