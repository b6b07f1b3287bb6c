/* Why a result is low: each finding gives what was seen, the likely cause and what to try. */
#include "judge/rows/cost.h"
#include "judge/rows/shortfall.h"
#include "judge/rows/verdict.h"
#include "judge/thresholds.h"

#include <inttypes.h>

/* What a healthy link gives this kind of row; 0 where something else limits the bandwidth. */
static double healthy_share(const bw_result *row) {
    bool by_dma = row->method == BW_BY_COPY && (row->memory == BW_PINNED || row->peer);
    bool by_kernel = row->method == BW_BY_KERNEL &&
                     (row->memory == BW_PINNED || row->memory == BW_MAPPED || row->peer);
    if (row->test != BW_TEST_BANDWIDTH && row->test != BW_TEST_CONCURRENT &&
        row->test != BW_TEST_PEER && row->test != BW_TEST_SOAK)
        return 0;
    if (!by_dma && !by_kernel)
        return 0;
    return row->direction == BW_BIDIR ? BW_BIDIRECTIONAL_SHARE
           : by_dma                   ? BW_USUAL_SHARE
                                      : BW_KERNEL_SHARE;
}

bool bw_is_large(const bw_result *row) {
    return row->bytes >= BW_LARGE_BYTES ||
           (row->test == BW_TEST_SOAK && row->direction != BW_BIDIR);
}

bool bw_is_low(const bw_result *row) {
    return bw_usable(row) && bw_is_large(row) &&
           row->gb_per_s < healthy_share(row) * row->limit_gb_per_s;
}

bool bw_is_under_half(const bw_result *row) {
    return bw_is_pinned_copy(row) && bw_usable(row) && bw_is_large(row) &&
           bw_link_gb_per_s(row) <= BW_HEALTHY_SHARE * row->limit_gb_per_s;
}

void bw_note_kernel(bw_arena *arena, bw_result *row, double gb_per_s) {
    row->kernel_gb_per_s = gb_per_s;
    BW_EACH (finding, row->findings)
        if (finding->id == BW_SLOW && gb_per_s >= BW_USUAL_SHARE * row->limit_gb_per_s)
            finding->message = bw_format(
                arena,
                "%s reached %.0f%% of the link, and a kernel reached %.0f%%. The driver's copy is the limit, not the link. To move data faster, copy it with a kernel (--access=mapped).",
                bw_row_label(arena, row), bw_percent(row->gb_per_s / row->limit_gb_per_s),
                bw_percent(gb_per_s / row->limit_gb_per_s));
}

static bool cache_passes(const bw_result *row) {
    return row->cached_gb_per_s > BW_HEALTHY_SHARE * row->limit_gb_per_s;
}

bool bw_is_host_bound(const bw_result *row) {
    double ratio = row->gb_per_s / row->host_memory_gb_per_s;
    if (cache_passes(row))
        return ratio >= BW_MEMORY_LEAST_RATIO ||
               row->gb_per_s >= BW_BOTTLENECK_SHARE * row->limit_gb_per_s;
    return ratio >= BW_MEMORY_LEAST_RATIO && ratio <= BW_MEMORY_MOST_RATIO;
}

void bw_mark_host_bound(bw_arena *arena, bw_result *row) {
    if (!bw_is_host_bound(row))
        return;
    bw_add_finding(
        arena, row, BW_HOST_BOUND,
        "%s reached %.0f%% of the link, and %s, so the host's memory is the limit. Look for other work on the host, and for memory channels with no DIMM.",
        bw_row_label(arena, row), bw_percent(row->gb_per_s / row->limit_gb_per_s),
        cache_passes(row) ? bw_format(arena, "%.0f%% from the CPU's cache",
                                      bw_percent(row->cached_gb_per_s / row->limit_gb_per_s))
                          : bw_format(arena, "the CPUs read only %s GB/s",
                                      bw_rate_text(arena, row->host_memory_gb_per_s)));
    bw_order_findings(row);
}

bool bw_worth_retrying(const bw_result *row, double min_gb_per_s, double min_percent) {
    bool under_minimum =
        row->gb_per_s < min_gb_per_s || row->gb_per_s < row->limit_gb_per_s * min_percent / 100;
    /* Another try must not erase what was seen. */
    if (!bw_usable(row) || row->link_errors > 0 || row->test != BW_TEST_BANDWIDTH ||
        row->memory != BW_PINNED || row->method != BW_BY_COPY)
        return false;
    return bw_is_pinned_copy(row) ? bw_is_under_half(row) || under_minimum : bw_is_low(row);
}

static void add_if(bw_arena *arena, bw_texts *list, bool holds, const char *text) {
    if (holds)
        BW_PUSH(arena, *list, text);
}

static bool is_small(int64_t bytes, int64_t most) {
    return bytes > 0 && bytes <= most;
}

static bool avoids_the_host(const bw_result *row) {
    return row->test == BW_TEST_PEER && row->path != BW_THROUGH_HOST;
}

static bool spans_cards(const bw_result *row) {
    BW_EACH (part, row->parts)
        if (!bw_is(part->device, row->parts.items->device))
            return true;
    return false;
}

/* The settings that were read and that fit the result. Small packets and power saving cost a part
 * of the bandwidth, and never half of it. */
static bw_texts fitting_causes(bw_arena *arena, const bw_result *row, const bw_evidence *evidence) {
    const bw_platform *platform = evidence->platform;
    bool direct = avoids_the_host(row);
    bool mild = row->gb_per_s >=
                BW_HEALTHY_SHARE / BW_USUAL_SHARE * healthy_share(row) * row->limit_gb_per_s;
    bw_texts causes = {0};
    add_if(
        arena, &causes, row->path == BW_THROUGH_NVLINK,
        "an NVLink is down or resends packets; see `nvidia-smi nvlink -s` and `nvidia-smi nvlink -e`");
    add_if(arena, &causes, row->peer && !direct,
           "the driver offers no peer access, so the data goes through the host's memory");
    add_if(arena, &causes, row->direction == BW_BIDIR && evidence->one_copy_engine,
           "only one copy engine is in use, so the two directions are serialized");
    add_if(arena, &causes, bw_is(row->variant, BW_VARIANT_TOGETHER) && spans_cards(row),
           "the GPUs share the host's memory and PCIe root complex; compare each GPU alone");
    add_if(arena, &causes, evidence->graphics_processes > 0,
           bw_format(arena, "the GPU also serves %d graphics process%s",
                     evidence->graphics_processes, evidence->graphics_processes == 1 ? "" : "es"));
    if (!platform || causes.count > (evidence->graphics_processes > 0))
        return causes;
    add_if(arena, &causes, direct && platform->acs == BW_REDIRECTS,
           "ACS sends peer traffic up to the root port; turn it off on the switches");
    add_if(arena, &causes, direct && is_small(platform->bar_bytes, BW_SMALL_BAR_BYTES),
           "the GPU's BAR is small; turn on Resizable BAR");
    add_if(arena, &causes, platform->iommu == BW_TRANSLATED,
           "the IOMMU translates every access; try booting with iommu=pt");
    add_if(
        arena, &causes, mild && platform->aspm == BW_ON,
        "ASPM lets the link enter a low-power state; try booting with pcie_aspm.policy=performance");
    add_if(arena, &causes, mild && is_small(platform->payload_bytes, BW_SMALL_PACKET_BYTES),
           "packets carry only 128 bytes; raise the BIOS's maximum payload size");
    add_if(arena, &causes,
           mild && row->direction != BW_D2H &&
               is_small(platform->read_request_bytes, BW_SMALL_PACKET_BYTES),
           "the GPU asks for only 128 bytes at a time; raise its maximum read request size");
    add_if(
        arena, &causes, bw_find_link_facts(arena, evidence->link, evidence->site).guest,
        "this is a virtual machine, whose host may have a slower link or traffic from other VMs");
    return causes;
}

static const char *unread_settings(bw_arena *arena, const bw_result *row,
                                   const bw_platform *platform) {
    bw_texts unread = {0};
    if (!platform || row->path == BW_THROUGH_NVLINK)
        return "";
    add_if(arena, &unread, !platform->iommu, "the IOMMU's mode");
    add_if(arena, &unread, !platform->aspm, "ASPM");
    add_if(arena, &unread, row->peer && !platform->acs, "ACS");
    add_if(arena, &unread, platform->payload_bytes < 0, "the payload and read request sizes");
    return unread.count ? bw_format(arena, " These could not be read without root and sysfs: %s.",
                                    bw_join(arena, &unread, ", "))
                        : "";
}

static void explain_low_bandwidth(bw_arena *arena, bw_result *row, const bw_evidence *evidence) {
    if (evidence->platform && evidence->platform->confidential)
        bw_add_finding(
            arena, row, BW_CONFIDENTIAL,
            "Confidential computing is on, so the CPU encrypts every transfer and limits the bandwidth. The link is not the limit.");
    bw_texts causes = fitting_causes(arena, row, evidence);
    bool bound =
        bw_find_link_facts(arena, evidence->link, evidence->site).certainty == BW_UPPER_BOUND &&
        row->gb_per_s <= BW_HEALTHY_SHARE * row->limit_gb_per_s;
    const char *why =
        causes.count ? bw_format(arena, "Likely causes: %s.", bw_join(arena, &causes, "; also, "))
        : avoids_the_host(row)
            ? "No cause was found; many CPUs are slow at P2P traffic between their slots. Check whether the GPUs share a PCIe switch, with `nvidia-smi topo -m`."
            : "No cause was found; few memory channels or other traffic on the host could explain it, so try an idle machine.";
    if (row->link_errors >= BW_FAULTY_LEAST_ERRORS)
        return; /* packets that are sent again explain it */
    bw_add_finding(arena, row, BW_SLOW,
                   "%s reached %.0f%% of %s, where an idle host gives %.0f%% or more. %s%s",
                   bw_row_label(arena, row), bw_percent(row->gb_per_s / row->limit_gb_per_s),
                   bound ? "the link's upper bound" : "the link", 100 * healthy_share(row), why,
                   unread_settings(arena, row, evidence->platform));
}

void bw_diagnose(bw_arena *arena, bw_result *row, const bw_evidence *evidence) {
    const bw_link *link = evidence->detected_link;
    bw_link_facts facts = bw_find_link_facts(arena, link, evidence->site);
    bw_shortfall shortfall = bw_link_shortfall(arena, &facts);
    if (shortfall.state && shortfall.state != BW_HEALTHY)
        bw_add_finding(arena, row, BW_LINK_BELOW_CAPABILITY, "%s",
                       bw_shortfall_text(arena, shortfall));
    const char *small_bar =
        link && evidence->platform ? bw_small_bar_cost(arena, evidence->platform) : NULL;
    if (small_bar)
        bw_add_finding(arena, row, BW_SMALL_BAR, "%s", small_bar);
    if (evidence->graphics_processes)
        row->graphics_processes = evidence->graphics_processes;
    if (row->spread_percent > BW_NOISY_PERCENT && !row->parts.count)
        bw_add_finding(
            arena, row, BW_NOISY,
            "The samples spread by %.0f%%. Other work probably competes for the CPU, the memory or the GPU; try an idle machine, or more --samples.",
            row->spread_percent);
    if (link && row->test != BW_TEST_NUMA && row->numa_node >= 0 && evidence->card_numa_node >= 0 &&
        row->numa_node != evidence->card_numa_node)
        bw_add_finding(
            arena, row, BW_REMOTE_NUMA,
            "The pages are on NUMA node %" PRId64
            " and the GPU is on node %d, so the data also crosses between CPU sockets. Use --numa=auto, and give the job CPUs and memory on the GPU's node.",
            row->numa_node, evidence->card_numa_node);
    if (evidence->link_errors) {
        row->link_errors = (int64_t)evidence->link_errors;
        bw_add_finding(arena, row, BW_LINK_ERRORS,
                       "The PCIe replay and error counters rose by %" PRIu64
                       " during this test. That points to poor signal integrity. %s",
                       evidence->link_errors, bw_signal_advice(&facts));
    }
    if (evidence->other_processes)
        bw_add_finding(
            arena, row, BW_DEVICE_BUSY,
            "The GPU is in use by %d other process%s, whose work can take a share of it and of its link. Find them with `nvidia-smi`, and measure again when they have ended.",
            evidence->other_processes, evidence->other_processes == 1 ? "" : "es");
    /* A part shares the link or the host by design, so only the total is compared with the limit.
     * On NVLink-C2C, only uploads come near the limit. */
    bool c2c = bw_find_link_facts(arena, evidence->link, evidence->site).c2c;
    if (!evidence->is_part && bw_is_low(row) && (!c2c || row->direction == BW_H2D))
        explain_low_bandwidth(arena, row, evidence);
}

void bw_order_findings(bw_result *row) {
    bw_finding *findings = row->findings.items;
    bw_word_set present = 0;
    size_t kept = 0;
    BW_EACH (finding, row->findings)
        present |= BW_BIT(finding->id);
    for (size_t i = 0; i < row->findings.count; i++) {
        bw_finding finding = findings[i];
        if (bw_finding_explained(finding.id, present) && !bw_deliberate(row))
            continue;
        size_t at = kept++;
        for (; at > 0 && findings[at - 1].id > finding.id; at--)
            findings[at] = findings[at - 1];
        findings[at] = finding;
    }
    row->findings.count = kept;
}
