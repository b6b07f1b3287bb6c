/* A GPU beside its PCIe link: its board, its NVLinks, its ECC errors and its Xids. */
#ifndef BW_CONDITION_H
#define BW_CONDITION_H

#include "link/telemetry.h"

#define BW_CARD_COUNTERS (BW_READ_REPLAYS - BW_READ_ECC_CORRECTED)
#define BW_MOST_XIDS 16

typedef struct {
    bw_board board;
    bw_nvlinks nvlinks;
    int64_t first[BW_CARD_COUNTERS], last[BW_CARD_COUNTERS]; /* -1 where there is no such counter */
    bw_xid xids[BW_MOST_XIDS];
    size_t xid_count;
    int64_t watts; /* as last read */
    double read_at;
} bw_condition;

/* The first reading. `sysfs` stands for /sys. */
bw_condition bw_read_condition(bw_arena *arena, const char *sysfs, const bw_path *path,
                               bw_telemetry telemetry);
/* Reads the counters, the Xids and the power again. After a failure, it gives an Xid time to come.
 */
void bw_update_condition(bw_condition *condition, bw_telemetry telemetry, bool after_failure);
/* Adds all of it to a device's record, which then points into it. */
void bw_record_condition(bw_arena *arena, const bw_condition *condition, bw_device_record *record);

#endif
