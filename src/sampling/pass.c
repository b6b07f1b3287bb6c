#include "sampling/pass.h"

#include "device/placement.h"
#include "sampling/evidence.h"
#include "util/system.h"

struct bw_outcome {
    bw_status status;
    bw_error error;
};

static bw_status issue(bw_leg *leg, uint64_t index, bw_error *error) {
    const bw_stamps *stamps = &leg->rig->stamps[leg->lane];
    bool first = index == 0, last = index + 1 == leg->batch;
    uint64_t offset = leg->moved++ % leg->slots * leg->stride;
    bw_command command = {.dst = leg->dst->buffer,
                          .src = leg->src->buffer,
                          .dst_offset = offset,
                          .src_offset = offset,
                          .bytes = leg->bytes};
    if (!leg->host_clock)
        command.stamps = (bw_stamps){first ? stamps->start : NULL, last ? stamps->end : NULL};
    if (first)
        leg->began = bw_now();
    BW_TRY(leg->method->move(leg, &command, error));
    return first || last ? leg->rig->api->flush(leg->queue, error) : BW_OK;
}

static bw_status run_legs(bw_leg *legs, size_t count, bool probing, bw_error *error) {
    for (uint64_t index = 0; index < legs->batch; index++)
        for (size_t i = 0; i < count; i++)
            BW_TRY(issue(&legs[i], index, error));
    for (size_t i = 0; probing && i < count; i++)
        bw_poll_links(&legs[i]);
    for (bw_leg *leg = legs; leg < legs + count; leg++) {
        BW_TRY(leg->method->finish ? leg->method->finish(leg, error)
                                   : leg->rig->api->wait(leg->queue, error));
        leg->ended = bw_now();
    }
    return BW_OK;
}

static void run_member(void *argument, size_t member) {
    bw_crew *crew = argument;
    struct bw_outcome *outcome = &crew->outcomes[member];
    crew->ready++;
    while (crew->ready < crew->count)
        sched_yield();
    outcome->status = run_legs(&crew->items[member], 1, false, &outcome->error);
}

static void bind_member(void *argument, size_t member) {
    const bw_leg *legs = ((const bw_crew *)argument)->items;
    const bw_rig *rig = legs[member].rig;
    if (rig->node != legs->rig->node)
        (void)bw_bind(&rig->bench->allowed, rig->node); /* bw_rig_enter has noted any refusal */
}

bw_status bw_crew_start(bw_crew *crew, bw_error *error) {
    bw_rig *rig = crew->items->rig;
    bool threaded = false;
    BW_EACH (leg, *crew)
        threaded |= leg->blocking || leg->rig != rig;
    if (crew->count == 1 || !threaded)
        return BW_OK;
    bw_rig_enter(rig);
    crew->outcomes = bw_alloc(&rig->bench->scratch, crew->count, sizeof *crew->outcomes);
    BW_TRY(bw_team_start(crew->count, &crew->team, error));
    bw_team_run(crew->team, bind_member, crew);
    return BW_OK;
}

bw_status bw_pass(bw_crew *crew, bool probing, bw_error *error) {
    bw_rig_enter(crew->items->rig);
    if (!crew->team)
        return run_legs(crew->items, crew->count, probing, error);
    crew->ready = 0;
    bw_team_run(crew->team, run_member, crew);
    for (size_t i = 0; i < crew->count; i++) {
        if (crew->outcomes[i].status != BW_OK)
            return BW_FAIL(error, crew->outcomes[i].status, "%s", crew->outcomes[i].error.message);
        if (probing)
            bw_poll_links(&crew->items[i]);
    }
    return BW_OK;
}
