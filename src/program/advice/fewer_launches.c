/* fewer-launches: the CPU cannot launch kernels as fast as the GPU finishes them. */
#include "program/advice/kind.h"

static void estimate(bw_arena *arena, const bw_idle_list *idle, bw_estimate_list *found) {
    bw_estimate all = {0};
    double count = 0;
    BW_EACH (entry, *idle) {
        if (entry->cause != BW_IN_LAUNCH || !entry->recurs || entry->late_seconds <= 0)
            continue;
        double profiling = fmin(entry->late_count * BW_PROFILED_LAUNCH_SECONDS,
                                BW_PROFILED_LAUNCH_SHARE * entry->late_seconds);
        bw_add_idle_time(arena, &all, entry, entry->late_seconds - profiling);
        count += entry->late_count;
    }
    all.cause =
        bw_format(arena, "The GPU waits for the CPU to launch each of %.0f kernels.", count);
    if (count >= BW_LEAST_REPEATS)
        BW_PUSH(arena, *found, all);
}

const bw_advice_kind bw_fewer_launches = {
    .id = BW_FEWER_LAUNCHES,
    .estimate_idle = estimate,
    .change = "Use larger batches, or launch many kernels at once",
    .code =
        {.pytorch =
             "capture the step with `torch.cuda.graph`, or use `torch.compile(model, mode=\"reduce-overhead\")`",
         .cupy =
             "capture a CUDA graph with `stream.begin_capture()`, or fuse the operations with `cupy.fuse`",
         .jax = "put the whole step under `jax.jit`, and its loop into `jax.lax.scan`",
         .pyopencl = "fuse small kernels into one, and synchronize less often",
         .cuda = "capture a CUDA graph with `cudaStreamBeginCapture`, or fuse small kernels",
         .opencl = "fuse small kernels into one, and call `clFinish` less often"},
};
