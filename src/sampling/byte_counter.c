#include "sampling/byte_counter.h"

#include "judge/thresholds.h"
#include "util/system.h"

static bool read_counter(const bw_byte_counter *counter, uint32_t *bytes) {
    uint64_t value = 0;
    bool known =
        bw_telemetry_read(counter->monitor->telemetry,
                          counter->to_device ? BW_READ_BYTES_RECEIVED : BW_READ_BYTES_SENT, &value);
    *bytes = (uint32_t)value;
    return known;
}

void bw_counter_before(bw_byte_counter *counter) {
    if (!counter->monitor || !bw_monitor_on_pcie(counter->monitor))
        return;
    counter->opened_seconds = bw_now();

    counter->open = read_counter(counter, &counter->opened_at);
}

/* Whoever else uses the GPU, its counter rises no faster than its own link can carry. */
static bool could_wrap(const bw_byte_counter *counter) {
    const bw_path *path = &counter->monitor->run;
    double gb_per_s = path->count ? bw_pcie_limit(path->hops[path->count - 1].max) : NAN;
    if (!bw_known(gb_per_s))
        gb_per_s = bw_pcie_gb_per_s(6, 16);
    return !((bw_now() - counter->opened_seconds) * gb_per_s * 1e9 < UINT32_MAX);
}

void bw_counter_after(bw_byte_counter *counter, uint64_t payload_bytes) {
    uint32_t reading;
    bool known = counter->open && read_counter(counter, &reading) && !could_wrap(counter);
    counter->open = false;
    if (!known) {
        counter->low_windows = 0;
        return;
    }
    counter->window_bytes += payload_bytes;
    counter->window_counted_bytes += reading - counter->opened_at;
    if (counter->window_bytes < BW_COUNTER_WINDOW_BYTES)
        return;
    bool low = (double)counter->window_counted_bytes <
               BW_COUNTER_LOW_RATIO * (double)counter->window_bytes;
    counter->payload_bytes += counter->window_bytes;
    counter->counted_bytes += counter->window_counted_bytes;
    counter->window_bytes = counter->window_counted_bytes = 0;
    counter->low_windows = low ? counter->low_windows + 1 : 0;
    counter->wavered |= low;
    counter->missed |= counter->low_windows >= BW_COUNTER_LOW_WINDOWS;
}

bool bw_counter_in_doubt(const bw_byte_counter *counter) {
    return counter->low_windows > 0 && !counter->missed;
}

double bw_counter_ratio(const bw_byte_counter *counter) {
    if (counter->payload_bytes == 0)
        return NAN;
    return (double)counter->counted_bytes / (double)counter->payload_bytes;
}

/* Counters that lag behind come right on average, but not in every window. */
bool bw_counter_works(const bw_byte_counter *counter) {
    return bw_counter_ratio(counter) >= BW_COUNTER_WORKING_RATIO && !counter->wavered;
}
