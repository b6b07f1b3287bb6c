/* keep-buffers: memory is freed and allocated again in a loop. */
#include "program/advice/kind.h"

typedef struct {
    double count, seconds[BW_DEVICE_MEMORY + 1];
    bw_site_totals sites;
} state;

static double read_step(const bw_step *step, void *context, void *shared) {
    state *s = context;
    (void)shared;
    if (!step->reallocates)
        return 0;
    s->count++;
    s->seconds[step->event->memory] += step->idle_seconds;
    bw_add_at(&s->sites, step->event->call_site, 1, step->idle_seconds - step->free_seconds);
    bw_add_at(&s->sites, step->free_site, 1, step->free_seconds);
    return step->idle_seconds;
}

static bw_estimate estimate(const bw_subject *subject, void *context) {
    const state *s = context;
    double pinned = s->seconds[BW_PINNED], device = s->seconds[BW_DEVICE_MEMORY];
    if (s->count < BW_LEAST_REPEATS)
        return (bw_estimate){0};
    return (bw_estimate){.seconds = pinned + device,
                         .idle_seconds = pinned + device,
                         .cause = bw_format(subject->arena,
                                            "%s memory is freed and allocated again, %.0f times.",
                                            pinned > device ? "Pinned" : "Device", s->count),
                         .sites = &s->sites};
}

const bw_advice_kind bw_keep_buffers = {
    .id = BW_KEEP_BUFFERS,
    .state_bytes = sizeof(state),
    .read = read_step,
    .estimate = estimate,
    .closes_gaps = true,
    .change = "Allocate the memory once, and keep it",
    .code =
        {.pytorch =
             "pin or register one buffer before the loop, and remove `torch.cuda.empty_cache()`",
         .cupy =
             "allocate or register before the loop, leave the memory pools on, and remove `free_all_blocks()`",
         .jax =
             "call `jax.device_put` once and reuse its array, and leave `XLA_PYTHON_CLIENT_ALLOCATOR` unset",
         .pyopencl = "create each `cl.Buffer` before the loop, or use `pyopencl.tools.MemoryPool`",
         .cuda =
             "call `cudaMalloc`, `cudaMallocHost` or `cudaHostRegister` before the loop, or use `cudaMallocAsync`",
         .opencl = "call `clCreateBuffer` before the loop, and write into that buffer"},
};
