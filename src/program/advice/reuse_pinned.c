/* reuse-pinned: downloads go into pages that have never been touched. */
#include "program/advice/kind.h"

static double read_step(const bw_step *step, void *downloads, void *shared) {
    const bw_program_event *copy = step->event;
    (void)shared;
    if (step->is_host_copy && copy->memory == BW_PAGEABLE && copy->direction == BW_D2H)
        bw_add_at(downloads, copy->call_site, 1, step->idle_seconds);
    return 0;
}

static bw_estimate estimate(const bw_subject *subject, void *downloads) {
    return (bw_estimate){.seconds = bw_pinning_saves(subject->gpu, subject->speeds, BW_D2H, true),
                         .cause = "The GPU waits for downloads into newly allocated memory.",
                         .sites = downloads};
}

const bw_advice_kind bw_reuse_pinned = {
    .id = BW_REUSE_PINNED,
    .state_bytes = sizeof(bw_site_totals),
    .read = read_step,
    .needs_cpu_wait = true,
    .estimate = estimate,
    .can_be_staged = true,
    .change = "Download into one pinned buffer that you reuse",
    .code =
        {.pytorch =
             "call `host = torch.empty_like(t, device=\"cpu\", pin_memory=True)` once, then `host.copy_(t)` in place of `t.cpu()`",
         .cupy = "call `host = cupyx.empty_like_pinned(array)` once, then `array.get(out=host)`",
         .jax =
             "use `jax.device_put(x, sharding.with_memory_kind(\"pinned_host\"))` in place of `numpy.asarray(x)`",
         .pyopencl =
             "call `host, _ = cl.enqueue_map_buffer(...)` once on a `mem_flags.ALLOC_HOST_PTR` buffer, then `array.get(ary=host)`",
         .cuda = "call `cudaMallocHost(&host, bytes)` once, before the loop",
         .opencl =
             "call `host = clEnqueueMapBuffer(...)` once on a `CL_MEM_ALLOC_HOST_PTR` buffer, and read into that"},
};
