/* The contention test: a pinned copy by itself, beside a memory-bound kernel, and beside threads
 * that load the host's memory. A result stands only if the load ran throughout. */
#include "sampling/sampler.h"
#include "suites/suites.h"
#include "util/system.h"

#include <string.h>

enum { LOAD_QUEUE = 1, TRIES = 4 };
#define HOST_PIECE_BYTES (128 * BW_KIB)

typedef struct {
    bw_allocation memory; /* its first half is copied to its second */
    uint64_t kernels;     /* for each sample */

    size_t threads;
    _Atomic uint64_t moved_bytes;
    atomic_size_t running;
    atomic_bool over;
    uint64_t moved_at_start, moved_in_sample;

    double bytes, seconds; /* during the timed copies */
    size_t samples, gaps;  /* samples, and those that the load did not cover */
} load;

static bw_status launch_kernels(bw_flow *flow, uint64_t count, bw_error *error) {
    const bw_open_device *opened = flow->spec.mover;
    const bw_stamps *stamps = &opened->stamps[LOAD_QUEUE];
    const load *l = flow->method_data;
    for (uint64_t i = 0; i < count; i++) {
        bw_command command = {
            .dst = l->memory.buffer,
            .src = l->memory.buffer,
            .dst_offset = l->memory.bytes / 2,
            .bytes = l->memory.bytes / 2,
            .stamps = {i == 0 ? stamps->start : NULL, i + 1 == count ? stamps->end : NULL}};
        BW_TRY(opened->api->launch(opened->queues[LOAD_QUEUE], BW_KERNEL_COPY, &command,
                                   (uint64_t[3]){0}, error));
        BW_TRY(opened->api->flush(opened->queues[LOAD_QUEUE], error));
    }
    return BW_OK;
}

/* Queues kernels for twice as long as the last sample took, and then some. */
static bw_status arm_with_kernels(bw_flow *flow, bw_error *error) {
    const bw_open_device *opened = flow->spec.mover;
    load *l = flow->method_data;
    BW_TRY(bw_flow_arm(flow, error));
    if (!l->kernels) {
        double seconds = 0;
        BW_TRY(launch_kernels(flow, 4, error));
        BW_TRY(opened->api->elapsed(opened->stamps[LOAD_QUEUE].start,
                                    opened->stamps[LOAD_QUEUE].end, &seconds, error));
        l->kernels = (uint64_t)fmin(
            fmax(4 * (2 * (flow->state.ended - flow->state.began) + 2e-3) / seconds, 2), 4096);
    }
    return launch_kernels(flow, l->kernels, error);
}

static bw_status review_kernels(bw_flow *flow, bw_error *error) {
    const bw_open_device *opened = flow->spec.mover;
    const bw_stamps *copy = &opened->stamps[0], *kernels = &opened->stamps[LOAD_QUEUE];
    load *l = flow->method_data;
    double lead = 0, lag = 0, seconds = 0;
    BW_TRY(opened->api->elapsed(kernels->start, copy->start, &lead, error));
    BW_TRY(opened->api->elapsed(copy->end, kernels->end, &lag, error));
    BW_TRY(opened->api->elapsed(kernels->start, kernels->end, &seconds, error));
    l->samples++;
    l->gaps += !(lead >= 0 && lag >= 0 && seconds > 0);
    l->bytes += (double)l->kernels * (double)l->memory.bytes / 2;
    l->seconds += seconds;
    return BW_OK;
}

static void end_kernels(bw_flow *flow) {
    bw_queue_drain(flow->spec.mover, flow->spec.mover->queues[LOAD_QUEUE]);
}

static bw_status arm_beside_threads(bw_flow *flow, bw_error *error) {
    load *l = flow->method_data;
    l->moved_at_start = 0;
    return bw_flow_arm(flow, error);
}

static bw_status copy_beside_threads(bw_flow *flow, const bw_command *command, bw_error *error) {
    load *l = flow->method_data;
    if (!l->moved_at_start)
        l->moved_at_start = l->moved_bytes;
    return bw_move_by_copy(flow, command, error);
}

static bw_status finish_beside_threads(bw_flow *flow, bw_error *error) {
    load *l = flow->method_data;
    BW_TRY(flow->spec.mover->api->wait(flow->state.queue, error));
    l->moved_in_sample = l->moved_bytes - l->moved_at_start;
    return BW_OK;
}

static bw_status review_threads(bw_flow *flow, bw_error *error) {
    load *l = flow->method_data;
    (void)error;
    l->samples++;
    l->gaps += l->moved_in_sample < l->threads * HOST_PIECE_BYTES;
    l->bytes += (double)l->moved_in_sample;
    l->seconds += flow->state.ended - flow->state.began;
    return BW_OK;
}

static const bw_method beside_kernels = {.id = BW_BY_COPY,
                                         .needs = BW_BIT(BW_OP_KERNELS),
                                         .arm = arm_with_kernels,
                                         .move = bw_move_by_copy,
                                         .review = review_kernels,
                                         .end = end_kernels};
static const bw_method beside_threads = {.id = BW_BY_COPY,
                                         .arm = arm_beside_threads,
                                         .move = copy_beside_threads,
                                         .finish = finish_beside_threads,
                                         .review = review_threads};

typedef struct {
    bw_process *process;
    const bw_job *job;
    bw_result *row;
    bw_error *error;
    load load;
    bw_status status;
} trial;

static bw_status measure_under_load(trial *t) {
    load *l = &t->load;
    for (int tries = 0; tries < TRIES; tries++) {
        bw_flow flow = bw_job_flow(t->job, &t->process->open[t->job->first], t->row->direction);
        flow.method_data = l;
        l->bytes = l->seconds = 0;
        l->samples = l->gaps = 0;
        l->kernels *= 2;
        *t->row = t->job->row;
        BW_TRY(bw_measure(&flow, 1, t->row, t->error));
        t->row->load_gb_per_s = l->bytes / l->seconds / 1e9;
        if (!l->gaps || t->row->verdict == BW_INVALID)
            return BW_OK;
    }
    return BW_FAIL(t->error, BW_UNSUPPORTED,
                   "the load did not run throughout %zu of %zu samples, so there is no result; %s",
                   l->gaps, l->samples,
                   l->threads ? "the host is too busy, or the copy too short"
                              : "the device may serialize copies and kernels");
}

/* The first member measures, and the others copy until it is done. */
static void measure_or_load(void *argument, size_t member) {
    trial *t = argument;
    load *l = &t->load;
    if (member == 0) {
        while (l->running < l->threads)
            sched_yield();
        t->status = measure_under_load(t);
        l->over = true;
        return;
    }
    uint64_t half = l->memory.bytes / 2,
             share = half / l->threads / HOST_PIECE_BYTES * HOST_PIECE_BYTES;
    char *from = l->memory.pointer + (member - 1) * share;
    l->running++;
    for (uint64_t at = 0; !l->over; at = (at + HOST_PIECE_BYTES) % share) {
        memcpy(from + half + at, from + at, HOST_PIECE_BYTES);
        l->moved_bytes += HOST_PIECE_BYTES;
    }
}

static bw_status load_host(trial *t, bw_open_device *opened, uint64_t bytes) {
    load *l = &t->load;
    bw_thread_pool *pool = NULL;
    if (opened->cpus < 2)
        return BW_FAIL(t->error, BW_UNSUPPORTED, "it needs a second CPU");
    l->threads = BW_MIN(opened->cpus * 3 / 4, bytes / HOST_PIECE_BYTES);
    l->memory = (bw_allocation){.kind = BW_MEM_PAGEABLE, .bytes = 2 * bytes};
    BW_TRY(bw_allocation_allocate(opened, &l->memory, t->error));
    BW_TRY(bw_pool_start(l->threads + 1, &pool, t->error));
    bw_pool_run(pool, measure_or_load, t);
    bw_pool_stop(pool);
    t->row->threads = (int64_t)l->threads;
    return t->status;
}

static bw_status load_card(trial *t, bw_open_device *opened, uint64_t bytes) {
    t->load.memory = (bw_allocation){
        .kind = BW_MEM_DEVICE,
        .bytes = BW_MIN(2 * bytes, opened->device->info.max_buffer_bytes) / 8192 * 8192};
    BW_TRY(bw_allocation_allocate(opened, &t->load.memory, t->error));
    return measure_under_load(t);
}

/* The load's memory is as large as a default transfer twice over, so that no cache holds it. */
static bw_status run(bw_process *process, const bw_job *job, bw_result *row, bw_error *error) {
    bw_open_device *opened = &process->open[job->first];
    trial t = {.process = process, .job = job, .row = row, .error = error};
    bw_status status = (job->method == &beside_kernels ? load_card : load_host)(
        &t, opened, bw_default_bytes(process->room, opened->device));
    bw_allocation_release(&t.load.memory);
    return status;
}

static void plan_rows(bw_plan *plan, const bw_devices *devices) {
    static const struct {
        const char *name;
        const bw_method *method;
    } variants[] = {{"idle", &bw_copy_method},
                    {"device-load", &beside_kernels},
                    {"host-load", &beside_threads}};
    for (bw_direction direction = BW_H2D; direction <= BW_D2H; direction++) {
        for (size_t i = 0;
             i < BW_COUNT(variants) && bw_chosen(plan->options->directions, direction, true); i++) {
            bw_job job = bw_copy_job(plan->options, devices->items, BW_MEM_PINNED, direction);
            job.row.test = BW_TEST_CONTENTION;
            job.row.variant = variants[i].name;
            job.method = variants[i].method;
            job.run = i == 0 ? bw_run_transfer : run;
            bw_plan_sizes(plan, job, UINT64_MAX);
        }
    }
}

const bw_suite bw_contention_suite = {.plan = plan_rows};
