#include "sampling/flow.h"

#include "util/system.h"

enum { MOST_BATCH = 64 };

uint64_t bw_default_bytes(bw_room host, const bw_device *device) {
    uint64_t room = BW_MIN(BW_MIN(device->info.memory_bytes, device->room_bytes), host.bytes) / 6,
             bytes = 256 * BW_MIB;
    while (bytes > BW_MIB && (bytes > room || bytes > device->info.max_buffer_bytes))
        bytes /= 2;
    return bytes;
}

/* The memory that small transfers are spread over, so that no cache serves them. */
static uint64_t window_bytes(const bw_flow *flow) {
    const bw_process *process = flow->spec.opened->process;
    uint64_t largest = BW_MAX(flow->state.stride, 32 * BW_MIB);
    uint64_t usual = bw_default_bytes(process->room, flow->spec.opened->device);
    largest = BW_MAX(largest, flow->spec.sweep_largest_bytes);
    return BW_MIN(bw_round_up(largest, 4096), usual);
}

bw_status bw_flow_lay_out(bw_flow *flow, bw_error *error) {

    flow->state.stride = bw_round_up(flow->spec.bytes, flow->spec.bytes < 4096 ? 256 : 4096);
    uint64_t window = window_bytes(flow), sample_bytes = BW_MIN(32 * BW_MIB, window);
    if (flow->spec.direction == BW_D2D && !flow->spec.peer &&
        bw_monitor_of(flow->spec.opened)->attachment != BW_ATTACH_SHARED) {
        /* The device's own memory is some thirty times faster than the link. */
        uint64_t room = 0;
        BW_TRY(bw_device_free_bytes(flow->spec.opened, &room, error));
        room = BW_MIN(room / 8, flow->spec.opened->device->info.max_buffer_bytes);
        sample_bytes = BW_MIN(2 * BW_GIB, room);
        window = BW_MIN(256 * BW_MIB, room);
    }
    if (flow->spec.batch == 0)
        flow->spec.batch = BW_MAX(BW_MIN(sample_bytes / flow->state.stride, MOST_BATCH), 1);

    uint64_t transfers =
        flow->spec.batch * (flow->spec.samples ? flow->spec.samples : BW_MOST_SAMPLES);
    flow->state.slots = BW_MAX(BW_MIN(window / flow->state.stride, transfers), flow->spec.batch);
    flow->state.slots -= flow->state.slots % flow->spec.batch;
    if (flow->spec.method->unbatched)
        flow->state.slots = flow->spec.batch = 1;
    return BW_OK;
}

static bw_status take_lane(bw_flow *flow, bw_error *error) {
    bw_open_device *opened = flow->spec.opened;
    if (flow->spec.own_lane) {
        BW_TRY(opened->api->queue_create(opened->context, &flow->state.queue, error));
        return bw_stamps_create(opened, &flow->state.stamps, error);
    }
    flow->state.queue = opened->queues[flow->spec.queue_index];
    flow->state.stamps = opened->stamps[flow->spec.queue_index];
    return BW_OK;
}

void bw_flow_end(bw_flow *flow) {
    bw_queue_drain(flow->spec.opened, flow->state.queue);
    if (flow->spec.method->end)
        flow->spec.method->end(flow);
    if (!flow->spec.own_lane)
        return;
    bw_allocation_release(&flow->state.own_src);
    bw_allocation_release(&flow->state.own_dst);
    bw_stamps_destroy(flow->spec.opened, &flow->state.stamps);
    bw_queue_retire(flow->spec.opened, flow->state.queue);
}

bw_status bw_flow_prepare(bw_flow *flow, bw_error *error) {
    bw_open_device *opened = flow->spec.opened;
    bool pageable = flow->spec.kind == BW_MEM_PAGEABLE;
    BW_TRY(take_lane(flow, error));
    flow->state.repeats = 1;

    flow->state.blocking |= pageable;
    flow->spec.host_clock |= pageable;
    if (flow->spec.method->needs & BW_BIT(BW_OP_KERNELS))
        BW_TRY(bw_need_kernels(opened, error));
    BW_TRY(bw_flow_lay_out(flow, error));
    BW_TRY(
        (flow->spec.method->prepare ? flow->spec.method->prepare : bw_flow_reserve)(flow, error));
    if (flow->state.fresh)
        flow->state.slots = flow->spec.batch;
    flow->state.timed_bytes = bw_sample_bytes(flow);
    return BW_OK;
}

static bw_status reserve(bw_flow *flow, bw_open_device *opened, bw_allocation *pooled,
                         bw_feature kind, bw_allocation **use, bw_error *error) {
    if (*use)
        return BW_OK;
    /* A sweep allocates once, not for each size. */
    bool sweep = flow->spec.sweep_sizes > 1;
    uint64_t bytes = BW_MAX(bw_flow_span(flow), sweep ? window_bytes(flow) : 0);
    *use = pooled;
    return bw_reserve_pooled(opened, pooled, kind, bytes, error);
}

bw_status bw_flow_reserve(bw_flow *flow, bw_error *error) {
    bw_open_device *opened = flow->spec.opened, *sender = bw_sender(flow),
                   *receiver = bw_receiver(flow);
    bw_flow_state *state = &flow->state;
    if (flow->spec.direction == BW_D2D) {
        bool own = flow->spec.own_lane;
        BW_TRY(reserve(flow, sender, own ? &state->own_src : &sender->on_device[0], BW_MEM_DEVICE,
                       &state->src, error));
        return reserve(flow, receiver, own ? &state->own_dst : &receiver->on_device[1],
                       BW_MEM_DEVICE, &state->dst, error);
    }
    /* The device comes first, since it refuses a size sooner than the host touches it. */
    bool up = flow->spec.direction == BW_H2D;
    BW_TRY(reserve(flow, opened, &opened->on_device[flow->spec.queue_index], BW_MEM_DEVICE,
                   up ? &flow->state.dst : &flow->state.src, error));
    return reserve(flow, opened, &opened->on_host[flow->spec.queue_index], flow->spec.kind,
                   up ? &flow->state.src : &flow->state.dst, error);
}

bw_status bw_flow_arm(bw_flow *flow, bw_error *error) {
    bw_flow_state *state = &flow->state;
    bw_range source =
        state->src->kind == BW_MEM_DEVICE ? state->range : (bw_range){0, bw_flow_span(flow)};
    if (!state->source_kept)
        BW_TRY(bw_fill(state->src, source, state->seed, 0, error));
    return bw_fill(state->dst, state->range, state->seed, BW_POISON, error);
}

bw_pattern bw_flow_pattern(const bw_flow *flow) {
    return (bw_pattern){.seed = flow->state.seed,
                        .bytes = flow->spec.bytes,
                        .stride = flow->state.stride,
                        .factor = 1};
}

/* For a mismatch at `bad`: fails if the fill, and not the transfer, is to blame. */
static bw_status rule_out_fill(bw_flow *flow, int64_t bad, bw_error *error) {
    bw_flow_state *state = &flow->state;
    if (bad < 0)
        return BW_OK;
    BW_TRY(bw_confirm_fill(bw_faster_side(state->src), state->src, state->range, state->seed, 0,
                           error));
    if ((uint64_t)bad % state->stride < flow->spec.bytes)
        return BW_OK;
    BW_TRY(bw_fill(state->dst, state->range, state->seed, BW_POISON,
                   error)); /* it is in the padding */
    return bw_confirm_fill(bw_faster_side(state->dst), state->dst, state->range, state->seed,
                           BW_POISON, error);
}

bw_status bw_flow_check(bw_flow *flow, int64_t *bad, bw_error *error) {
    bw_pattern pattern = bw_flow_pattern(flow);
    BW_TRY(bw_check(flow->state.dst, flow->state.range, &pattern, bad, error));
    return flow->state.src == flow->state.dst ? BW_OK : rule_out_fill(flow, *bad, error);
}

bw_status bw_flow_check_payload(bw_flow *flow, bw_pattern pattern, int64_t *bad, bw_error *error) {
    pattern.bytes = pattern.stride;
    BW_TRY(bw_check_on(BW_ON_HOST, flow->state.dst, (bw_range){0, bw_round_up(flow->spec.bytes, 8)},
                       &pattern, bad, error));
    if (*bad >= (int64_t)flow->spec.bytes)
        *bad = -1; /* the last word's spare bytes */
    return rule_out_fill(flow, *bad, error);
}
