/* The log of a soak, second by second, in memory that does not grow. */
#ifndef BW_SOAK_LOG_H
#define BW_SOAK_LOG_H

#include "judge/rows/verdict.h"
#include "judge/thresholds.h"

#define BW_MOST_POINTS 512 /* then neighbours are merged, keeping their extremes */
#define BW_MOST_EVENTS 20  /* of each kind; further ones are only counted */

/* What is known about a wrong transfer, beside its first wrong byte. */
typedef struct {
    bw_direction direction; /* where it can be told */
    int64_t bits;           /* in all, or -1 */
    uint64_t difference;    /* in the first wrong word */
} bw_corruption;

/* Set the first two, and leave the rest zeroed. */
typedef struct {
    bw_arena *arena;
    double duration_seconds;

    bw_point points[BW_MOST_POINTS];
    size_t point_count, seconds, thinnings;
    double recent[BW_LASTING_SECONDS]; /* the last seconds' bandwidths, in a ring */
    double level_gb_per_s;             /* the most that it has kept up for a while */
    bool fallen;
    bw_point last;
    BW_LIST(bw_event) events;
    uint64_t counts[BW_FINDING_END]; /* of the events, listed or not */
} bw_soak_log;

/* `second` has the time, the bandwidths each way, the link and the temperature. */
void bw_log_second(bw_soak_log *log, bw_point second);
void bw_log_wrong_transfer(bw_soak_log *log, double seconds, int64_t offset, bw_corruption wrong);
/* For each point, the time that `bytes` take at its bandwidth in one direction, or in both
 * together. */
bw_reals bw_soak_times(bw_arena *arena, const bw_soak_log *log, bw_direction direction,
                       uint64_t bytes);
/* Fills in and judges a row whose parts are judged. Its contents then point into the log, which
 * holds at least one second. */
void bw_judge_soak(bw_arena *arena, const bw_soak_log *log, const bw_evidence *evidence,
                   const bw_link *link, bw_result *row);

/* The slowest second of a soak's row, as a share of its median. */
double bw_worst_second(const bw_result *row);

#endif
