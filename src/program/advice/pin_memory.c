/* pin-memory: the GPU waits for copies of pageable memory. */
#include "program/advice/kind.h"

typedef struct {
    bw_site_totals uploads, downloads;
} state;

static double read_step(const bw_step *step, void *context, void *shared) {
    state *s = context;
    const bw_program_event *copy = step->event;
    (void)shared;
    if (step->is_host_copy && copy->memory == BW_PAGEABLE)
        bw_add_at(copy->direction == BW_H2D ? &s->uploads : &s->downloads, copy->call_site, 1,
                  step->idle_seconds);
    return 0;
}

static bw_estimate estimate(const bw_subject *subject, void *context) {
    const state *s = context;
    double up = bw_pinning_saves(subject->gpu, subject->speeds, BW_H2D, false),
           down = bw_pinning_saves(subject->gpu, subject->speeds, BW_D2H, false);
    return (bw_estimate){.seconds = up + down,
                         .cause = "The GPU waits for copies of pageable memory.",
                         .sites = down > up ? &s->downloads : &s->uploads};
}

const bw_advice_kind bw_pin_memory = {
    .id = BW_PIN_MEMORY,
    .state_bytes = sizeof(state),
    .read = read_step,
    .needs_cpu_wait = true,
    .estimate = estimate,
    .can_be_staged = true,
    .change = "Allocate pinned memory once, and copy to and from that",
    .code =
        {.pytorch =
             "use `DataLoader(..., pin_memory=True)` or `torch.empty(..., pin_memory=True)`, then `.to(\"cuda\", non_blocking=True)`",
         .cupy =
             "`host = cupyx.empty_pinned(shape, dtype)`, then `array.set(host)` or `array.get(out=host)`",
         .jax =
             "call `jax.device_put(x, sharding.with_memory_kind(\"pinned_host\"))` once, and copy from there",
         .pyopencl =
             "call `host, _ = cl.enqueue_map_buffer(...)` once on a `mem_flags.ALLOC_HOST_PTR` buffer, then `cl.enqueue_copy`",
         .cuda = "call `cudaMallocHost(&host, bytes)` once, in place of `malloc`",
         .opencl =
             "call `host = clEnqueueMapBuffer(...)` once on a `CL_MEM_ALLOC_HOST_PTR` buffer"},
};
