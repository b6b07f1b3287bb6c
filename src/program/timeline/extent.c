#include "program/timeline/extent.h"

#include "judge/thresholds.h"

void bw_extend(bw_extent *extent, bw_extent more) {
    if (!extent->first_moment)
        *extent = more;
    else if (more.first_moment)
        *extent = (bw_extent){BW_MIN(extent->first_moment, more.first_moment),
                              BW_MAX(extent->last_moment, more.last_moment),
                              BW_MIN(extent->first_busy, more.first_busy),
                              BW_MAX(extent->last_busy, more.last_busy)};
}

bw_phase bw_phase_of(bw_extent extent, bw_period period) {
    if ((double)(extent.last_moment - extent.first_moment) >
        BW_SPREAD_SHARE * (double)period.length)
        return BW_RECURS;
    if ((double)extent.last_busy <= BW_PHASE_SHARE * (double)period.busy)
        return BW_START_UP;
    return (double)extent.first_busy >= (1 - BW_PHASE_SHARE) * (double)period.busy ? BW_SHUTDOWN
                                                                                   : BW_RECURS;
}
