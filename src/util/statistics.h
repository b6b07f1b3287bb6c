/* Order statistics. They leave their input as it is, and give NaN for an empty one. */
#ifndef BW_STATISTICS_H
#define BW_STATISTICS_H

#include "util/arena.h"

/* Interpolates between the two nearest values. */
double bw_quantile(const bw_reals *values, double fraction);
double bw_median(const bw_reals *values);
/* Of the bandwidths of equal transfers, in order: the median of the overall bandwidths of each
 * third. */
double bw_median_of_thirds(const bw_reals *rates);
/* Half the interquartile range, as a percentage of the median. */
double bw_spread_percent(const bw_reals *values);

#endif
