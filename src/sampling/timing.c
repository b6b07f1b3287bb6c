#include "sampling/timing.h"

#include "device/placement.h"
#include "sampling/evidence.h"
#include "util/system.h"

struct bw_outcome {
    bw_status status;
    bw_error error;
};

static bw_status issue(bw_flow *flow, uint64_t index, bw_error *error) {
    const bw_stamps *stamps = &flow->spec.opened->stamps[flow->spec.queue_index];
    bool first = index == 0, last = index + 1 == flow->spec.batch;
    uint64_t offset = flow->state.moved++ % flow->state.slots * flow->state.stride;
    bw_command command = {.dst = flow->state.dst->buffer,
                          .src = flow->state.src->buffer,
                          .dst_offset = offset,
                          .src_offset = offset,
                          .bytes = flow->spec.bytes};
    if (!flow->spec.host_clock)
        command.stamps = (bw_stamps){first ? stamps->start : NULL, last ? stamps->end : NULL};
    if (first)
        flow->state.began = bw_now();
    BW_TRY(flow->spec.method->move(flow, &command, error));
    return first || last ? flow->spec.opened->api->flush(flow->state.queue, error) : BW_OK;
}

static bw_status run_flows(bw_flow *flows, size_t count, bool probing, bw_error *error) {
    for (uint64_t index = 0; index < flows->spec.batch; index++)
        for (size_t i = 0; i < count; i++)
            BW_TRY(issue(&flows[i], index, error));
    for (size_t i = 0; probing && i < count; i++)
        bw_poll_links(&flows[i]);
    for (bw_flow *flow = flows; flow < flows + count; flow++) {
        BW_TRY(flow->spec.method->finish ? flow->spec.method->finish(flow, error)
                                         : flow->spec.opened->api->wait(flow->state.queue, error));
        flow->state.ended = bw_now();
    }
    return BW_OK;
}

static void run_member(void *argument, size_t member) {
    bw_flow_group *group = argument;
    struct bw_outcome *outcome = &group->outcomes[member];
    group->ready++;
    while (group->ready < group->count)
        sched_yield();
    outcome->status = run_flows(&group->items[member], 1, false, &outcome->error);
}

static void bind_member(void *argument, size_t member) {
    const bw_flow *flows = ((const bw_flow_group *)argument)->items;
    const bw_open_device *opened = flows[member].spec.opened;
    if (opened->node != flows->spec.opened->node)
        (void)bw_bind(&opened->process->allowed,
                      opened->node); /* bw_bind_near has noted any refusal */
}

bw_status bw_start_group(bw_flow_group *group, bw_error *error) {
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

bw_status bw_time_sample(bw_flow_group *group, bool probing, bw_error *error) {
    bw_bind_near(group->items->spec.opened);
    if (!group->pool)
        return run_flows(group->items, group->count, probing, error);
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
