/* The GPUs' health and the machine, in words. */
#include "judge/health/checks.h"
#include "judge/health/facts.h"
#include "judge/health/paths.h"
#include "judge/rows/cost.h"
#include "judge/rows/shortfall.h"
#include "report/page/page.h"

static const char *unloaded_link_text(bw_arena *arena, const bw_run *run, const bw_link *link) {
    if (!link->kind)
        return NULL;
    bw_link_facts facts =
        bw_find_link_facts(arena, link, (bw_installation){.chassis = run->system.chassis});
    const char *remark =
        bw_may_idle(link)
            ? bw_format(arena, "It may be idle, and is capable of %s under load.",
                        bw_pcie_text(arena, BW_MAX(link->path_generation, link->generation),
                                     BW_MAX(link->path_width, link->width)))
            : bw_shortfall_text(arena, bw_link_shortfall(arena, &facts));
    return bw_format(arena, "Its link is %s.%s%s", bw_link_text(arena, link, false),
                     remark ? " " : "", bw_or(remark, ""));
}

bw_card_lines bw_list_cards(bw_arena *arena, const bw_run *run) {
    bw_card_lines lines = {0};
    BW_EACH (each, run->cards) {
        const bw_device_record *card = each->first;
        const bw_health *health = &card->health;
        bw_tone tone = health->state == BW_FAULTY    ? BW_ALARM
                       : health->state == BW_HEALTHY ? BW_NEUTRAL
                                                     : BW_WARNING;
        if (health->state)
            BW_PUSH(arena, lines,
                    ((bw_card_line){bw_card_label(arena, card), BW_NAME(health, state),
                                    health->reason, health->advice,
                                    health->state == BW_FAULTY ? bw_place_text(arena, card) : NULL,
                                    tone, bw_slot_cost(arena, run, card)}));
    }
    BW_EACH (gpu, run->unseen)
        BW_PUSH(arena, lines,
                ((bw_card_line){bw_format(arena, "GPU %s (%s)", bw_or(gpu->id, "?"), gpu->pci),
                                gpu->hidden ? "ignored" : "unseen", gpu->reason, NULL, NULL,
                                gpu->hidden ? BW_NEUTRAL : BW_ALARM,
                                unloaded_link_text(arena, run, &gpu->link)}));
    return lines;
}

void bw_count_states(const bw_run *run, size_t states[BW_HEALTHY + 1]) {
    BW_EACH (card, run->cards)
        states[card->first->health.state]++;
}

const char *bw_states_text(bw_arena *arena, const size_t states[BW_HEALTHY + 1]) {
    bw_texts counts = {0};
    for (bw_state state = BW_FAULTY; state <= BW_HEALTHY; state++)
        if (states[state]) {
            const char *noun = counts.count ? "" : states[state] == 1 ? "GPU " : "GPUs ";
            BW_PUSH(arena, counts,
                    bw_format(arena, "%zu %s%s", states[state], noun, BW_WORD(state, state)));
        }
    return counts.count ? bw_join(arena, &counts, ", ") : "no GPU";
}

static const char *one_card_text(bw_arena *arena, const bw_health *health, bool linked) {
    static const char *const openings[] = {[BW_FAULTY] = "The GPU or its link is faulty",
                                           [BW_UNPROVEN] = "The link's health is unproven",
                                           [BW_LIMITED] = "The link is healthy, but limited"};
    if (health->state == BW_HEALTHY)
        return linked ? "The link is healthy." : "The GPU is healthy.";
    return bw_format(arena, "%s: %s.%s%s", openings[health->state], health->reason,
                     health->advice && health->state == BW_UNPROVEN ? " " : "",
                     health->state == BW_UNPROVEN ? bw_or(health->advice, "") : "");
}

const char *bw_health_summary(bw_arena *arena, const bw_run *run) {
    size_t states[BW_HEALTHY + 1] = {0}, gpus = bw_count_gpus(run), missing = 0;
    bw_count_states(run, states);
    BW_EACH (gpu, run->unseen)
        missing += bw_is_missing(run, gpu) || !gpus;
    const char *lost = missing
                           ? bw_format(arena, "%zu GPU%s in this machine could not be measured. ",
                                       missing, bw_plural(missing))
                           : "";
    if (!gpus)
        return run->results.count
                   ? bw_format(
                         arena,
                         "%sThis is a CPU with no link, so these are copies within the host's memory.",
                         lost)
               : missing ? "No backend lists this machine's GPUs."
                         : NULL;
    if (bw_count_spared(run) == gpus && !states[BW_FAULTY] && !missing)
        return gpus == 1 ? "The GPU is in use, so it was skipped."
                         : "The GPUs are in use, so they were skipped.";
    if (missing || (gpus > 1 && states[BW_HEALTHY] < gpus))
        return bw_format(arena, "%s%s.", lost, bw_states_text(arena, states));
    if (states[BW_HEALTHY] == gpus &&
        (run->failures.count || !run->complete || bw_count_odd_pairs(arena, run)))
        return NULL; /* that is the news, and the GPUs' lines have the rest */
    BW_EACH (card, run->devices)
        if (gpus == 1 && card->health.state)
            return one_card_text(arena, &card->health, card->link.kind != BW_LINK_SHARED);
    return "The links are healthy.";
}

const char *bw_footer(bw_arena *arena, const bw_run *run) {
    const bw_system *system = &run->system;
    bw_texts facts = {0};
    BW_PUSH(arena, facts, bw_format(arena, "bwtest %s", bw_or(run->version, "of unknown version")));
    BW_EACH (device, run->devices)
        if (device->driver_version)
            bw_add_once(arena, &facts, bw_format(arena, "driver %s", device->driver_version));
    if (system->kernel)
        BW_PUSH(arena, facts, system->kernel);
    if (system->cpu)
        BW_PUSH(arena, facts, system->cpu);
    if (system->hypervisor)
        BW_PUSH(arena, facts, bw_format(arena, "hypervisor %s", system->hypervisor));
    if (system->iommu)
        BW_PUSH(arena, facts,
                bw_format(arena, "IOMMU %s",
                          bw_word_name(&bw_setting_words, system->iommu, system->foreign.iommu)));
    return bw_join(arena, &facts, "; ");
}
