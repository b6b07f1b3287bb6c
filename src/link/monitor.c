#include "link/monitor.h"

#include "link/sysfs.h"
#include "util/system.h"

static bool on_pcie(const bw_monitor *monitor) {
    return monitor->attachment == BW_ATTACH_PCIE || monitor->attachment == BW_ATTACH_UNKNOWN;
}

static bool at_capability(const bw_path *path) {
    return bw_pcie_limit(path->now) >= bw_pcie_limit(path->capable);
}

static void keep_better(bw_path *best, const bw_path *seen) {
    double gain = bw_pcie_limit(seen->now) - bw_pcie_limit(best->now);
    if (!bw_pcie_known(best->now) || gain > 0 || (gain == 0 && !seen->upper_bound))
        *best = *seen;
}

void bw_monitor_begin_row(bw_monitor *monitor) {
    monitor->row = (bw_path){.limiting = -1};
}

void bw_monitor_poll(bw_monitor *monitor) {
    /* Without its maxima, a link that looks settled may be idling. */
    if (!on_pcie(monitor) || (at_capability(&monitor->row) && bw_pcie_known(monitor->row.card)))
        return;
    bw_path seen;
    if (!bw_sysfs_path(monitor->sysfs, &monitor->address, &seen) || !bw_pcie_known(seen.now))
        (void)bw_nvml_path(monitor->nvml, &monitor->address, &seen);
    keep_better(&monitor->row, &seen);
    keep_better(&monitor->run, &seen);
}

bool bw_monitor_awake(const bw_monitor *monitor) {
    const bw_path *row = &monitor->row;
    if (!bw_pcie_known(row->now))
        return true;
    if (monitor->waited)
        return bw_pcie_limit(row->now) >= bw_pcie_limit(monitor->run.now);
    return at_capability(row);
}

bw_link bw_monitor_link(bw_arena *arena, const bw_monitor *monitor, const bw_path *path) {
    if (monitor->override)
        return *monitor->override;
    if (on_pcie(monitor))
        return bw_path_link(arena, path);
    return bw_blank_link(monitor->attachment == BW_ATTACH_NVLINK ? "nvlink" : "shared");
}

uint64_t bw_monitor_errors(const bw_monitor *monitor) {
    if (!on_pcie(monitor))
        return 0;
    return bw_sysfs_errors(monitor->sysfs, &monitor->run) + bw_nvml_replays(monitor->nvml);
}

void bw_witness_before(bw_witness *witness) {
    if (witness->open || !witness->monitor || !on_pcie(witness->monitor))
        return;
    witness->opened_seconds = bw_now();
    witness->window_bytes = 0;
    witness->open = bw_nvml_bytes(witness->monitor->nvml, witness->to_device, &witness->counter);
}

/* Whoever else uses the card, its counter rises no faster than its own link can carry. */
static bool could_wrap(const bw_witness *witness) {
    const bw_path *path = &witness->monitor->run;
    double gb_per_s = path->count ? bw_pcie_limit(path->hops[path->count - 1].max) : NAN;
    if (!bw_known(gb_per_s))
        gb_per_s = bw_pcie_gb_per_s(6, 16);
    return !((bw_now() - witness->opened_seconds) * gb_per_s * 1e9 < UINT32_MAX);
}

void bw_witness_after(bw_witness *witness, uint64_t payload_bytes) {
    witness->window_bytes += payload_bytes;
    if (!witness->open || witness->window_bytes < BW_WITNESS_BYTES)
        return;
    witness->open = false;
    uint32_t counter;
    if (!bw_nvml_bytes(witness->monitor->nvml, witness->to_device, &counter) ||
        could_wrap(witness)) {
        witness->low_windows = 0;
        return;
    }
    uint32_t counted = counter - witness->counter;
    witness->payload_bytes += witness->window_bytes;
    witness->counted_bytes += counted;
    witness->low_windows = counted < witness->window_bytes / 2 ? witness->low_windows + 1 : 0;
    witness->wavered |= witness->low_windows > 0;
    witness->missed |= witness->low_windows >= 2;
}

double bw_witness_ratio(const bw_witness *witness) {
    if (witness->payload_bytes == 0)
        return NAN;
    return (double)witness->counted_bytes / (double)witness->payload_bytes;
}
