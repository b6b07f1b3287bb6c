/* The latency test: one small copy, and one load by the device from host memory. */
#include "sampling/sampler.h"
#include "suites/suites.h"

#include <string.h>

enum { COPY_BYTES = 8, NODE_BYTES = 128, NODES = 16384, HOPS = 1024, NODES_IN_PAGE = 32 };

static bw_status run_copy(bw_process *process, const bw_job *job, bw_result *row, bw_error *error) {
    bw_flow flow = bw_job_flow(process, job, row->direction);
    bool round_trip = bw_is(row->variant, "round-trip");
    if (!flow.spec.samples)
        flow.spec.samples = round_trip ? 1000 : 200;
    if (round_trip) {
        flow.spec.batch = 1;
        flow.spec.host_clock = true;
    }
    return bw_measure(&flow, 1, row, error);
}

/* Page by page, so that address translation is not what is measured, and in a scattered order
 * within each, so that no prefetcher guesses it. */
static uint32_t next_node(uint32_t node) {
    uint32_t within = (node * 5 + 13) % NODES_IN_PAGE;
    return (node - node % NODES_IN_PAGE + (within ? within : NODES_IN_PAGE)) % NODES;
}

/* The method's data counts its samples; each goes on where the last one stopped. */
static uint32_t first_node(const bw_flow *flow) {
    return (uint32_t)(*(const uint64_t *)flow->method_data * HOPS % NODES);
}

/* Each sample runs on another compute unit, since they differ in their distance to the link. */
static bw_status prepare_chase(bw_flow *flow, bw_error *error) {
    bw_open_device *opened = flow->spec.opened;
    flow->method_data = bw_alloc(&opened->process->scratch, 1, sizeof(uint64_t));
    flow->state.fresh = true;
    flow->state.repeats = HOPS;
    if (!flow->spec.samples)
        flow->spec.samples = (uint64_t)BW_MAX(opened->device->info.compute_units, 32);
    flow->state.src = &opened->on_host[0];
    flow->state.dst = &opened->answer;
    BW_TRY(bw_reserve_pooled(opened, flow->state.src, flow->spec.kind, (uint64_t)NODES * NODE_BYTES,
                             error));
    BW_TRY(
        bw_allocation_map(flow->state.src, (uint64_t)NODES * NODE_BYTES, BW_MAP_OVERWRITE, error));
    for (uint32_t node = 0; node < NODES; node++)
        memcpy(flow->state.src->pointer + (size_t)node * NODE_BYTES, &(uint32_t){next_node(node)},
               4);
    return bw_allocation_unmap(flow->state.src, error);
}

static bw_status arm_chase(bw_flow *flow, bw_error *error) {
    ++*(uint64_t *)flow->method_data;
    return bw_exchange_answer(flow->spec.opened, true, (uint32_t[2]){UINT32_MAX, UINT32_MAX},
                              error);
}

static bw_status chase(bw_flow *flow, const bw_command *command, bw_error *error) {
    bw_command all = *command;
    all.bytes = (uint64_t)NODES * NODE_BYTES;
    return flow->spec.opened->api->launch(
        flow->state.queue, BW_KERNEL_CHASE, &all,
        (uint64_t[3]){first_node(flow), HOPS, *(uint64_t *)flow->method_data}, error);
}

static bw_status check_chase(bw_flow *flow, int64_t *bad, bw_error *error) {
    uint32_t answer[2] = {0}, node = first_node(flow), sum = 0;
    for (int hop = 0; hop < HOPS; hop++) {
        node = next_node(node);
        sum += node;
    }
    BW_TRY(bw_exchange_answer(flow->spec.opened, false, answer, error));
    *bad = answer[0] == node && answer[1] == sum ? -1 : (int64_t)first_node(flow) * NODE_BYTES;
    return BW_OK;
}

static const bw_method chase_method = {.id = BW_BY_KERNEL,
                                       .needs = BW_BIT(BW_OP_KERNELS),
                                       .unbatched = true,
                                       .prepare = prepare_chase,
                                       .arm = arm_chase,
                                       .move = chase,
                                       .check = check_chase};

static void plan_copies(bw_plan *plan, bw_job job) {
    static const char *const variants[] = {"queued", "round-trip"};
    const bw_request *options = plan->options;
    for (bw_direction way = BW_H2D; way <= BW_D2H; way++) {
        job.row.direction = way;
        for (size_t i = 0; i < BW_COUNT(variants); i++) {
            job.row.variant = variants[i];
            job.row.bytes = COPY_BYTES;
            if (!bw_chosen(options->directions, job.row.direction, true))
                continue;
            /* Beside other tests, a size is meant for them. */
            if (options->tests == BW_BIT(BW_TEST_LATENCY))
                bw_plan_sizes(plan, job, COPY_BYTES);
            else
                bw_plan_add(plan, job);
        }
    }
}

static void plan_rows(bw_plan *plan, const bw_devices *devices) {
    const bw_request *options = plan->options;
    BW_EACH (kind, bw_host_kinds) {
        bw_memory memory = bw_memory_of(*kind);
        bw_job job = bw_new_job(BW_TEST_LATENCY, devices, 0);
        job.row.memory = memory;
        job.row.access = BW_ACCESS_DIRECT;
        job.kind = *kind;
        job.run = run_copy;
        if (memory != BW_MANAGED && bw_chosen(options->memories, memory, *kind == BW_MEM_PINNED))
            plan_copies(plan, job);
    }
    bw_job job = bw_new_job(BW_TEST_LATENCY, devices, 0);
    job.row.memory = BW_MAPPED;
    job.row.access = BW_ACCESS_MAPPED;
    job.row.direction = BW_H2D;
    job.row.variant = "pointer-chase";
    job.row.bytes = sizeof(uint32_t);
    job.kind = BW_MEM_MAPPED;
    job.method = &chase_method;
    if (bw_chosen(options->memories, BW_MAPPED, true) &&
        bw_chosen(options->directions, BW_H2D, true))
        bw_plan_add(plan, job);
}

const bw_suite bw_latency_suite = {.plan = plan_rows};
