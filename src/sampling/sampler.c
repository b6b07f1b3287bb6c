#include "sampling/sampler.h"

#include "sampling/evidence.h"
#include "sampling/pass.h"
#include "util/statistics.h"
#include "util/system.h"

#define RETRAIN_SECONDS 1.0 /* an idle link can take 160 ms or more to wake */
#define LEVEL 0.02          /* between two passes of the warm-up */
#define STEADY_PERCENT 0.1  /* the median's standard error */

static double budget_seconds(const bw_bench *bench) {
    return bench->options->sizes.count > 4 ? 0.06 : 0.25;
}

static bw_status arm(bw_leg *leg, bw_error *error) {
    leg->seed = bw_new_seed(leg->rig->bench);
    leg->moved = 0;
    return (leg->method->arm ? leg->method->arm : bw_leg_arm)(leg, error);
}

static bw_status check(bw_leg *leg, bw_error *error) {
    int64_t bad = -1;
    BW_TRY((leg->method->check ? leg->method->check : bw_leg_check)(leg, &bad, error));
    if (leg->evidence.first_bad_offset < 0)
        leg->evidence.first_bad_offset = bad;
    return BW_OK;
}

/* Takes one step for the legs that are fresh, or for those that are not. */
static bw_status for_legs(bw_crew *crew, bool fresh, bw_status (*step)(bw_leg *, bw_error *),
                          bw_error *error) {
    BW_EACH (leg, *crew)
        if (leg->fresh == fresh)
            BW_TRY(step(leg, error));
    return BW_OK;
}

static bw_status go_on(const bw_bench *bench, bw_error *error) {
    return *bench->stop ? BW_FAIL(error, BW_STOPPED, "interrupted") : BW_OK;
}

static bw_status warm_up(bw_crew *crew, bw_error *error) {
    const bw_bench *bench = crew->items->rig->bench;
    double start = bw_now(), previous = NAN;
    for (bool was_awake = true;;) {
        BW_TRY(go_on(bench, error));
        BW_TRY(for_legs(crew, true, arm, error));
        BW_TRY(bw_pass(crew, true, error));
        BW_TRY(for_legs(crew, true, check, error));
        double seconds = 0, spent = bw_now() - start;
        bool awake = true, patient = spent < RETRAIN_SECONDS;
        BW_EACH (leg, *crew) {
            seconds = fmax(seconds, leg->ended - leg->began);
            awake &= bw_links_awake(leg, !patient);
        }
        bool level = fabs(seconds - previous) <= LEVEL * seconds + 5e-6 ||
                     !(spent < budget_seconds(bench) / 4);
        if (!patient || (awake && was_awake && level))
            return BW_OK;
        previous = seconds;
        was_awake = awake;
    }
}

static bw_status elapsed(const bw_leg *leg, bw_mark *from, bw_mark *to, double *seconds,
                         bw_error *error) {
    bw_status status = leg->rig->api->elapsed(from, to, seconds, error);
    if (status != BW_UNSUPPORTED)
        return status;
    *seconds = NAN;
    return BW_OK;
}

/* Legs that one thread issues share a device, and so a clock. */
static bw_status record_times(bw_crew *crew, bw_evidence *whole, bw_error *error) {
    bw_arena *scratch = &crew->items->rig->bench->scratch;
    double began = INFINITY, ended = -INFINITY, first = 0, last = -INFINITY;
    BW_EACH (leg, *crew) {
        const bw_stamps *stamps = &leg->rig->stamps[leg->lane];
        double seconds = 0, delay = 0;
        BW_PUSH(scratch, leg->beginnings, leg->began);
        BW_PUSH(scratch, leg->evidence.host_seconds, leg->ended - leg->began);
        began = fmin(began, leg->began);
        ended = fmax(ended, leg->ended);
        if (leg->host_clock)
            continue;
        BW_TRY(elapsed(leg, stamps->start, stamps->end, &seconds, error));
        BW_PUSH(scratch, leg->evidence.device_seconds, seconds);
        if (!crew->team && leg != crew->items)
            BW_TRY(elapsed(leg, leg->rig->stamps[0].start, stamps->start, &delay, error));
        first = fmin(first, delay);
        last = fmax(last, delay + seconds);
    }
    BW_PUSH(scratch, whole->host_seconds, ended - began);
    if (!crew->team && !crew->items->host_clock)
        BW_PUSH(scratch, whole->device_seconds, last - first);
    return BW_OK;
}

static bw_status take_sample(bw_crew *crew, bw_evidence *whole, bw_error *error) {
    BW_TRY(go_on(crew->items->rig->bench, error));
    BW_TRY(for_legs(crew, true, arm, error));
    BW_EACH (leg, *crew)
        bw_witness_before(&leg->witness);
    BW_TRY(bw_pass(crew, false, error));
    BW_EACH (leg, *crew) {
        bw_witness_after(&leg->witness, leg->evidence.bytes);
        bw_poll_links(leg);
    }
    BW_TRY(record_times(crew, whole, error));
    BW_EACH (leg, *crew)
        if (leg->method->review)
            BW_TRY(leg->method->review(leg, error));
    return for_legs(crew, true, check, error);
}

static bool enough(const bw_leg *leg, const bw_evidence *whole, double spent) {
    size_t count = whole->host_seconds.count;
    if (leg->samples)
        return count >= leg->samples;
    if (count >= BW_MOST_SAMPLES || (count >= 3 && !(spent < budget_seconds(leg->rig->bench))))
        return true;
    bool by_device = whole->device_seconds.count && !bw_clock_fault(whole);
    double spread = bw_spread_percent(by_device ? &whole->device_seconds : &whole->host_seconds);
    /* For normal noise, the median's standard error is 1.86 half-ranges over the root of n. */
    return count >= 5 && 1.86 * spread / sqrt((double)count) <= STEADY_PERCENT;
}

/* One thread waits for its legs in turn, so it sees the end of the window only. Its clock can
 * vouch for the stamps of the window, and those for the stamps of the legs. */
static void share_the_wait(bw_crew *crew, const bw_evidence *whole) {
    if (crew->team || crew->count == 1)
        return;
    bool fault = bw_clock_fault(whole);
    BW_EACH (leg, *crew) {
        leg->evidence.launch_seconds = INFINITY;
        if (fault)
            leg->evidence.device_seconds.count = 0;
    }
}

static bw_status run(bw_crew *crew, bw_evidence *whole, bw_error *error) {
    BW_EACH (leg, *crew) {
        leg->abreast = crew->count;
        BW_TRY(bw_leg_prepare(leg, error));
        bw_open_evidence(leg);
        whole->bytes += leg->evidence.bytes;
        whole->transfers = leg->evidence.transfers;
        whole->launch_seconds += leg->evidence.launch_seconds;
    }
    BW_TRY(bw_crew_start(crew, error));
    BW_TRY(warm_up(crew, error));
    BW_TRY(for_legs(crew, false, arm, error));
    double start = bw_now();
    do
        BW_TRY(take_sample(crew, whole, error));
    while (!enough(crew->items, whole, bw_now() - start));
    BW_TRY(for_legs(crew, false, check, error));

    share_the_wait(crew, whole);
    whole->limit_gb_per_s = 0;
    whole->limit_name = "the link in both directions";
    BW_EACH (leg, *crew) {
        BW_TRY(bw_close_evidence(leg, error));
        whole->limit_gb_per_s += leg->evidence.limit_gb_per_s;
    }
    return BW_OK;
}

bw_status bw_sample(bw_leg *legs, size_t count, bw_evidence *whole, bw_error *error) {
    bw_crew crew = {.items = legs, .count = count};
    *whole = bw_no_evidence();
    bw_status status = run(&crew, whole, error);
    bw_team_stop(crew.team);
    BW_EACH (leg, crew) {
        bw_queue_drain(leg->rig, leg->queue);
        if (leg->method->end)
            leg->method->end(leg);
    }
    return status;
}

void bw_judge_leg(const bw_leg *leg, bw_result *row) {
    row->batch = (int64_t)leg->evidence.transfers;
    row->threads = leg->threads;
    row->numa_node = leg->evidence.page_numa_node;
    bw_judge(leg->rig->bench->arena, row, &leg->evidence);
}

void bw_add_parts(const bw_leg *legs, size_t count, bw_result *row) {
    bw_result like = *row;
    for (const bw_leg *leg = legs; leg < legs + count; leg++) {
        bw_result part = like;
        part.device = leg->rig->device->id;
        part.peer = leg->peer ? leg->peer->device->id : NULL;
        part.direction = leg->direction;
        bw_judge_leg(leg, &part);
        BW_PUSH(leg->rig->bench->arena, row->parts, part);
        row->batch = part.batch;
    }
}

bw_status bw_measure(bw_leg *legs, size_t count, bw_result *row, bw_error *error) {
    bw_evidence whole;
    BW_TRY(bw_sample(legs, count, &whole, error));
    if (count == 1) {
        bw_judge_leg(legs, row);
        return BW_OK;
    }
    bw_add_parts(legs, count, row);
    bw_judge(legs->rig->bench->arena, row, &whole);
    return BW_OK;
}

bw_reals bw_window_seconds(const bw_leg *legs, size_t count, const bool *chosen) {
    bw_reals windows = {0};
    for (size_t sample = 0; sample < legs->beginnings.count; sample++) {
        double began = INFINITY, ended = -INFINITY;
        for (size_t i = 0; i < count; i++) {
            if (!chosen[i])
                continue;
            double start = legs[i].beginnings.items[sample];
            began = fmin(began, start);
            ended = fmax(ended, start + legs[i].evidence.host_seconds.items[sample]);
        }
        BW_PUSH(&legs->rig->bench->scratch, windows, ended - began);
    }
    return windows;
}
