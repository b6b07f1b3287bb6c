#include "judge/shortfall.h"

#include "link/pcie.h"

#include <inttypes.h>
#include <string.h>

static bool has_hop_left_out(const bw_link *link, const char *why) {
    BW_EACH (hop, link->hops)
        if (bw_is(hop->left_out, why))
            return true;
    return false;
}

bool bw_link_in_guest(const bw_link *link) {
    return link->guest || has_hop_left_out(link, BW_HOP_EMULATED) ||
           (link->hops.count == 1 && bw_is(link->source, "sysfs"));
}

bool bw_limit_is_sure(const bw_link *link) {
    return bw_known(link->limit_gb_per_s) && !link->upper_bound && link->hops.count != 1;
}

const char *bw_signal_advice(const bw_link *link) {
    if (link && bw_link_in_guest(link))
        return "This is a virtual machine, so pass that on to whoever runs its host.";
    if (link && has_hop_left_out(link, BW_HOP_TUNNEL))
        return "Try a shorter or certified Thunderbolt cable, and another port.";
    if (link && link->hops.count > 2)
        return "Check the connectors, risers and cables all along its path.";
    return "Reseat the card, and check any riser or cable.";
}

static bool same_vendor(const bw_hop *a, const bw_hop *b) {
    return a->id && b->id && strncmp(a->id, b->id, 4) == 0;
}

/* The hop that has the card's connector: the GPU, or the switch that its maker put in front of it.
 */
static const bw_hop *connector(const bw_link *link) {
    const bw_hop *gpu = &link->hops.items[link->hops.count - 1];
    return link->hops.count >= 3 && same_vendor(gpu, gpu - 1) && same_vendor(gpu, gpu - 2) ? gpu - 2
                                                                                           : gpu;
}

/* AMD's, ASMedia's and Intel's switches are chipsets; servers have Broadcom's and Microchip's. */
static bool is_chipset(const bw_hop *hop) {
    return hop->id && (strncmp(hop->id, "1022", 4) == 0 || strncmp(hop->id, "1b21", 4) == 0 ||
                       strncmp(hop->id, "8086", 4) == 0);
}

/* One link of the path. */
typedef struct {
    int64_t generation, width, both_generation, both_width;
    const char *port;
    bool above, chipset; /* it lies above the card's own link; it is a chipset's uplink */
} segment;

static segment segment_below(const bw_link *link, const bw_hop *port) {
    const bw_hop *below = port + 1;
    bool above = below < connector(link);
    return (segment){port->generation,
                     port->width,
                     BW_MIN(port->max_generation, below->max_generation),
                     BW_MIN(port->max_width, below->max_width),
                     port->address,
                     above,
                     above && is_chipset(below)};
}

static bw_shortfall training_loss(bw_arena *arena, const bw_link *link, segment s,
                                  bool width_expected) {
    bool guest = bw_link_in_guest(link);
    bool narrow = s.width < s.both_width && !width_expected && !guest && !s.chipset;
    if (s.width < 1 || (!narrow && s.generation >= s.both_generation))
        return (bw_shortfall){0};
    const char *advice =
        narrow
            ? "Lanes were lost in training: reseat the card, check any riser, and see whether the slot shares its lanes. If the board wires no more, say so with --expect-link."
            : "It trained to a lower speed: check the firmware's PCIe speed, power saving and any riser.";
    if (s.above)
        advice = bw_format(
            arena,
            "That is the link below %s, above the card's own, so check the switch's cable or board, and the firmware's settings.",
            s.port);
    return (bw_shortfall){
        narrow ? BW_LOST_LANES : BW_LOST_SPEED,
        bw_format(arena, "%sruns at %s, and both ends can do %s%" PRId64,
                  s.above ? "has an uplink that " : "", bw_pcie_text(arena, s.generation, s.width),
                  narrow ? "x" : "Gen", narrow ? s.both_width : s.both_generation),
        guest ? bw_signal_advice(link) : advice};
}

/* Of any link whose two ends are both believed. */
static bw_shortfall worst_loss(bw_arena *arena, const bw_link *link, bool width_expected) {
    bw_shortfall worst = {0};
    if (!link->hops.count && !link->upper_bound)
        return training_loss(arena, link,
                             (segment){link->generation, link->width, link->path_generation,
                                       link->path_width, link->limited_by, false, false},
                             width_expected);
    for (size_t end = link->hops.count; end >= 2; end -= 2) {
        const bw_hop *port = &link->hops.items[end - 2];
        if (port->left_out || port[1].left_out || port >= connector(link))
            continue;
        bw_shortfall loss = training_loss(arena, link, segment_below(link, port), width_expected);
        worst = loss.kind > worst.kind ? loss : worst;
    }
    return worst;
}

static bw_shortfall held_back(bw_arena *arena, const bw_link *link, const char *by,
                              const char *advice) {
    return (bw_shortfall){BW_HELD_BACK,
                          bw_format(arena, "runs at %s %s, and the card can do %s",
                                    bw_pcie_text(arena, link->generation, link->width), by,
                                    bw_pcie_text(arena, link->card_generation, link->card_width)),
                          advice};
}

bw_shortfall bw_link_shortfall(bw_arena *arena, const bw_link *link, bool width_expected) {
    bool tunnel = has_hop_left_out(link, BW_HOP_TUNNEL);
    bw_shortfall loss = tunnel ? (bw_shortfall){0} : worst_loss(arena, link, width_expected);
    if (loss.kind ||
        !(link->limit_gb_per_s < bw_pcie_gb_per_s(link->card_generation, link->card_width)))
        return loss;
    if (tunnel)
        return held_back(arena, link, "over Thunderbolt or USB4",
                         "The tunnel carries no more; only a slot in the computer would.");
    if (bw_link_in_guest(link))
        return held_back(arena, link, "in a virtual machine",
                         "The host's side is hidden, and may offer no more; ask whoever runs it.");
    if (link->hops.count == 1)
        return held_back(arena, link, "in a slot that cannot be seen",
                         "Whether the slot offers more shows only where sysfs has the whole path.");
    BW_EACH (hop, link->hops) {
        if (!bw_is(hop->address, link->limited_by) || hop + 1 >= connector(link))
            continue;
        return held_back(
            arena, link,
            is_chipset(hop + 1) ? "behind a chipset's uplink" : "behind a switch's uplink",
            bw_format(
                arena,
                "The limit is at %s, above the card's own link; move the card to a slot that is wired to the processor.",
                hop->address));
    }
    return held_back(
        arena, link, link->width < link->card_width ? "in a narrower slot" : "in an older slot",
        bw_format(
            arena,
            "Nothing is broken: the port at %s offers no more. For more, move the card to a faster or wider slot, or check the firmware's slot settings.",
            bw_or(link->limited_by, "its slot")));
}

const char *bw_shortfall_text(bw_arena *arena, const bw_link *link) {
    bw_shortfall shortfall = bw_link_shortfall(arena, link, false);
    return shortfall.kind ? bw_format(arena, "It %s. %s", shortfall.reason, shortfall.advice)
                          : NULL;
}
