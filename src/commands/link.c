/* --link-of and --judge, which need no backend. */
#include "commands/commands.h"
#include "commands/results.h"
#include "device/idle_link.h"
#include "judge/rows/shortfall.h"
#include "judge/rows/verdict.h"
#include "judge/thresholds.h"
#include "link/sysfs.h"
#include "report/page/page.h"

static void draw(bw_arena *arena, const bw_idle_link *seen) {
    const bw_link *link = &seen->detected;
    bw_link_facts facts = bw_find_link_facts(arena, link, seen->installation);
    const char *remark =
        bw_known(seen->awake_gb_per_s)
            ? "The link may be idle; run bwtest, or any load, to see its true speed."
            : bw_shortfall_text(arena, bw_link_shortfall(arena, &facts));
    bw_write_path(stdout, link);
    printf("%sLink: %s\n", link->hops.count ? "\n" : "", bw_link_text(arena, link, false));
    if (remark)
        bw_put_wrapped(stdout, remark, 0, 0);
}

/* A link that --link names and that is only an upper bound is a tunnel. */
static double healthy_share(const bw_link *link, bool bidirectional) {
    bool tunnel = false;
    BW_EACH (hop, link->hops)
        tunnel |= hop->left_out == BW_HOP_TUNNEL;
    if (link->source == BW_FROM_OPTION && link->upper_bound)
        return BW_TUNNEL_SHARE / (bidirectional ? 2 : 1);
    double share = bidirectional ? BW_BIDIRECTIONAL_SHARE : BW_USUAL_SHARE;
    return tunnel ? fmin(share, BW_TUNNEL_LEAST_GB_PER_S / link->limit_gb_per_s) : share;
}

static bool is_low(bw_verdict verdict, double gb_per_s, const bw_link *link, bool both) {
    return verdict == BW_PLAUSIBLE && gb_per_s / link->limit_gb_per_s < healthy_share(link, both);
}

static const char *explain(bw_arena *arena, bw_verdict verdict, double gb_per_s,
                           const bw_link *link, bool both) {
    const char *rate =
        bw_format(arena, "%s GB/s%s", bw_rate_text(arena, gb_per_s), both ? " bidirectional" : "");
    double percent = bw_percent(gb_per_s / link->limit_gb_per_s);
    if (verdict == BW_INVALID)
        return bw_format(
            arena,
            "invalid: %s is %.0f%% of what the link can carry, so the bytes did not cross it in the time measured. The usual causes are a copy from RAM to RAM, a clock stopped before the work ended, and a buffer that was on the device already.",
            rate, percent);
    if (is_low(verdict, gb_per_s, link, both))
        return bw_format(
            arena,
            "plausible, but low: %s is %.0f%% of %s, and a large pinned copy on an idle host gives %.0f%% or more. Pageable memory or a small size would explain it; otherwise run `bwtest --check`.",
            rate, percent,
            bw_find_link_facts(arena, link, (bw_installation){0}).certainty == BW_VISIBLE_LIMIT
                ? "what the link can carry"
                : "the link's upper bound",
            100 * healthy_share(link, both));
    if (verdict == BW_PLAUSIBLE)
        return bw_format(
            arena,
            "plausible: %s is %.0f%% of what the link can carry. A number alone cannot show that the data arrived.",
            rate, percent);
    return bw_format(
        arena, "unchecked: %s %s", rate,
        bw_known(percent)
            ? "is more than the link carries now, but not more than it could under load."
            : "has no known limit to compare it with.");
}

static bw_exit draw_every_gpu(bw_arena *arena, const bw_request *options) {
    bw_functions functions = bw_sysfs_functions(arena, options->sysfs);
    BW_LIST(bw_link) links = {0};
    bool json = bw_is(options->format, "json");
    BW_EACH (gpu, functions) {
        if (!bw_is_gpu_function(gpu))
            continue;
        bw_idle_link seen = bw_read_idle_link(arena, options, &gpu->address);
        if (!json) {
            printf("%sGPU %s\n", links.count ? "\n" : "", gpu->address.text);
            draw(arena, &seen);
        }
        BW_PUSH(arena, links, seen.detected);
    }
    if (!links.count)
        bw_complain("--link-of: %s shows no GPU", options->sysfs);
    bool written = bw_finish_stdout(!json || bw_write_links_json(stdout, links.items, links.count));
    return written && links.count ? BW_EXIT_OK : BW_EXIT_FAILED;
}

bw_exit bw_link_command(bw_arena *arena, const bw_request *options) {
    if (options->link_of_all)
        return draw_every_gpu(arena, options);
    bw_idle_link seen = bw_read_idle_link(arena, options, &options->link_of);
    if (options->link_of.text[0] && !seen.known)
        return bw_usage_error(
            options,
            bw_format(arena,
                      "--link-of: there is no PCI device %s in %s; `lspci -D` lists the addresses",
                      options->link_of.text, options->sysfs));
    bool given = options->link.source, written = true;
    const bw_link *link = given ? &options->link : &seen.detected;
    bool both = options->directions == BW_BIT(BW_BIDIR);
    bw_link carrying = *link; /* each direction has its own lanes */
    carrying.limit_gb_per_s *= both ? 2 : 1;
    double rate = options->judge_gb_per_s;
    bw_verdict verdict =
        bw_known(rate) ? bw_judge_bandwidth(rate, &carrying,
                                            given ? NAN : seen.awake_gb_per_s * (both ? 2 : 1))
                       : BW_NO_VERDICT;
    if (bw_is(options->format, "json")) {
        written =
            bw_write_link_json(stdout, link, verdict, rate, is_low(verdict, rate, &carrying, both));
    } else {
        if (seen.known)
            draw(arena, &seen);
        if (given)
            printf("%s: %s\n", seen.known ? "Compared with" : "Link",
                   bw_link_text(arena, link, false));
        if (verdict)
            bw_put_wrapped(stdout, explain(arena, verdict, rate, &carrying, both), 0, 2);
    }
    written = bw_finish_stdout(written);
    return verdict == BW_INVALID ? BW_EXIT_INVALID : written ? BW_EXIT_OK : BW_EXIT_FAILED;
}
