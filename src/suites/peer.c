/* The peer test: copies from card to card, directly where the driver allows it. */
#include "link/topology.h"
#include "sampling/evidence.h"
#include "sampling/sampler.h"
#include "suites/suites.h"
#include "util/system.h"

#define CHUNK_BYTES (4 * BW_MIB)

static bw_status prepare_relay(bw_flow *flow, bw_error *error) {
    flow->spec.host_clock = true; /* no one clock covers both cards */
    BW_TRY(bw_flow_reserve(flow, error));
    return bw_reserve_pooled(flow->spec.opened, &flow->spec.opened->on_host[0], BW_MEM_PINNED,
                             bw_flow_span(flow), error);
}

/* The receiver uploads each chunk as soon as the sender has downloaded it. */
static bw_status relay(bw_flow *flow, const bw_command *command, bw_error *error) {
    const bw_backend *api = flow->spec.opened->api;
    bw_queue *receiving = flow->spec.peer->queues[1];
    bw_mark *landed = flow->spec.opened->stamps[0].end;
    for (uint64_t done = 0; done < command->bytes; done += CHUNK_BYTES) {
        bw_command down = *command;
        down.src_offset = down.dst_offset = command->src_offset + done;
        down.bytes = BW_MIN(CHUNK_BYTES, command->bytes - done);
        bw_command up = down;
        down.dst = up.src = flow->spec.opened->on_host[0].buffer;
        down.stamps.end = landed;
        BW_TRY(api->copy(flow->state.queue, &down, error));
        BW_TRY(api->flush(flow->state.queue, error));
        BW_TRY(api->await(receiving, landed, error));
        BW_TRY(api->copy(receiving, &up, error));
        BW_TRY(api->flush(receiving, error));
    }
    return BW_OK;
}

static bw_status finish_relay(bw_flow *flow, bw_error *error) {
    return flow->spec.opened->api->wait(flow->spec.peer->queues[1], error);
}

static void end_relay(bw_flow *flow) {
    bw_queue_drain(flow->spec.peer, flow->spec.peer->queues[1]);
}

static const bw_method relay_method = {.id = BW_BY_COPY,
                                       .prepare = prepare_relay,
                                       .move = relay,
                                       .finish = finish_relay,
                                       .end = end_relay};

static bw_status enable_direct(const bw_open_device *a, const bw_open_device *b, bw_error *error) {
    BW_TRY(bw_device_supports(a->device, BW_OP_PEER, error));
    BW_TRY(a->api->enable_peer(a->context, b->context, error));
    return a->api->enable_peer(b->context, a->context, error);
}

static bw_status run(bw_process *process, const bw_job *job, bw_result *row, bw_error *error) {
    bw_open_device *a = &process->open[job->first], *b = &process->open[job->second];
    bw_status status = enable_direct(a, b, error);
    if (status != BW_OK && status != BW_UNSUPPORTED)
        return status;
    bool direct = status == BW_OK, nvlink = false;
    bool known = !direct || bw_telemetry_nvlink(bw_monitor_of(a)->telemetry,
                                                bw_monitor_of(b)->telemetry, &nvlink);
    row->path = !direct ? "host" : nvlink ? "nvlink" : "direct";

    bw_flow flows[2] = {bw_job_flow(process, job, BW_D2D)};
    size_t count = row->direction == BW_BIDIR ? 2 : 1;
    flows[0].spec.method = direct ? &bw_copy_method : &relay_method;
    flows[0].spec.off_link = nvlink;
    flows[1] = flows[0];
    flows[0].spec.peer = flows[1].spec.opened = b;
    flows[1].spec.peer = a;
    bw_evidence whole;
    BW_TRY(bw_sample(flows, count, &whole, error));

    /* A direct path of an unknown kind may be NVLink, and is not held against PCIe either. */
    const bw_link *from = bw_row_link(a), *to = bw_row_link(b);
    double limit =
        direct ? bw_peer_limit(from, to) : fmin(from->limit_gb_per_s, to->limit_gb_per_s);
    if (nvlink || (!known && !process->options->link.source))
        limit = NAN;
    flows[0].evidence.limit_gb_per_s = flows[1].evidence.limit_gb_per_s = limit;
    if (count == 1) {
        bw_judge_flow(flows, row);
        return BW_OK;
    }
    whole.limit_gb_per_s = 2 * limit;
    bw_add_parts(flows, count, row);
    bw_judge(process->arena, row, &whole);
    return BW_OK;
}

static bw_job peer_job(const bw_devices *devices, size_t first, bw_direction direction) {
    bw_job job = bw_new_job(BW_TEST_PEER, devices, first);
    job.row.memory = BW_DEVICE_MEMORY;
    job.row.access = BW_ACCESS_DIRECT;
    job.row.direction = direction;
    job.run = run;
    return job;
}

static void plan_pair(bw_plan *plan, const bw_devices *devices, size_t first, size_t second,
                      bw_direction direction) {
    bw_job job = peer_job(devices, first, direction);
    job.second = second;
    job.row.peer = devices->items[second]->id;
    if (devices->items[first]->info.group != devices->items[second]->info.group)
        job.skip = "the two cards have different drivers";
    bw_plan_sizes(plan, job, UINT64_MAX);
}

static void plan_rows(bw_plan *plan, const bw_devices *devices) {
    if (devices->count == 1) {
        bw_job job = peer_job(devices, 0, BW_D2D);
        job.skip = "it needs two cards, and one is selected";
        bw_plan_add(plan, job);
    }
    for (size_t first = 0; first < devices->count; first++) {
        for (size_t second = 0; second < devices->count; second++) {
            if (first != second)
                plan_pair(plan, devices, first, second, BW_D2D);
            if (first < second)
                plan_pair(plan, devices, first, second, BW_BIDIR);
        }
    }
}

const bw_suite bw_peer_suite = {.scope = BW_ONE_BACKEND, .plan = plan_rows};
