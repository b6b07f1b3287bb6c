#include "util/statistics.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static int ascending(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

double bw_quantile(const bw_reals *values, double fraction) {
    if (values->count == 0)
        return NAN;
    bw_arena scratch = {0};
    double *sorted = bw_alloc(&scratch, values->count, sizeof *sorted);
    memcpy(sorted, values->items, values->count * sizeof *sorted);
    qsort(sorted, values->count, sizeof *sorted, ascending);
    double position = fraction * (double)(values->count - 1);
    size_t below = (size_t)position, above = BW_MIN(below + 1, values->count - 1);
    double result = sorted[below] + (sorted[above] - sorted[below]) * (position - (double)below);
    bw_arena_free(&scratch);
    return result;
}

double bw_median(const bw_reals *values) {
    return bw_quantile(values, 0.5);
}

double bw_median_of_thirds(const bw_reals *rates) {
    double overall[3];
    if (rates->count < BW_COUNT(overall))
        return bw_median(rates);
    for (size_t third = 0; third < BW_COUNT(overall); third++) {
        size_t from = rates->count * third / 3, to = rates->count * (third + 1) / 3;
        double time = 0;
        for (size_t i = from; i < to; i++)
            time += 1 / rates->items[i];
        overall[third] = (double)(to - from) / time;
    }
    return bw_median(&(bw_reals){.items = overall, .count = BW_COUNT(overall)});
}

double bw_spread_percent(const bw_reals *values) {
    return 50 * (bw_quantile(values, 0.75) - bw_quantile(values, 0.25)) / bw_median(values);
}
