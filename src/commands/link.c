#include "commands/commands.h"

#include "judge/verdict.h"
#include "link/monitor.h"
#include "link/sysfs.h"
#include "report/output.h"
#include "report/page/page.h"

/* False if neither sysfs nor a driver knows the address. */
static bool read_link(bw_arena *arena, const bw_request *options, bw_monitor *monitor) {
    bw_path path;
    bool listed = bw_sysfs_path(options->sysfs, &options->link_of, &path);
    bw_monitor_connect(arena, monitor, NULL);
    bw_monitor_poll(monitor);
    bool known = listed || monitor->telemetry.source;
    bw_telemetry_close(&monitor->telemetry);
    return known;
}

static const char *explain(bw_arena *arena, bw_verdict verdict, double gb_per_s,
                           const bw_link *link) {
    const char *rate = bw_rate_text(arena, gb_per_s);
    double percent = 100 * gb_per_s / link->limit_gb_per_s;
    if (verdict == BW_INVALID)
        return bw_format(
            arena,
            "invalid: %s GB/s is %.0f%% of what the link can carry, so the bytes did not cross it in the time measured. The usual causes are a copy from RAM to RAM, a clock stopped before the work ended, and a buffer that was on the device already.",
            rate, percent);
    if (verdict == BW_PLAUSIBLE)
        return bw_format(
            arena,
            "plausible: %s GB/s is %.0f%% of what the link can carry. Whether the data arrived cannot be told from a figure.",
            rate, percent);
    return bw_format(
        arena, "unchecked: %s GB/s %s", rate,
        bw_known(percent)
            ? "is more than the link carries now, but not more than it could under load."
            : "has no limit to be held against.");
}

bw_exit bw_link_command(bw_arena *arena, const bw_request *options) {
    bw_monitor *monitor = bw_alloc(arena, 1, sizeof *monitor);
    monitor->sysfs = options->sysfs;
    monitor->address = options->link_of;
    monitor->override = options->link.source ? &options->link : NULL;
    if (options->link_of.text[0] && !read_link(arena, options, monitor)) {
        bw_complain("--link-of: there is no PCI device %s in %s; lspci -D lists the addresses",
                    options->link_of.text, options->sysfs);
        return BW_EXIT_USAGE;
    }
    const bw_path *path = &monitor->run;
    bw_link link = bw_monitor_link(arena, monitor, path);
    /* Nothing loads the link here, and an idle one drops to its lowest speeds. */
    bool idle = !monitor->override && path->now.generation <= 2 &&
                path->now.generation < path->both.generation;
    double rate = options->judge_gb_per_s, awake = idle ? bw_pcie_limit(path->capable) : NAN;
    bw_verdict verdict = bw_known(rate) ? bw_judge_figure(rate, &link, awake) : BW_NO_VERDICT;

    bool written = true;
    if (bw_is(options->format, "json")) {
        written = bw_write_link_json(stdout, &link, verdict, rate);
    } else {
        const char *remark =
            idle ? "The link may be idling; run bwtest, or any load, to see its true speed."
                 : bw_link_shortfall(arena, &link);
        bw_write_path(stdout, &link);
        printf("%sLink: %s\n", link.hops.count ? "\n" : "", bw_link_text(arena, &link, false));
        if (remark)
            bw_put_wrapped(stdout, remark, 0, 0);
        if (verdict)
            bw_put_wrapped(stdout, explain(arena, verdict, rate, &link), 0, 2);
    }
    if (!bw_finish_stdout(written) && verdict != BW_INVALID)
        return BW_EXIT_FAILED;
    return (verdict == BW_INVALID) ? BW_EXIT_INVALID : BW_EXIT_OK;
}
