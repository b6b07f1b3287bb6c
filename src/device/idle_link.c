#include "device/idle_link.h"

#include "link/monitor.h"
#include "link/sysfs.h"

bw_idle_link bw_read_idle_link(bw_arena *arena, const bw_request *options,
                               const bw_address *address) {
    bw_monitor *monitor = bw_alloc(arena, 1, sizeof *monitor);
    const bw_path *path = &monitor->run;
    bw_path listed;
    monitor->sysfs = options->sysfs;
    monitor->address = *address;
    bw_monitor_connect(arena, monitor, NULL);
    /* Nothing loads the link here, and an idle one drops to its lowest speeds. */
    bool idle = path->now.generation <= 2 && path->now.generation < path->both.generation;
    bw_idle_link seen = {bw_monitor_link(arena, monitor, path),
                         {.chassis = monitor->chassis},
                         monitor->telemetry.source ||
                             bw_sysfs_path(options->sysfs, address, &listed),
                         idle ? bw_pcie_limit(path->capable) : NAN};
    bw_telemetry_close(&monitor->telemetry);
    return seen;
}
