/* The self-check: the classic mistakes, made on purpose and put through the real sampler and
 * judge, each beside the honest form of the same transfer. */
#include "judge/thresholds.h"
#include "sampling/sampler.h"
#include "suites/suites.h"
#include "util/system.h"

#include <string.h>

/* Where device memory cannot be mapped, a pinned buffer stands in for the driver's host copy. */
static bw_allocation *host_copy(bw_flow *flow) {
    return flow->method_data ? flow->method_data : flow->state.dst;
}

static bw_status prepare_mapping(bw_flow *flow, bw_error *error) {
    BW_TRY(bw_flow_reserve(flow, error));
    if (bw_device_supports(flow->spec.mover->device, BW_OP_MAP_DEVICE, error) == BW_OK)
        return BW_OK;
    bw_allocation *pinned = flow->method_data =
        bw_alloc(&flow->spec.mover->process->scratch, 1, sizeof *pinned);
    *pinned = (bw_allocation){.kind = BW_MEM_PINNED, .bytes = flow->state.stride};
    return bw_allocation_allocate(flow->spec.mover, pinned, error);
}

static void end_with_allocation(bw_flow *flow) {
    bw_error error;
    if (flow->state.dst)
        bw_note_cleanup(flow->spec.mover, bw_allocation_unmap(flow->state.dst, &error), &error);
    if (flow->method_data)
        bw_allocation_release(flow->method_data);
}

static bw_status write_host_copy(bw_flow *flow, const bw_command *command, bw_error *error) {
    BW_TRY(bw_allocation_map(host_copy(flow), flow->spec.bytes, BW_MAP_OVERWRITE, error));
    memcpy(host_copy(flow)->pointer, flow->state.src->pointer, command->bytes);
    return BW_OK;
}

static bw_status deliver_host_copy(bw_flow *flow, bw_error *error) {
    if (!flow->method_data)
        return bw_allocation_unmap(flow->state.dst, error);
    bw_command all = {
        .dst = flow->state.dst->buffer, .src = host_copy(flow)->buffer, .bytes = flow->spec.bytes};
    BW_TRY(bw_move_by_copy(flow, &all, error));
    return flow->spec.mover->api->wait(flow->state.queue, error);
}

static bw_status arm_and_map(bw_flow *flow, bw_error *error) {
    BW_TRY(bw_flow_arm(flow, error));
    return bw_allocation_map(host_copy(flow), flow->spec.bytes, BW_MAP_OVERWRITE, error);
}

static bw_status deliver_and_check(bw_flow *flow, int64_t *bad, bw_error *error) {
    BW_TRY(deliver_host_copy(flow, error));
    return bw_flow_check(flow, bad, error);
}

static bw_status wait_and_arm(bw_flow *flow, bw_error *error) {
    BW_TRY(flow->spec.mover->api->wait(flow->state.queue, error));
    return bw_flow_arm(flow, error);
}

/* Where no runtime moves a host buffer behind the program's back, it is moved here. */
static bw_status prepare_moved(bw_flow *flow, bw_error *error) {
    bool hint = bw_module_has(flow->spec.mover->device->module, BW_MEM_HOST_HINT);
    flow->state.src = flow->method_data =
        bw_alloc(&flow->spec.mover->process->scratch, 1, sizeof *flow->state.src);
    *flow->state.src = (bw_allocation){.kind = hint ? BW_MEM_HOST_HINT : BW_MEM_DEVICE,
                                       .bytes = flow->state.stride};
    BW_TRY(bw_allocation_allocate(flow->spec.mover, flow->state.src, error));
    return bw_flow_reserve(flow, error);
}

static bw_status copy_half(bw_flow *flow, const bw_command *command, bw_error *error) {
    bw_command half = *command;
    half.bytes -= half.bytes / 2;
    return bw_move_by_copy(flow, &half, error);
}

static const bw_method map_once = {.id = BW_BY_MAP,
                                   .unbatched = true,
                                   .prepare = prepare_mapping,
                                   .move = write_host_copy,
                                   .arm = arm_and_map,
                                   .check = deliver_and_check,
                                   .end = end_with_allocation};
static const bw_method map_each_time = {.id = BW_BY_MAP,
                                        .unbatched = true,
                                        .prepare = prepare_mapping,
                                        .move = write_host_copy,
                                        .finish = deliver_host_copy,
                                        .end = end_with_allocation};
static const bw_method no_wait = {
    .id = BW_BY_COPY, .arm = wait_and_arm, .move = bw_move_by_copy, .finish = bw_no_wait};
static const bw_method moved_buffer = {.id = BW_BY_KERNEL,
                                       .needs = BW_BIT(BW_OP_KERNELS),
                                       .unbatched = true,
                                       .prepare = prepare_moved,
                                       .move = bw_move_by_kernel,
                                       .end = end_with_allocation};
static const bw_method drop_half = {.id = BW_BY_COPY, .move = copy_half};

static const struct {
    const char *name;
    bw_memory memory;
    bw_access access;
    bw_feature kind;
    const bw_method *wrong, *right;
} mistakes[] = {
    {"map-once", BW_PAGEABLE, BW_ACCESS_MAPPED, BW_MEM_PAGEABLE, &map_once, &map_each_time},
    {"no-wait", BW_PINNED, BW_ACCESS_DIRECT, BW_MEM_PINNED, &no_wait, &bw_copy_method},
    {"drop-half", BW_PINNED, BW_ACCESS_DIRECT, BW_MEM_PINNED, &drop_half, &bw_copy_method},
    {"moved-buffer", BW_MAPPED, BW_ACCESS_MAPPED, BW_MEM_MAPPED, &moved_buffer, &bw_kernel_method},
};

static const char *what_caught(bw_arena *arena, const bw_result *row) {
    bw_texts caught = {0};
    for (bw_finding_id id = BW_NO_FINDING; id < BW_FINDING_END; id++)
        if (bw_finding_is(id, BW_CATCHES) && bw_find_finding(row, id))
            BW_PUSH(arena, caught, BW_WORD(finding, id));
    return caught.count ? bw_format(arena, "caught by %s", bw_join(arena, &caught, ", "))
                        : "this device offers no evidence";
}

static bw_status run(bw_process *process, const bw_job *job, bw_result *row, bw_error *error) {
    bw_flow wrong = bw_job_flow(job, &process->open[job->first], BW_H2D), right = wrong;
    bw_result honest = *row;
    right.spec.method = mistakes[job->detail].right;
    BW_TRY(bw_measure(&right, 1, &honest, error));
    if (!bw_known(honest.gb_per_s) || honest.verdict == BW_INVALID)
        return BW_FAIL(error, BW_FAILED,
                       "the correct transfer is itself %s; run bwtest without --self-check",
                       BW_NAME(&honest, verdict));
    BW_TRY(bw_measure(&wrong, 1, row, error));
    if (!bw_known(row->gb_per_s))
        return BW_OK;
    row->true_gb_per_s = honest.gb_per_s;
    row->reason = what_caught(process->arena, row);
    if (row->verdict == BW_VALID)
        row->verdict = BW_UNCHECKED; /* a known mistake is never called valid */
    return BW_OK;
}

static void plan_rows(bw_plan *plan, const bw_devices *devices) {
    for (size_t i = 0; i < BW_COUNT(mistakes); i++) {
        bw_job job = bw_new_job(plan->options, BW_TEST_SELF_CHECK, devices);
        job.row.variant = mistakes[i].name;
        job.row.memory = mistakes[i].memory;
        job.row.access = mistakes[i].access;
        job.row.direction = BW_H2D;
        job.kind = mistakes[i].kind;
        job.method = mistakes[i].wrong;
        job.detail = (int)i;
        job.run = run;
        bw_plan_sizes(plan, job, BW_COUNTER_WINDOW_BYTES);
    }
}

const bw_suite bw_self_check_suite = {.choice = BW_OWN_OPTION, .plan = plan_rows};
