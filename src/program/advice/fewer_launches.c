/* fewer-launches: the CPU cannot launch kernels as fast as the GPU finishes them. */
#include "program/advice/kind.h"

static double seconds_without_profiling(bw_late_gaps late) {
    double kernels = fmin((late.count - late.graphs) * BW_PROFILED_LAUNCH_SECONDS,
                          BW_PROFILED_LAUNCH_SHARE * late.seconds);
    return late.seconds - kernels - late.graphs * BW_PROFILED_GRAPH_SECONDS;
}

static void estimate(bw_arena *arena, const bw_idle_list *idle, bw_estimate_list *found) {
    bw_estimate all = {0};
    bw_late_gaps late = {0};
    BW_EACH (entry, *idle) {
        double seconds = seconds_without_profiling(entry->late);
        if (entry->cause != BW_IN_LAUNCH || !entry->recurs || seconds <= 0)
            continue;
        bw_add_idle_time(arena, &all, entry, seconds);
        late = bw_add_late_gaps(late, entry->late, 1);
    }
    bool has_graphs = late.graphs >= BW_GRAPH_LAUNCH_SHARE * late.count;
    all.cause = bw_format(arena, "The GPU waits for the CPU to launch each of %.0f kernels%s.",
                          late.count, has_graphs ? " or CUDA graphs" : "");
    if (has_graphs)
        all.fix = "Use larger batches, or capture more of the work in each graph";
    if (late.count >= BW_LEAST_REPEATS)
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
