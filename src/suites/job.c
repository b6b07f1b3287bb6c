#include "suites/job.h"

#include "sampling/sampler.h"

static const bw_feature host_kinds[] = {BW_MEM_PAGEABLE,      BW_MEM_PINNED, BW_MEM_MAPPED,
                                        BW_MEM_MANAGED,       BW_MEM_SVM,    BW_MEM_REGISTERED,
                                        BW_MEM_WRITE_COMBINED};
const bw_kind_list bw_host_kinds = {host_kinds, BW_COUNT(host_kinds)};

bw_job bw_new_job(const bw_request *options, bw_test test, const bw_devices *devices) {
    bw_job job = {.row = bw_blank_result(),
                  .devices = *devices,
                  .method = &bw_copy_method,
                  .spec = {.samples = (uint64_t)options->samples,
                           .threads = (size_t)options->threads,
                           .host_clock = options->host_clock,
                           .gives_way = options->spare_busy,
                           .sweep_sizes = options->sizes.count},
                  .min_gb_per_s = options->min_gb_per_s,
                  .min_percent = options->min_percent,
                  .run = bw_run_transfer};
    BW_EACH (size, options->sizes)
        job.spec.sweep_largest_bytes = BW_MAX(job.spec.sweep_largest_bytes, *size);
    job.row.test = test;
    job.row.device = devices->items[0]->id;
    return job;
}

bw_job bw_copy_job(const bw_request *options, bw_device **device, bw_feature kind,
                   bw_direction direction) {
    bw_job job = bw_new_job(options, BW_TEST_BANDWIDTH, &(bw_devices){device, 1, 1});
    job.kind = kind;
    job.row.memory = bw_memory_of(kind);
    job.row.access = BW_ACCESS_DIRECT;
    job.row.method = job.method->id;
    job.row.direction = direction;
    return job;
}

/* Where the driver's only host memory is write-combined, that stands in for pinned memory under its
 * own name, unless the user has named the kinds. */
static void use_write_combined(const bw_request *options, bw_job *job) {
    uint64_t supported = job->devices.items[0]->supported;
    if (job->kind != BW_MEM_PINNED || options->memories || supported & BW_BIT(BW_MEM_PINNED) ||
        !(supported & BW_BIT(BW_MEM_WRITE_COMBINED)))
        return;
    job->kind = BW_MEM_WRITE_COMBINED;
    job->row.memory = BW_WRITE_COMBINED;
}

void bw_plan_add(bw_plan *plan, bw_job job) {
    const bw_request *options = plan->options;
    uint64_t offered = job.devices.items[0]->module->api.features;
    use_write_combined(options, &job);
    uint64_t for_kernels = BW_BIT(BW_MEM_MAPPED) | BW_BIT(BW_OP_KERNELS) |
                           BW_BIT(BW_OP_LAUNCH_PAIR) | BW_BIT(BW_OP_UNTUNED_COPY);
    job.spec.may_use_kernel = !(for_kernels & ~job.devices.items[0]->supported) &&
                              !BW_EXCLUDED(options, memory, BW_MAPPED) &&
                              !BW_EXCLUDED(options, method, BW_BY_KERNEL);
    job.needs |= BW_BIT(job.kind) | job.method->needs;
    job.row.method = job.method->id;
    if (job.method == &bw_chase_method && options->whole_chase)
        job.spec.samples = 0;
    bool excluded = BW_EXCLUDED(options, memory, job.row.memory) ||
                    BW_EXCLUDED(options, method, job.row.method);
    const bw_row_filter *filter = &options->row_filter;
    if (offered & BW_BIT(BW_OP_BOUNCE) && job.kind == BW_MEM_PAGEABLE &&
        job.row.access == BW_ACCESS_DIRECT && job.row.test != BW_TEST_LOAD)
        job.skip =
            "this backend cannot copy pageable memory directly; --access=staged measures it through pinned memory";
    if (excluded)
        job.skip = "it is excluded";
    if (!(job.needs & ~offered) && (!excluded || options->shows_excluded) &&
        (!filter->keeps || filter->keeps(filter->context, &job.row)))
        BW_PUSH(plan->arena, plan->jobs, job);
}

void bw_plan_sizes(bw_plan *plan, bw_job job, uint64_t usual_bytes) {
    const bw_request *options = plan->options;
    uint64_t fitting = UINT64_MAX, most = UINT64_MAX;
    BW_EACH (device, job.devices) {
        uint64_t bytes = bw_default_bytes(plan->room, *device);
        fitting = BW_MIN(fitting, bytes);
        most = BW_MIN(most, BW_MIN(bytes + bytes / 2, (*device)->info.max_buffer_bytes));
    }
    BW_EACH (size, options->sizes) {
        job.row.bytes = (int64_t)*size;
        if (*size <= most || !bw_is(options->mode, "shmoo"))
            bw_plan_add(plan, job);
        else
            bw_add_once(plan->arena, &plan->notes,
                        bw_format(plan->arena, "On %s the sweep stops at %s, for lack of memory.",
                                  job.row.device, bw_size_text(plan->arena, most)));
    }
    job.row.bytes = (int64_t)BW_MIN(usual_bytes, fitting);
    if (!options->sizes.count)
        bw_plan_add(plan, job);
}

void bw_plan_sizes_up_to(bw_plan *plan, bw_job job, uint64_t most_bytes) {
    const bw_request *options = plan->options;
    bw_request fitting = *options;
    fitting.sizes.count = fitting.sizes.capacity = 0;
    BW_EACH (size, options->sizes)
        if (*size <= most_bytes)
            BW_PUSH(plan->arena, fitting.sizes, *size);
    job.spec.sweep_largest_bytes = BW_MIN(job.spec.sweep_largest_bytes, most_bytes);
    plan->options = &fitting;
    bw_plan_sizes(plan, job, most_bytes);
    plan->options = options;
}

bw_flow bw_job_flow(const bw_job *job, bw_open_device *device, bw_direction direction) {
    bool from_card = direction == BW_D2H || direction == BW_D2D,
         to_card = direction == BW_H2D || direction == BW_D2D;
    bw_flow flow = {.spec = job->spec};
    flow.spec.source = (bw_endpoint){device, from_card ? BW_MEM_DEVICE : job->kind};
    flow.spec.destination = (bw_endpoint){device, to_card ? BW_MEM_DEVICE : job->kind};
    flow.spec.mover = device;
    flow.spec.method = job->method;
    flow.spec.bytes = (uint64_t)job->row.bytes;
    return flow;
}

bw_status bw_run_transfer(bw_process *process, const bw_job *job, bw_result *row, bw_error *error) {
    bw_open_device *device = &process->open[job->first];
    bool both = row->direction == BW_BIDIR;
    bw_flow flows[] = {bw_job_flow(job, device, both ? BW_H2D : row->direction),
                       bw_job_flow(job, device, BW_D2H)};
    return bw_measure(flows, both ? 2 : 1, row, error);
}
