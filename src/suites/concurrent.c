/* The concurrent test: every GPU of a backend in one window, each from its own thread. */
#include "link/topology.h"
#include "sampling/evidence.h"
#include "sampling/sampler.h"
#include "sampling/window.h"
#include "suites/suites.h"
#include "util/system.h"

/* Gives the open devices in the group of `first` slices of one host buffer. Registered memory is
 * preferred, since each slice can then lie on its GPU's NUMA node. */
static bw_status share_buffer(bw_process *process, size_t first, uint64_t slice_bytes,
                              bw_allocation *buffer, bw_allocation *slices, bw_error *error) {
    BW_LIST(bw_open_device *) users = {0};
    bw_open_device *owner = &process->open[first];
    bool registered = !BW_EXCLUDED(process->options, memory, BW_REGISTERED);
    for (bw_open_device *opened = owner; opened < process->open + process->open_count; opened++) {
        if (opened->device->info.group != owner->device->info.group)
            continue;
        BW_PUSH(&process->scratch, users, opened);
        registered &= bw_device_supports(opened->device, BW_MEM_REGISTERED, error) == BW_OK;
        bw_release_pooled(opened, false);
    }
    *buffer = (bw_allocation){.kind = registered ? BW_MEM_REGISTERED : BW_MEM_MAPPED,
                              .bytes = slice_bytes * users.count,
                              .users = users.items,
                              .user_count = users.count};
    BW_TRY(bw_allocation_allocate(owner, buffer, error));
    for (size_t i = 0; i < users.count; i++) {
        bw_open_device *opened = users.items[i];
        bw_allocation *slice = &slices[opened - process->open];
        *slice = (bw_allocation){
            .kind = buffer->kind, .bytes = slice_bytes, .opened = opened, .numa_node = -1};
        BW_TRY(opened->api->slice(opened->context, buffer->buffer, i * slice_bytes, slice_bytes,
                                  &slice->buffer, error));
    }
    return BW_OK;
}

static void add_shared_links(bw_process *process, const bw_flow *flows, const bw_link *links,
                             const bw_result *planned, size_t first_part, bw_result *row) {
    bw_shared_links shared = bw_find_shared_links(&process->scratch, links, process->open_count);
    BW_EACH (link, shared) {
        bw_evidence evidence = bw_no_evidence();
        bw_result part = *planned;
        bw_texts names = {0};
        for (size_t i = 0; i < process->open_count; i++) {
            if (!link->members[i])
                continue;
            evidence.bytes += flows[i].evidence.bytes;
            BW_PUSH(&process->scratch, part.parts, row->parts.items[first_part + i]);
            BW_PUSH(&process->scratch, names, flows[i].spec.mover->device->id);
        }
        evidence.is_part = true;
        evidence.transfers = flows->evidence.transfers;
        evidence.host_seconds = bw_window_seconds(flows, process->open_count, link->members);
        evidence.limit_gb_per_s = link->limit_gb_per_s;
        evidence.limit_name = bw_format(&process->scratch, "the shared link at %s", link->address);
        part.direction = bw_flow_direction(flows);
        part.device = bw_join(process->arena, &names, "+");
        part.path = (bw_peer_path)BW_FOREIGN;
        part.foreign.path = bw_format(process->arena, "%s", link->address);
        bw_judge(process->arena, &part, &evidence);
        part.parts = planned->parts; /* it is no truer than its GPUs, which the row lists already */
        BW_PUSH(process->arena, row->parts, part);
    }
}

static bw_status measure_all(bw_process *process, const bw_job *job, bw_allocation *buffers,
                             bw_allocation *slices, bw_result *row, bw_error *error) {
    size_t count = process->open_count, ways = row->direction == BW_BIDIR ? 2 : 1;
    bw_flow *flows = bw_alloc(&process->scratch, ways * count, sizeof *flows);
    bw_link *links = bw_alloc(&process->scratch, count, sizeof *links);
    uint64_t slice_bytes = 0;
    for (size_t i = 0; i < ways * count; i++) {
        bool first_way = i < count;
        flows[i] = bw_job_flow(job, &process->open[first_way ? i : i - count],
                               ways == 1   ? row->direction
                               : first_way ? BW_H2D
                                           : BW_D2H);
        BW_TRY(bw_flow_lay_out(&flows[i], error));
        slice_bytes = BW_MAX(slice_bytes, bw_round_up(bw_flow_span(&flows[i]), 2 * BW_MIB));
    }
    for (size_t i = 0; job->kind == BW_MEM_MAPPED && ways == 1 && i < count; i++) {
        if (!slices[i].buffer)
            BW_TRY(share_buffer(process, i, slice_bytes, &buffers[i], slices, error));
        *(row->direction == BW_H2D ? &flows[i].state.src : &flows[i].state.dst) = &slices[i];
    }

    bw_evidence total;
    bw_result planned = *row;
    BW_TRY(bw_sample(flows, ways * count, &total, error));
    for (size_t i = 0; i < count; i++)
        links[i] = *bw_row_link(&process->scratch, &process->open[i]);
    bw_add_parts(process->arena, flows, ways * count, row);
    for (size_t way = 0; way < ways; way++)
        add_shared_links(process, flows + way * count, links, &planned, way * count, row);
    total.limit_gb_per_s = (double)ways * bw_total_limit(&process->scratch, links, count);
    total.limit_name = "the GPUs' links together";
    bw_judge(process->arena, row, &total);
    return BW_OK;
}

static bw_status run_together(bw_process *process, const bw_job *job, bw_result *row,
                              bw_error *error) {
    size_t count = process->open_count;
    bw_allocation *allocations =
        bw_alloc(&process->scratch, 2 * count, sizeof *allocations); /* slices first */
    bw_status status = measure_all(process, job, allocations + count, allocations, row, error);
    for (size_t i = 0; i < 2 * count; i++)
        bw_allocation_release(&allocations[i]);
    return status;
}

static void plan_rows(bw_plan *plan, const bw_devices *devices) {
    const bw_request *options = plan->options;
    for (int i = 0; i < 6; i++) {
        bool mapped = i >= 3;
        bw_job job = bw_new_job(plan->options, BW_TEST_CONCURRENT, devices);
        job.row.memory = mapped ? BW_MAPPED : BW_PINNED;
        job.row.access = mapped ? BW_ACCESS_MAPPED : BW_ACCESS_DIRECT;
        job.row.direction = (bw_direction)(BW_H2D + i % 3);
        job.kind = mapped ? BW_MEM_MAPPED : BW_MEM_PINNED;
        job.method = mapped ? &bw_kernel_method : &bw_copy_method;
        job.needs = mapped ? BW_BIT(BW_OP_SLICE) : 0;
        if (!bw_chosen(options->memories, job.row.memory, true) ||
            !bw_chosen(options->directions, job.row.direction, job.row.direction != BW_BIDIR))
            continue;
        job.row.variant = "alone";
        for (job.first = 0; job.first < devices->count; job.first++) {
            job.row.device = devices->items[job.first]->id;
            bw_plan_sizes(plan, job, UINT64_MAX);
        }
        job.first = 0;
        job.row.variant = BW_VARIANT_TOGETHER;
        job.row.device = bw_format(plan->arena, "%s:all", devices->items[0]->module->name);
        job.run = run_together;
        job.every_card = true;
        bw_plan_sizes(plan, job, UINT64_MAX);
    }
}

const bw_suite bw_concurrent_suite = {.scope = BW_ONE_BACKEND, .plan = plan_rows};
