/* One GPU's link over a run: the best state seen under load. */
#ifndef BW_MONITOR_H
#define BW_MONITOR_H

#include "backend.h"
#include "link/condition.h"
#include "link/errors.h"

/* What happened on a link between two readings of its error counters. */
typedef struct {
    uint64_t bytes, errors; /* of PCIe */
} bw_traffic;

typedef struct {
    const char *sysfs;
    bw_address address;
    bw_telemetry telemetry;
    bw_attachment attachment;
    const bw_link *override; /* from --link, or NULL */

    int64_t chassis;
    double c2c_gb_per_s; /* each way; 0 unless the driver tells it */
    bw_platform platform;
    bw_condition condition;
    bw_spared spared;
    bw_error_counts first_errors, errors; /* as first and as last read */
    double errors_read_at;
    _Atomic uint64_t moved_bytes; /* since then; whoever moves bytes over the link adds them */
    _Atomic uint64_t job_nvlink_bytes;
    bw_traffic job_traffic; /* what the current job has been charged with */

    bw_path row, run;         /* the best states in this row and in the run */
    bool waited;              /* it has had its chance to reach its capability */
    bool counters_trusted[2]; /* indexed by "to the device" */
} bw_monitor;

/* Opens the GPU's telemetry, which may show that PCIe is not the path, and takes a first look at
 * its link. The caller closes it. */
void bw_monitor_connect(bw_arena *arena, bw_monitor *monitor, const char *uuid);
/* What a GPU can allocate, of `total_bytes`, when its driver reports so much as free. */
uint64_t bw_monitor_room(const bw_monitor *monitor, uint64_t free_bytes, uint64_t total_bytes);
/* NULL, or how it shows that another process has the GPU. `ours` is whether this one has it open.
 */
const char *bw_monitor_other_user(const bw_monitor *monitor, bool ours);
/* Leaves the GPU to that process, and only watches its link for a moment. */
void bw_monitor_spare(bw_monitor *monitor, const char *reason);
/* Forgets the row's state. */
void bw_monitor_begin_row(bw_monitor *monitor);
/* Reads the link, and returns its slowest hop as it is now. */
bw_pcie bw_monitor_glance(bw_monitor *monitor);
bool bw_monitor_counts_errors(const bw_monitor *monitor);
/* Reads the link, unless it is already known to be at its best in this row. */
void bw_monitor_poll(bw_monitor *monitor);
/* Whether warming up longer cannot be expected to improve the link. */
bool bw_monitor_awake(const bw_monitor *monitor);
/* The link as it was detected, for `path` being monitor->row or monitor->run. */
bw_link bw_monitor_link(bw_arena *arena, const bw_monitor *monitor, const bw_path *path);
/* Reads the error counters, unless the last reading is at most so many seconds old. Returns the
 * traffic since that reading. */
bw_traffic bw_monitor_traffic(bw_monitor *monitor, double most_age_seconds);

static inline bool bw_monitor_on_pcie(const bw_monitor *monitor) {
    return monitor->attachment == BW_ATTACH_PCIE || monitor->attachment == BW_ATTACH_UNKNOWN;
}

#endif
