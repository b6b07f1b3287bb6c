/* Checks a file's bytes on the GPU. They follow no pattern, so they are read back and compared. */
#include "methods/load.h"

#include "sampling/evidence.h"
#include "util/system.h"

#include <string.h>

#define COMPARED_BYTES (32 * BW_MIB)

/* A writer that has the file mapped changes it without a new timestamp. */
#define WRITER_SECONDS 0.1

static bw_status fingerprint(const bw_load_file *file, uint64_t from, uint64_t end, uint64_t *sum,
                             bw_error *error) {
    uint64_t words[8192];
    for (*sum = 0; from < end; from += sizeof words) {
        uint64_t count = BW_MIN(sizeof words, end - from);
        words[(count - 1) / 8] = 0;
        BW_TRY(bw_read_load_file(file, false, words, from, count, error));
        for (uint64_t i = 0; i < (count + 7) / 8; i++)
            *sum += (words[i] ^ words[i] >> 32) * (from + 2 * i + 1);
    }
    return BW_OK;
}

/* Before the GPU is blamed, the file must be as it was, and stay so at the wrong place. */
static bw_status confirm_file(const bw_flow *flow, uint64_t bad, bw_error *error) {
    const bw_load_file *file = bw_file_of(flow);
    uint64_t whole = 0, first = 0, again = 0;
    BW_TRY(fingerprint(file, 0, flow->spec.bytes, &whole, error));
    BW_TRY(fingerprint(file, bad, bad + 1, &first, error));
    again = first;
    for (double end = bw_wall_seconds() + WRITER_SECONDS;
         again == first && bw_wall_seconds() < end;)
        BW_TRY(fingerprint(file, bad, bad + 1, &again, error));
    return again == first && whole == ((const bw_loading *)flow->method_data)->fingerprint
               ? BW_OK
               : BW_FAIL(error, BW_BAD_FILE, "%s was written to while it was read", file->name);
}

bw_status bw_prepare_load(bw_flow *flow, size_t data_bytes, bw_error *error) {
    bw_open_device *opened = flow->spec.mover;
    bw_loading *loading = flow->method_data = bw_alloc(&opened->process->scratch, 1, data_bytes);
    bool pins = opened->device->supported & BW_BIT(BW_MEM_PINNED) &&
                !BW_EXCLUDED(opened->process->options, memory, BW_PINNED);
    bw_release_pooled(opened, false);
    flow->spec.host_clock = flow->state.rewrites_source = true;
    flow->state.src = &opened->on_host[0];
    flow->state.dst = &opened->on_device[0];
    BW_TRY(bw_reserve_pooled(opened, flow->state.dst, BW_MEM_DEVICE, flow->state.stride, error));
    if (opened->process->options->file)
        BW_TRY(fingerprint(bw_file_of(flow), 0, flow->spec.bytes, &loading->fingerprint, error));
    loading->compared = (bw_allocation){.kind = pins ? BW_MEM_PINNED : BW_MEM_PAGEABLE,
                                        .bytes = BW_MIN(flow->state.stride, COMPARED_BYTES)};
    return bw_allocation_allocate(opened, &loading->compared, error);
}

bw_status bw_arm_load(bw_flow *flow, bw_error *error) {
    return bw_fill(flow->state.dst, flow->state.range, flow->state.seed, BW_POISON, error);
}

typedef struct {
    const bw_load_file *file;
    const char *returned;
    uint64_t from;
    _Atomic uint64_t bad;
    _Atomic bw_status status;
    bw_error error; /* of the first thread to fail */
} comparison;

static void compare_piece(void *argument, uint64_t offset, uint64_t bytes) {
    comparison *c = argument;
    char expected[64 << 10];
    for (uint64_t at = offset; at < offset + bytes; at += sizeof expected) {
        uint64_t count = BW_MIN(sizeof expected, offset + bytes - at), same = 0, least = c->bad;
        bw_error error;
        bw_status status = bw_read_load_file(c->file, false, expected, c->from + at, count, &error),
                  none = BW_OK;
        if (status != BW_OK && atomic_compare_exchange_strong(&c->status, &none, status))
            c->error = error;
        if (status != BW_OK)
            return;
        if (memcmp(expected, c->returned + at, count) == 0)
            continue;
        while (expected[same] == c->returned[at + same])
            same++;
        while (c->from + at + same < least &&
               !atomic_compare_exchange_weak(&c->bad, &least, c->from + at + same))
            continue;
        return;
    }
}

bw_status bw_check_load(bw_flow *flow, int64_t *bad, bw_error *error) {
    const bw_open_device *opened = flow->spec.mover;
    const bw_allocation *compared = &((bw_loading *)flow->method_data)->compared;
    comparison c = {.file = bw_file_of(flow), .returned = compared->pointer, .bad = UINT64_MAX};
    for (; c.from < flow->spec.bytes && c.bad == UINT64_MAX && c.status == BW_OK;
         c.from += compared->bytes) {
        bw_command back = {.dst = compared->buffer,
                           .src = flow->state.dst->buffer,
                           .src_offset = c.from,
                           .bytes = BW_MIN(compared->bytes, flow->spec.bytes - c.from)};
        /* Or zeros that never arrived would pass for a file's own. */
        bw_pattern_fill(compared->pointer, 0, bw_round_up(back.bytes, 8), flow->state.seed,
                        BW_POISON);
        BW_TRY(opened->api->copy(flow->state.queue, &back, error));
        BW_TRY(opened->api->wait(flow->state.queue, error));
        bw_count_traffic(flow, back.bytes);
        bw_pool_share(opened->pool, back.bytes, compare_piece, &c);
    }
    if (c.status != BW_OK)
        return BW_FAIL(error, c.status, "%s", c.error.message);
    *bad = (int64_t)c.bad;
    BW_TRY(bw_check_unchanged(c.file, error));
    return *bad >= 0 && flow->evidence.first_bad_offset < 0 && opened->process->options->file
               ? confirm_file(flow, c.bad, error)
               : BW_OK;
}

void bw_end_load(bw_flow *flow) {
    bw_loading *loading = flow->method_data;
    if (loading)
        bw_allocation_release(&loading->compared);
    bw_release_pooled(flow->spec.mover, false);
}
