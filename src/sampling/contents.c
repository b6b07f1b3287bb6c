#include "sampling/contents.h"

#include "device/placement.h"
#include "device/rig.h"
#include "util/system.h"

#include <string.h>

/* A check of host memory or, with no `expected`, a fill. */
typedef struct {
    char *memory;
    uint64_t from, bytes;
    const bw_pattern *expected;
    uint64_t seed, flip;
    _Atomic uint64_t bad;
} host_pass;

static void work_on_piece(void *argument, uint64_t at, uint64_t bytes) {
    host_pass *pass = argument;
    at += pass->from;
    if (!pass->expected) {
        bw_pattern_fill(pass->memory + at, at, bytes, pass->seed, pass->flip);
        return;
    }
    /* As unsigned, -1 is the largest offset. */
    uint64_t bad = (uint64_t)bw_pattern_check(pass->memory + at, at, bytes, pass->expected);
    uint64_t least = pass->bad;
    while (bad < least && !atomic_compare_exchange_weak(&pass->bad, &least, bad))
        continue;
}

static bw_status pass_over(bw_block *block, host_pass *pass, bw_error *error) {
    BW_TRY(
        bw_block_map(block, pass->bytes, pass->expected ? BW_MAP_READ : BW_MAP_OVERWRITE, error));
    pass->memory = block->pointer;
    bw_rig_enter(block->rig);
    bw_team_share(block->rig->team, pass->bytes - pass->from, work_on_piece, pass);
    block->numa_node = bw_page_node(block->pointer, pass->bytes);
    return BW_OK;
}

/* Copies between the rig's scratch memory and a device block. */
static bw_status bounce(bw_block *block, bool to_device, uint64_t offset, uint64_t bytes,
                        bw_error *error) {
    const bw_rig *rig = block->rig;
    bw_command command = {.dst = to_device ? block->buffer : rig->scratch.buffer,
                          .src = to_device ? rig->scratch.buffer : block->buffer,
                          .dst_offset = to_device ? offset : 0,
                          .src_offset = to_device ? 0 : offset,
                          .bytes = bytes};
    BW_TRY(rig->api->copy(rig->queues[0], &command, error));
    return rig->api->wait(rig->queues[0], error);
}

bw_status bw_exchange_answer(bw_rig *rig, bool to_device, uint32_t words[2], bw_error *error) {
    memcpy(rig->scratch.pointer, words, 8);
    BW_TRY(bounce(&rig->answer, to_device, 0, 8, error));
    memcpy(words, rig->scratch.pointer, 8);
    return BW_OK;
}

bw_status bw_fill_on(bw_side side, bw_block *block, uint64_t bytes, uint64_t seed, uint64_t flip,
                     bw_error *error) {
    bw_rig *rig = block->rig;
    if (side == BW_ON_HOST)
        return pass_over(block, &(host_pass){.bytes = bytes, .seed = seed, .flip = flip}, error);
    BW_TRY(bw_block_unmap(block, error));
    bw_status status = bw_rig_kernels(rig, error);
    if (status == BW_OK) {
        bw_command all = {.dst = block->buffer, .src = block->buffer, .bytes = bytes};
        BW_TRY(rig->api->launch(rig->queues[0], BW_KERNEL_FILL, &all, (uint64_t[3]){seed, flip},
                                error));
        return rig->api->wait(rig->queues[0], error);
    }
    if (status != BW_UNSUPPORTED || block->kind != BW_MEM_DEVICE)
        return status;
    for (uint64_t at = 0; at < bytes; at += rig->scratch.bytes) {
        uint64_t piece = BW_MIN(rig->scratch.bytes, bytes - at);
        bw_pattern_fill(rig->scratch.pointer, at, piece, seed, flip);
        BW_TRY(bounce(block, true, at, piece, error));
    }
    return BW_OK;
}

static bw_status check_on_host(bw_block *block, uint64_t from, uint64_t bytes,
                               const bw_pattern *pattern, int64_t *bad, bw_error *error) {
    const bw_block *scratch = &block->rig->scratch;
    if (block->kind != BW_MEM_DEVICE) {
        host_pass pass = {.bytes = bytes, .expected = pattern, .from = from, .bad = UINT64_MAX};
        BW_TRY(pass_over(block, &pass, error));
        *bad = (int64_t)pass.bad;
        return bw_block_unmap(block, error);
    }
    *bad = -1;
    for (uint64_t at = from; at < bytes && *bad < 0; at += scratch->bytes) {
        uint64_t piece = BW_MIN(scratch->bytes, bytes - at);
        bw_pattern_fill(scratch->pointer, at, piece, pattern->seed, BW_POISON);
        BW_TRY(bounce(block, false, at, piece, error));
        *bad = bw_pattern_check(scratch->pointer, at, piece, pattern);
    }
    return BW_OK;
}

bw_status bw_check_on(bw_side side, bw_block *block, uint64_t bytes, const bw_pattern *pattern,
                      int64_t *bad, bw_error *error) {
    bw_rig *rig = block->rig;
    bw_status status = side == BW_ON_HOST ? BW_UNSUPPORTED : bw_rig_kernels(rig, error);
    if (status == BW_UNSUPPORTED)
        return check_on_host(block, 0, bytes, pattern, bad, error);
    BW_TRY(status);

    uint32_t answer[2] = {UINT32_MAX, 0}; /* the first bad page, and the matching words */
    bw_command all = {.dst = rig->answer.buffer, .src = block->buffer, .bytes = bytes};
    BW_TRY(bw_block_unmap(block, error));
    BW_TRY(bw_exchange_answer(rig, true, answer, error));
    BW_TRY(rig->api->launch(rig->queues[0], BW_KERNEL_CHECK, &all,
                            (uint64_t[3]){pattern->seed, pattern->bytes, pattern->stride}, error));
    BW_TRY(bw_exchange_answer(rig, false, answer, error));
    *bad = -1;
    if (answer[0] == UINT32_MAX && answer[1] == (uint32_t)(bytes / 8))
        return BW_OK;
    uint64_t page = (uint64_t)answer[0] * 4096;
    BW_TRY(check_on_host(block, page < bytes ? page : 0, bytes, pattern, bad, error));
    if (*bad < 0 && page < bytes)
        *bad = (int64_t)page; /* the device read something else than the host does */
    return BW_OK;
}

bw_status bw_fill(bw_block *block, uint64_t bytes, uint64_t seed, uint64_t flip, bw_error *error) {
    BW_TRY(bw_fill_on(block->kind == BW_MEM_DEVICE ? BW_ON_DEVICE : BW_ON_HOST, block, bytes, seed,
                      flip, error));
    return bw_block_unmap(block, error);
}

bw_status bw_check(bw_block *block, uint64_t bytes, const bw_pattern *pattern, int64_t *bad,
                   bw_error *error) {
    bool far = block->kind == BW_MEM_DEVICE || block->kind == BW_MEM_WRITE_COMBINED;
    return bw_check_on(far ? BW_ON_DEVICE : BW_ON_HOST, block, bytes, pattern, bad, error);
}
