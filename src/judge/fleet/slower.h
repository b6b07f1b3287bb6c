/* When one bandwidth counts as slower than another: that of its model, its baseline or its own
 * past. */
#ifndef BW_SLOWER_H
#define BW_SLOWER_H

#include "judge/thresholds.h"

#include <math.h>

/* By how many percent it is slower; 0 if the tolerance or the noise of the samples covers that. */
static inline double bw_percent_slower(double gb_per_s, double usual_gb_per_s,
                                       double spread_percent, double tolerance_percent) {
    double drop = 100 * (1 - gb_per_s / usual_gb_per_s);
    return drop > fmax(tolerance_percent, fmin(fmax(spread_percent, 0), BW_MOST_NOISE_PERCENT))
               ? drop
               : 0;
}

#endif
