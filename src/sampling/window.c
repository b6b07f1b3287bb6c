#include "sampling/window.h"

#include "judge/thresholds.h"

/* The fastest flow times this much of its sample; its tail covers the others' late ends. */
#define MOST_TIMED_SHARE 0.85
/* Flows that are serialized look unevenly fast at any balance, so it stops short of starving one.
 */
#define LEAST_SHARE_ON_ONE_CARD 0.25
#define LEAST_SHARE 0.03

enum { DIVISIBLE_BATCH = 16 }; /* from here on, a sample is divided between its transfers */

static bw_status elapsed(const bw_flow *flow, bw_mark *from, bw_mark *to, double *seconds,
                         bw_error *error) {
    bw_status status = flow->spec.mover->api->elapsed(from, to, seconds, error);
    if (status != BW_UNSUPPORTED)
        return status;
    *seconds = NAN;
    return BW_OK;
}

/* One flow's head. */
typedef struct {
    double start, seconds;
} span;

/* On the device's clock, flows that one thread issues share a time line. */
static bw_status device_span(const bw_flow_group *group, const bw_flow *flow, span *timed,
                             bw_error *error) {
    const bw_stamps *own = &flow->state.stamps;
    *timed = (span){0};
    BW_TRY(elapsed(flow, own->start, own->end, &timed->seconds, error));
    return group->pool || flow == group->items
               ? BW_OK
               : elapsed(flow, group->items->state.stamps.start, own->start, &timed->start, error);
}

static span host_span(const bw_flow *flow) {
    return (span){flow->state.began, flow->state.ended - flow->state.began};
}

bool bw_can_balance(const bw_flow_group *group) {
    BW_EACH (flow, *group) {
        bool takes_turns =
            flow->state.queue_index > 0 && flow->spec.mover->device->info.copy_engines == 1;
        if (flow->spec.method->unbatched || takes_turns ||
            (flow->spec.batch < DIVISIBLE_BATCH && flow->spec.bytes < BW_MIB))
            return false;
    }
    return group->count > 1;
}

bw_status bw_balance(bw_flow_group *group, double weight, bw_error *error) {
    double *paces =
               bw_alloc(&group->items->spec.mover->process->scratch, group->count, sizeof *paces),
           fastest = 0;
    bool one_card = group->items->spec.mover == group->items[group->count - 1].spec.mover;
    for (size_t i = 0; i < group->count; i++) {
        const bw_flow *flow = &group->items[i];
        span timed = {0};
        if (!flow->spec.host_clock)
            BW_TRY(device_span(group, flow, &timed, error));
        if (!group->pool && !(timed.seconds > 0)) { /* one thread cannot time two flows apart */
            BW_EACH (each, *group)
                each->state.timed_bytes = bw_sample_bytes(each);
            return BW_OK;
        }
        paces[i] =
            bw_timed_share(flow) / (timed.seconds > 0 ? timed.seconds : host_span(flow).seconds);
        fastest = fmax(fastest, paces[i]);
    }
    for (size_t i = 0; i < group->count; i++) {
        bw_flow *flow = &group->items[i];
        double aim = fmax(MOST_TIMED_SHARE * paces[i] / fastest,
                          one_card ? LEAST_SHARE_ON_ONE_CARD : LEAST_SHARE);
        double share = bw_timed_share(flow) + weight * (aim - bw_timed_share(flow));
        uint64_t bytes = (uint64_t)(share * (double)bw_sample_bytes(flow)),
                 within = bytes % flow->spec.bytes;
        bytes -= flow->spec.batch < DIVISIBLE_BATCH ? within % 4096 : within;
        flow->state.timed_bytes = bytes ? bytes : flow->spec.bytes;
        if (flow->state.opposite)
            flow->state.opposite->state.timed_bytes = flow->state.timed_bytes;
    }
    return BW_OK;
}

/* The heads of several flows. It starts zeroed. */
typedef struct {
    size_t count;
    double first_start, last_start, first_end, last_end;
    double sample_bytes, timed_bytes, summed_rates;
    bool impossible; /* a span is missing, or is not positive */
    bool no_tail;    /* a flow has no tail to cover the others' ends */
} window;

static void include(window *w, const bw_flow *flow, span timed) {
    double end = timed.start + timed.seconds;
    if (w->count++ == 0)
        *w = (window){.count = 1,
                      .first_start = timed.start,
                      .last_start = timed.start,
                      .first_end = end,
                      .last_end = end};
    w->impossible |= !bw_known(end) || timed.seconds <= 0;
    w->no_tail |= bw_timed_share(flow) >= 1;
    w->first_start = fmin(w->first_start, timed.start);
    w->last_start = fmax(w->last_start, timed.start);
    w->first_end = fmin(w->first_end, end);
    w->last_end = fmax(w->last_end, end);
    w->sample_bytes += (double)bw_sample_bytes(flow);
    w->timed_bytes += (double)flow->state.timed_bytes;
    w->summed_rates += (double)flow->state.timed_bytes / timed.seconds;
}

static double length(const window *w) {
    return w->impossible ? NAN : w->last_end - w->first_start;
}

/* Turns the window's length into the time for whole samples. If the heads all but coincide,
 * each flow ran at its own bandwidth throughout. If not, only the timed bytes are sure to lie in
 * it. */
static double scale(const window *w) {
    bool together = !w->no_tail && w->first_end - w->last_start >= BW_TOGETHER_SHARE * length(w);
    return together ? w->sample_bytes / w->summed_rates / length(w)
                    : w->sample_bytes / w->timed_bytes;
}

bw_status bw_record_times(bw_flow_group *group, bw_evidence *total, bw_error *error) {
    bw_arena *scratch = &group->items->spec.mover->process->scratch;
    bool one_clock = !group->pool && !group->items->spec.host_clock;
    window on_host = {0}, on_device = {0};
    BW_EACH (flow, *group) {
        span timed = host_span(flow);
        include(&on_host, flow, timed);
        BW_PUSH(scratch, flow->state.beginnings, timed.start);
        BW_PUSH(scratch, flow->evidence.host_seconds, timed.seconds / bw_timed_share(flow));
        if (flow->spec.host_clock)
            continue;
        BW_TRY(device_span(group, flow, &timed, error));
        include(&on_device, flow, timed);
        BW_PUSH(scratch, flow->evidence.device_seconds, timed.seconds / bw_timed_share(flow));
    }
    double factor = scale(one_clock ? &on_device : &on_host);
    BW_PUSH(scratch, total->host_seconds, length(&on_host) * factor);
    if (one_clock)
        BW_PUSH(scratch, total->device_seconds, length(&on_device) * factor);
    return BW_OK;
}

bw_reals bw_window_seconds(const bw_flow *flows, size_t count, const bool *chosen) {
    bw_reals seconds = {0};
    for (size_t sample = 0; sample < flows->state.beginnings.count; sample++) {
        window w = {0};
        for (const bw_flow *flow = flows; flow < flows + count; flow++)
            if (chosen[flow - flows])
                include(&w, flow,
                        (span){flow->state.beginnings.items[sample],
                               flow->evidence.host_seconds.items[sample] * bw_timed_share(flow)});
        BW_PUSH(&flows->spec.mover->process->scratch, seconds, length(&w) * scale(&w));
    }
    return seconds;
}
