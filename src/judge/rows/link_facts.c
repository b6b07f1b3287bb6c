#include "judge/rows/link_facts.h"

#include "link/path.h"
#include "model/gpu_models.h"

#include <stdlib.h>
#include <string.h>

/* 0 when unknown. */
static unsigned long vendor(const bw_hop *hop) {
    return hop->id ? strtoul(hop->id, NULL, 16) : 0;
}

static unsigned long product(const bw_hop *hop) {
    const char *colon = hop->id ? strchr(hop->id, ':') : NULL;
    return colon ? strtoul(colon + 1, NULL, 16) : 0;
}

static bool is_own_switch(const bw_hop *bridge, const bw_hop *gpu) {
    return bw_is_own_switch((unsigned)vendor(bridge), (unsigned)product(bridge),
                            (unsigned)vendor(gpu));
}

/* The hop that has the GPU's connector: the GPU, or a switch that its maker put in front of it. */
static const bw_hop *connector(const bw_link *link) {
    const bw_hop *gpu = &link->hops.items[link->hops.count - 1];
    bool own_switch =
        link->hops.count >= 3 && is_own_switch(gpu - 1, gpu) && is_own_switch(gpu - 2, gpu);
    return own_switch ? gpu - 2 : gpu;
}

static uint64_t port_model(const bw_hop *port) {
    bw_pcie most = bw_pcie_state(port->max_generation, port->max_width);
    return vendor(port) ? (uint64_t)vendor(port) << 48 | (uint64_t)product(port) << 32 |
                              (uint64_t)most.generation << 16 | (uint64_t)most.width
                        : 0;
}

static bw_chassis kind_of_chassis(int64_t type) {
    /* Portable, laptop, notebook, hand-held, all-in-one, sub-notebook, tablet, convertible and
     * detachable; the desktops and towers; embedded, mini and stick PCs; servers, racks and blades.
     */
    static const bw_chassis kinds[] = {
        [8] = BW_BUILT_IN,  [9] = BW_BUILT_IN,  [10] = BW_BUILT_IN, [11] = BW_BUILT_IN,
        [13] = BW_BUILT_IN, [14] = BW_BUILT_IN, [30] = BW_BUILT_IN, [31] = BW_BUILT_IN,
        [32] = BW_BUILT_IN, [3] = BW_DESKTOP,   [4] = BW_DESKTOP,   [5] = BW_DESKTOP,
        [6] = BW_DESKTOP,   [7] = BW_DESKTOP,   [15] = BW_DESKTOP,  [16] = BW_DESKTOP,
        [24] = BW_DESKTOP,  [34] = BW_MINI_PC,  [35] = BW_MINI_PC,  [36] = BW_MINI_PC,
        [17] = BW_SERVER,   [23] = BW_SERVER,   [25] = BW_SERVER,   [28] = BW_SERVER,
        [29] = BW_SERVER};
    return type > 0 && type < (int64_t)BW_COUNT(kinds) ? kinds[type] : BW_OTHER_CHASSIS;
}

/* AMD's, ASMedia's and Intel's switches are chipsets; servers have Broadcom's and Microchip's. */
static bw_position position_below(const bw_link *link, const bw_hop *port) {
    if (port + 1 >= connector(link))
        return BW_AT_SLOT;
    unsigned long maker = vendor(port + 1);
    bool chipset =
        maker == BW_VENDOR_AMD_HOST || maker == BW_VENDOR_ASMEDIA || maker == BW_VENDOR_INTEL;
    return chipset                       ? BW_ABOVE_CHIPSET
           : maker == BW_VENDOR_MELLANOX ? BW_ABOVE_NETWORK_CARD
                                         : BW_ABOVE_SWITCH;
}

static void find_segments(bw_arena *arena, const bw_link *link, bw_link_facts *facts) {
    if (!link->hops.count && !link->upper_bound)
        BW_PUSH(arena, facts->segments,
                ((bw_segment){facts->now, bw_pcie_state(link->path_generation, link->path_width),
                              BW_AT_SLOT, link->limited_by, 0}));
    for (size_t end = link->hops.count; end >= 2; end -= 2) {
        const bw_hop *port = &link->hops.items[end - 2], *below = port + 1;
        if (port->left_out || below->left_out || port >= connector(link))
            continue;
        BW_PUSH(arena, facts->segments,
                ((bw_segment){bw_pcie_state(port->generation, port->width),
                              bw_pcie_state(BW_MIN(port->max_generation, below->max_generation),
                                            BW_MIN(port->max_width, below->max_width)),
                              position_below(link, port), port->address, port_model(port)}));
    }
}

static bw_pcie at_most(bw_pcie link, bw_pcie most) {
    return (bw_pcie){BW_MIN(link.generation, most.generation), BW_MIN(link.width, most.width)};
}

/* A board that is wired with less than its chip claims has nothing more to train. Behind a tunnel,
 * a link only has to keep up with the tunnel. */
static void apply_known_limits(const bw_link *link, bw_link_facts *facts) {
    static const bw_pcie tunnel = {3, 4};
    const char *id = link->hops.count ? link->hops.items[link->hops.count - 1].id : NULL;
    bw_gpu_model model = bw_find_model(bw_or(id, ""));
    bw_pcie wired = {model.wired_generation, model.wired_width};
    facts->sxm = model.sxm;
    if (wired.width)
        facts->card = at_most(facts->card, wired);
    BW_EACH (segment, facts->segments) {
        if (wired.width)
            segment->both = at_most(segment->both, wired);
        if (facts->tunnel)
            segment->both = at_most(segment->both, tunnel);
    }
}

bw_link_facts bw_find_link_facts(bw_arena *arena, const bw_link *link,
                                 bw_installation installation) {
    if (!link)
        return (bw_link_facts){.limit_gb_per_s = NAN};
    bool alone = link->hops.count == 1;
    bw_link_facts facts = {.limit_gb_per_s = link->limit_gb_per_s,
                           .certainty = !bw_known(link->limit_gb_per_s) ? BW_NO_LIMIT
                                        : link->upper_bound || alone    ? BW_UPPER_BOUND
                                                                        : BW_VISIBLE_LIMIT,
                           .expected = installation.expected,
                           .absent = link->kind == BW_LINK_SHARED || link->kind == BW_LINK_FABRIC,
                           .c2c = link->kind == BW_LINK_C2C,
                           .given = link->source == BW_FROM_OPTION,
                           .guest = link->guest || (alone && link->source == BW_FROM_SYSFS),
                           .port_hidden = alone,
                           .has_switch = link->hops.count > 2,
                           .now = bw_pcie_state(link->generation, link->width),
                           .card = bw_pcie_state(link->card_generation, link->card_width),
                           .limiting_port = link->limited_by};
    BW_EACH (hop, link->hops) {
        facts.guest |= hop->left_out == BW_HOP_EMULATED;
        facts.tunnel |= hop->left_out == BW_HOP_TUNNEL;
        if (bw_is(hop->address, link->limited_by))
            facts.limiting_position = position_below(link, hop);
    }
    /* A hypervisor makes up its chassis, and a GPU in an enclosure is no part of the computer. */
    facts.chassis =
        facts.guest || facts.tunnel ? BW_OTHER_CHASSIS : kind_of_chassis(installation.chassis);
    find_segments(arena, link, &facts);
    apply_known_limits(link, &facts);
    return facts;
}
