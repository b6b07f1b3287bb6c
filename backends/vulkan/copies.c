/* The Vulkan backend: the driver's own copies and fills. */
#include "vulkan_backend.h"

#include <math.h>
#include <string.h>

static bw_status record_copy(bw_queue *queue, const bw_command *c, bw_error *error) {
    uint64_t most =
        BW_VK_BATCH_BYTES * (BW_VK_BATCH_BYTES / bw_vk_link_bytes(c, BW_VK_BATCH_BYTES));
    for (uint64_t at = 0; at < c->bytes; at += most) {
        VkBufferCopy region = {c->src_offset + at, c->dst_offset + at,
                               bw_vk_least(most, c->bytes - at)};
        bw_vk_batch *batch;
        BW_TRY(bw_vk_next_command(queue, bw_vk_link_bytes(c, region.size), &batch, error));
        queue->context->vk->CmdCopyBuffer(batch->commands, c->src->handle, c->dst->handle, 1,
                                          &region);
    }
    return BW_OK;
}

static bw_status bounce_pieces(bw_queue *queue, const bw_command *c, bw_error *error) {
    bw_buffer *bounce = queue->context->bounce;
    bool up = !c->src->handle;
    for (uint64_t at = 0; at < c->bytes; at += bounce->bytes) {
        bw_command piece = {up ? c->dst : bounce, up ? bounce : c->src, up ? c->dst_offset + at : 0,
                            up ? 0 : c->src_offset + at,
                            .bytes = bw_vk_least(bounce->bytes, c->bytes - at)};
        /* A download starts from what the destination holds, so that bytes which never arrive show.
         */
        memcpy(bounce->host,
               (up ? c->src->host + c->src_offset : c->dst->host + c->dst_offset) + at,
               piece.bytes);
        BW_TRY(record_copy(queue, &piece, error));
        BW_TRY(bw_vk_wait(queue, error));
        if (!up)
            memcpy(c->dst->host + c->dst_offset + at, bounce->host, piece.bytes);
    }
    return BW_OK;
}

static bw_status copy_pageable(bw_queue *queue, const bw_command *command, bw_error *error) {
    pthread_mutex_lock(&queue->context->bounce_lock);
    bw_status status = bounce_pieces(queue, command, error);
    pthread_mutex_unlock(&queue->context->bounce_lock);
    return status;
}

bw_status bw_vk_copy(bw_queue *queue, const bw_command *command, bw_error *error) {
    BW_TRY(bw_vk_stamp(queue, command->stamps.start, error));
    BW_TRY((command->src->handle && command->dst->handle ? record_copy
                                                         : copy_pageable)(queue, command, error));
    return bw_vk_stamp(queue, command->stamps.end, error);
}

bw_status bw_vk_copy_batch(bw_queue *queue, const bw_command *commands, uint64_t count,
                           bw_error *error) {
    enum { MOST_REGIONS = 1024 };
    VkBufferCopy regions[MOST_REGIONS];
    for (const bw_command *c = commands, *end = commands + count; c < end;) {
        uint32_t taken = 0;
        uint64_t bytes = 0;
        bw_vk_batch *batch;
        for (; c < end && taken < MOST_REGIONS && bytes < BW_VK_BATCH_BYTES; bytes += c++->bytes)
            regions[taken++] = (VkBufferCopy){c->src_offset, c->dst_offset, c->bytes};
        BW_TRY(bw_vk_next_command(queue, bytes, &batch, error));
        queue->context->vk->CmdCopyBuffer(batch->commands, commands->src->handle,
                                          commands->dst->handle, taken, regions);
    }
    return BW_OK;
}

/* A smaller buffer ends too soon to be timed, and fits into the GPU's cache. */
#define LEAST_FILL_BYTES (UINT64_C(16) << 20)
#define MOST_FILL_BYTES (UINT64_C(64) << 20)
enum { FILL_TRIES = 8 }; /* another program may hold the GPU up */

static bw_status time_fill(bw_queue *queue, const bw_buffer *buffer, const bw_stamps *stamps,
                           double *gb_per_s, bw_error *error) {
    uint64_t bytes = bw_vk_least(buffer->bytes, MOST_FILL_BYTES);
    double seconds = 0;
    bw_vk_batch *batch;
    BW_TRY(bw_vk_stamp(queue, stamps->start, error));
    BW_TRY(bw_vk_next_command(queue, bytes, &batch, error));
    queue->context->vk->CmdFillBuffer(batch->commands, buffer->handle, 0, bytes,
                                      UINT32_C(0x9E3779B9));
    BW_TRY(bw_vk_stamp(queue, stamps->end, error));
    BW_TRY(bw_vk_elapsed(stamps->start, stamps->end, &seconds, error));
    if (!(seconds > 0))
        return BW_FAIL(error, BW_UNSUPPORTED,
                       "the driver's timestamps do not show where its buffers are");
    *gb_per_s = (double)bytes / seconds / 1e9;
    return BW_OK;
}

bw_status bw_vk_slowest_fill(bw_queue *queue, const bw_stamps *stamps, double enough_gb_per_s,
                             double *gb_per_s, bw_error *error) {
    *gb_per_s = HUGE_VAL;
    for (const bw_buffer *buffer = queue->context->buffers; buffer && *gb_per_s > enough_gb_per_s;
         buffer = buffer->next) {
        double best = 0, rate = 0;
        if (!bw_vk_on_card(buffer) || buffer->bytes < LEAST_FILL_BYTES)
            continue;
        for (int tries = 0; tries < FILL_TRIES && best <= enough_gb_per_s; tries++) {
            BW_TRY(time_fill(queue, buffer, stamps, &rate, error));
            best = fmax(best, rate);
        }
        *gb_per_s = fmin(*gb_per_s, best);
    }
    return BW_OK;
}
