/* move-less: copies already fill the link, or data goes to the host and straight back. */
#include "program/advice/kind.h"

typedef struct {
    double round_trip_seconds;
    bw_site_totals round_trips;
} state;

/* Data that is uploaded from where it has just landed, too soon for the CPU to have worked on it,
 * need not have left the GPU. */
static bool comes_back(const bw_step *step, const bw_program_event *download) {
    const bw_program_event *call = step->event;
    return call->direction == BW_H2D && call->address && call->address == download->address &&
           bw_kernel_seconds(step->gpu, download->end, call->start) == 0 &&
           bw_seconds_between(download->end, call->start) <
               BW_UNTOUCHED_SHARE * bw_seconds_between(call->start, call->end);
}

/* `downloads` has each thread's last blocking copy, if that was a download. */
static double read_step(const bw_step *step, void *context, void *downloads) {
    state *s = context;
    const bw_program_event *call = step->event;
    bw_program_event *download = (bw_program_event *)downloads + step->thread.index;
    if (step->thread.is_new)
        *download = (bw_program_event){0};
    if (call->kind != BW_COPY_CALL || !call->blocks)
        return 0;
    if (comes_back(step, download)) {
        double seconds = bw_seconds_between(download->start, call->end) -
                         bw_kernel_seconds(step->gpu, download->start, call->end);
        s->round_trip_seconds += seconds;
        bw_add_at(&s->round_trips, call->call_site, 1, seconds / 2);
        bw_add_at(&s->round_trips, download->call_site, download->call_site != call->call_site,
                  seconds / 2);
    }
    *download = call->direction == BW_D2H ? *call : (bw_program_event){0};
    return 0;
}

static bw_estimate estimate(const bw_subject *subject, void *context) {
    const state *s = context;
    const bw_gpu_timeline *gpu = subject->gpu;
    double recurring =
        bw_full_speed_seconds(gpu, subject->speeds) - subject->earlier[BW_LOAD_FASTER].copy_seconds;
    bool too_much_to_hide = recurring > bw_seconds_of(gpu->kernels.total);
    double seconds = fmax(too_much_to_hide ? recurring : 0, s->round_trip_seconds);
    if (2 * s->round_trip_seconds > gpu->transfer_seconds)
        return (bw_estimate){.seconds = seconds,
                             .cause = "Data goes to the host and straight back.",
                             .sites = &s->round_trips};
    return (bw_estimate){
        .seconds = seconds,
        .cause = "The copies saturate the link, and the GPU has too little work to hide them.",
        .sites = &gpu->host_copies};
}

const bw_advice_kind bw_move_less = {
    .id = BW_MOVE_LESS,
    .shared_bytes = BW_MOST_THREADS * sizeof(bw_program_event),
    .state_bytes = sizeof(state),
    .read = read_step,
    .needs_cpu_wait = true,
    .last_resort = true,
    .estimate = estimate,
    .change = "Keep the data on the GPU, or send a narrower type",
    .code =
        {.pytorch =
             "call `.to(\"cuda\")` once before the loop, or send bfloat16 or uint8 and convert on the GPU",
         .cupy =
             "call `cupy.asarray` once before the loop, or send float16 or uint8 and use `astype` on the GPU",
         .jax =
             "call `jax.device_put` once before the loop, or send bfloat16 or uint8 and convert under `jit`",
         .pyopencl = "call `cl.array.to_device` once before the loop, or send float16 or uint8",
         .cuda =
             "call `cudaMemcpy` once before the loop, or send `__half` or bytes and convert in the kernel",
         .opencl =
             "call `clEnqueueWriteBuffer` once before the loop, or send `half` or `uchar` and convert in the kernel"},
};
