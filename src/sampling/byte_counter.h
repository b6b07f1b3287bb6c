/* Holds the GPU's own count of PCIe bytes against what was sent. */
#ifndef BW_BYTE_COUNTER_H
#define BW_BYTE_COUNTER_H

#include "link/monitor.h"

/* Compares one direction's byte counter with the payload, window by window. */
typedef struct {
    bw_monitor *monitor; /* NULL abstains */
    bool to_device;

    bool open;
    uint32_t opened_at;
    double opened_seconds;
    uint64_t window_bytes, window_counted_bytes;

    uint64_t payload_bytes, counted_bytes; /* over all windows that could not wrap */
    int low_windows;                       /* in succession */
    bool wavered;                          /* some window saw under half */
    bool missed;                           /* two successive windows saw under half */
} bw_byte_counter;

/* Call these round each synchronised transfer, outside its timing. A window is the sum of several
 * such spans, so that filling and checking add nothing to it. */
void bw_counter_before(bw_byte_counter *counter);
void bw_counter_after(bw_byte_counter *counter, uint64_t payload_bytes);
/* Whether its first low window has yet to be confirmed or refuted by another. */
bool bw_counter_in_doubt(const bw_byte_counter *counter);
/* Counted bytes over payload; NaN without a window. */
double bw_counter_ratio(const bw_byte_counter *counter);

/* Whether it saw what was sent, in every window. */
bool bw_counter_works(const bw_byte_counter *counter);

#endif
