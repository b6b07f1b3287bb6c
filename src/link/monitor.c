#include "link/monitor.h"

#include "link/platform.h"
#include "link/sysfs.h"
#include "model/gpu_models.h"
#include "util/system.h"

#include <stdatomic.h>

static bool at_capability(const bw_path *path) {
    return bw_pcie_limit(path->now) >= bw_pcie_limit(path->capable);
}

static void keep_better(bw_path *best, const bw_path *seen) {
    double gain = bw_pcie_limit(seen->now) - bw_pcie_limit(best->now);
    if (!bw_pcie_known(best->now) || gain > 0 || (gain == 0 && !seen->upper_bound))
        *best = *seen;
}

static bw_attachment attachment_by_id(bw_arena *arena, const bw_monitor *monitor) {
    bw_path path;
    if (!bw_sysfs_path(monitor->sysfs, &monitor->address, &path) || !path.count)
        return monitor->attachment;
    const bw_function *gpu = &path.hops[path.count - 1];
    bw_gpu_model model = bw_find_model(bw_format(arena, "%04x:%04x", gpu->vendor, gpu->device));
    return model.attachment ? model.attachment : monitor->attachment;
}

void bw_monitor_connect(bw_arena *arena, bw_monitor *monitor, const char *uuid) {
    if (monitor->address.text[0] || uuid)
        monitor->telemetry = bw_telemetry_open(arena, monitor->sysfs, &monitor->address, uuid);
    uint64_t nvlinks = bw_telemetry_count(monitor->telemetry, BW_READ_HOST_NVLINKS);
    monitor->chassis = bw_sysfs_chassis(monitor->sysfs);
    monitor->c2c_gb_per_s =
        (double)(nvlinks * bw_telemetry_count(monitor->telemetry, BW_READ_HOST_NVLINK_MB_PER_S)) /
        1e3;
    if (monitor->attachment != BW_ATTACH_SHARED)
        monitor->attachment = attachment_by_id(arena, monitor);
    if (monitor->attachment != BW_ATTACH_SHARED && nvlinks)
        monitor->attachment = BW_ATTACH_NVLINK;
    if (monitor->attachment != BW_ATTACH_SHARED &&
        bw_telemetry_count(monitor->telemetry, BW_READ_HOST_FABRIC))
        monitor->attachment = BW_ATTACH_FABRIC;
    if (bw_telemetry_count(monitor->telemetry, BW_READ_INTEGRATED))
        monitor->attachment = BW_ATTACH_SHARED;
    bw_monitor_begin_row(monitor);
    bw_monitor_poll(monitor);
    monitor->platform = bw_read_platform(monitor->sysfs, &monitor->run, monitor->telemetry);
    monitor->condition =
        bw_read_condition(arena, monitor->sysfs, &monitor->run, monitor->telemetry);
    monitor->first_errors = monitor->errors =
        bw_read_errors(monitor->sysfs, &monitor->run, monitor->telemetry);
    monitor->errors_read_at = bw_now();
}

/* Where Linux manages the GPU's memory, the driver counts the page cache in it as taken. */
uint64_t bw_monitor_room(const bw_monitor *monitor, uint64_t free_bytes, uint64_t total_bytes) {
    bool c2c = monitor->attachment == BW_ATTACH_NVLINK;
    if (!c2c && monitor->attachment != BW_ATTACH_SHARED)
        return free_bytes;
    return BW_MAX(free_bytes,
                  BW_MIN(free_bytes + bw_sysfs_page_cache(monitor->sysfs, c2c), total_bytes));
}

/* A container may see no process of another, but it sees their memory. A context takes more than
 * this, and an idle GPU has a few MiB in use, and 13 more for each MIG slice. */
#define IDLE_BYTES (64 * BW_MIB)
#define IDLE_SLICES_BYTES (160 * BW_MIB)
#define WATCH_SECONDS 0.5

const char *bw_monitor_other_user(const bw_monitor *monitor, bool ours) {
    bw_telemetry telemetry = monitor->telemetry;
    if (bw_telemetry_count(telemetry, BW_READ_PROCESSES) > ours)
        return "another process is using it";
    bool held = !ours && bw_monitor_on_pcie(monitor) &&
                bw_telemetry_count(telemetry, BW_READ_USED_BYTES) >
                    (monitor->platform.mig ? IDLE_SLICES_BYTES : IDLE_BYTES) &&
                !bw_telemetry_count(telemetry, BW_READ_GRAPHICS_PROCESSES);
    return held ? "another process holds its memory" : NULL;
}

void bw_monitor_spare(bw_monitor *monitor, const char *reason) {
    double since = monitor->errors_read_at;
    bw_sleep(since + WATCH_SECONDS - bw_now());
    (void)bw_monitor_glance(monitor);
    uint64_t errors = bw_monitor_traffic(monitor, 0).errors;
    monitor->spared = (bw_spared){reason, bw_now() - since, (int64_t)errors};
    bw_update_condition(&monitor->condition, monitor->telemetry, false);
}

void bw_monitor_begin_row(bw_monitor *monitor) {
    monitor->row = (bw_path){.limiting = -1};
}

bw_pcie bw_monitor_glance(bw_monitor *monitor) {
    bw_path seen;
    if (!bw_monitor_on_pcie(monitor))
        return (bw_pcie){0};
    if (!bw_sysfs_path(monitor->sysfs, &monitor->address, &seen) || !bw_pcie_known(seen.now))
        (void)bw_telemetry_path(monitor->telemetry, &monitor->address, &seen);
    keep_better(&monitor->row, &seen);
    keep_better(&monitor->run, &seen);
    return seen.now;
}

void bw_monitor_poll(bw_monitor *monitor) {
    /* Without its maxima, a link that looks settled may be idling. */
    if (!at_capability(&monitor->row) || !bw_pcie_known(monitor->row.card))
        (void)bw_monitor_glance(monitor);
}

bool bw_monitor_counts_errors(const bw_monitor *monitor) {
    for (size_t i = 0; i < BW_ERROR_COUNTERS; i++)
        if (monitor->first_errors.counts[i] >= 0)
            return bw_monitor_on_pcie(monitor);
    return false;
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
    if (bw_monitor_on_pcie(monitor))
        return bw_path_link(arena, path);
    if (monitor->attachment != BW_ATTACH_NVLINK)
        return bw_blank_link(monitor->attachment == BW_ATTACH_FABRIC ? BW_LINK_FABRIC
                                                                     : BW_LINK_SHARED);
    bw_link link = bw_blank_link(BW_LINK_C2C);
    if (monitor->c2c_gb_per_s > 0) {
        link.limit_gb_per_s = monitor->c2c_gb_per_s;
        link.source = monitor->telemetry.source->name;
    }
    return link;
}

bw_traffic bw_monitor_traffic(bw_monitor *monitor, double most_age_seconds) {
    double now = bw_now();
    if (!bw_monitor_on_pcie(monitor) || now - monitor->errors_read_at < most_age_seconds)
        return (bw_traffic){0};
    bw_error_counts before = monitor->errors;
    monitor->errors = bw_read_errors(monitor->sysfs, &monitor->run, monitor->telemetry);
    monitor->errors_read_at = now;
    return (bw_traffic){atomic_exchange(&monitor->moved_bytes, 0),
                        bw_errors_between(&before, &monitor->errors)};
}
