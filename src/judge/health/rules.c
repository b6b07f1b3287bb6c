#include "judge/health/rules.h"

#include "judge/health/bandwidth.h"
#include "judge/health/path_rules.h"
#include "judge/health/xids.h"
#include "judge/rows/lopsided.h"
#include "judge/rows/shortfall.h"
#include "judge/thresholds.h"

#include <inttypes.h>

/* What a rule says. It holds if it gives a reason. */
typedef struct {
    const char *reason, *advice;
    bw_finding_id cause; /* if it is not the one in the table */
    const char *problem; /* likewise */
} ruling;

#define RULE(name)                                                                                 \
    static ruling name(__attribute__((unused)) bw_arena *arena, const bw_card_facts *card)
#define SAY(holds, ...) ((holds) ? (ruling){.reason = __VA_ARGS__} : (ruling){0})

static const char add_check[] = "Add --check to measure that.",
                  give_minimum[] =
                      "If you know the bandwidth that it should reach, pass that as --min.";

static bool knows_limit(const bw_card_facts *card) {
    return card->certainty == BW_VISIBLE_LIMIT || bw_link_is_verified(card);
}

/* The weaker of the directions whose grade lies in this range, or NULL. */
static const bw_direction_facts *weaker(const bw_card_facts *card, bw_grade from, bw_grade to) {
    bw_grade up = bw_grade_of(card, &card->up), down = bw_grade_of(card, &card->down);
    bool up_fits = up >= from && up <= to, down_fits = down >= from && down <= to;
    if (!up_fits)
        return down_fits ? &card->down : NULL;
    if (!down_fits)
        return &card->up;
    bool down_is_weaker =
        bw_percent(bw_share_of(card, &card->down)) < bw_percent(bw_share_of(card, &card->up));
    return down_is_weaker ? &card->down : &card->up;
}

static const char *reach_text(bw_arena *arena, const bw_card_facts *card,
                              const bw_direction_facts *direction) {
    return bw_format(arena, "%s reach %.0f%% of %s", direction->name,
                     bw_percent(bw_share_of(card, direction)),
                     knows_limit(card) ? "the link" : "the link's upper bound");
}

/* An idle link drops to its lowest speed, and some to fewer lanes, so only a loaded one counts. */
static bw_shortfall shortfall(bw_arena *arena, const bw_card_facts *card) {
    return card->loaded ? bw_link_shortfall(arena, &card->link) : (bw_shortfall){0};
}

/* The direction whose bandwidth shows a fault of the link, if nothing else uses the GPU; or NULL.
 */
static const bw_direction_facts *too_slow(const bw_card_facts *card) {
    bool both = bw_grade_of(card, &card->up) >= BW_UNDER_HALF &&
                bw_grade_of(card, &card->down) >= BW_UNDER_HALF && !bw_link_is_verified(card);
    if (!knows_limit(card))
        return NULL;
    return weaker(card, both ? BW_UNDER_HALF : BW_UNDER_A_THIRD, BW_UNDER_A_THIRD);
}

RULE(corruption) {
    return SAY(card->corruption.cause,
               bw_format(arena, "data corruption in the test '%s'", card->corruption.row),
               .advice = "Look for ECC and PCIe errors in `dmesg`, and test the memory.");
}

RULE(hardware_xid) {
    bw_xid event = card->xid;
    return SAY(
        event.xid,
        bw_format(arena, "Xid %" PRId64 "%s: %s", event.xid,
                  event.watts < 0 ? "" : bw_format(arena, " at %" PRId64 " W", event.watts),
                  bw_xid_meaning(event.xid)),
        .problem = bw_format(arena, "Xid %" PRId64, event.xid),
        .advice =
            "Save the output of `dmesg` and `nvidia-bug-report.sh`. Check the GPU's power and cooling.");
}

RULE(ecc_error) {
    return SAY(card->uncorrected_ecc_errors > 0, "its memory had an uncorrectable ECC error",
               .advice = "Reset the GPU with `nvidia-smi -r`. Return it if the error comes back.");
}

RULE(failed) {
    bw_finding_id cause = card->failure.cause;
    const char *what = cause == BW_HUNG      ? "hung"
                       : cause == BW_CRASHED ? "crashed its driver"
                                             : "gave a device error";
    return SAY(cause, bw_format(arena, "%s in the test '%s'", what, card->failure.row),
               "Look for Xids and PCIe errors in `dmesg`.", cause, what);
}

RULE(downtrained) {
    bw_shortfall loss = shortfall(arena, card);
    return SAY(loss.state == BW_FAULTY, loss.reason, .advice = loss.advice,
               .problem =
                   bw_format(arena, "downtrained to %s",
                             bw_pcie_text(arena, card->link.now.generation, card->link.now.width)));
}

RULE(below_expected_link) {
    bw_pcie now = card->link.now, expected = card->link.expected;
    return SAY(card->loaded && now.width &&
                   (now.width < expected.width || now.generation < expected.generation),
               bw_format(arena, "the link runs at %s, and %s is expected",
                         bw_pcie_text(arena, now.generation, now.width),
                         bw_pcie_text(arena, expected.generation, expected.width)));
}

RULE(retrained) {
    return SAY(card->retrained, "its link retrained under load",
               .advice = bw_signal_advice(&card->link));
}

RULE(soak_collapsed) {
    return SAY(card->kept_share < BW_COLLAPSE_RATIO && !card->busy,
               bw_format(arena, "its bandwidth fell to %.0f%% under load, and stayed there",
                         bw_percent(card->kept_share)));
}

static ruling too_many_errors(bw_arena *arena, const char *link, double errors, double bytes,
                              const char *advice) {
    double per_terabyte = errors / bytes * 1e12;
    return SAY(
        errors >= BW_FAULTY_LEAST_ERRORS && bytes > 0 && per_terabyte > BW_FAULTY_ERRORS_PER_TB,
        bw_format(arena, "%s errors rose by %.0f (%.0f per terabyte)", link, errors, per_terabyte),
        .advice = advice);
}

RULE(many_link_errors) {
    return too_many_errors(arena, "link", card->link_errors, card->link_bytes,
                           bw_signal_advice(&card->link));
}

static const char nvlink_advice[] =
    "Find the link with `nvidia-smi nvlink -s` and `nvidia-smi nvlink -e`. Reset the GPU, and if that does not help, check its NVLink bridge or SXM module.";

RULE(many_nvlink_errors) {
    if (card->nvlinks.recoveries > 0)
        return SAY(true, "an NVLink failed and was retrained", .advice = nvlink_advice);
    return too_many_errors(arena, "NVLink", card->nvlinks.replays, card->nvlinks.bytes,
                           nvlink_advice);
}

/* A GPU with none up may simply have no bridge. */
RULE(nvlinks_down) {
    const bw_nvlink_facts *links = &card->nvlinks;
    if (links->expected && !links->up)
        return SAY(true, "no NVLink is up, on a board with NVSwitch",
                   .advice = bw_fabric_advice(links->fabric));
    return SAY(links->up && links->up < links->sibling_up,
               bw_format(arena, "has %d NVLinks up, and an identical GPU has %d", links->up,
                         links->sibling_up),
               .advice = nvlink_advice);
}

RULE(fewer_nvlinks_than_built) {
    const bw_nvlink_facts *links = &card->nvlinks;
    return SAY(links->up < links->built_with,
               bw_format(arena, "has %d NVLinks up, and its model has %d on this board", links->up,
                         links->built_with),
               .advice = nvlink_advice);
}

RULE(bridge_half_seated) {
    const bw_nvlink_facts *links = &card->nvlinks;
    return SAY(links->per_bridge && links->up % links->per_bridge,
               bw_format(arena, "has %d NVLink%s up, and an NVLink bridge carries %d", links->up,
                         bw_plural((size_t)links->up), links->per_bridge),
               .advice = "Reseat the NVLink bridge on both cards.");
}

static ruling bad_path(const bw_card_facts *card, bw_state state) {
    const bw_path_health *path = card->path;
    return SAY(path && path->state == state, path->reason, path->advice,
               path->causes.count ? path->causes.items[0] : BW_NO_FINDING, path->brief.problem);
}

RULE(faulty_path) {
    return bad_path(card, BW_FAULTY);
}

RULE(limited_path) {
    return bad_path(card, BW_LIMITED);
}

RULE(spared) {
    return SAY(card->spared, bw_format(arena, "%s, so it was skipped", card->spared));
}

RULE(link_too_slow) {
    const bw_direction_facts *direction = too_slow(card);
    return SAY(
        direction && !card->graphics, reach_text(arena, card, direction),
        .advice = bw_format(
            arena,
            "Check whether the IOMMU translates (boot with iommu=pt), and look for other work on the host's memory. If there is neither, the link is at fault. %s",
            bw_signal_advice(&card->link)));
}

RULE(cut_short) {
    return SAY(card->cut_short.reason, card->cut_short.reason, .cause = card->cut_short.cause);
}

RULE(another_process) {
    const bw_direction_facts *direction = weaker(card, BW_DISTURBED, BW_DISTURBED);
    return SAY(direction,
               bw_format(arena, "%s beside another process", reach_text(arena, card, direction)),
               .advice = "Measure again when that process has ended.");
}

RULE(graphics_processes) {
    const bw_direction_facts *direction = too_slow(card);
    return SAY(direction && card->graphics,
               bw_format(arena, "%s beside graphics processes", reach_text(arena, card, direction)),
               .advice = "Close games, videos and browsers, or measure from a text console.");
}

RULE(invalid_result) {
    return SAY(card->invalid_result.cause,
               bw_format(arena, "the test '%s' gave an invalid result", card->invalid_result.row),
               .cause = card->invalid_result.cause);
}

RULE(link_hidden) {
    return SAY(card->link.given, "--link hid the real link",
               .advice = "Measure again without --link.");
}

static ruling missing_proof(bw_arena *arena, const bw_card_facts *card,
                            const bw_direction_facts *direction) {
    const bw_obstacle *obstacle = &card->no_copy;
    if (bw_grade_of(card, direction) != BW_UNMEASURED)
        return (ruling){0};
    if (!(direction->fastest_copy_gb_per_s > 0) && obstacle->reason)
        return SAY(true, obstacle->reason, obstacle->unsupported ? "Try another runtime." : NULL,
                   obstacle->cause);
    if (direction->best_gb_per_s > 0 && card->certainty == BW_NO_LIMIT)
        return SAY(true, "there is no known limit to compare its bandwidth with",
                   .advice = give_minimum);
    if (direction->best_copy_test)
        return SAY(true,
                   bw_format(arena,
                             "the %s test does not measure each direction of the link by itself",
                             bw_or(BW_WORD(test, direction->best_copy_test), "chosen")),
                   .advice = add_check);
    return SAY(true,
               bw_format(arena, "no large pinned copy to the %s was measured",
                         direction == &card->up ? "device" : "host"),
               .advice = add_check);
}

RULE(uploads_unproven) {
    return missing_proof(arena, card, &card->up);
}

RULE(downloads_unproven) {
    return missing_proof(arena, card, &card->down);
}

/* A hidden hop of half the width would give the same bandwidths, unless they are known to lie
 * elsewhere.
 */
RULE(under_upper_bound) {
    const bw_direction_facts *direction = weaker(card, BW_BOTTLENECKED, BW_UNDER_A_THIRD);
    bool explained =
        card->confidential || (card->link.tunnel && !weaker(card, BW_DISTURBED, BW_UNDER_A_THIRD));
    return SAY(direction && !knows_limit(card) && !explained, reach_text(arena, card, direction),
               .advice = give_minimum);
}

RULE(held_back) {
    bw_shortfall loss = shortfall(arena, card);
    return SAY(loss.state == BW_LIMITED, loss.reason, .advice = loss.advice);
}

RULE(confidential) {
    return SAY(card->confidential, "confidential computing encrypts every transfer");
}

RULE(remote_memory) {
    return SAY(card->remote_memory, "its memory was on a remote NUMA node",
               .advice = "Give the job CPUs and memory on the GPU's node.");
}

RULE(other_bottleneck) {
    const bw_direction_facts *direction = weaker(card, BW_BOTTLENECKED, BW_BOTTLENECKED);
    bw_finding_id bottleneck = direction ? bw_known_bottleneck(card, direction) : BW_NO_FINDING;
    if (bottleneck == BW_LINK_BELOW_CAPABILITY)
        return SAY(true, "the link runs over Thunderbolt or USB4", "The tunnel is the bottleneck.",
                   bottleneck);
    if (bottleneck == BW_HOST_BOUND &&
        !direction->fair) /* a copy by a kernel is time-sliced with that process */
        return SAY(
            true, bw_format(arena, "%s beside another process", reach_text(arena, card, direction)),
            "The link is healthy. To get its bandwidth, measure again when that process has ended.",
            BW_DEVICE_BUSY);
    return SAY(bottleneck == BW_HOST_BOUND,
               bw_format(arena, "%s, and the host's memory is the limit",
                         reach_text(arena, card, direction)),
               .advice = "Look for other work on the host, and for memory channels with no DIMM.");
}

RULE(one_direction_slow) {
    const bw_direction_facts *direction = weaker(card, BW_UNDER_HALF, BW_UNDER_A_THIRD);
    return SAY(
        direction, reach_text(arena, card, direction),
        .advice =
            "The link is healthy, so look for other work on the host, and at its IOMMU and memory.");
}

RULE(unsteady) {
    return SAY(card->unsteady, "its bandwidth fell under sustained load",
               .advice = "Check the cooling.");
}

RULE(weak_bidirectionally) {
    return SAY(bw_is_weak_bidirectionally(card),
               "bidirectional bandwidth is lower than that of one direction alone");
}

static const char *proof_text(bw_arena *arena, const bw_card_facts *card) {
    double up = bw_share_of(card, &card->up), down = bw_share_of(card, &card->down);
    if (card->link.absent)
        return "its data verified, and it has no link to the host";
    if (bw_meets_minimum(card) && !(fmin(up, down) > BW_HEALTHY_SHARE))
        return "both directions meet --min";
    if (card->certainty == BW_NO_LIMIT)
        return "its data verified, and the driver gives no limit for NVLink-C2C";
    const char *text = bw_format(arena, "uploads reach %.0f%% of the link, and downloads %.0f%%",
                                 bw_percent(up), bw_percent(down));
    if (fmin(up, down) >= BW_USUAL_SHARE)
        return text;
    if (card->neighbour_share < BW_USUAL_SHARE)
        return bw_format(arena, "%s; the host is the limit", text);
    return bw_format(arena, "%s; other GPUs in this host are faster (%.0f%%)", text,
                     bw_percent(card->neighbour_share));
}

RULE(healthy) {
    const bw_direction_facts *weak = bw_weak_side(card);
    const char *proof = proof_text(arena, card);
    if (card->passing_xid.xid)
        proof = bw_format(arena, "%s; Xid %" PRId64 ", %s, needs no recovery", proof,
                          card->passing_xid.xid, bw_xid_meaning(card->passing_xid.xid));
    if (card->nvlinks.replays > 0)
        proof = bw_format(arena, "%s; NVLink errors rose by %.0f", proof, card->nvlinks.replays);
    return SAY(true, weak ? bw_format(arena, "%s; %s are the slower direction", proof, weak->name)
                          : proof);
}

RULE(below_usual) {
    double least =
        fmin(bw_share_of(card, &card->up), card->link.c2c ? NAN : bw_share_of(card, &card->down));
    return SAY(least > BW_HEALTHY_SHARE && least < BW_USUAL_SHARE, "the host is the limit");
}

RULE(weak_side) {
    return SAY(bw_weak_side(card), "one direction is far below the other");
}

RULE(few_link_errors) {
    return SAY(card->link_errors > 0 || card->nvlinks.replays > 0, "link errors rose");
}

#define RESET "reset; replace if it recurs"

/* The first rule that holds gives the state and the reason. Later ones only add their causes. A
 * fault with no action of its own is one of the PCIe link. */
static const struct {
    bw_state state;
    bw_finding_id cause;
    ruling (*apply)(bw_arena *arena, const bw_card_facts *card);
    bw_brief brief;
    enum { OF_GPU, OF_TEST, OF_PATH } subject; /* what a later run must repeat to clear it */
} rules[] = {
    {BW_FAULTY, BW_DATA_MISMATCH, .apply = corruption,
     .brief = {"data corruption", "reseat; replace if it recurs"}, .subject = OF_TEST},
    {BW_FAULTY, BW_XID, .apply = hardware_xid,
     .brief = {NULL, "power-cycle; replace if it recurs"}},
    {BW_FAULTY, BW_ECC_ERROR, .apply = ecc_error, .brief = {"uncorrectable ECC error", RESET}},
    {BW_FAULTY, BW_DEVICE_ERROR, .apply = failed, .brief = {NULL, RESET}, .subject = OF_TEST},
    {BW_FAULTY, BW_LINK_BELOW_CAPABILITY, .apply = downtrained},
    {BW_FAULTY, BW_LINK_BELOW_CAPABILITY, .apply = below_expected_link,
     .brief = {.problem = "link below --expect-link"}},
    {BW_FAULTY, BW_LINK_RETRAINED, .apply = retrained, .brief = {.problem = "link retrained"}},
    {BW_FAULTY, BW_UNSTEADY, .apply = soak_collapsed,
     .brief = {"bandwidth collapsed", "check the cooling"}, .subject = OF_TEST},
    {BW_FAULTY, BW_LINK_ERRORS, .apply = many_link_errors,
     .brief = {.problem = "PCIe link errors"}},
    {BW_FAULTY, BW_LINK_ERRORS, .apply = many_nvlink_errors, .brief = {"NVLink errors", RESET}},
    {BW_FAULTY, BW_NVLINK_DOWN, .apply = nvlinks_down,
     .brief = {"NVLinks down", "check Fabric Manager, then reset"}},
    {BW_FAULTY, BW_NVLINK_DOWN, .apply = fewer_nvlinks_than_built,
     .brief = {"NVLinks down", RESET}},
    {BW_FAULTY, BW_NVLINK_DOWN, .apply = bridge_half_seated,
     .brief = {"NVLinks down", "reseat the NVLink bridge"}},
    {BW_FAULTY, BW_SLOW, .apply = link_too_slow, .brief = {.problem = "low bandwidth"}},
    {BW_FAULTY, BW_NO_FINDING, .apply = faulty_path, .subject = OF_PATH},

    {BW_UNPROVEN, BW_DEVICE_BUSY, .apply = spared},
    {BW_UNPROVEN, BW_NO_FINDING, .apply = cut_short},
    {BW_UNPROVEN, BW_DEVICE_BUSY, .apply = another_process},
    {BW_UNPROVEN, BW_SLOW, .apply = graphics_processes},
    {BW_UNPROVEN, BW_EXCEEDS_LINK, .apply = invalid_result},
    {BW_UNPROVEN, BW_NO_FINDING, .apply = link_hidden},
    {BW_UNPROVEN, BW_NO_FINDING, .apply = uploads_unproven},
    {BW_UNPROVEN, BW_NO_FINDING, .apply = downloads_unproven},
    {BW_UNPROVEN, BW_SLOW, .apply = under_upper_bound},

    {BW_LIMITED, BW_LINK_BELOW_CAPABILITY, .apply = held_back},
    {BW_LIMITED, BW_CONFIDENTIAL, .apply = confidential},
    {BW_LIMITED, BW_REMOTE_NUMA, .apply = remote_memory},
    {BW_LIMITED, BW_HOST_BOUND, .apply = other_bottleneck},
    {BW_LIMITED, BW_NO_FINDING, .apply = limited_path, .subject = OF_PATH},
    {BW_LIMITED, BW_SLOW, .apply = one_direction_slow},
    {BW_LIMITED, BW_UNSTEADY, .apply = unsteady},
    {BW_LIMITED, BW_LOPSIDED, .apply = weak_bidirectionally},

    {BW_HEALTHY, BW_NO_FINDING, .apply = healthy},
    {BW_HEALTHY, BW_SLOW, .apply = below_usual},
    {BW_HEALTHY, BW_LOPSIDED, .apply = weak_side},
    {BW_HEALTHY, BW_LINK_ERRORS, .apply = few_link_errors},
};

bw_health bw_apply_rules(bw_arena *arena, const bw_card_facts *card) {
    bw_arena scratch = {0};
    bw_health health = {0};
    bw_finding_id causes[BW_COUNT(rules)] = {0};
    bw_word_set all = 0, own_faults = 0;
    size_t deciding = 0;
    for (size_t i = 0; i < BW_COUNT(rules); i++) {
        ruling found = rules[i].apply(health.state ? &scratch : arena, card);
        if (!found.reason)
            continue;
        causes[i] = found.cause ? found.cause : rules[i].cause;
        all |= BW_BIT(causes[i]);
        if (rules[i].state == BW_FAULTY && rules[i].subject == OF_GPU)
            own_faults |= BW_BIT(causes[i]);
        if (health.state)
            continue;
        deciding = i;
        bool of_path = rules[i].subject == OF_PATH;
        const char *usual_action = of_path && rules[i].state == BW_FAULTY
                                       ? card->path->brief.action
                                       : bw_link_action(&card->link);
        health = (bw_health){.state = rules[i].state,
                             .reason = bw_format(arena, "%s", found.reason),
                             .advice = found.advice,
                             .brief = {bw_or(found.problem, rules[i].brief.problem),
                                       bw_or(rules[i].brief.action, usual_action)},
                             .of_path = of_path};
    }
    for (size_t i = 0; i < BW_COUNT(rules); i++)
        if (causes[i] && (i == deciding || !bw_finding_explained(causes[i], all)) &&
            !bw_has_cause(&health.causes, causes[i]))
            BW_PUSH(arena, health.causes, causes[i]);
    health.own_faults = own_faults;
    bw_arena_free(&scratch);
    return health;
}
