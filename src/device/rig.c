#include "device/rig.h"

#include "device/placement.h"
#include "util/statistics.h"
#include "util/system.h"

#include <stdlib.h>
#include <time.h>

bw_bench bw_make_bench(bw_arena *arena, const bw_options *options, const atomic_bool *stop) {
    bw_bench bench = {.options = options,
                      .arena = arena,
                      .stop = stop,
                      .node = -1,
                      .room = bw_host_room("/proc", "/sys"),
                      .seed = (uint64_t)time(NULL) << 32};
    if (sched_getaffinity(0, sizeof bench.allowed, &bench.allowed) != 0)
        CPU_ZERO(&bench.allowed); /* every binding is then refused */
    return bench;
}

/* SplitMix64, so that one seed's pattern is no shifted copy of the next one's. */
uint64_t bw_new_seed(bw_bench *bench) {
    uint64_t x = bench->seed += UINT64_C(0x9E3779B97F4A7C15);
    x = (x ^ (x >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
    x = (x ^ (x >> 27)) * UINT64_C(0x94D049BB133111EB);
    return x ^ (x >> 31);
}

void bw_rig_tidy(bw_rig *rig, bw_status status, const bw_error *error) {
    bw_arena *arena = rig->bench->arena;
    if (status != BW_OK)
        bw_add_once(
            arena, &rig->bench->notes,
            bw_format(arena, "While cleaning up on %s, %s.", rig->device->id, error->message));
}

void bw_rig_enter(bw_rig *rig) {
    bw_bench *bench = rig->bench;
    if (bench->node == rig->node)
        return;
    const char *refusal = bw_bind(&bench->allowed, rig->node);
    bench->node = rig->node;
    if (refusal && rig->node >= 0)
        bw_add_once(bench->arena, &bench->notes,
                    bw_format(bench->arena, "The binding to NUMA node %d is incomplete: %s.",
                              rig->node, refusal));
}

bw_status bw_stamps_create(bw_rig *rig, bw_stamps *stamps, bw_error *error) {
    BW_TRY(rig->api->mark_create(rig->context, &stamps->start, error));
    return rig->api->mark_create(rig->context, &stamps->end, error);
}

void bw_stamps_destroy(bw_rig *rig, bw_stamps *stamps) {
    bw_error error;
    if (stamps->start)
        bw_rig_tidy(rig, rig->api->mark_destroy(stamps->start, &error), &error);
    if (stamps->end)
        bw_rig_tidy(rig, rig->api->mark_destroy(stamps->end, &error), &error);
    *stamps = (bw_stamps){0};
}

void bw_queue_drain(bw_rig *rig, bw_queue *queue) {
    bw_error error;
    if (queue)
        bw_rig_tidy(rig, rig->api->wait(queue, &error), &error);
}

void bw_queue_retire(bw_rig *rig, bw_queue *queue) {
    bw_error error;
    bw_queue_drain(rig, queue);
    if (queue)
        bw_rig_tidy(rig, rig->api->queue_destroy(queue, &error), &error);
}

static bw_status time_a_launch(bw_rig *rig, bw_error *error) {
    double seconds[5];
    bw_command smallest = {.dst = rig->answer.buffer, .src = rig->scratch.buffer, .bytes = 8};
    for (size_t i = 0; i < BW_COUNT(seconds); i++) {
        double began = bw_now();
        BW_TRY(rig->api->copy(rig->queues[0], &smallest, error));
        BW_TRY(rig->api->wait(rig->queues[0], error));
        seconds[i] = bw_now() - began;
    }
    rig->launch_seconds = bw_median(&(bw_reals){.items = seconds, .count = BW_COUNT(seconds)});
    return BW_OK;
}

static bw_status equip(bw_rig *rig, bw_error *error) {
    bw_rig_enter(rig);
    rig->cpus = bw_usable_cpus("/proc", "/sys");
    BW_TRY(bw_team_start(BW_MIN(rig->cpus, 12), &rig->team, error));
    for (int lane = 0; lane < BW_LANES; lane++) {
        BW_TRY(rig->api->queue_create(rig->context, &rig->queues[lane], error));
        BW_TRY(bw_stamps_create(rig, &rig->stamps[lane], error));
    }
    rig->scratch = (bw_block){.kind = BW_MEM_PAGEABLE, .bytes = BW_MIB, .bare = true};
    rig->answer = (bw_block){.kind = BW_MEM_DEVICE, .bytes = 256};
    BW_TRY(bw_block_allocate(rig, &rig->scratch, error));
    BW_TRY(bw_block_allocate(rig, &rig->answer, error));
    return time_a_launch(rig, error);
}

/* Opens the group of the rig at `first`, the group's first member. */
static bw_status open_group(bw_bench *bench, size_t first, bw_error *error) {
    int *indexes = bw_alloc(&bench->scratch, bench->rig_count, sizeof *indexes), count = 0;
    bw_context **contexts = bw_alloc(&bench->scratch, bench->rig_count, sizeof(bw_context *));
    const bw_device *leader = bench->rigs[first].device;
    for (size_t i = first; i < bench->rig_count; i++)
        if (bench->rigs[i].device->info.group == leader->info.group)
            indexes[count++] = bench->rigs[i].device->index;
    bw_rig_enter(&bench->rigs[first]); /* the driver's own buffers belong there too */
    BW_TRY(leader->module->api.open(leader->module->runtime, indexes, count, contexts, error));
    for (size_t i = first; i < bench->rig_count; i++)
        if (bench->rigs[i].device->info.group == leader->info.group)
            bench->rigs[i].context = *contexts++;
    return BW_OK;
}

bw_status bw_open_rigs(bw_bench *bench, const bw_devices *devices, bw_error *error) {
    bool same = bench->rig_count == devices->count;
    for (size_t i = 0; same && i < devices->count; i++)
        same = bench->rigs[i].device == devices->items[i];
    if (same)
        return BW_OK;
    bw_close_rigs(bench);
    bench->rigs = calloc(devices->count, sizeof *bench->rigs);
    if (!bench->rigs)
        return BW_FAIL(error, BW_NO_MEMORY, "out of host memory");
    int64_t numa = bench->options->numa;
    BW_EACH (device, *devices)
        bench->rigs[bench->rig_count++] = (bw_rig){
            .bench = bench,
            .device = *device,
            .api = &(*device)->module->api,
            .node = numa == BW_NUMA_AUTO ? (*device)->card->numa_node : (int)BW_MAX(numa, -1)};
    for (size_t i = 0; i < bench->rig_count; i++) {
        if (!bench->rigs[i].context)
            BW_TRY(open_group(bench, i, error));
        BW_TRY(equip(&bench->rigs[i], error));
    }
    return BW_OK;
}

static void strip(bw_rig *rig) {
    bw_rig_shed(rig, true);
    bw_block_release(&rig->scratch);
    bw_block_release(&rig->answer);
    for (int lane = 0; lane < BW_LANES; lane++) {
        bw_stamps_destroy(rig, &rig->stamps[lane]);
        bw_queue_retire(rig, rig->queues[lane]);
    }
    bw_team_stop(rig->team);
}

/* In three passes, since one rig's commands may use another's buffers. */
void bw_close_rigs(bw_bench *bench) {
    bw_error error;
    for (size_t i = 0; i < bench->rig_count * BW_LANES; i++)
        bw_queue_drain(&bench->rigs[i / BW_LANES], bench->rigs[i / BW_LANES].queues[i % BW_LANES]);
    for (size_t i = 0; i < bench->rig_count; i++)
        strip(&bench->rigs[i]);
    for (size_t i = 0; i < bench->rig_count; i++) {
        bw_rig *rig = &bench->rigs[i];
        if (rig->context)
            bw_rig_tidy(rig, rig->api->close(rig->context, &error), &error);
    }
    free(bench->rigs);
    bench->rigs = NULL;
    bench->rig_count = 0;
}

bw_status bw_rig_kernels(bw_rig *rig, bw_error *error) {
    if (!rig->kernels_tried) {
        rig->kernels_tried = true;
        rig->kernels = bw_device_supports(rig->device, BW_OP_KERNELS, &rig->kernels_error);
        if (rig->kernels == BW_OK)
            rig->kernels = rig->api->load_kernels(rig->context, &rig->kernels_error);
    }
    if (rig->kernels != BW_OK)
        *error = rig->kernels_error;
    return rig->kernels;
}

bw_status bw_rig_free_bytes(bw_rig *rig, uint64_t *bytes, bw_error *error) {
    uint64_t on_card; /* not every runtime sees what other programs hold */
    BW_TRY(rig->api->free_bytes(rig->context, bytes, error));
    if (bw_nvml_free_bytes(bw_rig_monitor(rig)->nvml, &on_card))
        *bytes = BW_MIN(*bytes, on_card);
    return BW_OK;
}

bw_status bw_rig_reserve(bw_rig *rig, bw_block *pooled, bw_feature kind, uint64_t bytes,
                         bw_error *error) {
    for (int lane = 0; kind != BW_MEM_DEVICE && lane < BW_LANES; lane++)
        if (rig->on_host[lane].kind != kind)
            bw_block_release(&rig->on_host[lane]);
    if (pooled->buffer && pooled->bytes >= bytes)
        return BW_OK;
    bw_block_release(pooled);
    *pooled = (bw_block){.kind = kind, .bytes = bytes};
    return bw_block_allocate(rig, pooled, error);
}

void bw_rig_shed(bw_rig *rig, bool device_too) {
    for (int lane = 0; lane < BW_LANES; lane++) {
        bw_block_release(&rig->on_host[lane]);
        if (device_too)
            bw_block_release(&rig->on_device[lane]);
    }
}
