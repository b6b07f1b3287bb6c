#include "sampling/verify.h"

#include "device/open_device.h"
#include "device/placement.h"
#include "util/system.h"

#include <inttypes.h>
#include <string.h>

/* A check of host memory or, with no `expected`, a fill. */
typedef struct {
    char *memory;
    uint64_t from, bytes;
    const bw_pattern *expected;
    uint64_t seed, flip;
    _Atomic uint64_t bad;
} host_work;

static void work_on_piece(void *argument, uint64_t at, uint64_t bytes) {
    host_work *work = argument;
    at += work->from;
    if (!work->expected) {
        bw_pattern_stream(work->memory + at, at, bytes, work->seed, work->flip);
        return;
    }
    /* As unsigned, -1 is the largest offset. */
    uint64_t bad = (uint64_t)bw_pattern_check(work->memory + at, at, bytes, work->expected);
    uint64_t least = work->bad;
    while (bad < least && !atomic_compare_exchange_weak(&work->bad, &least, bad))
        continue;
}

static bw_status work_on_host(bw_allocation *allocation, host_work *work, bw_error *error) {
    BW_TRY(bw_allocation_map(allocation, work->bytes,
                             work->expected ? BW_MAP_READ : BW_MAP_OVERWRITE, error));
    work->memory = allocation->pointer;
    bw_bind_near(allocation->opened);
    bw_pool_share(allocation->opened->pool, work->bytes - work->from, work_on_piece, work);
    allocation->numa_node = bw_page_node(allocation->pointer, work->bytes);
    return BW_OK;
}

/* Copies between the device's scratch memory and a device allocation. */
static bw_status bounce(bw_allocation *allocation, bool to_device, uint64_t offset, uint64_t bytes,
                        bw_error *error) {
    const bw_open_device *opened = allocation->opened;
    bw_command command = {.dst = to_device ? allocation->buffer : opened->scratch.buffer,
                          .src = to_device ? opened->scratch.buffer : allocation->buffer,
                          .dst_offset = to_device ? offset : 0,
                          .src_offset = to_device ? 0 : offset,
                          .bytes = bytes};
    bw_monitor_of(opened)->moved_bytes += bytes;
    BW_TRY(opened->api->copy(opened->queues[0], &command, error));
    return opened->api->wait(opened->queues[0], error);
}

bw_status bw_exchange_answer(bw_open_device *opened, bool to_device, uint32_t words[2],
                             bw_error *error) {
    memcpy(opened->scratch.pointer, words, 8);
    BW_TRY(bounce(&opened->answer, to_device, 0, 8, error));
    memcpy(words, opened->scratch.pointer, 8);
    return BW_OK;
}

bw_status bw_fill_on(bw_side side, bw_allocation *allocation, bw_range range, uint64_t seed,
                     uint64_t flip, bw_error *error) {
    bw_open_device *opened = allocation->opened;
    uint64_t end = range.offset + range.bytes;
    if (side == BW_ON_HOST)
        return work_on_host(
            allocation,
            &(host_work){.from = range.offset, .bytes = end, .seed = seed, .flip = flip}, error);
    BW_TRY(bw_allocation_unmap(allocation, error));
    bw_status status = bw_need_kernels(opened, error);
    if (status == BW_OK) {
        bw_command all = {.dst = allocation->buffer,
                          .src = allocation->buffer,
                          .dst_offset = range.offset,
                          .bytes = range.bytes};
        BW_TRY(opened->api->launch(opened->queues[0], BW_KERNEL_FILL, &all,
                                   (uint64_t[3]){seed, flip}, error));
        return opened->api->wait(opened->queues[0], error);
    }
    if (status != BW_UNSUPPORTED || !bw_kind_is(allocation->kind, BW_ON_CARD))
        return status;
    for (uint64_t at = range.offset; at < end; at += opened->scratch.bytes) {
        uint64_t piece = BW_MIN(opened->scratch.bytes, end - at);
        bw_pattern_fill(opened->scratch.pointer, at, piece, seed, flip);
        BW_TRY(bounce(allocation, true, at, piece, error));
    }
    return BW_OK;
}

static bw_status read_back(bw_allocation *allocation, bw_range range, const bw_pattern *pattern,
                           int64_t *bad, bw_error *error) {
    char *scratch = allocation->opened->scratch.pointer;
    bw_pattern_fill(scratch, range.offset, range.bytes, pattern->seed,
                    pattern->bytes ? BW_POISON : 0);
    BW_TRY(bounce(allocation, false, range.offset, range.bytes, error));
    *bad = bw_pattern_check(scratch, range.offset, range.bytes, pattern);
    return BW_OK;
}

/* The read-back is a transfer too, so a wrong word counts only if it is wrong when read by itself.
 */
static bw_status check_by_reading_back(bw_allocation *allocation, bw_range range,
                                       const bw_pattern *pattern, int64_t *bad, bw_error *error) {
    enum { MOST_MISREADS = 64 };
    int misreads = 0;
    *bad = -1;
    for (uint64_t at = range.offset, end = at + range.bytes;
         at < end && *bad < 0 && misreads < MOST_MISREADS;) {
        bw_range piece = {at, BW_MIN(allocation->opened->scratch.bytes, end - at)};
        BW_TRY(read_back(allocation, piece, pattern, bad, error));
        if (*bad >= 0) {
            piece = (bw_range){(uint64_t)*bad / 8 * 8, 8};
            BW_TRY(read_back(allocation, piece, pattern, bad, error));
            misreads += *bad < 0;
        }
        at = piece.offset + piece.bytes;
    }
    if (misreads && *bad < 0)
        return BW_FAIL(
            error, BW_FAILED,
            "the check failed, not this transfer: reading the GPU's memory back gave corrupted data, and correct data on a second try");
    return BW_OK;
}

static bw_status check_on_host(bw_allocation *allocation, bw_range range, const bw_pattern *pattern,
                               int64_t *bad, bw_error *error) {
    if (bw_kind_is(allocation->kind, BW_ON_CARD))
        return check_by_reading_back(allocation, range, pattern, bad, error);
    host_work work = {.from = range.offset,
                      .bytes = range.offset + range.bytes,
                      .expected = pattern,
                      .bad = UINT64_MAX};
    BW_TRY(work_on_host(allocation, &work, error));
    *bad = (int64_t)work.bad;
    return bw_allocation_unmap(allocation, error);
}

bw_status bw_check_on(bw_side side, bw_allocation *allocation, bw_range range,
                      const bw_pattern *pattern, int64_t *bad, bw_error *error) {
    bw_open_device *opened = allocation->opened;
    bw_status status = side == BW_ON_HOST ? BW_UNSUPPORTED : bw_need_kernels(opened, error);
    if (status == BW_UNSUPPORTED)
        return check_on_host(allocation, range, pattern, bad, error);
    BW_TRY(status);

    uint32_t answer[2] = {UINT32_MAX, 0}; /* the first bad page, and the matching words */
    bw_command all = {.dst = opened->answer.buffer,
                      .src = allocation->buffer,
                      .src_offset = range.offset,
                      .bytes = range.bytes};
    BW_TRY(bw_allocation_unmap(allocation, error));
    BW_TRY(bw_exchange_answer(opened, true, answer, error));
    BW_TRY(opened->api->launch(opened->queues[0], BW_KERNEL_CHECK, &all,
                               (uint64_t[3]){pattern->seed, pattern->bytes, pattern->stride},
                               error));
    BW_TRY(bw_exchange_answer(opened, false, answer, error));
    *bad = -1;
    if (answer[0] == UINT32_MAX && answer[1] == (uint32_t)(range.bytes / 8))
        return BW_OK;
    uint64_t page = (uint64_t)answer[0] * 4096, end = range.offset + range.bytes;
    uint64_t from = page < end ? BW_MAX(page, range.offset) : range.offset;
    BW_TRY(check_on_host(allocation, (bw_range){from, end - from}, pattern, bad, error));
    if (*bad < 0)
        return BW_FAIL(
            error, BW_FAILED,
            "the check failed, not this transfer: the GPU's kernel rejects data that the host reads as correct");
    return BW_OK;
}

bw_side bw_faster_side(const bw_allocation *allocation) {
    bool far = bw_kind_is(allocation->kind, BW_SLOW_TO_READ);
    return far ? BW_ON_DEVICE : BW_ON_HOST;
}

bw_status bw_fill(bw_allocation *allocation, bw_range range, uint64_t seed, uint64_t flip,
                  bw_error *error) {
    BW_TRY(bw_fill_on(bw_kind_is(allocation->kind, BW_ON_CARD) ? BW_ON_DEVICE : BW_ON_HOST,
                      allocation, range, seed, flip, error));
    return bw_allocation_unmap(allocation, error);
}

bw_status bw_check(bw_allocation *allocation, bw_range range, const bw_pattern *pattern,
                   int64_t *bad, bw_error *error) {
    return bw_check_on(bw_faster_side(allocation), allocation, range, pattern, bad, error);
}

bw_status bw_confirm_fill(bw_side side, bw_allocation *allocation, bw_range range, uint64_t seed,
                          uint64_t flip, bw_error *error) {
    uint64_t end = range.offset + range.bytes;
    bw_pattern whole = {.seed = seed, .bytes = flip ? 0 : end, .stride = end, .factor = 1};
    int64_t bad = -1;
    /* Without kernels, the GPU's memory is filled and read by the very transfers in question. */
    if (bw_kind_is(allocation->kind, BW_ON_CARD) &&
        bw_need_kernels(allocation->opened, error) == BW_UNSUPPORTED)
        return BW_OK;
    BW_TRY(bw_check_on(side, allocation, range, &whole, &bad, error));
    if (bad < 0)
        return BW_OK;
    return BW_FAIL(
        error, BW_FAILED,
        "the fill failed, not this transfer: the %s memory was corrupted at offset %" PRId64
        " before it; test that memory",
        side == BW_ON_HOST ? "host's" : "card's", bad);
}
