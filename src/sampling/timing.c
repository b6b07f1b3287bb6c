#include "sampling/timing.h"

#include "device/placement.h"
#include "sampling/evidence.h"
#include "util/system.h"

/* Hosts have taken 12 ms to settle. */
#define LEAD_IN_SECONDS 0.02

struct bw_outcome {
    bw_status status;
    bw_error error;
};

/* Of two partners, the upload is always issued first. */
static bw_status move(bw_flow *flow, const bw_command *command, bw_error *error) {
    const bw_flow *partner = flow->state.partner;
    flow->state.half = *command;
    if (!partner)
        return flow->spec.method->move(flow, command, error);
    return flow < partner
               ? BW_OK
               : flow->spec.opened->api->launch_pair(
                     flow->state.queue, (bw_command[2]){partner->state.half, *command}, error);
}

/* The sample's bytes from one count to another. Only the timed part starts at zero. */
typedef struct {
    uint64_t from, to;
} part;

static part timed_part(const bw_flow *flow) {
    return (part){0, flow->state.timed_bytes};
}

static part rest(const bw_flow *flow) {
    return (part){flow->state.timed_bytes, bw_sample_bytes(flow)};
}

/* As much of the rest as takes every flow equally long. */
static part lead(const bw_flow *flow) {
    part all = rest(flow);
    return (part){all.from, BW_MIN(all.from + bw_round_up(all.from / 6, 4096), all.to)};
}

/* Issues what one transfer of the batch has of a part. */
static bw_status issue(bw_flow *flow, uint64_t index, part whole, bw_error *error) {
    const bw_stamps *stamps = &flow->state.stamps;
    bw_flow_state *state = &flow->state;
    uint64_t start = index * flow->spec.bytes, from = BW_MAX(start, whole.from),
             to = BW_MIN(start + flow->spec.bytes, whole.to);
    if (from >= to)
        return BW_OK;
    bool first = from == 0, last = to == whole.to;
    uint64_t offset = (state->moved + index) % state->slots * state->stride + from - start;
    bw_command command = {.dst = state->dst->buffer,
                          .src = state->src->buffer,
                          .dst_offset = offset,
                          .src_offset = offset,
                          .bytes = to - from};
    if (whole.from == 0 && !flow->spec.host_clock)
        command.stamps = (bw_stamps){first ? stamps->start : NULL, last ? stamps->end : NULL};
    if (first)
        state->began = bw_now();
    BW_TRY(move(flow, &command, error));
    return first || last ? flow->spec.opened->api->flush(state->queue, error) : BW_OK;
}

static bw_status finish(bw_flow *flow, bw_error *error) {
    return flow->spec.method->finish ? flow->spec.method->finish(flow, error)
                                     : flow->spec.opened->api->wait(flow->state.queue, error);
}

static bool has_rest(const bw_flow *flow) {
    return flow->state.timed_bytes < bw_sample_bytes(flow);
}

/* Where a stamp marks the end of the timed part, the rest can be queued behind it at once. */
static bw_status await_timed_part(bw_flow *flow, bw_error *error) {
    if (!has_rest(flow) || flow->spec.host_clock)
        return finish(flow, error);
    return bw_mark_wait(flow->spec.opened, flow->state.stamps.end, error);
}

/* Runs every `step`th flow, from the first up to `end`. */
static bw_status run_flows(bw_flow *flows, const bw_flow *end, ptrdiff_t step, bool probing,
                           bw_error *error) {
    for (uint64_t index = 0; index < flows->spec.batch; index++)
        for (bw_flow *flow = flows; flow < end; flow += step)
            BW_TRY(issue(flow, index, timed_part(flow), error));
    for (uint64_t index = 0; index < flows->spec.batch; index++)
        for (bw_flow *flow = flows; flow < end; flow += step)
            if (!flow->spec.host_clock)
                BW_TRY(issue(flow, index, rest(flow), error));
    for (bw_flow *flow = flows; probing && flow < end; flow += step)
        bw_poll_links(flow);
    for (bw_flow *flow = flows; flow < end; flow += step) {
        BW_TRY(await_timed_part(flow, error));
        flow->state.ended = bw_now();
        for (uint64_t index = 0; flow->spec.host_clock && index < flow->spec.batch; index++)
            BW_TRY(issue(flow, index, rest(flow), error));
    }
    for (bw_flow *flow = flows; flow < end; flow += step) {
        if (has_rest(flow))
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
    bw_flow *flow = &group->items[member], *partner = flow->state.partner;
    if (!partner || flow < partner)
        outcome->status = run_flows(flow, partner ? partner + 1 : flow + 1,
                                    partner ? partner - flow : 1, false, &outcome->error);
}

static void bind_member(void *argument, size_t member) {
    const bw_flow *flows = ((const bw_flow_group *)argument)->items;
    const bw_open_device *opened = flows[member].spec.opened;
    if (opened->node != flows->spec.opened->node)
        (void)bw_bind(&opened->process->placement,
                      opened->node); /* bw_bind_near has noted any refusal */
}

/* Two kernels would share the link unevenly, and move less. Uploads come before downloads. */
static void find_partners(bw_flow_group *group) {
    size_t half = group->count / 2;
    for (bw_flow *up = group->items, *down = up + half; up < group->items + half; up++, down++) {
        if (!up->spec.method->pairs || up->spec.direction != BW_H2D ||
            down->spec.direction != BW_D2H || up->spec.opened != down->spec.opened ||
            up->spec.host_clock ||
            !(up->spec.opened->device->supported & BW_BIT(BW_OP_LAUNCH_PAIR)))
            continue;
        up->state.partner = down;
        down->state.partner = up;
        down->state.queue = up->state.queue;
    }
}

bw_status bw_start_group(bw_flow_group *group, bw_error *error) {
    find_partners(group);
    bw_open_device *opened = group->items->spec.opened;
    bool threaded = false;
    BW_EACH (flow, *group)
        threaded |= flow->state.blocking || flow->spec.opened != opened;
    if (group->count == 1 || !threaded)
        return BW_OK;
    bw_bind_near(opened);
    group->outcomes = bw_alloc(&opened->process->scratch, group->count, sizeof *group->outcomes);
    BW_TRY(bw_pool_start(group->count, &group->pool, error));
    bw_pool_run(group->pool, bind_member, group);
    return BW_OK;
}

bool bw_has_lead_in(const bw_flow_group *group) {
    BW_EACH (flow, *group)
        if (!has_rest(flow) || !bw_flow_crosses(flow) || flow->spec.bytes < BW_MIB)
            return false;
    return !group->pool;
}

/* A host takes milliseconds to reach the rate that it sustains both ways at once, and loses it in a
 * pause. The timed parts' places are left alone, so that nothing else can put them right. */
static bw_status lead_in(bw_flow_group *group, bw_error *error) {
    for (double start = bw_now(); bw_now() - start < LEAD_IN_SECONDS;) {
        for (uint64_t index = 0; index < group->items->spec.batch; index++)
            BW_EACH (flow, *group)
                BW_TRY(issue(flow, index, lead(flow), error));
        BW_EACH (flow, *group) {
            BW_TRY(finish(flow, error));
            flow->state.lead_in_bytes += lead(flow).to - lead(flow).from;
        }
    }
    return BW_OK;
}

bw_status bw_time_sample(bw_flow_group *group, bw_sample_kind kind, bw_error *error) {
    bool probing = kind == BW_PROBING;
    bw_bind_near(group->items->spec.opened);
    BW_EACH (flow, *group)
        flow->state.lead_in_bytes = 0;
    if (kind == BW_TIMED && bw_has_lead_in(group))
        BW_TRY(lead_in(group, error));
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
