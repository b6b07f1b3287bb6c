/* One card's link over a run: the best state seen under load, and the card's byte counters. */
#ifndef BW_MONITOR_H
#define BW_MONITOR_H

#include "backend.h"
#include "link/nvml.h"

typedef struct {
    const char *sysfs;
    bw_address address;
    bw_nvml_card nvml;
    bw_attachment attachment;
    const bw_link *override; /* from --link, or NULL */

    bw_path row, run;         /* the best states in this row and in the run */
    bool waited;              /* it has had its chance to reach its capability */
    bool counters_trusted[2]; /* indexed by "to the device" */
} bw_monitor;

/* Forgets the row's state. */
void bw_monitor_begin_row(bw_monitor *monitor);
/* Reads the link, unless it is already known to be at its best in this row. */
void bw_monitor_poll(bw_monitor *monitor);
/* Whether warming up longer cannot be expected to improve the link. */
bool bw_monitor_awake(const bw_monitor *monitor);
/* The link that results are held against, for `path` being monitor->row or monitor->run. */
bw_link bw_monitor_link(bw_arena *arena, const bw_monitor *monitor, const bw_path *path);
/* Replays and AER errors so far. Only differences mean anything. */
uint64_t bw_monitor_errors(const bw_monitor *monitor);

/* Compares one direction's byte counter with the payload, window by window. */
typedef struct {
    bw_monitor *monitor; /* NULL abstains */
    bool to_device;

    bool open;
    uint32_t counter;
    double opened_seconds;
    uint64_t window_bytes;

    uint64_t payload_bytes, counted_bytes; /* over all windows that could not wrap */
    int low_windows;                       /* in succession */
    bool wavered;                          /* some window saw under half */
    bool missed;                           /* two successive windows saw under half */
} bw_witness;

#define BW_WITNESS_BYTES (UINT64_C(64) << 20)

/* Call these round each synchronised transfer, outside its timing. */
void bw_witness_before(bw_witness *witness);
void bw_witness_after(bw_witness *witness, uint64_t payload_bytes);
/* Counted bytes over payload; NaN without a window. */
double bw_witness_ratio(const bw_witness *witness);

#endif
