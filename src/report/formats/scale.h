/* The axes of the charts, shared by the terminal's and the HTML page's. Positions run from 0 to 1.
 */
#ifndef BW_SCALE_H
#define BW_SCALE_H

#include "judge/rows/overlap_spans.h"
#include "report/page/page.h"

typedef struct {
    double least_bytes, most_bytes;
    double top_gb_per_s, limit_gb_per_s;
} bw_axes;

static inline double bw_clamp(double position) {
    return fmin(fmax(position, 0), 1); /* NaN gives 0 */
}

/* Of the usable rows; the top is zero without any. */
static inline bw_axes bw_curve_axes(const bw_section *section) {
    bw_axes axes = {INFINITY, 0, 0, NAN};
    BW_EACH (curve, section->curves) {
        BW_EACH (row, *curve) {
            if (!bw_usable(*row) || (*row)->bytes < 1)
                continue;
            axes.least_bytes = fmin(axes.least_bytes, (double)(*row)->bytes);
            axes.most_bytes = fmax(axes.most_bytes, (double)(*row)->bytes);
            axes.limit_gb_per_s = fmax(axes.limit_gb_per_s, (*row)->limit_gb_per_s);
            axes.top_gb_per_s = fmax(axes.top_gb_per_s, (*row)->gb_per_s);
        }
    }
    return axes;
}

static inline double bw_size_position(const bw_axes *axes, double bytes) {
    return bw_clamp(log(bytes / axes->least_bytes) / log(axes->most_bytes / axes->least_bytes));
}

/* The timelines of one memory kind share a scale, so that their lengths compare. */
static inline double bw_timeline_scale(const bw_section *section, const bw_result *like) {
    double seconds = 0;
    BW_EACH (row, section->timelines)
        if (((*row)->memory == BW_PAGEABLE) == (like->memory == BW_PAGEABLE))
            seconds = fmax(seconds, bw_timeline_seconds(*row));
    return seconds;
}

/* A soak's chart runs from its start to its end, and up to its best second. */
static inline double bw_soak_position(const bw_result *row, double seconds) {
    return bw_clamp(seconds / row->series.items[row->series.count - 1].seconds);
}

static inline double bw_soak_top(const bw_result *row) {
    double top = 1e-9;
    BW_EACH (point, row->series)
        top = fmax(top, fmax(point->gb_per_s, point->max_gb_per_s));
    return top;
}

static inline char bw_event_mark(const bw_event *event) {
    switch (event->id) {
    case BW_DATA_MISMATCH:
        return 'W';
    case BW_LINK_ERRORS:
        return 'E';
    case BW_LINK_RETRAINED:
        return 'R';
    case BW_UNSTEADY:
        return 'F';
    default:
        return 'X';
    }
}

#define BW_EVENT_LEGEND "W corrupted data, E link errors, R retrained, F fell, X ended"

#endif
