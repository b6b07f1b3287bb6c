#include "model/record.h"

#include "model/fields.h"

#include <inttypes.h>

bw_result bw_blank_result(void) {
    bw_result row;
    bw_blank(&bw_result_shape, &row);
    return row;
}

bw_link bw_blank_link(const char *kind) {
    bw_link link;
    bw_blank(&bw_link_shape, &link);
    link.kind = kind;
    return link;
}

bool bw_usable(const bw_result *row) {
    return (bw_is(row->verdict, "valid") || bw_is(row->verdict, "unchecked")) &&
           row->gb_per_s > 0 && !bw_is(row->test, "self-check");
}

bool bw_is_pinned_copy(const bw_result *row) {
    return bw_is(row->test, "bandwidth") && bw_is(row->memory, "pinned") &&
           bw_is(row->method, "copy") && !row->variant &&
           (bw_is(row->direction, "h2d") || bw_is(row->direction, "d2h"));
}

bw_device_record *bw_find_device(const bw_run *run, const char *id) {
    BW_EACH (device, run->devices)
        if (bw_is(device->id, id))
            return device;
    return NULL;
}

const bw_finding *bw_find_finding(const bw_result *row, const char *id) {
    BW_EACH (finding, row->findings)
        if (bw_is(finding->id, id))
            return finding;
    return NULL;
}

bool bw_doubts_link(const bw_result *row) {
    return bw_find_finding(row, "slow") || bw_find_finding(row, "link-below-capability") ||
           bw_find_finding(row, "link-errors");
}

size_t bw_count_verdict(const bw_run *run, const char *verdict) {
    size_t count = 0;
    BW_EACH (row, run->results)
        count += bw_is(row->verdict, verdict);
    return count;
}

const char *bw_row_name(bw_arena *arena, const bw_result *row) {
    const char *words[] = {bw_is(row->test, "bandwidth") ? NULL : row->test,
                           row->memory,
                           row->method,
                           row->direction,
                           row->variant,
                           row->peer ? "to" : NULL,
                           row->peer};
    bw_texts present = {0};
    for (size_t i = 0; i < BW_COUNT(words); i++)
        if (words[i])
            BW_PUSH(arena, present, words[i]);
    return bw_join(arena, &present, " ");
}

const char *bw_row_label(bw_arena *arena, const bw_result *row) {
    return bw_format(arena, "%s %s%s%s", row->device, bw_row_name(arena, row),
                     row->bytes > 0 ? ", " : "",
                     row->bytes > 0 ? bw_size_text(arena, (uint64_t)row->bytes) : "");
}

const char *bw_link_name(bw_arena *arena, const bw_link *link) {
    if (link->generation < 1 || link->width < 1)
        return NULL;
    return bw_format(arena, "PCIe %" PRId64 ".0 x%" PRId64, link->generation, link->width);
}

const char *bw_row_key(bw_arena *arena, const bw_result *row) {
    return bw_format(arena, "%s/%s/%s/%s/%s/%s/%" PRId64 "/%" PRId64, row->test,
                     bw_or(row->memory, ""), bw_or(row->method, ""), bw_or(row->direction, ""),
                     bw_or(row->variant, ""), bw_or(row->peer, ""), row->bytes, row->streams);
}

const char *bw_series_key(bw_arena *arena, const bw_result *row) {
    bw_result any_size = *row;
    any_size.bytes = -1;
    return bw_format(arena, "%s/%s", row->device, bw_row_key(arena, &any_size));
}

const char *bw_run_name(bw_arena *arena, const bw_run *run) {
    const char *host = bw_or(run->host, bw_or(run->file, "unknown host"));
    return run->rank < 0 ? host : bw_format(arena, "%s rank %" PRId64, host, run->rank);
}
