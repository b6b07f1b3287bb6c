/* What another kind of memory, or another way to copy it, gains. */
#include "judge/rows/advice.h"
#include "judge/thresholds.h"

/* How much faster this is than the pageable copy, at the largest size that has both. */
static double gain(const bw_run *run, bw_memory memory, bw_method_id method) {
    const bw_result *plain = NULL;
    BW_EACH (row, run->results)
        if (bw_usable(row) && row->test == BW_TEST_BANDWIDTH && row->memory == BW_PAGEABLE &&
            row->method == BW_BY_COPY && (!plain || row->bytes > plain->bytes))
            plain = row;
    const bw_device_record *device = plain ? bw_find_device(run, plain->device) : NULL;
    if (!device || device->link.kind == BW_LINK_SHARED)
        return NAN; /* there, the kinds differ only by chance of placement */
    BW_EACH (row, run->results)
        if (bw_usable(row) && row->test == BW_TEST_BANDWIDTH && bw_is(row->device, plain->device) &&
            row->direction == plain->direction && row->bytes == plain->bytes &&
            row->memory == memory && row->method == method)
            return row->gb_per_s / plain->gb_per_s;
    return NAN;
}

static const char *gain_text(bw_arena *arena, const char *subject, double times) {
    if (!bw_known(times))
        return NULL;
    return times < BW_WORTHWHILE_SPEEDUP
               ? bw_format(arena, "%s gains nothing over pageable.", subject)
               : bw_format(arena, "%s is %.1fx faster than pageable.", subject, times);
}

const char *bw_pinning_summary(bw_arena *arena, const bw_run *run) {
    return gain_text(arena, "Pinning", gain(run, BW_PINNED, BW_BY_COPY));
}

const char *bw_staging_summary(bw_arena *arena, const bw_run *run) {
    bool staged = false, plain = false;
    BW_EACH (row, run->results) {
        staged |= row->method == BW_BY_STAGING && bw_usable(row);
        plain |= row->memory == BW_PAGEABLE && row->method == BW_BY_COPY;
    }
    if (staged && !plain)
        return "Add --access=direct,staged to see what staging would gain.";
    return gain_text(arena, "Staging", gain(run, BW_PAGEABLE, BW_BY_STAGING));
}
