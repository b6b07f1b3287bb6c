/* What a row means beside the earlier rows of its run. */
#include "judge/rows/overlap_spans.h"
#include "judge/rows/verdict.h"
#include "judge/thresholds.h"

#include <inttypes.h>

/* The latest usable row of the same test that matches `wanted`; any size if its bytes are -1. */
static const bw_result *find(const bw_run *run, const bw_result *wanted) {
    for (size_t i = run->results.count; i-- > 0;) {
        const bw_result *row = &run->results.items[i];
        if (bw_usable(row) && row->test == wanted->test && bw_is(row->device, wanted->device) &&
            row->memory == wanted->memory && row->method == wanted->method &&
            row->direction == wanted->direction && bw_is(row->variant, wanted->variant) &&
            (wanted->bytes < 0 || row->bytes == wanted->bytes))
            return row;
    }
    return NULL;
}

static const char *why_no_overlap(const bw_run *run, const bw_result *row) {
    const bw_device_record *device = bw_find_device(run, row->device);
    bw_result other = *row;
    other.variant = bw_is(row->variant, "by-stream") ? "by-stage" : "by-stream";
    const bw_result *reordered = find(run, &other);
    if (device && device->type == BW_CPU)
        return "This device is a CPU, whose copies and kernels use the same cores.";
    if (row->memory == BW_PAGEABLE)
        return "The cause is pageable memory, whose copies block the calling thread; pin it.";
    if (device && device->copy_engines == 1 && bw_is(row->variant, "by-stream"))
        return "Only one copy engine is in use, so a waiting download blocks the next upload; try issuing the work stage by stage.";
    if (reordered && !bw_find_finding(reordered, BW_NO_OVERLAP))
        return "The cause is the issue order, since the other order overlaps; use that one.";
    return "The likely cause is the issue order or a driver that runs one queue at a time; compare the other order, and try larger chunks.";
}

static void relate_overlap(bw_arena *arena, const bw_run *run, bw_result *row) {
    bw_result wanted = *row;
    wanted.variant = "one-stream";
    wanted.method = BW_BY_COPY;
    wanted.memory = row->memory == BW_MAPPED ? BW_PINNED : row->memory;
    const bw_result *serial = bw_is(row->variant, wanted.variant) ? row : find(run, &wanted);
    if (serial)
        row->speedup = serial->seconds / row->seconds;
    if (row->streams <= 1)
        return;
    if (serial)
        row->ideal_speedup = bw_ideal_speedup(serial);
    if (row->overlap_percent < BW_LEAST_OVERLAP_PERCENT || row->speedup < BW_WORTHWHILE_SPEEDUP)
        bw_add_finding(arena, row, BW_NO_OVERLAP, "Using %" PRId64 " streams gained little. %s",
                       row->streams, why_no_overlap(run, row));
}

static void relate_host(bw_arena *arena, const bw_run *run, bw_result *row) {
    bw_result wanted = *row;
    wanted.memory = BW_PAGEABLE;
    wanted.variant = NULL;
    wanted.bytes = -1;
    const bw_result *plain = row->memory == wanted.memory ? row : find(run, &wanted);
    if (!plain)
        return;
    row->speedup = row->gb_per_s / plain->gb_per_s;
    if (row->method == BW_CPU_READ && row->speedup < BW_UNCACHED_SPEEDUP)
        bw_add_finding(
            arena, row, BW_UNCACHED,
            "The CPU reads %s memory %.0f times slower than ordinary memory, so it is uncached. Only write to it, in order; to read, use %s memory instead.",
            BW_NAME(row, memory), 1 / row->speedup,
            row->memory == BW_WRITE_COMBINED ? "plain pinned" : "managed or pageable");
    if (row->method != BW_BY_COPY || plain->bytes != row->bytes ||
        row->speedup < BW_MEASURABLE_SPEEDUP)
        return;
    wanted.bytes = row->bytes;
    wanted.method = BW_ALLOCATE;
    wanted.direction = BW_NO_DIRECTION;
    const bw_result *plain_cost = find(run, &wanted);
    wanted.memory = row->memory;
    const bw_result *cost = find(run, &wanted);
    if (cost && plain_cost)
        row->break_even_transfers =
            fmax(1, ceil((cost->seconds - plain_cost->seconds) / (plain->seconds - row->seconds)));
}

static void relate_concurrent(const bw_run *run, bw_result *row) {
    BW_EACH (part, row->parts) {
        bw_result wanted = *part;
        wanted.variant = "alone";
        wanted.direction = row->direction;
        const bw_result *alone = part->path ? NULL : find(run, &wanted);
        if (!alone || bw_is(row->variant, wanted.variant))
            continue;
        part->alone_gb_per_s = alone->gb_per_s;
        BW_EACH (way, alone->parts)
            if (way->direction == part->direction)
                part->alone_gb_per_s = way->gb_per_s;
    }
}

static void relate_scatter(const bw_run *run, bw_result *row) {
    bw_result wanted = *row;
    wanted.method = BW_BY_COPY;
    const bw_result *loop = row->method == wanted.method ? row : find(run, &wanted);
    if (loop)
        row->speedup = row->gb_per_s / loop->gb_per_s;
}

static void relate_contention(const bw_run *run, bw_result *row) {
    bw_result wanted = *row;
    wanted.variant = "idle";
    const bw_result *idle = bw_is(row->variant, wanted.variant) ? row : find(run, &wanted);
    if (idle)
        row->alone_gb_per_s = idle->gb_per_s;
}

void bw_relate(bw_arena *arena, const bw_run *run, bw_result *row) {
    if (!bw_usable(row))
        return;
    if (row->test == BW_TEST_OVERLAP)
        relate_overlap(arena, run, row);
    else if (row->test == BW_TEST_HOST)
        relate_host(arena, run, row);
    else if (row->test == BW_TEST_CONCURRENT)
        relate_concurrent(run, row);
    else if (row->test == BW_TEST_SCATTER)
        relate_scatter(run, row);
    else if (row->test == BW_TEST_CONTENTION)
        relate_contention(run, row);
}
