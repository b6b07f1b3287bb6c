/* The overlap test: one upload, compute, download job in chunks, issued in different ways. */
#include "judge/timeline.h"
#include "sampling/sampler.h"
#include "suites/suites.h"
#include "util/system.h"

#define FACTOR UINT64_C(6364136223846793005)
#define ADDEND UINT64_C(1442695040888963407)

enum { UPLOAD, COMPUTE, DOWNLOAD, DEFAULT_STREAMS = 8, MOST_ROUNDS = 1 << 16 };

typedef struct {
    bool by_stage, copies;
    uint64_t chunk_bytes, chunks;
    uint64_t streams; /* one, or one for each chunk */
    bw_queue **queues;
    bw_stamps *stamps;              /* by chunk, then by stage */
    BW_LIST(bw_timeline) timelines; /* of the samples; empty where the stamps were useless */
} pipeline;

static bw_status issue(const bw_leg *leg, uint64_t chunk, int stage, bw_error *error) {
    const pipeline *p = leg->state;
    const bw_rig *rig = leg->rig;
    bw_queue *queue = p->queues[p->streams > 1 ? chunk : 0];
    bw_buffer *route[] = {leg->src->buffer, rig->on_device[0].buffer, rig->on_device[1].buffer,
                          leg->dst->buffer};
    uint64_t at = chunk * p->chunk_bytes;
    bw_command command = {.dst = route[p->copies ? stage + 1 : BW_STAGES],
                          .src = route[p->copies ? stage : 0],
                          .dst_offset = at,
                          .src_offset = at,
                          .bytes = BW_MIN(p->chunk_bytes, leg->bytes - at),
                          .stamps = p->stamps[chunk * BW_STAGES + (uint64_t)stage]};
    if (stage == COMPUTE)
        BW_TRY(rig->api->launch(queue, BW_KERNEL_COMPUTE, &command,
                                (uint64_t[3]){rig->compute_rounds, FACTOR, ADDEND}, error));
    else if (p->copies)
        BW_TRY(rig->api->copy(queue, &command, error));
    return rig->api->flush(queue, error);
}

static bw_status issue_all(bw_leg *leg, const bw_command *command, bw_error *error) {
    const pipeline *p = leg->state;
    (void)command;
    for (uint64_t i = 0; i < p->chunks * BW_STAGES; i++)
        BW_TRY(issue(leg, p->by_stage ? i % p->chunks : i / BW_STAGES,
                     (int)(p->by_stage ? i / p->chunks : i % BW_STAGES), error));
    return BW_OK;
}

static bw_status wait_for_all(bw_leg *leg, bw_error *error) {
    const pipeline *p = leg->state;
    for (uint64_t i = 0; i < p->streams; i++)
        BW_TRY(leg->rig->api->wait(p->queues[i], error));
    if (leg->dst->migrates) /* the results are not back until the CPU has them */
        bw_read_every(leg->dst->pointer, leg->bytes, bw_page_bytes());
    return BW_OK;
}

/* The faster of two runs of one stage of the first chunk. */
static bw_status time_stage(const bw_leg *leg, int stage, double *seconds, bw_error *error) {
    const pipeline *p = leg->state;
    *seconds = INFINITY;
    for (int i = 0; i < 2; i++) {
        double began = bw_now();
        BW_TRY(issue(leg, 0, stage, error));
        BW_TRY(leg->rig->api->wait(p->queues[0], error));
        *seconds = fmin(*seconds, bw_now() - began);
    }
    return BW_OK;
}

/* Sizes the kernel to take about as long as a copy. All rows of one size then do the same work. */
static bw_status calibrate(const bw_leg *leg, bw_error *error) {
    bw_rig *rig = leg->rig;
    double copy_seconds = 0, seconds = 0;
    rig->compute_rounds = 1;
    BW_TRY(time_stage(leg, UPLOAD, &copy_seconds, error));
    for (int attempt = 0; attempt < 8; attempt++) {
        BW_TRY(time_stage(leg, COMPUTE, &seconds, error));
        double rounds = round((double)rig->compute_rounds * copy_seconds / seconds);
        rig->compute_rounds = (uint64_t)fmin(fmax(rounds, 1), MOST_ROUNDS);
    }
    rig->compute_bytes = leg->bytes;
    return BW_OK;
}

static bw_status get_blocks(bw_leg *leg, bw_error *error) {
    const pipeline *p = leg->state;
    bw_rig *rig = leg->rig;
    leg->src = &rig->on_host[0];
    leg->dst = &rig->on_host[1];
    leg->fresh = !p->copies && leg->kind == BW_MEM_PAGEABLE;
    if (leg->fresh)
        bw_rig_shed(rig, false);
    for (int i = 0; i < BW_LANES; i++)
        BW_TRY(bw_rig_reserve(rig, &rig->on_device[i], BW_MEM_DEVICE, leg->stride, error));
    for (int i = 0; i < BW_LANES; i++) {
        if (!leg->fresh) {
            BW_TRY(bw_rig_reserve(rig, &rig->on_host[i], leg->kind, leg->stride, error));
            continue;
        }
        rig->on_host[i] = (bw_block){.kind = leg->kind, .bytes = leg->stride, .migrates = true};
        BW_TRY(bw_block_allocate(rig, &rig->on_host[i], error));
    }
    return BW_OK;
}

static bw_status prepare(bw_leg *leg, bw_error *error) {
    pipeline *p = leg->state;
    bw_rig *rig = leg->rig;
    BW_TRY(get_blocks(leg, error));
    for (uint64_t i = 0; i < p->streams; i++)
        BW_TRY(rig->api->queue_create(rig->context, &p->queues[i], error));
    for (uint64_t i = 0; i < p->chunks * BW_STAGES; i++)
        BW_TRY(bw_stamps_create(rig, &p->stamps[i], error));
    if (rig->compute_bytes == leg->bytes)
        return BW_OK;
    bool copies = p->copies;
    p->copies = true;
    BW_TRY(calibrate(leg, error));
    p->copies = copies;
    return BW_OK;
}

static bw_status read_timeline(const bw_leg *leg, bw_timeline *timeline, bw_error *error) {
    const pipeline *p = leg->state;
    const bw_rig *rig = leg->rig;
    bw_mark *origin = p->stamps[p->copies ? UPLOAD : COMPUTE].start;
    for (uint64_t i = 0; i < p->chunks * BW_STAGES; i++) {
        uint64_t chunk = i / BW_STAGES;
        bw_span span = {bw_stages[i % BW_STAGES], (int64_t)chunk,
                        p->streams > 1 ? (int64_t)chunk : 0, 0, 0};
        if (!p->copies && i % BW_STAGES != COMPUTE)
            continue;
        BW_TRY(rig->api->elapsed(origin, p->stamps[i].start, &span.start_seconds, error));
        BW_TRY(rig->api->elapsed(origin, p->stamps[i].end, &span.end_seconds, error));
        if (!(span.end_seconds > span.start_seconds))
            return BW_UNSUPPORTED;
        BW_PUSH(&rig->bench->scratch, *timeline, span);
    }
    return BW_OK;
}

static bw_status review(bw_leg *leg, bw_error *error) {
    pipeline *p = leg->state;
    bw_timeline timeline = {0};
    bw_status status = read_timeline(leg, &timeline, error);
    BW_PUSH(&leg->rig->bench->scratch, p->timelines, status == BW_OK ? timeline : (bw_timeline){0});
    return status == BW_UNSUPPORTED ? BW_OK : status;
}

static bw_status check(bw_leg *leg, int64_t *bad, bw_error *error) {

    bw_pattern pattern = bw_leg_pattern(leg);
    pattern.bytes = pattern.stride;
    for (uint64_t i = 0; i < leg->rig->compute_rounds; i++) {
        pattern.factor *= FACTOR;
        pattern.addend = pattern.addend * FACTOR + ADDEND;
    }
    BW_TRY(bw_check_on(BW_ON_HOST, leg->dst, bw_round_up(leg->bytes, 8), &pattern, bad, error));
    if (*bad >= (int64_t)leg->bytes)
        *bad = -1; /* the last word's spare bytes */
    return BW_OK;
}

static void end(bw_leg *leg) {
    pipeline *p = leg->state;
    for (uint64_t i = 0; i < p->streams; i++)
        bw_queue_retire(leg->rig, p->queues[i]);
    for (uint64_t i = 0; i < p->chunks * BW_STAGES; i++)
        bw_stamps_destroy(leg->rig, &p->stamps[i]);
    if (leg->fresh)
        bw_rig_shed(leg->rig, false);
}

#define OVERLAP_METHOD(label)                                                                      \
    {                                                                                              \
        .id = (label), .needs = BW_BIT(BW_OP_KERNELS), .unbatched = true, .prepare = prepare,      \
        .move = issue_all, .finish = wait_for_all, .review = review, .check = check, .end = end    \
    }
static const bw_method by_copies = OVERLAP_METHOD(BW_BY_COPY),
                       by_kernels = OVERLAP_METHOD(BW_BY_KERNEL),
                       by_faults = OVERLAP_METHOD(BW_BY_FAULT);

static uint64_t chosen_streams(const bw_options *options) {
    return options->streams ? (uint64_t)options->streams : DEFAULT_STREAMS;
}

static bw_status run(bw_bench *bench, const bw_job *job, bw_result *row, bw_error *error) {
    bw_leg leg = bw_job_leg(bench, job, BW_H2D);
    uint64_t wanted = chosen_streams(bench->options);
    pipeline p = {.by_stage = bw_is(row->variant, "by-stage"),
                  .copies = job->method == &by_copies,
                  .chunk_bytes = bw_round_up((leg.bytes + wanted - 1) / wanted, 256),
                  .streams = (uint64_t)row->streams};
    p.chunks = (leg.bytes + p.chunk_bytes - 1) / p.chunk_bytes;
    p.queues = bw_alloc(&bench->scratch, p.streams, sizeof(bw_queue *));
    p.stamps = bw_alloc(&bench->scratch, p.chunks * BW_STAGES, sizeof *p.stamps);
    leg.state = &p;
    leg.host_clock = true;
    BW_TRY(bw_measure(&leg, 1, row, error));
    if (!bw_known(row->seconds))
        return BW_OK;

    /* The timeline is that of the sample nearest to the median. */
    const double *seconds = leg.evidence.host_seconds.items;
    size_t typical = 0;
    for (size_t i = 1; i < p.timelines.count; i++)
        if (fabs(seconds[i] - row->seconds) < fabs(seconds[typical] - row->seconds))
            typical = i;
    BW_EACH (span, p.timelines.items[typical])
        BW_PUSH(bench->arena, row->timeline, *span);
    bw_settle_timeline(row, leg.rig->device->info.copy_engines == 1);

    double waited = seconds[typical], stamped = bw_timeline_seconds(row);
    if (row->timeline.count && stamped <= waited * 1.02 + 5e-6 &&
        (leg.blocking || stamped >= waited / 2 - 3 * leg.rig->launch_seconds - 50e-6))
        return BW_OK;
    row->timeline.count = 0;
    row->overlap_percent = NAN;
    bw_add_finding(
        bench->arena, row, BW_CLOCK_MISMATCH,
        "The device's time stamps are missing, reversed or at odds with the host's clock, so there is no timeline. The driver's timer is faulty or coarse; try a larger --size or another driver.");
    return BW_OK;
}

static void plan_rows(bw_plan *plan, const bw_devices *devices) {
    static const char *const variants[] = {"one-stream", "by-stream", "by-stage", "no-copies"};
    const bw_options *options = plan->bench->options;
    for (size_t i = 0; i < 2 * BW_COUNT(variants); i++) {
        bool pinned = i < BW_COUNT(variants);
        bw_job job = bw_new_job(BW_TEST_OVERLAP, devices, 0);
        job.row.variant = variants[i % BW_COUNT(variants)];
        job.row.memory = pinned ? BW_PINNED : BW_PAGEABLE;
        job.row.access = BW_ACCESS_DIRECT;
        job.row.streams = job.row.variant[0] == 'b' ? (int64_t)chosen_streams(options) : 1;
        job.kind = pinned ? BW_MEM_PINNED : BW_MEM_PAGEABLE;
        job.method = &by_copies;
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
