/* join-copies: small copies follow each other, with no kernel between them. */
#include "program/advice/kind.h"

static double read_step(const bw_step *step, void *sites, void *shared) {
    (void)shared;
    if (step->back_to_back)
        bw_add_at(sites, step->event->call_site, 1, step->idle_seconds);
    return 0;
}

static bw_estimate estimate(const bw_subject *subject, void *sites) {
    const bw_copy_total *copies = &subject->gpu->back_to_back;
    double speed = bw_top_speed(subject->speeds);
    double batched = bw_known(speed) ? copies->bytes / speed : 0;
    double profiling = fmin(copies->count * BW_PROFILED_COPY_SECONDS,
                            BW_PROFILED_COPY_SHARE * copies->idle_seconds);
    return (bw_estimate){
        .seconds = copies->idle_seconds - profiling - batched,
        .cause = bw_format(subject->arena, "%.0f small copies follow each other.", copies->count),
        .sites = sites};
}

const bw_advice_kind bw_join_copies = {
    .id = BW_JOIN_COPIES,
    .state_bytes = sizeof(bw_site_totals),
    .read = read_step,
    .estimate = estimate,
    .closes_gaps = true,
    .change = "Batch the small copies into copies of several MiB",
    .code =
        {.pytorch =
             "`torch.cat(pieces, out=pinned)`, then one `pinned.to(\"cuda\")`; collect results on the GPU, without `.item()`",
         .cupy = "`numpy.concatenate(pieces, out=pinned)`, then one `array.set(pinned)`",
         .jax =
             "one `jax.device_put(numpy.stack(pieces))`, or one `jax.device_get(jnp.stack(results))`",
         .pyopencl = "`numpy.concatenate(pieces)`, then one `cl.enqueue_copy`",
         .cuda =
             "one `cudaMemcpyAsync` of a packed, pinned buffer, or the kernel in examples/gather.cu",
         .opencl =
             "one `clEnqueueWriteBuffer` or `clEnqueueReadBuffer` of a packed, pinned buffer"},
};
