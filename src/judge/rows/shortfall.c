#include "judge/rows/shortfall.h"

#include "judge/thresholds.h"

const char *bw_signal_advice(const bw_link_facts *link) {
    if (link->guest)
        return "This is a virtual machine, so pass that on to whoever runs its host.";
    if (link->tunnel)
        return "Try a shorter or certified Thunderbolt cable, and another port.";
    if (link->chassis == BW_BUILT_IN || link->c2c)
        return "Update the firmware, and have the computer serviced if this goes on.";
    if (link->has_switch)
        return "Check the connectors, risers and cables all along its path.";
    return "Check any riser or cable, and the card's power; then reseat the card.";
}

#define RARE_ERRORS " Only a soak, such as --check --duration=10m, finds rare errors."

/* What one link of the path lost in training. */
typedef struct {
    const bw_segment *segment; /* NULL if none lost anything */
    bool narrow;
    double kept_share;
} loss;

/* A guest sees no wires, and chipsets report more lanes on their uplinks than boards give them. */
static loss worst_loss(const bw_link_facts *link) {
    loss worst = {.kept_share = 1};
    BW_EACH (s, link->segments) {
        bool narrow = s->now.width < s->both.width && !link->guest &&
                      s->position != BW_ABOVE_CHIPSET && link->chassis != BW_BUILT_IN &&
                      !(link->expected.width && link->now.width >= link->expected.width);
        double kept = bw_pcie_limit(s->now) /
                      bw_pcie_gb_per_s(s->both.generation, narrow ? s->both.width : s->now.width);
        if (kept < worst.kept_share && !link->tunnel)
            worst = (loss){s, narrow, kept};
    }
    return worst;
}

/* The likeliest cause stands first. */
static const char *training_advice(bw_arena *arena, const bw_link_facts *link, loss lost) {
    if (link->guest)
        return bw_signal_advice(link);
    if (link->chassis == BW_BUILT_IN)
        return "Power saving usually holds it down: plug the computer in, and choose its performance mode.";
    if (lost.segment->position != BW_AT_SLOT)
        return bw_format(
            arena,
            "That is the link below %s, above the card's own, so check the firmware's settings, and the switch's cable or board.",
            lost.segment->port);
    if (!lost.narrow)
        return "The firmware may cap the slot's speed, or power saving may hold it down. If neither does, the signal is poor, so try it without any riser.";
    if (link->chassis == BW_MINI_PC)
        return "Small computers often wire fewer lanes, or share them with an M.2 drive, so see the manual and the firmware's settings. If the card is on a cable, check its contact.";
    return "The slot may share its lanes with another slot or an M.2 drive, which the board's manual tells, or a firmware setting may split them. If neither does, the contact is poor: check any riser, and reseat the card.";
}

static bw_shortfall downtrained(bw_arena *arena, const bw_link_facts *link, loss lost) {
    const bw_segment *s = lost.segment;
    const char *now = bw_pcie_text(arena, s->now.generation, s->now.width);
    const char *advice = training_advice(arena, link, lost);
    bool home = link->chassis == BW_DESKTOP || link->chassis == BW_MINI_PC;
    if (lost.narrow && link->wider_sibling)
        return (bw_shortfall){BW_FAULTY,
                              bw_format(arena, "runs at %s, narrower than the identical %s", now,
                                        link->wider_sibling),
                              advice};
    bool limited = link->chassis == BW_BUILT_IN || (home && lost.kept_share >= BW_HALF_LINK_RATIO);
    bool slow = s->now.generation < s->both.generation;
    return (bw_shortfall){
        limited ? BW_LIMITED : BW_FAULTY,
        bw_format(arena, "%sruns at %s, and both ends can do %s",
                  s->position != BW_AT_SLOT ? "has an uplink that " : "", now,
                  lost.narrow && slow ? bw_pcie_text(arena, s->both.generation, s->both.width)
                  : lost.narrow       ? bw_format(arena, "x%d", s->both.width)
                                      : bw_format(arena, "Gen%d", s->both.generation)),
        limited ? advice
                : bw_format(arena, "%s If the link is meant to be so, say that with --expect-link.",
                            advice)};
}

static bw_shortfall below_card(bw_arena *arena, const bw_link_facts *link, const char *where,
                               const char *advice) {
    return (bw_shortfall){link->chassis == BW_BUILT_IN ? BW_HEALTHY : BW_LIMITED,
                          bw_format(arena, "runs at %s %s, and the card can do %s",
                                    bw_pcie_text(arena, link->now.generation, link->now.width),
                                    where,
                                    bw_pcie_text(arena, link->card.generation, link->card.width)),
                          advice};
}

/* The link trained as well as it can, and the machine offers less than the card can do. */
static bw_shortfall held_back(bw_arena *arena, const bw_link_facts *link) {
    bool narrower = link->now.width < link->card.width, movable = link->chassis != BW_MINI_PC;
    if (link->chassis == BW_BUILT_IN)
        return below_card(arena, link, "as this computer is built", "Nothing is wrong with that.");
    if (link->tunnel)
        return below_card(arena, link, "over Thunderbolt or USB4",
                          "The tunnel carries no more." RARE_ERRORS);
    if (link->guest)
        return below_card(arena, link, "in a virtual machine",
                          "The host's side is hidden, and may offer no more; ask whoever runs it.");
    if (link->port_hidden)
        return below_card(
            arena, link, "in a slot whose own speed and width are not known",
            "sysfs does not show the port above the card here, so it is not known whether the slot could give more.");
    if (link->limiting_position == BW_ABOVE_NETWORK_CARD)
        return below_card(
            arena, link, "behind a network card's own switch",
            "The board is built so: the card has its full link to the network, and the processor's port offers no more.");
    if (link->limiting_position != BW_AT_SLOT)
        return below_card(
            arena, link,
            link->limiting_position == BW_ABOVE_CHIPSET ? "behind a chipset's uplink"
                                                        : "behind a switch's uplink",
            bw_format(
                arena,
                "The link trained as well as it can, and its limit is at %s, above the card's own link.%s" RARE_ERRORS,
                link->limiting_port,
                movable ? " For more, move the card to a slot that is wired to the processor."
                        : ""));
    return below_card(
        arena, link, narrower ? "in a narrower slot" : "in an older slot",
        bw_format(
            arena,
            "The link trained as well as it can: the port at %s offers no more.%s" RARE_ERRORS,
            bw_or(link->limiting_port, "its slot"),
            !narrower
                ? " Unless the firmware caps its speed, only a newer board and processor give more."
            : movable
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
    return link->limit_gb_per_s < bw_pcie_limit(link->card) ? held_back(arena, link)
                                                            : (bw_shortfall){0};
}

const char *bw_shortfall_text(bw_arena *arena, bw_shortfall shortfall) {
    return shortfall.state ? bw_format(arena, "It %s. %s", shortfall.reason, shortfall.advice)
                           : NULL;
}
