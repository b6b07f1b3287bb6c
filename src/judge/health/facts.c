#include "judge/health/facts.h"

#include "judge/health/xids.h"
#include "judge/rows/verdict.h"
#include "judge/thresholds.h"
#include "link/topology.h"
#include "model/gpu_models.h"

#include <inttypes.h>

typedef struct {
    bw_arena *arena;
    const bw_run *run;
    const bw_device_record *card;
    bw_card_facts facts;
} search;

static bool is_card(const search *s, const char *id) {
    return bw_same_card(bw_find_device(s->run, id), s->card);
}

static bw_incident incident(const search *s, bw_finding_id cause, const bw_result *row) {
    return (bw_incident){cause, bw_row_name(s->arena, row)};
}

static void take_rate(bw_card_facts *facts, const bw_result *row, bool is_part) {
    bool pinned = row->memory == BW_PINNED && row->method == BW_BY_COPY;
    if (!bw_usable(row) || !row->verified || !bw_crosses_link(row) || !bw_is_large(row))
        return;
    const bw_result **fastest = &facts->copies[row->direction];
    bool alone = pinned && !is_part && row->test == BW_TEST_BANDWIDTH && !row->variant;
    if (alone && (!*fastest || row->gb_per_s > (*fastest)->gb_per_s))
        *fastest = row;
    if (row->direction == BW_BIDIR) {
        facts->bidirectional_gb_per_s = *fastest && bw_is_low(*fastest) ? (*fastest)->gb_per_s : 0;
        return;
    }
    bw_direction_facts *direction = row->direction == BW_H2D ? &facts->up : &facts->down;
    if (bw_link_gb_per_s(row) > direction->best_gb_per_s) {
        direction->best_gb_per_s = bw_link_gb_per_s(row);
        direction->best_copy_test = pinned ? row->test : BW_NO_TEST;
    }
    if (!alone)
        return;
    direction->fastest_copy_gb_per_s =
        fmax(direction->fastest_copy_gb_per_s, bw_link_gb_per_s(row));
    direction->fair |= !bw_find_finding(row, BW_DEVICE_BUSY);
    direction->cached_gb_per_s = fmax(direction->cached_gb_per_s, row->cached_gb_per_s);
    direction->host_bound |= bw_is_host_bound(row);
    if (direction->slowest_copy_gb_per_s == 0 || row->gb_per_s < direction->slowest_copy_gb_per_s)
        direction->slowest_copy_gb_per_s = row->gb_per_s;
}

/* The best of the last points, which are more than one and last for some seconds. */
static double final_gb_per_s(const bw_result *row) {
    const bw_point *last = &row->series.items[row->series.count - 1], *point = last;
    double best = last->gb_per_s;
    while (point > row->series.items &&
           (point == last || round(last->seconds - point[-1].seconds) < BW_LEAST_LASTING_SECONDS))
        best = fmax(best, (--point)->gb_per_s);
    return best;
}

static void take_soak(search *s, const bw_result *row) {
    double level = 0;
    if (row->wrong_transfers > 0)
        s->facts.corruption = incident(s, BW_DATA_MISMATCH, row);
    BW_EACH (point, row->series)
        level = fmax(level, point->gb_per_s);
    if (bw_find_finding(row, BW_UNSTEADY))
        s->facts.kept_share = final_gb_per_s(row) / level;
}

static void take_obstacle(bw_card_facts *facts, const bw_result *row) {
    bool cut = bw_find_finding(row, BW_CUT_SHORT), busy = bw_find_finding(row, BW_DEVICE_BUSY);
    bw_obstacle obstacle = {bw_or(row->reason, "no reason is given"),
                            cut    ? BW_CUT_SHORT
                            : busy ? BW_DEVICE_BUSY
                                   : BW_NO_FINDING,
                            row->verdict == BW_SKIPPED};
    if (bw_is_pinned_copy(row))
        facts->no_copy = obstacle;
    if ((cut || (row->test == BW_TEST_SOAK && row->verdict == BW_ERROR)) &&
        !facts->cut_short.reason)
        facts->cut_short = obstacle;
}

static bw_incident invalid_result(const search *s, const bw_result *row) {
    return incident(s,
                    !row->verified                         ? BW_DATA_MISMATCH
                    : bw_find_finding(row, BW_NOT_ON_LINK) ? BW_NOT_ON_LINK
                                                           : BW_EXCEEDS_LINK,
                    row);
}

static void take_row(search *s, const bw_result *row, bool is_part) {
    bw_card_facts *facts = &s->facts;
    take_rate(facts, row, is_part);
    facts->retrained |= bw_find_finding(row, BW_LINK_RETRAINED) != NULL;
    facts->unsteady |= bw_find_finding(row, BW_UNSTEADY) != NULL;
    facts->busy |= bw_find_finding(row, BW_DEVICE_BUSY) != NULL;
    facts->confidential |= bw_find_finding(row, BW_CONFIDENTIAL) != NULL;
    facts->remote_memory |= bw_find_finding(row, BW_REMOTE_NUMA) != NULL;
    facts->graphics |= row->graphics_processes > 0;
    if (row->verdict == BW_SKIPPED || (row->verdict == BW_ERROR && !bw_failure_of(row)))
        take_obstacle(facts, row);
    if (bw_failure_of(row) && !facts->failure.cause)
        facts->failure = incident(s, bw_failure_of(row), row);
    if (row->series.count)
        take_soak(s, row);
    if (row->parts.count || !bw_known(row->gb_per_s))
        return;
    facts->loaded |= bw_crosses_link(row);
    if (row->verdict == BW_INVALID && row->verified && !bw_find_finding(row, BW_DATA_MISMATCH))
        facts->invalid_result = invalid_result(s, row);
    else if (row->verdict == BW_INVALID)
        facts->corruption = incident(s, BW_DATA_MISMATCH, row);
}

/* Files from before version 1.2 have no count of the traffic, so their samples stand in for it. */
static void estimate_traffic(search *s, const bw_result *row) {
    bool own = is_card(s, row->device) && bw_crosses_link(row);
    if (row->parts.count && !row->series.count) {
        BW_EACH (part, row->parts)
            estimate_traffic(s, part);
    } else if (own && (row->series.count || bw_known(row->gb_per_s))) {
        s->facts.link_errors += (double)BW_MAX(row->link_errors, 0);
        s->facts.link_bytes += row->series.count
                                   ? (double)BW_MAX(row->checked_bytes, 0)
                                   : (double)BW_MAX(row->bytes, 1) * (double)BW_MAX(row->batch, 1) *
                                         (double)BW_MAX(row->samples_gb_per_s.count, 1);
    }
}

static void take_traffic(search *s, const bw_result *row) {
    if (!row->link_traffic.count)
        estimate_traffic(s, row);
    BW_EACH (traffic, row->link_traffic) {
        if (!is_card(s, traffic->device))
            continue;
        s->facts.link_bytes += (double)BW_MAX(traffic->bytes, 0);
        s->facts.link_errors += (double)BW_MAX(traffic->link_errors, 0);
        s->facts.nvlinks.bytes += (double)BW_MAX(traffic->nvlink_bytes, 0);
    }
}

/* Whatever else goes wrong between two GPUs is their path's. */
static void take_peer_row(search *s, const bw_result *row) {
    bool involved = is_card(s, row->device) || (row->peer && is_card(s, row->peer));
    BW_EACH (part, row->parts)
        involved |= is_card(s, part->device) || is_card(s, part->peer);
    if (involved && row->verdict == BW_INVALID && row->verified)
        s->facts.invalid_result = invalid_result(s, row);
    if (involved && bw_find_finding(row, BW_CUT_SHORT))
        take_obstacle(&s->facts, row);
    s->facts.retrained |= is_card(s, row->device) && bw_find_finding(row, BW_LINK_RETRAINED);
}

static double rise(const bw_error_counters *counters, const char *name) {
    BW_EACH (counter, *counters)
        if (bw_is(counter->name, name) && counter->before >= 0 && counter->after > counter->before)
            return (double)(counter->after - counter->before);
    return 0;
}

static int count_up(const bw_nvlinks *links, bw_far_end far_end) {
    int count = 0;
    BW_EACH (link, *links)
        count += link->up && (!far_end || link->far_end == far_end);
    return count;
}

/* MIG and confidential computing turn a GPU's NVLinks off. */
static void take_nvlinks(search *s) {
    const bw_device_record *card = s->card;
    bw_nvlink_facts *facts = &s->facts.nvlinks;

    facts->replays = rise(&card->error_counters, BW_COUNTER_NVLINK_REPLAYS);
    facts->recoveries = rise(&card->error_counters, BW_COUNTER_NVLINK_RECOVERIES);
    if (!card->nvlinks.count || card->platform.mig || card->platform.confidential)
        return;
    bw_gpu_model model = bw_model_of(card);
    bool reaches_switch = false;
    facts->up = count_up(&card->nvlinks, BW_NO_FAR_END);
    BW_EACH (other, s->run->devices) {
        int up = bw_is(other->name, card->name) ? count_up(&other->nvlinks, BW_NO_FAR_END) : 0;
        if (!model.uneven_mesh || (size_t)up == other->nvlinks.count)
            facts->sibling_up = BW_MAX(facts->sibling_up, up);
        reaches_switch |= up && count_up(&other->nvlinks, BW_TO_SWITCH);
    }
    /* A VM on a healthy board may be given only a few links, or none. */
    bool in_vm = s->facts.link.guest || s->run->system.hypervisor;
    facts->expected =
        reaches_switch || s->run->system.nvswitches > 0 || (model.always_switched && !in_vm);
    facts->per_bridge = model.bridge_links;
    facts->built_with = facts->expected && !in_vm ? model.switch_links : 0;
    facts->fabric = card->platform.fabric;
}

bool bw_may_idle(const bw_link *link) {
    return link->generation <= 2 &&
           link->generation < BW_MAX(link->path_generation, link->card_generation);
}

/* Another process's bytes are unknown, so the most that the links could carry stands in for them.
 */
static void take_spared(search *s) {
    const bw_spared *spared = &s->card->spared;
    double bidirectional = 2e9 * fmax(spared->seconds, 0);
    s->facts.spared = spared->reason;
    s->facts.loaded |= !bw_may_idle(bw_real_link(s->card));
    s->facts.link_errors += (double)BW_MAX(spared->link_errors, 0);
    s->facts.link_bytes += bidirectional * fmax(s->facts.link.limit_gb_per_s, 0);
    s->facts.nvlinks.bytes += bidirectional * fmax(bw_nvlink_limit(&s->card->nvlinks, NULL), 0);
}

static void take_condition(search *s) {
    BW_EACH (event, s->card->xids) {
        bw_xid *kept = bw_xid_is_fault(*event) ? &s->facts.xid : &s->facts.passing_xid;
        if (!kept->xid && bw_xid_meaning(event->xid))
            *kept = *event;
    }
    s->facts.uncorrected_ecc_errors = rise(&s->card->ecc_counters, BW_COUNTER_ECC_UNCORRECTED);
    take_nvlinks(s);
    if (s->card->spared.reason)
        take_spared(s);
}

static const bw_segment *slot_of(const bw_link_facts *link) {
    const bw_segment *own = link->segments.items;
    return own && own->position == BW_AT_SLOT && own->port_model ? own : NULL;
}

static const char *find_wider_sibling(const search *s) {
    const bw_segment *own = slot_of(&s->facts.link);
    BW_EACH (other, s->run->devices) {
        if (!own || own->now.width >= own->both.width || !bw_is(other->name, s->card->name))
            continue;
        bw_link_facts link =
            bw_find_link_facts(s->arena, bw_real_link(other), (bw_installation){0});
        const bw_segment *slot = slot_of(&link);
        if (slot && slot->port_model == own->port_model && slot->now.width > own->now.width)
            return bw_format(s->arena, "GPU %" PRId64 " has x%d", other->card, slot->now.width);
    }
    return NULL;
}

/* The best share of its link that another GPU of the run reaches in its weaker direction. */
static double best_neighbour_share(const search *s) {
    double best = 0;
    BW_EACH (other, s->run->cards) {
        double shares[BW_D2H + 1] = {0};
        if (bw_same_card(other->first, s->card))
            continue;
        BW_EACH (row, s->run->results)
            if (bw_is_pinned_copy(row) && bw_usable(row) &&
                bw_row_of_card(s->run, row, other->first))
                shares[row->direction] =
                    fmax(shares[row->direction], row->gb_per_s / row->limit_gb_per_s);
        best = fmax(best, fmin(shares[BW_H2D], shares[BW_D2H]));
    }
    return best;
}

static void take_limits(search *s) {
    bw_card_facts *facts = &s->facts;
    const bw_expectations *expected = &s->run->expected;
    bw_installation installation = {s->run->system.chassis,
                                    bw_pcie_state(expected->generation, expected->width)};
    bw_link_facts given = bw_find_link_facts(s->arena, &s->card->link, installation);
    facts->link = bw_find_link_facts(s->arena, bw_real_link(s->card), installation);
    facts->link.wider_sibling = find_wider_sibling(s);
    /* --link stands in for a limit that is not sure, and never for a sure one of PCIe. */
    bool visible = facts->link.certainty == BW_VISIBLE_LIMIT && !facts->link.c2c;
    const bw_link_facts *measure =
        !visible && given.certainty != BW_NO_LIMIT ? &given : &facts->link;
    facts->limit_gb_per_s = measure->limit_gb_per_s;
    facts->certainty = measure->certainty;
    facts->min_gb_per_s = fmax(expected->min_gb_per_s, 0);
}

bw_card_facts bw_find_card_facts(bw_arena *arena, const bw_run *run, const bw_device_record *card) {
    search s = {
        arena, run, card, {.kept_share = 1, .up.name = "uploads", .down.name = "downloads"}};
    take_limits(&s);
    BW_EACH (row, run->results) {
        if (bw_deliberate(row) || row->memory == BW_BAR)
            continue;
        take_traffic(&s, row);
        if (row->peer || (row->test == BW_TEST_PEER && row->verdict != BW_ERROR)) {
            take_peer_row(&s, row);
            continue;
        }
        if (is_card(&s, row->device))
            take_row(&s, row, false);
        BW_EACH (part, row->parts)
            if (is_card(&s, part->device))
                take_row(&s, part, true);
    }
    take_condition(&s);
    if (fmin(s.facts.up.fastest_copy_gb_per_s, s.facts.down.fastest_copy_gb_per_s) <
        BW_USUAL_SHARE * s.facts.limit_gb_per_s)
        s.facts.neighbour_share = best_neighbour_share(&s);
    const bw_result *bidirectional = s.facts.copies[BW_BIDIR];
    if (bidirectional && bw_find_device(run, bidirectional->device)->copy_engines == 1)
        s.facts.bidirectional_gb_per_s = 0; /* the directions are serialized */
    BW_EACH (device, run->devices)
        if (device->unfinished && bw_same_card(device, card) && !s.facts.cut_short.reason)
            s.facts.cut_short = (bw_obstacle){device->unfinished, BW_CUT_SHORT, false};
    return s.facts;
}
