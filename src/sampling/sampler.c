#include "sampling/sampler.h"

#include "judge/thresholds.h"
#include "sampling/evidence.h"
#include "sampling/window.h"
#include "util/statistics.h"
#include "util/system.h"

#define LEVEL 0.02         /* between two rounds of the warm-up */
#define STEADY_PERCENT 0.1 /* the median's standard error */

enum { LEAST_STEADY_SAMPLES = 5 };

static double budget_seconds(const bw_flow *flow) {
    return flow->spec.sweep_sizes >= BW_SWEEP_SIZES ? 0.06 : 0.15;
}

/* Only the destination has to start wrong, so a source on the host is written once. One on the card
 * is cheap to write, and a new pattern also shows up stale data in any buffer on the way. */
static bw_status arm(bw_flow *flow, bw_error *error) {
    bw_flow_state *state = &flow->state;
    state->source_kept = state->range.bytes && !state->fresh && state->src->kind != BW_MEM_DEVICE;
    state->range =
        (bw_range){state->moved % state->slots * state->stride, flow->spec.batch * state->stride};
    if (!state->source_kept)
        state->seed = bw_new_seed(flow->spec.opened->process);
    return (flow->spec.method->arm ? flow->spec.method->arm : bw_flow_arm)(flow, error);
}

static bw_status check(bw_flow *flow, bw_error *error) {
    int64_t bad = -1;
    BW_TRY(
        (flow->spec.method->check ? flow->spec.method->check : bw_flow_check)(flow, &bad, error));
    if (flow->evidence.first_bad_offset < 0)
        flow->evidence.first_bad_offset = bad;
    return BW_OK;
}

/* A warm-up's transfers need a step only where the method is fresh. */
static bw_status for_flows(bw_flow_group *group, bool warming,
                           bw_status (*step)(bw_flow *, bw_error *), bw_error *error) {
    BW_EACH (flow, *group)
        if (flow->state.fresh || !warming)
            BW_TRY(step(flow, error));
    return BW_OK;
}

static bw_status go_on(const bw_process *process, bw_error *error) {
    return *process->stop ? BW_FAIL(error, BW_STOPPED, "interrupted") : BW_OK;
}

static bw_status warm_up(bw_flow_group *group, bw_error *error) {
    const bw_process *process = group->items->spec.opened->process;
    double start = bw_now(), previous = NAN;
    for (bool was_awake = true;;) {
        BW_TRY(go_on(process, error));
        BW_TRY(for_flows(group, true, arm, error));
        BW_TRY(bw_time_sample(group, BW_PROBING, error));
        BW_TRY(for_flows(group, true, check, error));
        double seconds = 0, spent = bw_now() - start;
        bool awake = true, patient = spent < BW_RETRAIN_SECONDS;
        BW_EACH (flow, *group) {
            seconds = fmax(seconds, flow->state.ended - flow->state.began);
            awake &= bw_links_awake(flow, !patient);
        }
        bool level = fabs(seconds - previous) <= LEVEL * seconds + 5e-6 ||
                     !(spent < budget_seconds(group->items) / 4);
        BW_EACH (flow, *group)
            if (awake && !was_awake)
                bw_forget_link_errors(flow);
        if (!patient || (awake && was_awake && level))
            return BW_OK;
        previous = seconds;
        was_awake = awake;
    }
}

/* The first rounds find the balance, and later ones average its noise away. */
static bw_status balance(bw_flow_group *group, bw_error *error) {
    static const double weights[] = {1, 1, 0.7, 0.5, 0.33, 0.25};
    double start = bw_now();
    for (size_t round = 0; round < BW_COUNT(weights) && bw_can_balance(group); round++) {
        if (round >= 3 && !(bw_now() - start < budget_seconds(group->items)))
            break;
        BW_TRY(go_on(group->items->spec.opened->process, error));
        BW_TRY(for_flows(group, true, arm, error));
        BW_TRY(bw_time_sample(group, BW_TIMED, error));
        BW_TRY(bw_balance(group, weights[round], error));
    }
    return BW_OK;
}

/* With `whole` NULL, the sample is only checked and counted. */
static bw_status take_sample(bw_flow_group *group, bw_evidence *whole, bw_error *error) {
    BW_TRY(go_on(group->items->spec.opened->process, error));
    BW_TRY(for_flows(group, false, arm, error));
    BW_EACH (flow, *group)
        bw_counter_before(&flow->state.counter);
    BW_TRY(bw_time_sample(group, whole ? BW_TIMED : BW_UNTIMED, error));
    BW_EACH (flow, *group) {
        bw_counter_after(&flow->state.counter, flow->evidence.bytes + flow->state.lead_in_bytes);
        bw_poll_links(flow);
    }
    if (whole)
        BW_TRY(bw_record_times(group, whole, error));
    BW_EACH (flow, *group)
        if (whole && flow->spec.method->review)
            BW_TRY(flow->spec.method->review(flow, error));
    return for_flows(group, false, check, error);
}

/* A lead-in's bytes are overwritten unchecked, so a fault that recurs could fall there every time.
 * These samples have none, and so no unchecked transfer between them. */
static bw_status check_in_succession(bw_flow_group *group, bw_error *error) {
    double start = bw_now(), budget = budget_seconds(group->items);
    for (int taken = 0; taken < LEAST_STEADY_SAMPLES && bw_now() - start < budget; taken++)
        BW_TRY(take_sample(group, NULL, error));
    return BW_OK;
}

static bool counters_in_doubt(const bw_flow_group *group) {
    BW_EACH (flow, *group)
        if (bw_counter_in_doubt(&flow->state.counter))
            return true;
    return false;
}

/* A lead-in takes half of each sample's time, and both ways at once is the least steady load. */
static bool enough(const bw_flow_group *group, const bw_evidence *whole, double spent) {
    const bw_flow *flow = group->items;
    double budget = budget_seconds(flow) * (bw_has_lead_in(group) ? 3 : 1);
    size_t count = whole->host_seconds.count;
    if (flow->spec.samples)
        return count >= flow->spec.samples;
    if (count >= BW_MOST_SAMPLES || (count >= 3 && !(spent < budget)))
        return true;
    bool by_device = whole->device_seconds.count && !bw_clock_fault(whole);
    double spread = bw_spread_percent(by_device ? &whole->device_seconds : &whole->host_seconds);
    /* For normal noise, the median's standard error is 1.86 half-ranges over the root of n. */
    return count >= LEAST_STEADY_SAMPLES && 1.86 * spread / sqrt((double)count) <= STEADY_PERCENT;
}

/* One thread waits for its flows in turn, so it sees the end of the window only. Its clock can
 * vouch for the stamps of the window, and those for the stamps of the flows. */
static void share_the_wait(bw_flow_group *group, const bw_evidence *whole) {
    if (group->pool || group->count == 1)
        return;
    bool fault = bw_clock_fault(whole);
    BW_EACH (flow, *group) {
        flow->evidence.stamped_share = 0;
        if (fault)
            flow->evidence.device_seconds.count = 0;
    }
}

static bw_status run(bw_flow_group *group, bw_evidence *whole, bw_error *error) {
    BW_EACH (flow, *group) {
        flow->state.flows_at_once = group->count;
        BW_TRY(bw_flow_prepare(flow, error));
        bw_open_evidence(flow);
        whole->bytes += flow->evidence.bytes;
        whole->transfers = flow->evidence.transfers;
        whole->launch_seconds += flow->evidence.launch_seconds;
    }
    BW_TRY(bw_start_group(group, error));
    BW_TRY(warm_up(group, error));
    BW_TRY(balance(group, error));
    double start = bw_now();
    do
        BW_TRY(take_sample(group, whole, error));
    while (!enough(group, whole, bw_now() - start));
    if (bw_has_lead_in(group))
        BW_TRY(check_in_succession(group, error));
    while (counters_in_doubt(group))
        BW_TRY(take_sample(group, NULL, error));

    share_the_wait(group, whole);
    whole->limit_gb_per_s = 0;
    whole->limit_name = "the link in both directions";
    BW_EACH (flow, *group) {
        BW_TRY(bw_close_evidence(flow, error));
        whole->limit_gb_per_s += flow->evidence.limit_gb_per_s;
        whole->platform = flow->evidence.platform;
        whole->link = flow->evidence.link;
        whole->one_copy_engine = flow->spec.opened->device->info.copy_engines == 1;
    }
    return BW_OK;
}

bw_status bw_sample(bw_flow *flows, size_t count, bw_evidence *whole, bw_error *error) {
    bw_flow_group group = {.items = flows, .count = count};
    *whole = bw_no_evidence();
    bw_status status = run(&group, whole, error);
    bw_pool_stop(group.pool);
    BW_EACH (flow, group)
        bw_flow_end(flow);
    return status;
}

void bw_judge_flow(const bw_flow *flow, bw_result *row) {
    row->batch = (int64_t)flow->evidence.transfers;
    row->threads = flow->state.threads_used ? (int64_t)flow->state.threads_used : -1;
    row->chunk_bytes = flow->state.chunk_bytes ? (int64_t)flow->state.chunk_bytes : -1;
    row->numa_node = flow->evidence.page_numa_node;
    bw_judge(flow->spec.opened->process->arena, row, &flow->evidence);
}

void bw_add_parts(const bw_flow *flows, size_t count, bw_result *row) {
    bw_result like = *row;
    for (const bw_flow *flow = flows; flow < flows + count; flow++) {
        bw_result part = like;
        part.device = bw_sender(flow)->device->id;
        part.peer = flow->spec.peer ? bw_receiver(flow)->device->id : NULL;
        part.direction = flow->spec.direction;
        bw_judge_flow(flow, &part);
        BW_PUSH(flow->spec.opened->process->arena, row->parts, part);
        row->batch = part.batch;
    }
}

bw_status bw_measure(bw_flow *flows, size_t count, bw_result *row, bw_error *error) {
    bw_evidence whole;
    BW_TRY(bw_sample(flows, count, &whole, error));
    if (count == 1) {
        bw_judge_flow(flows, row);
        return BW_OK;
    }
    bw_add_parts(flows, count, row);
    bw_judge(flows->spec.opened->process->arena, row, &whole);
    return BW_OK;
}
