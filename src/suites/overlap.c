/* The overlap test: one upload, compute, download job in chunks, issued in different ways. */
#include "judge/rows/overlap_spans.h"
#include "judge/thresholds.h"
#include "sampling/evidence.h"
#include "sampling/sampler.h"
#include "suites/suites.h"
#include "util/system.h"

#define FACTOR UINT64_C(6364136223846793005)
#define ADDEND UINT64_C(1442695040888963407)

enum { UPLOAD, COMPUTE, DOWNLOAD, DEFAULT_STREAMS = 8, MOST_ROUNDS = 1 << 16 };

typedef struct {
    bool by_stage, copies, migrates;
    uint64_t chunk_bytes, chunks, rounds;
    uint64_t streams; /* one, or one for each chunk */
    bw_queue **queues;
    bw_stamps *stamps;              /* by chunk, then by stage */
    BW_LIST(bw_timeline) timelines; /* of the samples; empty where the timestamps were useless */
} pipeline;

static bw_status issue(const bw_flow *flow, uint64_t chunk, int stage, bw_error *error) {
    const pipeline *p = flow->method_data;
    const bw_open_device *opened = flow->spec.mover;
    bw_queue *queue = p->queues[p->streams > 1 ? chunk : 0];
    bw_buffer *route[] = {flow->state.src->buffer, opened->on_device[0].buffer,
                          opened->on_device[1].buffer, flow->state.dst->buffer};
    uint64_t at = chunk * p->chunk_bytes;
    bw_command command = {.dst = route[p->copies ? stage + 1 : BW_STAGES],
                          .src = route[p->copies ? stage : 0],
                          .dst_offset = at,
                          .src_offset = at,
                          .bytes = BW_MIN(p->chunk_bytes, flow->spec.bytes - at),
                          .stamps = p->stamps[chunk * BW_STAGES + (uint64_t)stage]};
    if (stage == COMPUTE)
        BW_TRY(opened->api->launch(queue, BW_KERNEL_COMPUTE, &command,
                                   (uint64_t[3]){p->rounds, FACTOR, ADDEND}, error));
    else if (p->copies)
        BW_TRY(opened->api->copy(queue, &command, error));
    return opened->api->flush(queue, error);
}

static bw_status issue_all(bw_flow *flow, const bw_command *command, bw_error *error) {
    const pipeline *p = flow->method_data;
    bw_count_traffic(flow, command->bytes); /* the way back; the sampler counts the way there */
    for (uint64_t i = 0; i < p->chunks * BW_STAGES; i++)
        BW_TRY(issue(flow, p->by_stage ? i % p->chunks : i / BW_STAGES,
                     (int)(p->by_stage ? i / p->chunks : i % BW_STAGES), error));
    return BW_OK;
}

static bw_status wait_for_all(bw_flow *flow, bw_error *error) {
    const pipeline *p = flow->method_data;
    for (uint64_t i = 0; i < p->streams; i++)
        BW_TRY(flow->spec.mover->api->wait(p->queues[i], error));
    if (flow->state.dst->migrates) /* the results are not back until the CPU has them */
        bw_read_every(flow->state.dst->pointer, flow->spec.bytes, bw_page_bytes());
    return BW_OK;
}

/* The faster of two runs of one stage of the first chunk. */
static bw_status time_stage(const bw_flow *flow, int stage, double *seconds, bw_error *error) {
    const pipeline *p = flow->method_data;
    *seconds = INFINITY;
    for (int i = 0; i < 2; i++) {
        double began = bw_now();
        BW_TRY(issue(flow, 0, stage, error));
        BW_TRY(flow->spec.mover->api->wait(p->queues[0], error));
        *seconds = fmin(*seconds, bw_now() - began);
    }
    return BW_OK;
}

/* Sizes the kernel to take about as long as a copy. All rows of one size then do the same work. */
static bw_status calibrate(const bw_flow *flow, bw_error *error) {
    bw_open_device *opened = flow->spec.mover;
    pipeline *p = flow->method_data;
    double copy_seconds = 0, seconds = 0;
    p->rounds = 1;
    BW_TRY(time_stage(flow, UPLOAD, &copy_seconds, error));
    for (int attempt = 0; attempt < 8; attempt++) {
        BW_TRY(time_stage(flow, COMPUTE, &seconds, error));
        double rounds = round((double)p->rounds * copy_seconds / seconds);
        p->rounds = (uint64_t)fmin(fmax(rounds, 1), MOST_ROUNDS);
    }
    BW_PUSH(&opened->arena, opened->calibrations, ((bw_calibration){flow->spec.bytes, p->rounds}));
    return BW_OK;
}

static bw_status get_allocations(bw_flow *flow, bw_error *error) {
    const pipeline *p = flow->method_data;
    bw_open_device *opened = flow->spec.mover;
    flow->state.src = &opened->on_host[0];
    flow->state.dst = &opened->on_host[1];
    flow->state.rewrites_source =
        true; /* or the GPU's buffers would hold the right data from before */
    if (p->migrates)
        bw_release_pooled(opened, false);
    for (int i = 0; i < BW_QUEUES; i++)
        BW_TRY(bw_reserve_pooled(opened, &opened->on_device[i], BW_MEM_DEVICE, flow->state.stride,
                                 error));
    for (int i = 0; i < BW_QUEUES; i++) {
        if (!p->migrates) {
            BW_TRY(bw_reserve_pooled(opened, &opened->on_host[i], bw_host_kind(flow),
                                     flow->state.stride, error));
            continue;
        }
        opened->on_host[i] = (bw_allocation){
            .kind = bw_host_kind(flow), .bytes = flow->state.stride, .migrates = true};
        BW_TRY(bw_allocation_allocate(opened, &opened->on_host[i], error));
    }
    return BW_OK;
}

static bw_status prepare(bw_flow *flow, bw_error *error) {
    pipeline *p = flow->method_data;
    bw_open_device *opened = flow->spec.mover;
    BW_TRY(get_allocations(flow, error));
    for (uint64_t i = 0; i < p->streams; i++)
        BW_TRY(opened->api->queue_create(opened->context, &p->queues[i], error));
    for (uint64_t i = 0; i < p->chunks * BW_STAGES; i++)
        BW_TRY(bw_stamps_create(opened, &p->stamps[i], error));
    BW_EACH (known, opened->calibrations)
        if (known->bytes == flow->spec.bytes)
            p->rounds = known->rounds;
    if (p->rounds)
        return BW_OK;
    bool copies = p->copies;
    p->copies = true;
    BW_TRY(calibrate(flow, error));
    p->copies = copies;
    return BW_OK;
}

static bw_status read_timeline(const bw_flow *flow, bw_timeline *timeline, bw_error *error) {
    const pipeline *p = flow->method_data;
    const bw_open_device *opened = flow->spec.mover;
    bw_mark *origin = p->stamps[p->copies ? UPLOAD : COMPUTE].start;
    for (uint64_t i = 0; i < p->chunks * BW_STAGES; i++) {
        uint64_t chunk = i / BW_STAGES;
        bw_span span = {.stage = (bw_stage)(BW_UPLOAD + i % BW_STAGES),
                        .chunk = (int64_t)chunk,
                        .stream = p->streams > 1 ? (int64_t)chunk : 0};
        if (!p->copies && i % BW_STAGES != COMPUTE)
            continue;
        BW_TRY(opened->api->elapsed(origin, p->stamps[i].start, &span.start_seconds, error));
        BW_TRY(opened->api->elapsed(origin, p->stamps[i].end, &span.end_seconds, error));
        if (!(span.end_seconds > span.start_seconds))
            return BW_UNSUPPORTED;
        BW_PUSH(&opened->process->scratch, *timeline, span);
    }
    return BW_OK;
}

static bw_status review(bw_flow *flow, bw_error *error) {
    pipeline *p = flow->method_data;
    bw_timeline timeline = {0};
    bw_status status = read_timeline(flow, &timeline, error);
    BW_PUSH(&flow->spec.mover->process->scratch, p->timelines,
            status == BW_OK ? timeline : (bw_timeline){0});
    return status == BW_UNSUPPORTED ? BW_OK : status;
}

static bw_status check(bw_flow *flow, int64_t *bad, bw_error *error) {
    const pipeline *p = flow->method_data;
    bw_pattern pattern = bw_flow_pattern(flow);

    for (uint64_t i = 0; i < p->rounds; i++) {
        pattern.factor *= FACTOR;
        pattern.addend = pattern.addend * FACTOR + ADDEND;
    }
    return bw_flow_check_payload(flow, pattern, bad, error);
}

static void end(bw_flow *flow) {
    pipeline *p = flow->method_data;
    for (uint64_t i = 0; i < p->streams; i++)
        bw_queue_retire(flow->spec.mover, p->queues[i]);
    for (uint64_t i = 0; i < p->chunks * BW_STAGES; i++)
        bw_stamps_destroy(flow->spec.mover, &p->stamps[i]);
    if (p->migrates)
        bw_release_pooled(flow->spec.mover, false);
}

#define OVERLAP_METHOD(label)                                                                      \
    {                                                                                              \
        .id = (label), .needs = BW_BIT(BW_OP_KERNELS), .unbatched = true, .prepare = prepare,      \
        .move = issue_all, .finish = wait_for_all, .review = review, .check = check, .end = end    \
    }
static const bw_method by_copies = OVERLAP_METHOD(BW_BY_COPY),
                       by_kernels = OVERLAP_METHOD(BW_BY_KERNEL),
                       by_faults = OVERLAP_METHOD(BW_BY_FAULT);

static bw_status run(bw_process *process, const bw_job *job, bw_result *row, bw_error *error) {
    bw_flow flow = bw_job_flow(job, &process->open[job->first], BW_H2D);
    uint64_t wanted = (uint64_t)job->detail; /* chunks */
    pipeline p = {.by_stage = bw_is(row->variant, "by-stage"),
                  .copies = job->method == &by_copies,
                  .migrates = job->method == &by_faults,
                  .chunk_bytes = bw_round_up((flow.spec.bytes + wanted - 1) / wanted, 256),
                  .streams = (uint64_t)row->streams};
    p.chunks = (flow.spec.bytes + p.chunk_bytes - 1) / p.chunk_bytes;
    p.queues = bw_alloc(&process->scratch, p.streams, sizeof(bw_queue *));
    p.stamps = bw_alloc(&process->scratch, p.chunks * BW_STAGES, sizeof *p.stamps);
    flow.method_data = &p;
    BW_TRY(bw_measure(&flow, 1, row, error));
    if (!bw_known(row->seconds))
        return BW_OK;

    /* The timeline is that of the sample nearest to the median. */
    const double *seconds = flow.evidence.host_seconds.items;
    size_t typical = 0;
    for (size_t i = 1; i < p.timelines.count; i++)
        if (fabs(seconds[i] - row->seconds) < fabs(seconds[typical] - row->seconds))
            typical = i;
    BW_EACH (span, p.timelines.items[typical])
        BW_PUSH(process->arena, row->timeline, *span);
    bw_settle_timeline(row, flow.spec.mover->device->info.copy_engines == 1);

    double waited = seconds[typical], stamped = bw_timeline_seconds(row);
    bw_evidence clocks = {.host_seconds = {&waited, 1, 1},
                          .device_seconds = {&stamped, 1, 1},
                          .launch_seconds = flow.evidence.launch_seconds,
                          .stamped_share = flow.state.blocking ? 0 : BW_PIPELINE_STAMPED_SHARE};
    if (!bw_clock_fault(&clocks))
        return BW_OK;
    row->timeline.count = 0;
    row->overlap_percent = NAN;
    bw_add_finding(
        process->arena, row, BW_CLOCK_MISMATCH,
        "The device's timestamps are missing, reversed or inconsistent with the host's clock, so there is no timeline. The driver's timer is faulty or coarse; try a larger --size or another driver.");
    return BW_OK;
}

static void plan_rows(bw_plan *plan, const bw_devices *devices) {
    static const char *const variants[] = {"one-stream", "by-stream", "by-stage", "no-copies"};
    const bw_request *options = plan->options;
    for (size_t i = 0; i < 2 * BW_COUNT(variants); i++) {
        bool pinned = i < BW_COUNT(variants);
        bw_job job = bw_new_job(plan->options, BW_TEST_OVERLAP, devices);
        job.row.variant = variants[i % BW_COUNT(variants)];
        job.row.memory = pinned ? BW_PINNED : BW_PAGEABLE;
        job.row.access = BW_ACCESS_DIRECT;
        job.detail = options->streams ? (int)options->streams : DEFAULT_STREAMS;
        job.row.streams = job.row.variant[0] == 'b' ? job.detail : 1;
        job.kind = pinned ? BW_MEM_PINNED : BW_MEM_PAGEABLE;
        job.method = &by_copies;
        job.spec.host_clock = true;
        job.run = run;
        bool chosen = bw_chosen(options->memories, job.row.memory, true);
        if (bw_is(job.row.variant, "no-copies")) {
            job.row.access = BW_ACCESS_MAPPED;
            job.row.memory = pinned ? BW_MAPPED : BW_PAGEABLE;
            job.kind = pinned ? BW_MEM_MAPPED : BW_MEM_PAGEABLE;
            job.method = pinned ? &by_kernels : &by_faults;
            job.needs = pinned ? 0 : BW_BIT(BW_OP_PAGEABLE_ACCESS);
            chosen |= bw_chosen(options->memories, job.row.memory, false);
        }
        if (chosen)
            bw_plan_sizes(plan, job, UINT64_MAX);
    }
}

const bw_suite bw_overlap_suite = {.plan = plan_rows};
