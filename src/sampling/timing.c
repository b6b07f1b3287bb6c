#include "sampling/timing.h"

#include "device/placement.h"
#include "sampling/evidence.h"
#include "util/system.h"

/* Hosts have taken 12 ms to settle. */
#define SETTLING_SECONDS 0.02

struct bw_outcome {
    bw_status status;
    bw_error error;
};

/* Where one kernel moves both directions, the upload is always issued first. */
static bw_status move(bw_flow *flow, const bw_command *command, bw_error *error) {
    const bw_flow *opposite = flow->state.opposite;
    flow->state.command = *command;
    if (!opposite)
        return flow->spec.method->move(flow, command, error);
    return flow < opposite
               ? BW_OK
               : flow->spec.mover->api->launch_pair(
                     flow->state.queue, (bw_command[2]){opposite->state.command, *command}, error);
}

/* The sample's bytes from one count to another. Only the head starts at zero. */
typedef struct {
    uint64_t from, to;
} byte_range;

static byte_range head(const bw_flow *flow) {
    return (byte_range){0, flow->state.timed_bytes};
}

static byte_range tail(const bw_flow *flow) {
    return (byte_range){flow->state.timed_bytes, bw_sample_bytes(flow)};
}

/* As much of the tail as takes every flow equally long. */
static byte_range settling_range(const bw_flow *flow) {
    byte_range all = tail(flow);
    return (byte_range){all.from, BW_MIN(all.from + bw_round_up(all.from / 6, 4096), all.to)};
}

/* Issues what one transfer of the batch has of a range. */
static bw_status issue(bw_flow *flow, uint64_t index, byte_range range, bw_error *error) {
    const bw_stamps *stamps = &flow->state.stamps;
    bw_flow_state *state = &flow->state;
    uint64_t start = index * flow->spec.bytes, from = BW_MAX(start, range.from),
             to = BW_MIN(start + flow->spec.bytes, range.to);
    if (from >= to)
        return BW_OK;
    bool first = from == 0, last = to == range.to;
    uint64_t offset = (state->moved + index) % state->slots * state->stride + from - start;
    bw_command command = {.dst = state->dst->buffer,
                          .src = state->src->buffer,
                          .dst_offset = offset,
                          .src_offset = offset,
                          .bytes = to - from};
    if (range.from == 0 && !flow->spec.host_clock)
        command.stamps = (bw_stamps){first ? stamps->start : NULL, last ? stamps->end : NULL};
    if (first)
        state->began = flow->spec.method->depth ? state->ended : bw_now();
    BW_TRY(move(flow, &command, error));
    if (!flow->spec.method->depth)
        bw_count_traffic(flow, command.bytes * state->repeats);
    return first || last ? flow->spec.mover->api->flush(state->queue, error) : BW_OK;
}

static bw_status finish(bw_flow *flow, bw_error *error) {
    return flow->spec.method->finish ? flow->spec.method->finish(flow, error)
                                     : flow->spec.mover->api->wait(flow->state.queue, error);
}

static bool has_tail(const bw_flow *flow) {
    return flow->state.timed_bytes < bw_sample_bytes(flow);
}

/* Where a timestamp marks the end of the head, the tail can be queued behind it at once. */
static bw_status await_head(bw_flow *flow, bw_error *error) {
    if (!has_tail(flow) || flow->spec.host_clock)
        return finish(flow, error);
    return bw_mark_wait(flow->spec.mover, flow->state.stamps.end, error);
}

/* Runs every `step`th flow, from the first up to `end`. */
static bw_status run_flows(bw_flow *flows, const bw_flow *end, ptrdiff_t step, bool probing,
                           bw_error *error) {
    for (uint64_t index = 0; index < flows->spec.batch; index++)
        for (bw_flow *flow = flows; flow < end; flow += step)
            BW_TRY(issue(flow, index, head(flow), error));
    for (uint64_t index = 0; index < flows->spec.batch; index++)
        for (bw_flow *flow = flows; flow < end; flow += step)
            if (!flow->spec.host_clock)
                BW_TRY(issue(flow, index, tail(flow), error));
    for (bw_flow *flow = flows; probing && flow < end; flow += step)
        bw_poll_links(flow);
    for (bw_flow *flow = flows; flow < end; flow += step) {
        BW_TRY(await_head(flow, error));
        flow->state.ended = bw_now();
        for (uint64_t index = 0; flow->spec.host_clock && index < flow->spec.batch; index++)
            BW_TRY(issue(flow, index, tail(flow), error));
    }
    for (bw_flow *flow = flows; flow < end; flow += step) {
        if (has_tail(flow))
            BW_TRY(finish(flow, error));
        flow->state.moved += flow->spec.batch;
    }
    return BW_OK;
}

static void run_member(void *argument, size_t member) {
    bw_flow_group *group = argument;
    struct bw_outcome *outcome = &group->outcomes[member];
    group->ready++;
    while (group->ready < group->count)
        sched_yield();
    bw_flow *flow = &group->items[member], *opposite = flow->state.opposite;
    if (!opposite || flow < opposite)
        outcome->status = run_flows(flow, opposite ? opposite + 1 : flow + 1,
                                    opposite ? opposite - flow : 1, false, &outcome->error);
}

static void bind_member(void *argument, size_t member) {
    const bw_flow *flows = ((const bw_flow_group *)argument)->items;
    const bw_open_device *opened = flows[member].spec.mover;
    if (opened->node != flows->spec.mover->node)
        (void)bw_bind(&opened->process->placement,
                      opened->node); /* bw_bind_near has noted any refusal */
}

/* Two kernels would share the link unevenly, and move less. Uploads come before downloads. */
static void join_directions(bw_flow_group *group) {
    size_t half = group->count / 2;
    for (bw_flow *up = group->items, *down = up + half; up < group->items + half; up++, down++) {
        if (!up->spec.method->joins || bw_flow_direction(up) != BW_H2D ||
            bw_flow_direction(down) != BW_D2H || up->spec.mover != down->spec.mover ||
            up->spec.host_clock || !(up->spec.mover->device->supported & BW_BIT(BW_OP_LAUNCH_PAIR)))
            continue;
        up->state.opposite = down;
        down->state.opposite = up;
        down->state.queue = up->state.queue;
    }
}

bw_status bw_start_group(bw_flow_group *group, bw_error *error) {
    join_directions(group);
    bw_open_device *opened = group->items->spec.mover;
    bool threaded = false;
    BW_EACH (flow, *group)
        threaded |= flow->state.blocking || flow->spec.mover != opened;
    if (group->count == 1 || !threaded)
        return BW_OK;
    bw_bind_near(opened);
    group->outcomes = bw_alloc(&opened->process->scratch, group->count, sizeof *group->outcomes);
    BW_TRY(bw_pool_start(group->count, &group->pool, error));
    bw_pool_run(group->pool, bind_member, group);
    return BW_OK;
}

bool bw_needs_settling(const bw_flow_group *group) {
    BW_EACH (flow, *group)
        if (!has_tail(flow) || flow->state.route != BW_HOST_LINK || flow->spec.bytes < BW_MIB)
            return false;
    return !group->pool;
}

/* A host takes milliseconds to reach the bandwidth that it sustains in both directions, and
 * loses it in a pause. The heads' slots are left alone, so that only a timed transfer can put them
 * right. */
static bw_status settle(bw_flow_group *group, bw_error *error) {
    for (double start = bw_now(); bw_now() - start < SETTLING_SECONDS;) {
        for (uint64_t index = 0; index < group->items->spec.batch; index++)
            BW_EACH (flow, *group)
                BW_TRY(issue(flow, index, settling_range(flow), error));
        BW_EACH (flow, *group) {
            BW_TRY(finish(flow, error));
            flow->state.settling_bytes += settling_range(flow).to - settling_range(flow).from;
        }
    }
    return BW_OK;
}

bw_status bw_time_sample(bw_flow_group *group, bw_sample_kind kind, bw_error *error) {
    bool probing = kind == BW_PROBING;
    bw_bind_near(group->items->spec.mover);
    BW_EACH (flow, *group)
        flow->state.settling_bytes = 0;
    if (kind == BW_TIMED && bw_needs_settling(group))
        BW_TRY(settle(group, error));
    if (!group->pool)
        return run_flows(group->items, group->items + group->count, 1, probing, error);
    group->ready = 0;
    bw_pool_run(group->pool, run_member, group);
    for (size_t i = 0; i < group->count; i++) {
        if (group->outcomes[i].status != BW_OK)
            return BW_FAIL(error, group->outcomes[i].status, "%s",
                           group->outcomes[i].error.message);
        if (probing)
            bw_poll_links(&group->items[i]);
    }
    return BW_OK;
}
