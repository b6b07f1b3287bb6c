/* The times at which a GPU was busy. It remembers the newest intervals, and the sum of all. */
#ifndef BW_INTERVALS_H
#define BW_INTERVALS_H

#include <stddef.h>
#include <stdint.h>

enum { BW_KEPT_INTERVALS = 1 << 14 };

/* It starts zeroed. Times are in nanoseconds. */
typedef struct {
    size_t count; /* of all intervals so far */
    uint64_t total;
    struct bw_interval {
        uint64_t start, end, before; /* `before` is the total at its start */
    } items[BW_KEPT_INTERVALS];
} bw_intervals;

/* Intervals come in the order of their starts. Of one that comes late, only the new part counts. */
void bw_add_interval(bw_intervals *intervals, uint64_t start, uint64_t end);
/* The busy time before a recent moment. */
uint64_t bw_busy_before(const bw_intervals *intervals, uint64_t moment);
/* The busy time between two moments. */
uint64_t bw_busy_between(const bw_intervals *intervals, uint64_t from, uint64_t to);
/* 0 if it is empty. */
uint64_t bw_intervals_end(const bw_intervals *intervals);

static inline double bw_seconds_of(uint64_t nanoseconds) {
    return (double)nanoseconds * 1e-9;
}

/* 0 if they are in the wrong order. */
static inline double bw_seconds_between(uint64_t from, uint64_t to) {
    return from < to ? bw_seconds_of(to - from) : 0;
}

#endif
