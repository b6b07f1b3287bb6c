#include "sampling/leg.h"

#include "util/system.h"

enum { MOST_BATCH = 64 };

uint64_t bw_default_bytes(const bw_bench *bench, const bw_device *device) {
    uint64_t room = BW_MIN(device->info.memory_bytes, bench->room.bytes) / 6, bytes = 256 * BW_MIB;
    while (bytes > BW_MIB && (bytes > room || bytes > device->info.max_buffer_bytes))
        bytes /= 2;
    return bytes;
}

/* The memory that small transfers are spread over, so that no cache serves them. */
static uint64_t window_bytes(const bw_leg *leg) {
    const bw_bench *bench = leg->rig->bench;
    uint64_t largest = BW_MAX(leg->stride, 32 * BW_MIB);
    uint64_t usual = bw_default_bytes(bench, leg->rig->device);
    BW_EACH (size, bench->options->sizes)
        largest = BW_MAX(largest, *size);
    return BW_MIN(bw_round_up(largest, 4096), usual);
}

bw_status bw_leg_lay_out(bw_leg *leg, bw_error *error) {
    const bw_options *options = leg->rig->bench->options;
    leg->stride = bw_round_up(leg->bytes, leg->bytes < 4096 ? 256 : 4096);
    uint64_t window = window_bytes(leg), sample_bytes = BW_MIN(32 * BW_MIB, window);
    if (leg->direction == BW_D2D && !leg->peer &&
        bw_rig_monitor(leg->rig)->attachment != BW_ATTACH_SHARED) {
        /* The device's own memory is some thirty times faster than the link. */
        uint64_t room = 0;
        BW_TRY(bw_rig_free_bytes(leg->rig, &room, error));
        room = BW_MIN(room / 8, leg->rig->device->info.max_buffer_bytes);
        sample_bytes = BW_MIN(2 * BW_GIB, room);
        window = BW_MIN(256 * BW_MIB, room);
    }
    if (leg->batch == 0)
        leg->batch = BW_MAX(BW_MIN(sample_bytes / leg->stride, MOST_BATCH), 1);
    if (options->samples)
        leg->samples = (uint64_t)options->samples;
    uint64_t transfers = leg->batch * (leg->samples ? leg->samples : BW_MOST_SAMPLES);
    leg->slots = BW_MAX(BW_MIN(window / leg->stride, transfers), leg->batch);
    if (leg->method->unbatched)
        leg->slots = leg->batch = 1;
    return BW_OK;
}

bw_status bw_leg_prepare(bw_leg *leg, bw_error *error) {
    bw_rig *rig = leg->rig;
    bool pageable = leg->kind == BW_MEM_PAGEABLE;
    leg->queue = rig->queues[leg->lane];
    leg->repeats = 1;
    leg->threads = -1;
    leg->blocking |= pageable;
    leg->host_clock |= pageable || rig->bench->options->host_clock;
    if (leg->method->needs & BW_BIT(BW_OP_KERNELS))
        BW_TRY(bw_rig_kernels(rig, error));
    BW_TRY(bw_leg_lay_out(leg, error));
    BW_TRY((leg->method->prepare ? leg->method->prepare : bw_leg_reserve)(leg, error));
    if (leg->fresh)
        leg->slots = leg->batch;
    return BW_OK;
}

static bw_status reserve(bw_leg *leg, bw_rig *rig, bw_block *pooled, bw_feature kind,
                         bw_block **use, bw_error *error) {
    if (*use)
        return BW_OK;
    /* A sweep allocates once, not for each size. */
    bool sweep = rig->bench->options->sizes.count > 1;
    uint64_t bytes = BW_MAX(bw_leg_span(leg), sweep ? window_bytes(leg) : 0);
    *use = pooled;
    return bw_rig_reserve(rig, pooled, kind, bytes, error);
}

bw_status bw_leg_reserve(bw_leg *leg, bw_error *error) {
    bw_rig *rig = leg->rig, *receiver = leg->peer ? leg->peer : rig;
    if (leg->direction == BW_D2D) {
        BW_TRY(reserve(leg, rig, &rig->on_device[0], BW_MEM_DEVICE, &leg->src, error));
        return reserve(leg, receiver, &receiver->on_device[1], BW_MEM_DEVICE, &leg->dst, error);
    }
    /* The device comes first, since it refuses a size sooner than the host touches it. */
    bool up = leg->direction == BW_H2D;
    BW_TRY(reserve(leg, rig, &rig->on_device[leg->lane], BW_MEM_DEVICE, up ? &leg->dst : &leg->src,
                   error));
    return reserve(leg, rig, &rig->on_host[leg->lane], leg->kind, up ? &leg->src : &leg->dst,
                   error);
}

bw_status bw_leg_arm(bw_leg *leg, bw_error *error) {
    BW_TRY(bw_fill(leg->src, bw_leg_span(leg), leg->seed, 0, error));
    return bw_fill(leg->dst, bw_leg_span(leg), leg->seed, BW_POISON, error);
}

bw_pattern bw_leg_pattern(const bw_leg *leg) {
    return (bw_pattern){.seed = leg->seed, .bytes = leg->bytes, .stride = leg->stride, .factor = 1};
}

bw_status bw_leg_check(bw_leg *leg, int64_t *bad, bw_error *error) {
    bw_pattern pattern = bw_leg_pattern(leg);
    return bw_check(leg->dst, BW_MIN(leg->moved, leg->slots) * leg->stride, &pattern, bad, error);
}
