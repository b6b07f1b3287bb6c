/* The concurrent test: every card of a backend in one window, each from its own thread. */
#include "link/topology.h"
#include "sampling/evidence.h"
#include "sampling/sampler.h"
#include "suites/suites.h"
#include "util/system.h"

/* Gives the rigs in the group of `first` slices of one host buffer. Registered memory is
 * preferred, since each slice can then lie on its card's NUMA node. */
static bw_status share_buffer(bw_bench *bench, size_t first, uint64_t slice_bytes, bw_block *whole,
                              bw_block *slices, bw_error *error) {
    BW_LIST(bw_rig *) users = {0};
    bw_rig *owner = &bench->rigs[first];
    bool registered = !BW_EXCLUDED(bench->options, memory, BW_REGISTERED);
    for (bw_rig *rig = owner; rig < bench->rigs + bench->rig_count; rig++) {
        if (rig->device->info.group != owner->device->info.group)
            continue;
        BW_PUSH(&bench->scratch, users, rig);
        registered &= bw_device_supports(rig->device, BW_MEM_REGISTERED, error) == BW_OK;
        bw_rig_shed(rig, false);
    }
    *whole = (bw_block){.kind = registered ? BW_MEM_REGISTERED : BW_MEM_MAPPED,
                        .bytes = slice_bytes * users.count,
                        .users = users.items,
                        .user_count = users.count};
    BW_TRY(bw_block_allocate(owner, whole, error));
    for (size_t i = 0; i < users.count; i++) {
        bw_rig *rig = users.items[i];
        bw_block *slice = &slices[rig - bench->rigs];
        *slice = (bw_block){.kind = whole->kind, .bytes = slice_bytes, .rig = rig, .numa_node = -1};
        BW_TRY(rig->api->slice(rig->context, whole->buffer, i * slice_bytes, slice_bytes,
                               &slice->buffer, error));
    }
    return BW_OK;
}

static void add_shared_links(bw_bench *bench, const bw_leg *legs, const bw_link *links,
                             const bw_result *like, bw_result *row) {
    bw_shared_links shared = bw_find_shared_links(&bench->scratch, links, bench->rig_count);
    BW_EACH (link, shared) {
        bw_evidence evidence = bw_no_evidence();
        bw_texts names = {0};
        for (size_t i = 0; i < bench->rig_count; i++) {
            if (!link->members[i])
                continue;
            evidence.bytes += legs[i].evidence.bytes;
            BW_PUSH(&bench->scratch, names, legs[i].rig->device->id);
        }
        evidence.transfers = legs->evidence.transfers;
        evidence.host_seconds = bw_window_seconds(legs, bench->rig_count, link->members);
        evidence.limit_gb_per_s = link->limit_gb_per_s;
        evidence.limit_name = bw_format(&bench->scratch, "the shared link at %s", link->address);
        bw_result part = *like;
        part.device = bw_join(bench->arena, &names, "+");
        part.path = bw_format(bench->arena, "%s", link->address);
        bw_judge(bench->arena, &part, &evidence);
        BW_PUSH(bench->arena, row->parts, part);
    }
}

static bw_status measure_all(bw_bench *bench, const bw_job *job, bw_block *wholes, bw_block *slices,
                             bw_result *row, bw_error *error) {
    size_t count = bench->rig_count;
    bw_leg *legs = bw_alloc(&bench->scratch, count, sizeof *legs);
    bw_link *links = bw_alloc(&bench->scratch, count, sizeof *links);
    uint64_t slice_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        legs[i] = bw_job_leg(bench, job, row->direction);
        legs[i].rig = &bench->rigs[i];
        BW_TRY(bw_leg_lay_out(&legs[i], error));
        slice_bytes = BW_MAX(slice_bytes, bw_round_up(bw_leg_span(&legs[i]), 2 * BW_MIB));
    }
    for (size_t i = 0; job->kind == BW_MEM_MAPPED && i < count; i++) {
        if (!slices[i].buffer)
            BW_TRY(share_buffer(bench, i, slice_bytes, &wholes[i], slices, error));
        *(legs[i].direction == BW_H2D ? &legs[i].src : &legs[i].dst) = &slices[i];
    }

    bw_evidence whole;
    bw_result like = *row;
    BW_TRY(bw_sample(legs, count, &whole, error));
    for (size_t i = 0; i < count; i++)
        links[i] = *bw_row_link(&bench->rigs[i]);
    bw_add_parts(legs, count, row);
    add_shared_links(bench, legs, links, &like, row);
    whole.limit_gb_per_s = bw_total_limit(&bench->scratch, links, count);
    whole.limit_name = "the cards' links together";
    bw_judge(bench->arena, row, &whole);
    return BW_OK;
}

static bw_status run_together(bw_bench *bench, const bw_job *job, bw_result *row, bw_error *error) {
    size_t count = bench->rig_count;
    bw_block *blocks = bw_alloc(&bench->scratch, 2 * count, sizeof *blocks); /* slices first */
    bw_status status = measure_all(bench, job, blocks + count, blocks, row, error);
    for (size_t i = 0; i < 2 * count; i++)
        bw_block_release(&blocks[i]);
    return status;
}

static void plan_rows(bw_plan *plan, const bw_devices *devices) {
    const bw_options *options = plan->bench->options;
    for (int i = 0; i < 4; i++) {
        bool mapped = i >= 2;
        bw_job job = bw_new_job(BW_TEST_CONCURRENT, devices, 0);
        job.row.memory = mapped ? BW_MAPPED : BW_PINNED;
        job.row.access = mapped ? BW_ACCESS_MAPPED : BW_ACCESS_DIRECT;
        job.row.direction = i % 2 ? BW_D2H : BW_H2D;
        job.kind = mapped ? BW_MEM_MAPPED : BW_MEM_PINNED;
        job.method = mapped ? &bw_kernel_method : &bw_copy_method;
        job.needs = mapped ? BW_BIT(BW_OP_SLICE) : 0;
        if (!bw_chosen(options->memories, job.row.memory, true) ||
            !bw_chosen(options->directions, job.row.direction, true))
            continue;
        job.row.variant = "alone";
        for (job.first = 0; job.first < devices->count; job.first++) {
            job.row.device = devices->items[job.first]->id;
            bw_plan_sizes(plan, job, UINT64_MAX);
        }
        job.first = 0;
        job.row.variant = "together";
        job.row.device = bw_format(plan->bench->arena, "%s:all", devices->items[0]->module->name);
        job.run = run_together;
        bw_plan_sizes(plan, job, UINT64_MAX);
    }
}

const bw_suite bw_concurrent_suite = {.across_cards = true, .plan = plan_rows};
