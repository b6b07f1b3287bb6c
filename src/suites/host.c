/* The host test: how fast one CPU thread uses each kind of memory, and what getting it costs. */
#include "suites/host.h"

#include "suites/suites.h"
#include "util/system.h"

static bw_status prepare_access(bw_flow *flow, bw_error *error) {
    flow->state.rewrites_source = flow->spec.host_clock = true;
    flow->state.src = flow->state.dst = &flow->spec.mover->on_host[0];
    return bw_reserve_pooled(flow->spec.mover, flow->state.src, bw_host_kind(flow),
                             flow->state.stride, error);
}

static bw_status arm_read(bw_flow *flow, bw_error *error) {
    return bw_fill_on(BW_ON_HOST, flow->state.src, flow->state.range, flow->state.seed, 0, error);
}

static bw_status cpu_read(bw_flow *flow, const bw_command *command, bw_error *error) {
    (void)error;
    bw_read_all(flow->state.src->pointer, command->bytes);
    return BW_OK;
}

static bw_status check_whole(bw_flow *flow, int64_t *bad, bw_error *error) {
    bw_pattern pattern = bw_flow_pattern(flow);
    pattern.bytes = pattern.stride;
    return bw_check(flow->state.src, flow->state.range, &pattern, bad, error);
}

static bw_status prepare_write(bw_flow *flow, bw_error *error) {
    flow->spec.bytes =
        bw_round_up(flow->spec.bytes, 8); /* it writes, and is credited, whole words */
    return prepare_access(flow, error);
}

static bw_status arm_write(bw_flow *flow, bw_error *error) {
    return bw_fill_on(BW_ON_HOST, flow->state.dst, flow->state.range, flow->state.seed, BW_POISON,
                      error);
}

static bw_status cpu_write(bw_flow *flow, const bw_command *command, bw_error *error) {
    (void)error;
    bw_pattern_fill(flow->state.dst->pointer, 0, command->bytes, flow->state.seed, 0);
    atomic_thread_fence(memory_order_seq_cst);
    return BW_OK;
}

static bw_status prepare_allocation(bw_flow *flow, bw_error *error) {
    (void)error;
    flow->state.rewrites_source = flow->spec.host_clock = true;
    flow->state.src = flow->state.dst = &flow->spec.mover->on_host[0];
    return BW_OK;
}

static void release(bw_flow *flow) {
    bw_release_pooled(flow->spec.mover, false);
}

static bw_status arm_allocation(bw_flow *flow, bw_error *error) {
    release(flow);
    *flow->state.src =
        (bw_allocation){.kind = bw_host_kind(flow), .bytes = flow->state.stride, .bare = true};
    return bw_allocation_admit(flow->spec.mover, flow->state.src, error);
}

/* Memory that is not bare lies on huge pages, which several threads touch before it is registered.
 */
static bw_status arm_huge_allocation(bw_flow *flow, bw_error *error) {
    BW_TRY(arm_allocation(flow, error));
    flow->state.src->bare = false;
    flow->state.threads_used = BW_MIN(flow->spec.mover->cpus, BW_MOST_POOL_THREADS);
    return BW_OK;
}

/* Memory counts as allocated when every page has been touched. */
static bw_status allocate(bw_flow *flow, const bw_command *command, bw_error *error) {
    (void)command;
    BW_TRY(bw_allocation_obtain(flow->state.src, error));
    BW_TRY(bw_allocation_map(flow->state.src, flow->state.stride, BW_MAP_OVERWRITE, error));
    if (flow->state.src->bare)
        bw_touch(flow->state.src->pointer, flow->state.stride);
    return BW_OK;
}

static bw_status check_allocation(bw_flow *flow, int64_t *bad, bw_error *error) {
    BW_TRY(arm_read(flow, error));
    return check_whole(flow, bad, error);
}

#define HOST_METHOD(label, ...)                                                                    \
    { .id = (label), .unbatched = true, .finish = bw_no_wait, __VA_ARGS__ }
static const bw_method methods[] = {
    HOST_METHOD(BW_CPU_READ, .prepare = prepare_access, .arm = arm_read, .move = cpu_read,
                .check = check_whole),
    HOST_METHOD(BW_CPU_WRITE, .prepare = prepare_write, .arm = arm_write, .move = cpu_write),
    HOST_METHOD(BW_ALLOCATE, .prepare = prepare_allocation, .arm = arm_allocation, .move = allocate,
                .check = check_allocation, .end = release),
};
static const bw_method huge_allocation =
    HOST_METHOD(BW_ALLOCATE, .prepare = prepare_allocation, .arm = arm_huge_allocation,
                .move = allocate, .check = check_allocation, .end = release);

bw_job bw_allocation_job(const bw_request *options, bw_device **device, bw_feature kind) {
    bw_job job = bw_new_job(options, BW_TEST_HOST, &(bw_devices){device, 1, 1});
    job.row.memory = bw_memory_of(kind);
    job.kind = kind;
    job.method = &methods[BW_COUNT(methods) - 1];
    return job;
}

static void note_managed_access(bw_plan *plan, const bw_device *device) {
    const char *answer = NULL;
    if (device->supported & BW_BIT(BW_MEM_SVM))
        answer = "may touch shared virtual memory only while it is mapped, and not during a kernel";
    else if (device->supported & BW_BIT(BW_OP_MIGRATE))
        answer = "may touch managed memory while a kernel runs";
    else if (device->supported & BW_BIT(BW_MEM_MANAGED))
        answer = "may not touch managed memory while any kernel runs: that is a bus error";
    if (answer)
        BW_PUSH(plan->arena, plan->notes,
                bw_format(plan->arena, "With %s, the CPU %s.", device->id, answer));
}

static void plan_rows(bw_plan *plan, const bw_devices *devices) {
    note_managed_access(plan, devices->items[0]);
    BW_EACH (kind, bw_host_kinds) {
        bw_memory memory = bw_memory_of(*kind);
        /* The others are compared with pageable memory. */
        if (*kind != BW_MEM_PAGEABLE && !bw_chosen(plan->options->memories, memory, true))
            continue;
        bw_job job = bw_allocation_job(plan->options, devices->items, *kind);
        for (job.method = methods; job.method < methods + BW_COUNT(methods); job.method++) {
            bool crawls = *kind == BW_MEM_WRITE_COMBINED && job.method->move == cpu_read;
            bw_plan_sizes(plan, job, crawls ? 8 * BW_MIB : 64 * BW_MIB);
        }
        job.method = &bw_copy_method;
        job.row.access = BW_ACCESS_DIRECT;
        job.row.direction = BW_H2D;
        if (memory != BW_MANAGED)
            bw_plan_sizes(plan, job, 64 * BW_MIB);
    }
    bw_job fast = bw_allocation_job(plan->options, devices->items, BW_MEM_REGISTERED);
    fast.row.variant = BW_VARIANT_HUGE;
    fast.method = &huge_allocation;
    if (bw_chosen(plan->options->memories, BW_REGISTERED, true) ||
        bw_chosen(plan->options->memories, BW_PINNED, true))
        bw_plan_sizes(plan, fast, 64 * BW_MIB);
}

const bw_suite bw_host_suite = {.plan = plan_rows};
