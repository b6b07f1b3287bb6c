#include "judge/health.h"
#include "judge/thresholds.h"

bw_link_health bw_judge_links(const bw_run *run) {
    size_t healthy = 0, cpus = 0;
    if (bw_count_verdict(run, BW_INVALID))
        return BW_LINKS_FALSE;
    BW_EACH (row, run->results)
        if (bw_has_finding_that(row, BW_OF_LINK))
            return BW_LINKS_TROUBLED;
    BW_EACH (device, run->devices) {
        bool proven = false;
        BW_EACH (row, run->results)
            proven |= bw_is(row->device, device->id) && bw_usable(row) &&
                      row->test == BW_TEST_BANDWIDTH &&
                      row->gb_per_s >= BW_HEALTHY_SHARE * row->limit_gb_per_s;
        healthy += proven && !bw_is(device->link.source, "option");
        cpus += bw_is(device->type, "cpu");
    }
    if (cpus && cpus == run->devices.count)
        return BW_LINKS_ABSENT;
    if (!healthy || run->failed_checks.count || healthy + cpus < run->devices.count)
        return BW_LINKS_UNPROVEN;
    return run->devices.items[0].card == run->devices.items[healthy - 1].card ? BW_LINK_HEALTHY
                                                                              : BW_LINKS_HEALTHY;
}
