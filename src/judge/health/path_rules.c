#include "judge/health/path_rules.h"

#include "judge/rows/verdict.h"
#include "judge/thresholds.h"
#include "util/statistics.h"

#include <inttypes.h>

static const char bar_advice[] =
    "The receiving GPU has a small BAR; turn on Resizable BAR and Above 4G Decoding in the BIOS.";

/* A narrow link explains a low bandwidth, and nothing else. */
static bool is_narrowed(const bw_path_facts *path) {
    return path->uplink && path->gb_per_s >= BW_FAULTY_SHARE * path->narrowest_gb_per_s &&
           !path->missing && !path->corruption && !path->failure;
}

const char *bw_fabric_advice(bw_fabric_state state) {
    if (state == BW_FABRIC_NOT_STARTED || state == BW_FABRIC_IN_PROGRESS)
        return "The GPU has not joined the NVLink fabric: the Fabric Manager is not running, or the GPU is in no active partition. Check `systemctl status nvidia-fabricmanager`.";
    if (state == BW_FABRIC_FAILED)
        return "The GPU failed to join the NVLink fabric. Read /var/log/fabricmanager.log, and then reset the GPU.";
    return "Check the Fabric Manager with `systemctl status nvidia-fabricmanager`, and read its log. Then reset the GPU.";
}

static bw_fabric_state worse_fabric(const bw_path_facts *path) {
    bw_fabric_state from = path->from->platform.fabric;
    return from && from != BW_FABRIC_COMPLETED ? from : path->to->platform.fabric;
}

/* The setting that fits a bad path, and the way round it. */
static const char *advice_on(bw_arena *arena, const bw_path_facts *path) {
    bw_texts sentences = {0};
    if (path->missing && path->on_fabric)
        return bw_fabric_advice(worse_fabric(path));
    if (path->kind == BW_OVER_NVLINK)
        return "Look for a link that is down with `nvidia-smi nvlink -s`. If the board has NVSwitch, read the Fabric Manager's log.";
    if (is_narrowed(path))
        BW_PUSH(
            arena, sentences,
            bw_format(
                arena,
                "The traffic crosses the narrow uplink at %s. Check that switch's cable or board.",
                path->uplink));
    if (path->only_its_bar)
        BW_PUSH(arena, sentences, bar_advice);
    if (path->iommu_translates)
        BW_PUSH(arena, sentences,
                "The IOMMU translates peer traffic; boot with iommu=pt, or turn it off.");
    if (path->acs_redirects)
        BW_PUSH(arena, sentences, "ACS redirects peer traffic; turn it off on the switches.");
    if (path->small_bar && !path->only_its_bar)
        BW_PUSH(arena, sentences, bar_advice);
    if (!sentences.count)
        BW_PUSH(
            arena, sentences,
            path->guest
                ? "The host's IOMMU or ACS settings are the usual cause, so ask its operator."
            : path->settings_known
                ? "The IOMMU and ACS are not the cause, so the CPU or a PCIe switch may be. See `nvidia-smi topo -m`."
                : "The IOMMU or ACS is the usual cause; run as root to check both.");
    if (!path->missing)
        BW_PUSH(arena, sentences,
                "Until then, copy through the host. For NCCL, set NCCL_P2P_DISABLE=1.");
    return bw_join(arena, &sentences, " ");
}

static const char *setting_text(const bw_path_facts *path) {
    return path->kind == BW_OVER_NVLINK || path->on_fabric ? ""
           : is_narrowed(path)                             ? "; an uplink is narrow"
           : path->only_its_bar                            ? "; its BAR is small"
           : path->iommu_translates                        ? "; the IOMMU translates"
           : path->acs_redirects                           ? "; ACS redirects"
                                                           : "";
}

/* A fault must show against paths that are of the same kind, and have the same limit. */
static bool is_like_for_like(const bw_path_facts *path, const bw_path_facts *other) {
    if (path->missing)
        return (other->missing || other->copied) &&
               (!path->kind || !other->kind || path->kind == other->kind);
    bool same_limit = bw_known(path->limit_gb_per_s) ? path->limit_gb_per_s == other->limit_gb_per_s
                                                     : !bw_known(other->limit_gb_per_s);
    return path->gb_per_s > 0 && other->gb_per_s > 0 && other->kind == path->kind && same_limit;
}

/* The bandwidths of the comparable paths that are fine where this one is missing or under half;
 * none unless those are most. */
static bw_reals better_paths(bw_arena *arena, const bw_paths *all, const bw_path_facts *path) {
    bw_comparable others = bw_find_comparable(arena, all, path);
    double count[2] = {0}, better[2] = {0};
    bw_reals rates = {0};
    for (int shared = 0; shared < 2; shared++) {
        BW_EACH (other, others.sharing[shared]) {
            if (!is_like_for_like(path, *other))
                continue;
            count[shared]++;
            if (path->missing ? (*other)->missing
                              : path->gb_per_s >= BW_HEALTHY_SHARE * (*other)->gb_per_s)
                continue;
            better[shared]++;
            BW_PUSH(arena, rates, (*other)->gb_per_s);
        }
    }
    int first = count[0] > 0 ? 0 : 1;
    bool most = better[first] >= BW_ODD_PAIR_MAJORITY * count[first] &&
                2 * (double)rates.count > count[0] + count[1];
    return most ? rates : (bw_reals){0};
}

/* A rule holds if it returns the words that follow "GPU 1 to GPU 2". */
#define RULE(name)                                                                                 \
    static const char *name(__attribute__((unused)) bw_arena *arena,                               \
                            __attribute__((unused)) const bw_paths *all,                           \
                            const bw_path_facts *path)

RULE(corruption) {
    return path->corruption ? "corrupts or loses data" : NULL;
}

RULE(hung) {
    return path->failure == BW_HUNG ? "hangs" : NULL;
}

RULE(crashed) {
    return path->failure == BW_CRASHED ? "crashes the driver" : NULL;
}

RULE(failed) {
    return path->failure ? "gives a device error" : NULL;
}

RULE(below_the_others) {
    bw_reals better = better_paths(arena, all, path);
    if (!better.count)
        return NULL;
    return path->missing ? "has no peer access, though comparable pairs do"
                         : bw_format(arena, "reaches %.0f%% of the other pairs' bandwidth",
                                     bw_percent(path->gb_per_s / bw_median(&better)));
}

RULE(fabric_not_formed) {
    return path->missing && path->on_fabric
               ? "has no peer access, though both have NVLinks up to a switch"
               : NULL;
}

RULE(below_its_limit) {
    double share = path->gb_per_s / path->limit_gb_per_s;
    bool short_way = path->kind == BW_OVER_NVLINK || path->one_switch;
    return short_way && share > 0 && share < BW_FAULTY_SHARE
               ? bw_format(arena, "reaches %.0f%% of its limit", bw_percent(share))
               : NULL;
}

/* CPUs are slow between sockets, and a VM's host may send peer traffic the long way. */
RULE(far_below_the_host) {
    double share = path->gb_per_s / fmin(path->limit_gb_per_s, path->narrowest_gb_per_s);
    bool near = path->same_node && !path->guest && bw_known(path->limit_gb_per_s);
    return near && share < BW_FAULTY_PATH_SHARE &&
                   path->relay_gb_per_s > BW_THROUGH_HOST_GAIN * path->gb_per_s
               ? bw_format(arena, "reaches %.0f%% of its limit, and %s GB/s through the host",
                           bw_percent(share), bw_rate_text(arena, path->relay_gb_per_s))
               : NULL;
}

RULE(below_the_host) {
    return path->relay_gb_per_s > BW_THROUGH_HOST_GAIN * path->gb_per_s
               ? bw_format(arena, "reaches %s GB/s directly, and %s GB/s through the host",
                           bw_rate_text(arena, path->gb_per_s),
                           bw_rate_text(arena, path->relay_gb_per_s))
               : NULL;
}

RULE(healthy) {
    if (!path->copied)
        return NULL;
    return path->gb_per_s > 0
               ? bw_format(arena, "reaches %s GB/s", bw_rate_text(arena, path->gb_per_s))
               : "copies data correctly";
}

/* The first rule that holds decides. */
static const struct {
    bw_state state;
    bw_finding_id cause;
    const char *(*apply)(bw_arena *arena, const bw_paths *all, const bw_path_facts *path);
    const char *problem; /* in a few words */
} rules[] = {
    {BW_FAULTY, BW_DATA_MISMATCH, corruption, "P2P data corruption"},
    {BW_FAULTY, BW_HUNG, hung, "P2P hang"},
    {BW_FAULTY, BW_CRASHED, crashed, "P2P crash"},
    {BW_FAULTY, BW_DEVICE_ERROR, failed, "P2P device error"},
    {BW_FAULTY, BW_ODD_PAIR, below_the_others, "slow P2P"},
    {BW_FAULTY, BW_ODD_PAIR, fabric_not_formed, NULL},
    {BW_FAULTY, BW_SLOW, below_its_limit, "slow P2P"},
    {BW_FAULTY, BW_SLOW, far_below_the_host, "slow P2P"},
    {BW_LIMITED, BW_SLOW, below_the_host, NULL},
    {BW_HEALTHY, BW_NO_FINDING, healthy, NULL},
};

static const char *action_on(const bw_path_facts *path) {
    if (path->missing && path->on_fabric)
        return "check Fabric Manager, then reset";
    return path->kind == BW_OVER_NVLINK ? "check the NVLinks, then reset"
                                        : "check IOMMU, ACS and switches";
}

bw_path_health bw_apply_path_rules(bw_arena *arena, const bw_paths *all,
                                   const bw_path_facts *path) {
    bw_arena scratch = {0};
    bw_path_health health = {.from = path->from->card, .to = path->to->card};
    for (size_t i = 0; i < BW_COUNT(rules) && !health.state; i++) {
        const char *words = rules[i].apply(&scratch, all, path);
        if (!words)
            continue;
        health.state = rules[i].state;
        health.reason =
            bw_format(arena, "P2P from GPU %" PRId64 " to GPU %" PRId64 " %s%s", health.from,
                      health.to, words, rules[i].cause ? setting_text(path) : "");
        health.advice = rules[i].cause ? advice_on(arena, path) : NULL;
        health.brief =
            (bw_brief){path->missing ? "no peer access" : rules[i].problem, action_on(path)};
        if (path->kind != BW_OVER_NVLINK && !path->on_fabric)
            health.culprit = is_narrowed(path)    ? path->below_uplink
                             : path->only_its_bar ? path->to
                                                  : NULL;
        if (rules[i].cause)
            BW_PUSH(arena, health.causes, rules[i].cause);
    }
    bw_arena_free(&scratch);
    return health;
}

const char *bw_oddity_of(bw_arena *arena, const bw_paths *pairs, const bw_path_facts *pair) {
    bw_comparable all = bw_find_comparable(arena, pairs, pair);
    int shared = all.sharing[0].count ? 0 : 1;
    double direct = 0, faster = 0;
    bw_reals rates = {0};
    BW_EACH (other, all.sharing[shared]) {
        direct += !(*other)->missing;
        if ((*other)->row->path != pair->row->path)
            continue;
        faster += pair->gb_per_s < BW_ODD_PAIR_RATIO * (*other)->gb_per_s;
        BW_PUSH(arena, rates, (*other)->gb_per_s);
    }
    if (pair->missing && direct > 0 &&
        direct >= BW_ODD_PAIR_MAJORITY * (double)all.sharing[shared].count)
        return bw_format(
            arena,
            "The copy to %s goes through the host, though comparable pairs have peer access. %s",
            pair->row->peer, advice_on(arena, pair));
    if (faster > 0 && bw_is_large(pair->row) &&
        faster >= BW_ODD_PAIR_MAJORITY * (double)rates.count)
        return bw_format(arena,
                         "The bandwidth to %s is %s GB/s, and comparable pairs reach %s GB/s. %s",
                         pair->row->peer, bw_rate_text(arena, pair->gb_per_s),
                         bw_rate_text(arena, bw_median(&rates)), advice_on(arena, pair));
    return NULL;
}
