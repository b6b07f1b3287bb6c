#include "judge/rows/verdict.h"

#include "judge/thresholds.h"
#include "util/statistics.h"

#include <inttypes.h>

bw_evidence bw_no_evidence(void) {
    return (bw_evidence){.stamped_share = BW_STAMPED_SHARE,
                         .first_bad_offset = -1,
                         .link_bytes_ratio = NAN,
                         .limit_gb_per_s = NAN,
                         .card_numa_node = -1,
                         .page_numa_node = -1};
}

void bw_add_finding(bw_arena *arena, bw_result *row, bw_finding_id id, const char *format, ...) {
    va_list args;
    va_start(args, format);
    bw_finding finding = {.id = id, .message = bw_vformat(arena, format, args)};
    va_end(args);
    BW_PUSH(arena, row->findings, finding);
}

void bw_withhold(bw_arena *arena, bw_result *row, bw_verdict verdict, const char *reason) {
    bw_result bare = bw_blank_result();
    bare.test = row->test;
    bare.device = row->device;
    bare.memory = row->memory;
    bare.access = row->access;
    bare.method = row->method;
    bare.direction = row->direction;
    bare.variant = row->variant;
    bare.peer = row->peer;
    bare.no_direct_path = row->no_direct_path;
    bare.bytes = row->bytes;
    bare.streams = row->streams;
    bare.pieces = row->pieces;
    bare.verdict = verdict;
    bare.reason = bw_format(arena, "%s", reason);
    *row = bare;
}

void bw_fail_row(bw_arena *arena, bw_result *row, bw_finding cause) {
    bw_withhold(arena, row, BW_ERROR, cause.message);
    bw_add_finding(arena, row, cause.id, "%s", cause.message);
}

/* A busy host wakes late now and then, so one long span proves nothing; an impossible one does. */
const char *bw_clock_fault(const bw_evidence *evidence) {
    size_t too_short = 0, count = evidence->device_seconds.count;
    double fixed = BW_UNSTAMPED_LAUNCHES * evidence->launch_seconds + BW_WAKE_UP_SECONDS;
    for (size_t i = 0; i < count; i++) {
        double device = evidence->device_seconds.items[i], host = evidence->host_seconds.items[i];
        if (!bw_known(device))
            return "are missing";
        if (device <= 0)
            return device < 0 ? "are reversed" : "are equal";
        if (device > host * BW_CLOCK_DRIFT + BW_CLOCK_RESOLUTION_SECONDS)
            return "span more time than the host waited";
        too_short +=
            device < evidence->stamped_share * host - fixed || device < host / BW_MOST_CLOCK_RATIO;
    }
    return count && too_short * 2 >= count ? "span much less time than the host waited" : NULL;
}

static bool all_positive(const bw_reals *seconds) {
    BW_EACH (value, *seconds)
        if (!bw_known(*value) || *value <= 0)
            return false;
    return seconds->count > 0;
}

static void take_results(bw_arena *arena, bw_result *row, const bw_evidence *evidence) {
    const char *fault = bw_clock_fault(evidence);
    bool by_device = evidence->device_seconds.count && !fault;
    const bw_reals *times = by_device ? &evidence->device_seconds : &evidence->host_seconds;
    double gigabytes = (double)evidence->bytes / 1e9, transfers = (double)evidence->transfers;
    BW_EACH (seconds, *times)
        BW_PUSH(arena, row->samples_gb_per_s, gigabytes / *seconds);
    row->clock = by_device ? BW_DEVICE_CLOCK : BW_HOST_CLOCK;
    row->gb_per_s = bw_median(&row->samples_gb_per_s);
    row->spread_percent = times->count > 1 ? bw_spread_percent(&row->samples_gb_per_s) : NAN;
    row->seconds = gigabytes / row->gb_per_s / transfers;
    if (row->test == BW_TEST_LATENCY || bw_is(row->variant, BW_VARIANT_CHASE))
        row->p99_seconds = bw_quantile(times, 0.99) / transfers;
    bw_reals by_host = {0};
    BW_EACH (seconds, evidence->host_seconds)
        BW_PUSH(arena, by_host, gigabytes / *seconds);
    row->host_gb_per_s = bw_median(&by_host);
    row->limit_gb_per_s = evidence->limit_gb_per_s;
    row->link_bytes_ratio = evidence->link_bytes_ratio;
    if (fault)
        bw_add_finding(
            arena, row, BW_CLOCK_MISMATCH,
            "The device's timestamps %s, so the result uses the host's clock. The driver's timer is faulty, or the host was too busy to see the end in time; try an idle host or another driver.",
            fault);
}

static void find_falsehoods(bw_arena *arena, bw_result *row, const bw_evidence *evidence) {
    if (row->gb_per_s > evidence->limit_gb_per_s)
        bw_add_finding(
            arena, row, BW_EXCEEDS_LINK,
            "%s GB/s is more than the %s GB/s that %s can carry. The bytes did not all cross it in the time measured, or the limit is wrong; check it with --list, or set it with --link.",
            bw_rate_text(arena, row->gb_per_s), bw_rate_text(arena, evidence->limit_gb_per_s),
            bw_or(evidence->limit_name, "the link"));
    if (evidence->first_bad_offset >= 0)
        bw_add_finding(
            arena, row, BW_DATA_MISMATCH,
            "The data is corrupted from offset %" PRId64
            " of the buffer. Look for driver, ECC and PCIe errors in `dmesg`, and test the memory.",
            evidence->first_bad_offset);
    if (evidence->off_card_gb_per_s > 0)
        bw_add_finding(
            arena, row, BW_NOT_ON_LINK,
            "The GPU writes its own buffer at only %s GB/s, which its link could carry, so the driver may have moved that buffer to the host. Close the programs that fill the GPU's memory, or use a smaller --size.",
            bw_rate_text(arena, evidence->off_card_gb_per_s));
    else if (evidence->not_on_link)
        bw_add_finding(
            arena, row, BW_NOT_ON_LINK,
            "The GPU's PCIe counters saw %.0f%% of the bytes. A cache or a copy on the same side served them, so this is not the bandwidth of a transfer; compare with --memory=pinned.",
            100 * evidence->link_bytes_ratio);
    else if (evidence->link_bytes_ratio < BW_COUNTER_LOW_RATIO)
        bw_add_finding(
            arena, row, BW_UNCOUNTED,
            "The GPU's PCIe counters saw %.0f%% of the bytes, and could not be shown to work, so only the clocks and the link's limit support the result.",
            100 * evidence->link_bytes_ratio);
}

void bw_judge(bw_arena *arena, bw_result *row, const bw_evidence *evidence) {
    if (!all_positive(&evidence->host_seconds)) {
        bw_withhold(arena, row, BW_ERROR, "the host's clock gave a zero or non-finite time");
        return;
    }
    take_results(arena, row, evidence);

    find_falsehoods(arena, row, evidence);

    row->first_bad_offset = evidence->first_bad_offset;
    row->verified = evidence->first_bad_offset < 0;
    BW_EACH (part, row->parts) {

        row->verified &= part->verified;
        if (part->link_errors > 0)
            row->link_errors = BW_MAX(row->link_errors, 0) + part->link_errors;
        BW_EACH (finding, part->findings)
            if (!bw_find_finding(row, finding->id))
                BW_PUSH(arena, row->findings, *finding);
    }
    row->verdict = bw_has_finding_that(row, BW_INVALIDATES) ? BW_INVALID
                   : bw_known(row->limit_gb_per_s)          ? BW_VALID
                                                            : BW_UNCHECKED;
    bw_diagnose(arena, row, evidence);
    bw_order_findings(row);
}

bw_verdict bw_judge_bandwidth(double gb_per_s, const bw_link *link, double awake_gb_per_s) {
    if (gb_per_s <= link->limit_gb_per_s)
        return BW_PLAUSIBLE;
    return !bw_known(link->limit_gb_per_s) || gb_per_s <= awake_gb_per_s ? BW_UNCHECKED
                                                                         : BW_INVALID;
}
