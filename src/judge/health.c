#include "judge/health.h"

#include "judge/shortfall.h"
#include "judge/testimony.h"
#include "judge/thresholds.h"
#include "judge/verdict.h"

typedef struct {
    bw_arena *arena;
    const bw_run *run;
    const bw_link *link;   /* as it really is */
    double limit_gb_per_s; /* that its rates are held against */
    bool sure;             /* and it is no mere upper bound */
    bw_testimony t;
    bw_shortfall shortfall;
    bw_health health;
} inquiry;

/* Rules run from the worst state to the best. The first that holds gives the state and the reason;
 * later ones add their causes. */
static void conclude(inquiry *q, bw_state state, bw_finding_id cause, const char *reason,
                     const char *advice) {
    if (cause && !bw_finding_explained(cause, q->t.findings))
        bw_add_once(q->arena, &q->health.causes, BW_WORD(finding, cause));
    if (q->health.state)
        return;
    q->health.state = state;
    q->health.reason = reason;
    q->health.advice = advice;
}

static bool found(const inquiry *q, bw_finding_id id) {
    return (q->t.findings & BW_BIT(id)) != 0;
}

static const char *way_name(const inquiry *q, const bw_direction_testimony *way) {
    return way == &q->t.up ? "uploads" : "downloads";
}

static double share(const inquiry *q, const bw_result *row) {
    return row ? row->gb_per_s / q->limit_gb_per_s : NAN;
}

/* Rounded down, so that 64.9% does not read as 65%. */
static const char *reach_text(const inquiry *q, const bw_direction_testimony *way,
                              const bw_result *row) {
    return bw_format(q->arena, "%s reach %.0f%% of %s", way_name(q, way),
                     floor(100 * share(q, row)), q->sure ? "the link" : "an upper bound");
}

static bool width_expected(const bw_run *run, const bw_link *link) {
    return run->expected.width > 0 && link->width >= run->expected.width;
}

static void judge_failures(inquiry *q) {
    const bw_result *failed = q->t.failed;
    if (q->t.corrupt)
        conclude(
            q, BW_FAULTY, BW_DATA_MISMATCH,
            bw_format(q->arena, "wrong bytes arrived in %s", bw_row_name(q->arena, q->t.corrupt)),
            "Look for ECC and PCIe errors in the kernel's log, and test the memory.");
    if (!failed)
        return;
    bw_finding_id id = bw_failure_of(failed);
    const char *what = id == BW_HUNG      ? "hung"
                       : id == BW_CRASHED ? "crashed its driver"
                                          : "gave a device error";
    conclude(q, BW_FAULTY, id, bw_format(q->arena, "%s in %s", what, bw_row_name(q->arena, failed)),
             "Look in the kernel's log.");
}

static void judge_link(inquiry *q) {
    const bw_expectations *expected = &q->run->expected;
    const bw_link *link = q->link;
    double errors = q->t.link_errors, per_terabyte = errors / q->t.bytes * 1e12;
    if (!q->t.loaded)
        return; /* an idle link drops to its lowest speed, and some to fewer lanes */
    if (q->shortfall.kind > BW_HELD_BACK)
        conclude(q, BW_FAULTY, BW_LINK_BELOW_CAPABILITY, q->shortfall.reason, q->shortfall.advice);
    if (link->width > 0 &&
        (link->width < expected->width || link->generation < expected->generation))
        conclude(q, BW_FAULTY, BW_LINK_BELOW_CAPABILITY,
                 bw_format(q->arena, "runs at %s, and %s is expected",
                           bw_pcie_text(q->arena, link->generation, link->width),
                           bw_pcie_text(q->arena, expected->generation, expected->width)),
                 NULL);
    if (found(q, BW_LINK_RETRAINED))
        conclude(q, BW_FAULTY, BW_LINK_RETRAINED, "its link retrained under load",
                 bw_signal_advice(link));
    if (q->t.kept_share < BW_COLLAPSE_RATIO && !found(q, BW_DEVICE_BUSY))
        conclude(q, BW_FAULTY, BW_UNSTEADY,
                 bw_format(q->arena, "its rate fell to %.0f%% under load, and stayed there",
                           100 * q->t.kept_share),
                 NULL);
    if (errors >= BW_FAULTY_LEAST_ERRORS && per_terabyte > BW_FAULTY_ERRORS_PER_TB)
        conclude(q, BW_FAULTY, BW_LINK_ERRORS,
                 bw_format(q->arena, "link errors rose by %.0f, or %.0f a terabyte", errors,
                           per_terabyte),
                 bw_signal_advice(link));
}

static void judge_crawl(inquiry *q, const bw_direction_testimony *way) {
    if (q->sure && way->fastest_copy && share(q, way->best) < BW_FAULTY_SHARE &&
        !bw_finding_explained(BW_SLOW, q->t.findings))
        conclude(q, BW_FAULTY, BW_SLOW, reach_text(q, way, way->best), NULL);
}

/* Where there is no sure limit, the operator's minimum is the proof. */
static bool meets_minimum(const inquiry *q, const bw_direction_testimony *way) {
    return !q->sure && way->slowest_copy &&
           way->slowest_copy->gb_per_s >= q->run->expected.min_gb_per_s;
}

static bool is_proven(const inquiry *q, const bw_direction_testimony *way) {
    return meets_minimum(q, way) || (share(q, way->best) >= BW_HEALTHY_SHARE &&
                                     !(share(q, way->slowest_copy) < BW_HEALTHY_SHARE));
}

static const bw_result *weakest(const bw_direction_testimony *way) {
    return way->slowest_copy ? way->slowest_copy : way->best;
}

static void judge_spoilt_evidence(inquiry *q) {
    const bw_result *row = q->t.false_figure;
    if (found(q, BW_DEVICE_BUSY))
        conclude(q, BW_UNPROVEN, BW_DEVICE_BUSY, "another process uses the card",
                 "Measure when it has ended.");
    if (row)
        conclude(q, BW_UNPROVEN,
                 !row->verified                         ? BW_DATA_MISMATCH
                 : bw_find_finding(row, BW_NOT_ON_LINK) ? BW_NOT_ON_LINK
                                                        : BW_EXCEEDS_LINK,
                 bw_format(q->arena, "%s gave a false figure", bw_row_name(q->arena, row)), NULL);
    if (bw_is(q->link->source, "option"))
        conclude(q, BW_UNPROVEN, BW_NO_FINDING, "--link hid the real link", "Measure again.");
}

static void judge_missing_evidence(inquiry *q, const bw_direction_testimony *way) {
    static const char give_minimum[] = "If you know what it should reach, give that as --min.";
    if (is_proven(q, way))
        return;
    if (!way->slowest_copy && q->t.no_pinned)
        conclude(q, BW_UNPROVEN, BW_NO_FINDING,
                 bw_or(q->t.no_pinned->reason, "no pinned copy could be made"),
                 "Try another runtime.");
    else if (way->best && !bw_known(q->limit_gb_per_s))
        conclude(q, BW_UNPROVEN, BW_NO_FINDING, "there is no limit to hold its rates against",
                 give_minimum);
    else if (!way->slowest_copy && way->best && way->best->test == BW_TEST_SOAK)
        conclude(q, BW_UNPROVEN, BW_NO_FINDING,
                 "the soak loaded both ways at once, and health needs each alone",
                 "Add --check for that.");
    else if (!way->slowest_copy && way->best && way->best->memory == BW_PINNED &&
             way->best->method == BW_BY_COPY)
        conclude(q, BW_UNPROVEN, BW_NO_FINDING,
                 bw_format(q->arena, "the %s test's copies neither prove nor convict it",
                           BW_NAME(way->best, test)),
                 "Add --check for that.");
    else if (!way->slowest_copy)
        conclude(q, BW_UNPROVEN, BW_NO_FINDING,
                 bw_format(q->arena, "no large pinned copy to the %s was measured",
                           way == &q->t.up ? "device" : "host"),
                 "Add --check for that.");
    else if (!q->sure && !found(q, BW_CONFIDENTIAL))
        conclude(q, BW_UNPROVEN, BW_SLOW, reach_text(q, way, way->slowest_copy), give_minimum);
}

/* The weaker direction's row, if it is far below the other's. */
static const bw_result *weak_side(const bw_testimony *t) {
    const bw_result *up = t->up.fastest_copy, *down = t->down.fastest_copy;
    if (!up || !down)
        return NULL;
    return up->gb_per_s < BW_LOPSIDED_RATIO * down->gb_per_s   ? up
           : down->gb_per_s < BW_LOPSIDED_RATIO * up->gb_per_s ? down
                                                               : NULL;
}

/* The two-way row, if both directions together moved less than the slower does alone. */
static const bw_result *weak_together(const bw_testimony *t) {
    const bw_result *up = t->up.fastest_copy, *down = t->down.fastest_copy, *both = t->two_way;
    return up && down && both && bw_is_low(both) &&
                   both->gb_per_s < BW_TWO_WAY_RATIO * fmin(up->gb_per_s, down->gb_per_s)
               ? both
               : NULL;
}

static void judge_limits(inquiry *q) {
    const bw_direction_testimony *ways[] = {&q->t.up, &q->t.down};
    if (q->t.loaded && q->shortfall.kind == BW_HELD_BACK)
        conclude(q, BW_LIMITED, BW_LINK_BELOW_CAPABILITY, q->shortfall.reason, q->shortfall.advice);
    if (found(q, BW_CONFIDENTIAL))
        conclude(q, BW_LIMITED, BW_CONFIDENTIAL, "confidential computing encrypts every transfer",
                 NULL);
    if (found(q, BW_REMOTE_NUMA))
        conclude(q, BW_LIMITED, BW_REMOTE_NUMA, "its memory was on a remote NUMA node",
                 "Give the job CPUs and memory on the card's node.");
    for (size_t i = 0; i < BW_COUNT(ways); i++)
        if (!is_proven(q, ways[i]) && share(q, ways[i]->slowest_copy) < BW_HEALTHY_SHARE)
            conclude(q, BW_LIMITED, BW_SLOW, reach_text(q, ways[i], ways[i]->slowest_copy), NULL);
    if (found(q, BW_UNSTEADY))
        conclude(q, BW_LIMITED, BW_UNSTEADY, "its rate fell under lasting load",
                 "Check the cooling.");
    if (weak_together(&q->t))
        conclude(q, BW_LIMITED, BW_LOPSIDED, "both ways at once move less than one way alone",
                 NULL);
}

static void judge_sound_card(inquiry *q) {
    const bw_result *up = weakest(&q->t.up), *down = weakest(&q->t.down), *weak = weak_side(&q->t);
    const char *reason =
        share(q, up) >= BW_HEALTHY_SHARE && share(q, down) >= BW_HEALTHY_SHARE
            ? bw_format(q->arena, "uploads reach %.0f%% of the link, and downloads %.0f%%",
                        100 * share(q, up), 100 * share(q, down))
            : "both directions meet --min";
    if (weak)
        reason = bw_format(q->arena, "%s; %s are the weak side", reason,
                           weak->direction == BW_H2D ? "uploads" : "downloads");
    conclude(q, BW_HEALTHY, weak ? BW_LOPSIDED : BW_NO_FINDING, reason, NULL);
    if (found(q, BW_LINK_ERRORS))
        conclude(q, BW_HEALTHY, BW_LINK_ERRORS, NULL, NULL);
}

static bw_health judge_card(bw_arena *arena, const bw_run *run, const bw_device_record *card) {
    inquiry q = {.arena = arena,
                 .run = run,
                 .link = bw_real_link(card),
                 .t = bw_gather_testimony(run, card)};
    /* --link stands in for a limit that is not sure, and never for one that is. */
    const bw_link *measure =
        !bw_limit_is_sure(q.link) && bw_known(card->link.limit_gb_per_s) ? &card->link : q.link;
    q.limit_gb_per_s = measure->limit_gb_per_s;
    q.sure = bw_limit_is_sure(measure);
    q.shortfall = bw_link_shortfall(arena, q.link, width_expected(run, q.link));
    judge_failures(&q);
    judge_link(&q);
    judge_crawl(&q, &q.t.up);
    judge_crawl(&q, &q.t.down);
    judge_spoilt_evidence(&q);
    judge_missing_evidence(&q, &q.t.up);
    judge_missing_evidence(&q, &q.t.down);
    judge_limits(&q);
    judge_sound_card(&q);
    return q.health;
}

void bw_judge_health(bw_arena *arena, bw_run *run) {
    BW_EACH (card, run->devices) {
        if (!bw_leads_card(run, card))
            continue;
        bw_health health = bw_is_gpu(card) ? judge_card(arena, run, card) : (bw_health){0};
        BW_EACH (device, run->devices)
            if (bw_same_card(device, card))
                device->health = health;
    }
}

static void mark(bw_arena *arena, bw_run *run, const bw_result *row, const char *message) {
    bw_result *own = &run->results.items[row - run->results.items];
    bw_add_finding(arena, own, BW_LOPSIDED, "%s", message);
    bw_order_findings(own);
}

void bw_mark_lopsided(bw_arena *arena, bw_run *run) {
    BW_EACH (card, run->devices) {
        if (!bw_leads_card(run, card) || !bw_is_gpu(card))
            continue;
        bw_testimony t = bw_gather_testimony(run, card);
        const bw_result *side = weak_side(&t), *both = weak_together(&t);
        bool up = side == t.up.fastest_copy;
        if (side)
            mark(
                arena, run, side,
                bw_format(
                    arena,
                    "%s are the weak side, at %s GB/s against %s. Both directions have the same lanes, so the host is the likely limit: %s.",
                    up ? "Uploads" : "Downloads", bw_rate_text(arena, side->gb_per_s),
                    bw_rate_text(arena, (up ? t.down : t.up).fastest_copy->gb_per_s),
                    up ? "how soon its memory answers reads" : "how fast its memory takes writes"));
        if (both)
            mark(
                arena, run, both,
                "Both ways at once move less than one way alone, though each direction has its own lanes. The host's memory or bridge is the likely limit; do not overlap uploads with downloads here.");
    }
}
