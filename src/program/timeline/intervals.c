#include "program/timeline/intervals.h"

#include "util/arena.h"

uint64_t bw_intervals_end(const bw_intervals *intervals) {
    return intervals->count ? intervals->items[(intervals->count - 1) % BW_KEPT_INTERVALS].end : 0;
}

void bw_add_interval(bw_intervals *intervals, uint64_t start, uint64_t end) {
    uint64_t last_end = bw_intervals_end(intervals);
    if (end <= last_end)
        return;
    if (start > last_end || !intervals->count)
        intervals->items[intervals->count++ % BW_KEPT_INTERVALS] =
            (struct bw_interval){start, end, intervals->total};
    intervals->items[(intervals->count - 1) % BW_KEPT_INTERVALS].end = end;
    intervals->total += end - BW_MAX(start, last_end);
}

uint64_t bw_busy_before(const bw_intervals *intervals, uint64_t moment) {
    size_t low = intervals->count - BW_MIN(intervals->count, BW_KEPT_INTERVALS),
           high = intervals->count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(intervals->items[middle % BW_KEPT_INTERVALS].start <= moment ? &low : &high) = middle;
    }
    const struct bw_interval *found = &intervals->items[low % BW_KEPT_INTERVALS];
    return found->before + BW_MIN(BW_MAX(moment, found->start), found->end) - found->start;
}

uint64_t bw_busy_between(const bw_intervals *intervals, uint64_t from, uint64_t to) {
    return from < to ? bw_busy_before(intervals, to) - bw_busy_before(intervals, from) : 0;
}
