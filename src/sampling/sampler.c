#include "sampling/sampler.h"

#include "judge/thresholds.h"
#include "sampling/evidence.h"
#include "sampling/series.h"
#include "sampling/window.h"
#include "util/statistics.h"
#include "util/system.h"

#define LEVEL 0.02         /* between two rounds of the warm-up */
#define STEADY_PERCENT 0.1 /* the median's standard error */

enum { LEAST_STEADY_SAMPLES = 5 };

typedef struct sampler sampler;

/* Where sampling for a count and sampling for a time differ. */
typedef struct {
    bw_status (*begin)(sampler *s, bw_error *error);  /* after the warm-up */
    bw_status (*record)(sampler *s, bw_error *error); /* a timed sample */
    bool (*enough)(const sampler *s, double spent_seconds);
    void (*judge)(bw_arena *arena, sampler *s, bw_result *row);
    bool polls_links; /* after each sample */
} sampling_mode;

struct sampler {
    const sampling_mode *mode;
    bw_flow_group group;
    bw_process *process;
    bw_evidence total;
    bw_series *series;        /* which stays empty unless the job runs for a time */
    const bw_result *planned; /* that job's row */
    void *method_data;        /* that the flows share */
};

static double budget_seconds(const sampler *s) {
    return s->group.items->spec.sweep_sizes >= BW_SWEEP_SIZES ? 0.06 : 0.15;
}

/* A job that runs for a time has a result from its first second on, and so ends in good order. */
static bw_status go_on(const sampler *s, bw_error *error) {
    bw_note_progress(s->process);
    bool stopped = *s->process->stop && !s->series->log.seconds;
    return stopped ? BW_FAIL(error, BW_STOPPED, "interrupted") : BW_OK;
}

/* Only the destination has to start wrong, so a source on the host is written once. One on the GPU
 * is cheap to write, and a new pattern also shows up stale data in any buffer on the way. */
static bw_status arm(sampler *s, bw_flow *flow, bw_error *error) {
    bw_flow_state *state = &flow->state;
    state->source_kept =
        state->range.bytes && !state->rewrites_source && !bw_kind_is(state->src->kind, BW_ON_CARD);
    state->range =
        (bw_range){state->moved % state->slots * state->stride, flow->spec.batch * state->stride};
    if (!state->source_kept)
        state->seed = bw_new_seed(s->process);
    return (flow->spec.method->arm ? flow->spec.method->arm : bw_flow_arm)(flow, error);
}

static bw_status check(sampler *s, bw_flow *flow, bw_error *error) {
    const bw_method *method = flow->spec.method;
    int64_t bad = -1;
    flow->state.wrong = (bw_corruption){.bits = -1};
    BW_TRY((method->check ? method->check : bw_flow_check)(flow, &bad, error));
    flow->state.checked_bytes += method->depth ? 0 : flow->evidence.bytes;
    if (flow->evidence.first_bad_offset < 0)
        flow->evidence.first_bad_offset = bad;
    if (bad >= 0 && s->series->log.arena)
        bw_log_wrong_transfer(&s->series->log, s->series->seconds, bad, flow->state.wrong);
    return BW_OK;
}

/* A warm-up's transfers need a step only where the source is rewritten for each. */
static bw_status for_flows(sampler *s, bool warming,
                           bw_status (*step)(sampler *, bw_flow *, bw_error *), bw_error *error) {
    BW_EACH (flow, s->group)
        if (flow->state.rewrites_source || !warming)
            BW_TRY(step(s, flow, error));
    return BW_OK;
}

static void judge_flow(bw_arena *arena, const bw_flow *flow, bw_result *row) {
    row->batch = (int64_t)flow->evidence.transfers;
    row->threads = flow->state.threads_used ? (int64_t)flow->state.threads_used : -1;
    row->chunk_bytes = flow->state.chunk_bytes ? (int64_t)flow->state.chunk_bytes : -1;
    row->numa_node = flow->evidence.page_numa_node;
    if (flow->state.chose_kernel)
        row->method = BW_BY_KERNEL;
    bw_judge(arena, row, &flow->evidence);
}

/* A row of several paths has the name of the worst. */
static void name_path(const bw_flow *flows, size_t count, bw_result *row) {
    static const bw_peer_path names[] = {[BW_VIA_HOST] = BW_THROUGH_HOST,
                                         [BW_PEER_PCIE] = BW_DIRECT,
                                         [BW_PEER_UNKNOWN] = BW_DIRECT,
                                         [BW_PEER_NVLINK] = BW_THROUGH_NVLINK};
    bw_route worst = BW_PEER_NVLINK;
    for (size_t i = 0; i < count; i++)
        worst = BW_MIN(worst, flows[i].state.route);
    row->path = names[worst];
}

void bw_add_parts(bw_arena *arena, const bw_flow *flows, size_t count, bw_result *row) {
    name_path(flows, count, row);
    const bw_result planned = *row;
    for (const bw_flow *flow = flows; flow < flows + count; flow++) {
        bw_result part = planned;
        part.device = flow->spec.source.device->device->id;
        part.peer = bw_other_card(flow) ? flow->spec.destination.device->device->id : NULL;
        part.direction = bw_flow_direction(flow);
        judge_flow(arena, flow, &part);
        BW_PUSH(arena, row->parts, part);
        row->batch = part.batch;
        if (flow->state.chose_kernel)
            row->method = part.method;
    }
}

static void add_up_limits(sampler *s) {
    s->total.limit_gb_per_s = 0;
    s->total.limit_name = "the link in both directions";
    BW_EACH (flow, s->group) {
        s->total.limit_gb_per_s += flow->evidence.limit_gb_per_s;
        s->total.platform = flow->evidence.platform;
        s->total.link = flow->evidence.link;
        s->total.site = flow->evidence.site;
        s->total.one_copy_engine = flow->spec.mover->device->info.copy_engines == 1;
    }
}

/* Each point of the series counts as one sample. */
static void judge_series(bw_arena *arena, sampler *s, bw_result *row) {
    const bw_soak_log *log = &s->series->log;
    bw_flow *flows = s->group.items;
    flows[0].evidence.host_seconds = bw_soak_times(arena, log, BW_H2D, flows[0].evidence.bytes);
    flows[1].evidence.host_seconds = bw_soak_times(arena, log, BW_D2H, flows[1].evidence.bytes);
    s->total.host_seconds = bw_soak_times(arena, log, BW_BIDIR, s->total.bytes);
    bw_add_parts(arena, flows, 2, row);
    row->checked_bytes = (int64_t)(flows[0].state.checked_bytes + flows[1].state.checked_bytes);
    row->numa_node = flows->evidence.page_numa_node;
    bw_judge_soak(arena, log, &s->total, flows->evidence.detected_link, row);
}

/* What a second needs is freed again, since there may be millions of them. */
static void share_second(sampler *s) {
    bw_arena arena = {0};
    bw_result so_far = *s->planned;
    BW_EACH (flow, s->group)
        bw_update_evidence(&arena, flow);
    bw_add_point(s->series, s->group.items);
    add_up_limits(s);
    judge_series(&arena, s, &so_far);
    s->process->share_interim(s->process->listener, &so_far);
    bw_arena_free(&arena);
}

static bw_status record_second(sampler *s, bw_error *error) {
    (void)error;
    if (bw_extend_series(s->series, s->group.items))
        share_second(s);
    return BW_OK;
}

static bw_status record_times(sampler *s, bw_error *error) {
    return bw_record_times(&s->group, &s->total, error);
}

static bw_status record(sampler *s, bw_error *error) {
    BW_TRY(s->mode->record(s, error));
    BW_EACH (flow, s->group)
        if (flow->spec.method->review)
            BW_TRY(flow->spec.method->review(flow, error));
    return BW_OK;
}

/* An untimed sample is only checked and counted. */
static bw_status take_sample(sampler *s, bw_sample_kind kind, bw_error *error) {
    BW_TRY(go_on(s, error));
    BW_TRY(for_flows(s, false, arm, error));
    BW_EACH (flow, s->group)
        bw_counter_before(&flow->state.counter);
    BW_TRY(bw_time_sample(&s->group, kind, error));
    BW_EACH (flow, s->group) {
        bw_counter_after(&flow->state.counter, flow->evidence.bytes + flow->state.settling_bytes);
        if (s->mode->polls_links)
            bw_poll_links(flow);
    }
    if (kind == BW_TIMED)
        BW_TRY(record(s, error));
    return for_flows(s, false, check, error);
}

/* Fills a method's pipeline, or with `ending` empties it. */
static bw_status pass_depth(sampler *s, bool ending, bw_error *error) {
    BW_EACH (flow, s->group)
        flow->state.ending = ending;
    for (int i = 0; i < s->group.items->spec.method->depth; i++)
        BW_TRY(take_sample(s, BW_UNTIMED, error));
    return BW_OK;
}

static bw_status warm_up(sampler *s, bw_error *error) {
    double start = bw_now(), previous = NAN;
    for (bool was_awake = true;;) {
        BW_TRY(go_on(s, error));
        BW_TRY(for_flows(s, true, arm, error));
        BW_TRY(bw_time_sample(&s->group, BW_PROBING, error));
        BW_TRY(for_flows(s, true, check, error));
        double seconds = 0, spent = bw_now() - start;
        bool awake = true, patient = spent < BW_RETRAIN_SECONDS;
        BW_EACH (flow, s->group) {
            seconds = fmax(seconds, flow->state.ended - flow->state.began);
            awake &= bw_links_awake(flow, !patient);
        }
        bool level =
            fabs(seconds - previous) <= LEVEL * seconds + 5e-6 || !(spent < budget_seconds(s) / 4);
        BW_EACH (flow, s->group)
            if (awake && !was_awake)
                bw_forget_traffic(flow);
        if (!patient || (awake && was_awake && level))
            return BW_OK;
        previous = seconds;
        was_awake = awake;
    }
}

/* The first rounds find the balance, and later ones average its noise away. */
static bw_status balance(sampler *s, bw_error *error) {
    static const double weights[] = {1, 1, 0.7, 0.5, 0.33, 0.25};
    double start = bw_now();
    for (size_t round = 0; round < BW_COUNT(weights) && bw_can_balance(&s->group); round++) {
        if (round >= 3 && !(bw_now() - start < budget_seconds(s)))
            break;
        BW_TRY(go_on(s, error));
        BW_TRY(for_flows(s, true, arm, error));
        BW_TRY(bw_time_sample(&s->group, BW_TIMED, error));
        BW_TRY(bw_balance(&s->group, weights[round], error));
    }
    return BW_OK;
}

static bw_status watch_suspension(sampler *s, bw_error *error) {
    return bw_watch_for_suspension(&s->series->suspension, error);
}

static bool time_is_up(const sampler *s, double spent) {
    const bw_flow *flow = s->group.items;
    bool gives_way = flow->spec.gives_way && flow->evidence.other_processes;
    (void)spent; /* it would include any suspension */
    return s->series->log.last.seconds >= flow->spec.seconds ||
           (s->series->log.seconds && (*s->process->stop || gives_way));
}

/* Settling takes half of each sample's time, and both directions at once is the least steady load.
 */
static bool is_steady(const sampler *s, double spent) {
    const bw_flow_spec *spec = &s->group.items->spec;
    const bw_evidence *total = &s->total;
    double budget = budget_seconds(s) * (bw_needs_settling(&s->group) ? 3 : 1);
    size_t count = total->host_seconds.count;
    if (spec->samples)
        return count >= spec->samples;
    if (count >= BW_MOST_SAMPLES || (count >= 3 && !(spent < budget)))
        return true;
    bool by_device = total->device_seconds.count && !bw_clock_fault(total);
    double spread = bw_spread_percent(by_device ? &total->device_seconds : &total->host_seconds);
    /* For normal noise, the median's standard error is 1.86 half-ranges over the root of n. */
    return count >= LEAST_STEADY_SAMPLES && 1.86 * spread / sqrt((double)count) <= STEADY_PERCENT;
}

/* The settling load's bytes are overwritten unchecked, so a fault that recurs could fall there
 * every time. These samples have no such load, and so no unchecked transfer between them. */
static bw_status check_in_succession(sampler *s, bw_error *error) {
    double start = bw_now();
    for (int taken = 0; taken < LEAST_STEADY_SAMPLES && bw_now() - start < budget_seconds(s);
         taken++)
        BW_TRY(take_sample(s, BW_UNTIMED, error));
    return BW_OK;
}

static bool counters_in_doubt(const sampler *s) {
    BW_EACH (flow, s->group)
        if (bw_counter_in_doubt(&flow->state.counter))
            return true;
    return false;
}

/* One thread waits for its flows in turn, so it sees the end of the window only. Its clock can
 * vouch for the timestamps of the window, and those for the timestamps of the flows. */
static void share_the_wait(sampler *s) {
    if (s->group.pool || s->group.count == 1)
        return;
    bool fault = bw_clock_fault(&s->total);
    BW_EACH (flow, s->group) {
        flow->evidence.stamped_share = 0;
        if (fault)
            flow->evidence.device_seconds.count = 0;
    }
}

static bw_status take_samples(sampler *s, bw_error *error) {
    bw_number_flows(s->group.items, s->group.count);
    BW_EACH (flow, s->group) {
        flow->shared_data = &s->method_data;
        BW_TRY(bw_flow_prepare(flow, error));
        bw_open_evidence(flow);
        s->total.bytes += flow->evidence.bytes;
        s->total.transfers = flow->evidence.transfers;
        s->total.launch_seconds += flow->evidence.launch_seconds;
    }
    BW_TRY(bw_start_group(&s->group, error));
    BW_TRY(pass_depth(s, false, error));
    BW_TRY(warm_up(s, error));
    BW_TRY(s->mode->begin(s, error));
    double start = bw_now();
    do
        BW_TRY(take_sample(s, BW_TIMED, error));
    while (!s->mode->enough(s, bw_now() - start));
    if (bw_needs_settling(&s->group))
        BW_TRY(check_in_succession(s, error));
    while (counters_in_doubt(s))
        BW_TRY(take_sample(s, BW_UNTIMED, error));
    BW_TRY(pass_depth(s, true, error));

    share_the_wait(s);
    BW_EACH (flow, s->group)
        BW_TRY(bw_close_evidence(flow, error));
    add_up_limits(s);
    return BW_OK;
}

static bw_status run(sampler *s, bw_error *error) {
    s->process = s->group.items->spec.mover->process;
    s->total = bw_no_evidence();
    bw_status status = take_samples(s, error);
    bw_stop_watching(&s->series->suspension);
    bw_pool_stop(s->group.pool);
    BW_EACH (flow, s->group)
        bw_flow_end(flow);
    return status;
}

static void judge_samples(bw_arena *arena, sampler *s, bw_result *row) {
    if (s->group.count == 1) {
        name_path(s->group.items, 1, row);
        judge_flow(arena, s->group.items, row);
        return;
    }
    bw_add_parts(arena, s->group.items, s->group.count, row);
    bw_judge(arena, row, &s->total);
}

/* In a series, each point reads the link. */
static const sampling_mode for_a_count = {balance, record_times, is_steady, judge_samples, true},
                           for_a_time = {watch_suspension, record_second, time_is_up, judge_series,
                                         false};

bw_status bw_sample(bw_flow *flows, size_t count, bw_evidence *total, bw_error *error) {
    sampler s = {
        &for_a_count, {.items = flows, .count = count}, .series = &(bw_series){.seconds = 0}};
    bw_status status = run(&s, error);
    *total = s.total;
    return status;
}

bw_status bw_measure(bw_flow *flows, size_t count, bw_result *row, bw_error *error) {
    bw_arena *arena = flows->spec.mover->process->arena;
    sampler s = {&for_a_count,
                 {.items = flows, .count = count},
                 .series = &(bw_series){.seconds = 0},
                 .planned = row};
    if (flows->spec.seconds > 0) {
        s.mode = &for_a_time;
        s.series = bw_alloc(arena, 1, sizeof *s.series); /* the row will point into it */
        s.series->log.arena = arena;
        s.series->log.duration_seconds = flows->spec.seconds;
    }
    BW_TRY(run(&s, error));
    s.mode->judge(arena, &s, row);
    return BW_OK;
}
