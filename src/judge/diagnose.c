/* Why a figure is low: each finding gives what was seen, the likely cause and what to try. */
#include "judge/thresholds.h"
#include "judge/verdict.h"
#include "link/pcie.h"
#include "util/system.h"

#include <inttypes.h>

const char *bw_link_shortfall(bw_arena *arena, const bw_link *link) {
    if (!(link->limit_gb_per_s < bw_pcie_gb_per_s(link->card_generation, link->card_width)))
        return NULL;
    const char *cause =
        "That port offers no more; move the card to a faster or wider slot, or check the firmware's slot settings.";
    if (link->width < link->path_width)
        cause =
            "Both ends have more lanes; reseat the card, check any riser, and see whether the slot shares its lanes.";
    else if (link->generation < link->path_generation)
        cause =
            "Both ends can go faster; check power saving, the firmware's PCIe speed and any riser.";
    return bw_format(arena,
                     "The card can do Gen%" PRId64 " x%" PRId64 " but runs at Gen%" PRId64
                     " x%" PRId64 ", limited by %s. %s",
                     link->card_generation, link->card_width, link->generation, link->width,
                     bw_or(link->limited_by, "its link"), cause);
}

void bw_diagnose(bw_arena *arena, bw_result *row, const bw_evidence *evidence) {
    const bw_link *link = evidence->link;
    const char *shortfall = link ? bw_link_shortfall(arena, link) : NULL;
    if (shortfall)
        bw_add_finding(arena, row, BW_LINK_BELOW_CAPABILITY, "%s", shortfall);
    if (link && !link->upper_bound && !evidence->contended && bw_usable(row) &&
        bw_is_pinned_copy(row) && row->bytes >= BW_LARGE_BYTES &&
        row->gb_per_s < BW_FAULTY_SHARE * row->limit_gb_per_s)
        bw_add_finding(
            arena, row, BW_SLOW,
            "A large pinned copy reached %.0f%% of the link, where 65 to 92%% is healthy. The host's side is the likely limit: a remote NUMA node, few memory channels, an IOMMU or other traffic; try --numa and an idle machine.",
            100 * row->gb_per_s / row->limit_gb_per_s);
    if (row->spread_percent > BW_NOISY_PERCENT)
        bw_add_finding(
            arena, row, BW_NOISY,
            "The samples spread by %.0f%%. Other work probably competes for the CPU, the memory or the card; try an idle machine, or more --samples.",
            row->spread_percent);
    if (link && row->numa_node >= 0 && evidence->card_numa_node >= 0 &&
        row->numa_node != evidence->card_numa_node)
        bw_add_finding(
            arena, row, BW_REMOTE_NUMA,
            "The pages are on NUMA node %" PRId64
            " and the card is on node %d, so the data also crosses between processors. Use --numa=auto, and give the job CPUs and memory on the card's node.",
            row->numa_node, evidence->card_numa_node);
    if (evidence->link_errors)
        bw_add_finding(
            arena, row, BW_LINK_ERRORS,
            "The link's replay and error counters rose by %" PRIu64
            ". Packets are being sent again, which points to a poor signal; reseat the card, and check any riser or cable.",
            evidence->link_errors);
    if (evidence->other_processes)
        bw_add_finding(
            arena, row, BW_DEVICE_BUSY,
            "The card is in use by %d other process%s, whose work can take a share of it and of its link. Find them with nvidia-smi, and measure when they have ended.",
            evidence->other_processes, evidence->other_processes == 1 ? "" : "es");
}
