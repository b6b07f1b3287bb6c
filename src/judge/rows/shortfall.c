#include "judge/rows/shortfall.h"

#include "judge/thresholds.h"

#include <ctype.h>

const char *bw_signal_advice(const bw_link_facts *link) {
    if (link->guest)
        return "This is a virtual machine, so report this to the operator of its host.";
    if (link->tunnel)
        return "Try a shorter or certified Thunderbolt cable, and another port.";
    if (link->chassis == BW_BUILT_IN || link->c2c)
        return "Update the BIOS, and have the computer serviced if this continues.";
    if (link->sxm)
        return "Power-cycle the server. If this continues, have its vendor service the SXM module or the baseboard.";
    if (link->has_switch)
        return "Check the connectors, risers and cables all along its PCIe path.";
    return "Check any riser or cable, and the GPU's power; then reseat the card.";
}

#define RARE_ERRORS " To find rare errors, run `bwtest --check --duration=10m`."

/* What one link of the path lost in training. */
typedef struct {
    const bw_segment *segment; /* NULL if none lost anything */
    bool narrow;
    double kept_share;
} loss;

/* A VM sees no wires, and chipsets report more lanes on their uplinks than boards give them. */
static loss worst_loss(const bw_link_facts *link) {
    loss worst = {.kept_share = 1};
    BW_EACH (s, link->segments) {
        bool narrow = s->now.width < s->both.width && !link->guest &&
                      s->position != BW_ABOVE_CHIPSET && link->chassis != BW_BUILT_IN &&
                      !(link->expected.width && link->now.width >= link->expected.width);
        double kept = bw_pcie_limit(s->now) /
                      bw_pcie_gb_per_s(s->both.generation, narrow ? s->both.width : s->now.width);
        if (kept < worst.kept_share && (!link->tunnel || kept < BW_HALF_LINK_RATIO))
            worst = (loss){s, narrow, kept};
    }
    return worst;
}

const char *bw_link_action(const bw_link_facts *link) {
    const bw_segment *downtrained = worst_loss(link).segment;
    if (link->guest)
        return "report to the host's operator";
    if (link->tunnel)
        return "check the cable and enclosure";
    if (downtrained && downtrained->position != BW_AT_SLOT)
        return "check the PCIe switch's uplink";
    if (link->sxm || link->chassis == BW_BUILT_IN || link->c2c)
        return "power-cycle, then service";
    return "reseat the card and cables";
}

/* The likeliest cause stands first. */
static const char *training_advice(const bw_link_facts *link, loss lost) {
    if (link->guest)
        return bw_signal_advice(link);
    if (link->tunnel)
        return "Power-cycle the enclosure, and check for a driver or power-saving setting that caps the link's speed. Then reseat the card in the enclosure.";
    if (link->chassis == BW_BUILT_IN)
        return "Power saving is the usual cause. Plug the computer in, and choose its performance mode.";
    if (lost.segment->position != BW_AT_SLOT)
        return "Check the BIOS bifurcation setting, and the switch's cable or board.";
    if (link->sxm)
        return "Check the PCIe settings in the BIOS, and power-cycle the server. If the link stays downtrained, have its vendor service the SXM module or the baseboard.";
    if (link->chassis == BW_SERVER && lost.narrow)
        return "Check the slot's width in the server's manual, and the BIOS bifurcation setting. Then reseat the card and its PCIe cable or adapter board.";
    if (!lost.narrow)
        return "Check the slot's speed setting in the BIOS, and turn off power saving. If the link stays slow, its signal is poor, so try it without any riser.";
    if (link->chassis == BW_MINI_PC)
        return "Small computers often wire fewer lanes, or share them with an M.2 drive, so check the manual and the BIOS settings. If the GPU is on a cable, check that too.";
    return "Check the BIOS bifurcation setting, and look in the board's manual for another slot or an M.2 drive that shares these lanes. If there is none, check any riser and reseat the card.";
}

static const char *capability_text(bw_arena *arena, loss lost) {
    const bw_segment *s = lost.segment;
    if (!lost.narrow)
        return bw_format(arena, "Gen%d", s->both.generation);
    if (s->now.generation < s->both.generation)
        return bw_pcie_text(arena, s->both.generation, s->both.width);
    return bw_format(arena, "x%d", s->both.width);
}

static bw_shortfall downtrained(bw_arena *arena, const bw_link_facts *link, loss lost) {
    const bw_segment *s = lost.segment;
    const char *now = bw_pcie_text(arena, s->now.generation, s->now.width);
    const char *advice = training_advice(link, lost);
    if (lost.narrow && link->wider_sibling)
        return (bw_shortfall){BW_FAULTY,
                              bw_format(arena, "the link is downtrained (%s; the identical %s)",
                                        now, link->wider_sibling),
                              advice};
    const char *reason =
        bw_format(arena, "%s is downtrained (%s, capable of %s)",
                  s->position == BW_AT_SLOT ? "the link"
                                            : bw_format(arena, "the uplink from port %s", s->port),
                  now, capability_text(arena, lost));
    bool home = link->chassis == BW_DESKTOP || link->chassis == BW_MINI_PC;
    if (link->chassis == BW_BUILT_IN || (home && lost.kept_share >= BW_HALF_LINK_RATIO))
        return (bw_shortfall){BW_LIMITED, reason, advice};
    return (bw_shortfall){BW_FAULTY, reason,
                          bw_format(arena, "%s If %s is intended, pass --expect-link=gen%dx%d.",
                                    advice, now, link->now.generation, link->now.width)};
}

static bw_shortfall below_card(bw_arena *arena, const bw_link_facts *link, const char *where,
                               const char *advice) {
    return (bw_shortfall){link->chassis == BW_BUILT_IN ? BW_HEALTHY : BW_LIMITED,
                          bw_format(arena, "the link runs at %s %s, and the GPU is capable of %s",
                                    bw_pcie_text(arena, link->now.generation, link->now.width),
                                    where,
                                    bw_pcie_text(arena, link->card.generation, link->card.width)),
                          advice};
}

/* The link trained as well as it can, and the machine offers less than the GPU can do. */
static bw_shortfall held_back(bw_arena *arena, const bw_link_facts *link) {
    bool narrower = link->now.width < link->card.width, movable = link->chassis != BW_MINI_PC;
    if (link->chassis == BW_BUILT_IN)
        return below_card(arena, link, "as this computer is built", "Nothing is wrong with that.");
    if (link->tunnel)
        return below_card(arena, link, "over Thunderbolt or USB4",
                          "The tunnel is the bottleneck." RARE_ERRORS);
    if (link->guest)
        return below_card(
            arena, link, "in a virtual machine",
            "The host's side of the link is hidden, and may be the limit. Ask the operator of the host.");
    if (link->port_hidden)
        return below_card(
            arena, link, "in a slot whose own speed and width are not known",
            "sysfs does not show the port above the GPU here, so it is not known whether the slot could give more.");
    if (link->limiting_position == BW_ABOVE_NETWORK_CARD)
        return below_card(
            arena, link, "behind a NIC's built-in PCIe switch",
            "This is by design: the GPU has its full link to the NIC, and the CPU's root port is the limit.");
    if (link->limiting_position != BW_AT_SLOT)
        return below_card(
            arena, link,
            link->limiting_position == BW_ABOVE_CHIPSET ? "behind a chipset's uplink"
                                                        : "behind a switch's uplink",
            bw_format(
                arena,
                "The link is not downtrained. The limit is at %s, upstream of the GPU's own link.%s" RARE_ERRORS,
                link->limiting_port,
                movable && !link->sxm
                    ? " For more, move the card to a slot that is wired to the CPU."
                    : ""));
    return below_card(
        arena, link, narrower ? "in a narrower slot" : "in an older slot",
        bw_format(
            arena, "The link is not downtrained. The port at %s supports no more.%s" RARE_ERRORS,
            bw_or(link->limiting_port, "its slot"),
            !narrower ? " Unless the BIOS caps its speed, only a newer board and CPU give more."
            : movable && !link->sxm
                ? " It may share its lanes with another slot; if the board has a wider one, move the card there."
                : ""));
}

bw_shortfall bw_link_shortfall(bw_arena *arena, const bw_link_facts *link) {
    if (link->expected.width && link->now.width >= link->expected.width &&
        link->now.generation >= link->expected.generation)
        return (bw_shortfall){0};
    loss lost = worst_loss(link);
    if (lost.segment)
        return downtrained(arena, link, lost);
    /* A saved limit is rounded, so it cannot be compared with an exact one. */
    bool is_slower = bw_pcie_limit(link->now) < bw_pcie_limit(link->card);
    return is_slower ? held_back(arena, link) : (bw_shortfall){0};
}

const char *bw_shortfall_text(bw_arena *arena, bw_shortfall shortfall) {
    if (!shortfall.state)
        return NULL;
    return bw_format(arena, "%c%s. %s", toupper((unsigned char)*shortfall.reason),
                     shortfall.reason + 1, shortfall.advice);
}
