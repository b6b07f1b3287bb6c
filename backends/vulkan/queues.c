/* The Vulkan backend: queues that run in order, and their timestamps. */
#include "vulkan_backend.h"

#include <stdlib.h>

static bw_vk_batch *batch_numbered(bw_queue *queue, uint64_t number) {
    return &queue->batches[number % BW_VK_BATCHES];
}

/* Waits for a submitted batch, unless a later one already has its place. */
static bw_status await_batch(bw_queue *queue, uint64_t number, bw_error *error) {
    const bw_vk_calls *vk = queue->context->vk;
    bw_vk_batch *batch = batch_numbered(queue, number);
    bw_status status = BW_OK;
    pthread_mutex_lock(&batch->lock);
    if (batch->running == number + 1) {
        status = VK(WaitForFences(queue->context->handle, 1, &batch->fence, VK_TRUE, UINT64_MAX));
        batch->running = status == BW_OK ? 0 : batch->running;
    }
    pthread_mutex_unlock(&batch->lock);
    return status;
}

/* Most queues never need all of their batches, so each is made on first use. */
static bw_status equip_batch(const bw_queue *queue, bw_vk_batch *batch, bw_error *error) {
    const bw_vk_calls *vk = queue->context->vk;
    VkDevice device = queue->context->handle;
    VkCommandBufferAllocateInfo commands = {TYPE(COMMAND_BUFFER_ALLOCATE_INFO),
                                            .commandPool = queue->pool, .commandBufferCount = 1};
    if (!batch->commands)
        BW_TRY(VK(AllocateCommandBuffers(device, &commands, &batch->commands)));
    if (batch->descriptors)
        BW_TRY(VK(ResetDescriptorPool(device, batch->descriptors, 0)));
    return batch->fence ? VK(ResetFences(device, 1, &batch->fence))
                        : VK(CreateFence(device, &(VkFenceCreateInfo){TYPE(FENCE_CREATE_INFO)},
                                         NULL, &batch->fence));
}

static bw_status open_batch(bw_queue *queue, bw_vk_batch **batch, bw_error *error) {
    const bw_vk_calls *vk = queue->context->vk;
    *batch = batch_numbered(queue, queue->submitted);
    if (queue->open)
        return BW_OK;
    if (queue->submitted >= BW_VK_BATCHES)
        BW_TRY(await_batch(queue, queue->submitted - BW_VK_BATCHES, error));
    BW_TRY(equip_batch(queue, *batch, error));
    BW_TRY(VK(BeginCommandBuffer(
        (*batch)->commands,
        &(VkCommandBufferBeginInfo){TYPE(COMMAND_BUFFER_BEGIN_INFO),
                                    .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT})));
    queue->open = true;
    return BW_OK;
}

static void add_barrier(const bw_queue *queue, const bw_vk_batch *batch, bool for_host) {
    const VkPipelineStageFlags stages =
        VK_PIPELINE_STAGE_TRANSFER_BIT | VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
    const VkAccessFlags writes = VK_ACCESS_TRANSFER_WRITE_BIT | VK_ACCESS_SHADER_WRITE_BIT,
                        reads = VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_SHADER_READ_BIT;
    VkMemoryBarrier barrier = {TYPE(MEMORY_BARRIER), .srcAccessMask = writes,
                               .dstAccessMask =
                                   for_host ? VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT
                                            : reads | writes};
    queue->context->vk->CmdPipelineBarrier(batch->commands, stages,
                                           for_host ? VK_PIPELINE_STAGE_HOST_BIT : stages, 0, 1,
                                           &barrier, 0, NULL, 0, NULL);
}

bw_status bw_vk_next_command(bw_queue *queue, uint64_t link_bytes, bw_vk_batch **batch,
                             bw_error *error) {
    if (queue->open_commands == BW_VK_BATCH_COMMANDS ||
        (queue->open_commands && queue->open_bytes + link_bytes > BW_VK_BATCH_BYTES))
        BW_TRY(bw_vk_flush(queue, error));
    BW_TRY(open_batch(queue, batch, error));
    queue->open_commands++;
    queue->open_bytes += link_bytes;
    add_barrier(queue, *batch, false);
    return BW_OK;
}

bw_status bw_vk_stamp(bw_queue *queue, bw_mark *mark, bw_error *error) {
    const bw_vk_calls *vk = queue->context->vk;
    bw_vk_batch *batch;
    if (!mark)
        return BW_OK;
    BW_TRY(open_batch(queue, &batch, error));
    mark->queue = queue;
    mark->batch = queue->submitted;
    if (!mark->stamp)
        return BW_OK;
    vk->CmdResetQueryPool(batch->commands, mark->stamp, 0, 1);
    vk->CmdWriteTimestamp(batch->commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, mark->stamp, 0);
    return BW_OK;
}

bw_status bw_vk_flush(bw_queue *queue, bw_error *error) {
    const bw_vk_calls *vk = queue->context->vk;
    bw_vk_batch *batch = batch_numbered(queue, queue->submitted);
    if (!queue->open)
        return BW_OK;
    queue->open = false;
    queue->open_commands = queue->open_bytes = 0;
    add_barrier(queue, batch, true);
    BW_TRY(VK(EndCommandBuffer(batch->commands)));
    pthread_mutex_lock(&queue->lane->lock);
    bw_status status = VK(QueueSubmit(queue->lane->handle, 1,
                                      &(VkSubmitInfo){TYPE(SUBMIT_INFO), .commandBufferCount = 1,
                                                      .pCommandBuffers = &batch->commands},
                                      batch->fence));
    pthread_mutex_unlock(&queue->lane->lock);
    BW_TRY(status);
    pthread_mutex_lock(&batch->lock);
    batch->running = ++queue->submitted;
    pthread_mutex_unlock(&batch->lock);
    return BW_OK;
}

/* A fence covers all that its queue was given before. After a failure, what is under way must still
 * end before its buffers go. */
bw_status bw_vk_wait(bw_queue *queue, bw_error *error) {
    bw_error later;
    bw_status status = bw_vk_flush(queue, error);
    bw_status waited = queue->submitted ? await_batch(queue, queue->submitted - 1,
                                                      status == BW_OK ? error : &later)
                                        : BW_OK;
    return status == BW_OK ? waited : status;
}

bw_status bw_vk_queue_create(bw_context *context, bw_queue **out, bw_error *error) {
    const bw_vk_calls *vk = context->vk;
    bw_queue *queue = calloc(1, sizeof *queue);
    if (!queue)
        return BW_FAIL(error, BW_NO_MEMORY, "out of host memory");
    VkCommandPoolCreateInfo wanted = {TYPE(COMMAND_POOL_CREATE_INFO),
                                      .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                      .queueFamilyIndex = context->device->family};
    bw_status status = VK(CreateCommandPool(context->handle, &wanted, NULL, &queue->pool));
    if (status != BW_OK) {
        free(queue);
        return status;
    }
    queue->context = context;
    queue->lane = context->lanes;
    for (uint32_t i = 1; i < context->device->lane_count; i++)
        if (context->lanes[i].users < queue->lane->users)
            queue->lane = &context->lanes[i];
    queue->lane->users++;
    for (int i = 0; i < BW_VK_BATCHES; i++)
        queue->batches[i].lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    *out = queue;
    return BW_OK;
}

bw_status bw_vk_queue_destroy(bw_queue *queue, bw_error *error) {
    const bw_vk_calls *vk = queue->context->vk;
    VkDevice device = queue->context->handle;
    bw_status status = bw_vk_wait(queue, error);
    vk->DestroyCommandPool(device, queue->pool, NULL);
    for (int i = 0; i < BW_VK_BATCHES; i++) {
        vk->DestroyDescriptorPool(device, queue->batches[i].descriptors, NULL);
        vk->DestroyFence(device, queue->batches[i].fence, NULL);
    }
    queue->lane->users--;
    free(queue);
    return status;
}

bw_status bw_vk_mark_create(bw_context *context, bw_mark **out, bw_error *error) {
    const bw_vk_calls *vk = context->vk;
    VkQueryPoolCreateInfo wanted = {TYPE(QUERY_POOL_CREATE_INFO),
                                    .queryType = VK_QUERY_TYPE_TIMESTAMP, .queryCount = 1};
    bw_mark *mark = calloc(1, sizeof *mark);
    if (!mark)
        return BW_FAIL(error, BW_NO_MEMORY, "out of host memory");
    mark->context = context;
    bw_status status = context->device->stamp_bits
                           ? VK(CreateQueryPool(context->handle, &wanted, NULL, &mark->stamp))
                           : BW_OK;
    if (status == BW_OK)
        *out = mark;
    else
        free(mark);
    return status;
}

bw_status bw_vk_mark_destroy(bw_mark *mark, bw_error *error) {
    (void)error;
    mark->context->vk->DestroyQueryPool(mark->context->handle, mark->stamp, NULL);
    free(mark);
    return BW_OK;
}

static bw_status reach(const bw_mark *mark, bw_error *error) {
    if (!mark->queue)
        return BW_FAIL(error, BW_UNSUPPORTED, "the timestamp was never queued");
    if (mark->batch == mark->queue->submitted)
        BW_TRY(bw_vk_flush(mark->queue, error));
    return await_batch(mark->queue, mark->batch, error);
}

/* The mark is of another device, with which nothing is shared, so the host waits. */
bw_status bw_vk_await(bw_queue *queue, bw_mark *mark, bw_error *error) {
    (void)queue;
    return reach(mark, error);
}

static bw_status read_stamp(const bw_mark *mark, uint64_t *ticks, bw_error *error) {
    const bw_context *context = mark->context;
    VkResult code =
        mark->stamp
            ? context->vk->GetQueryPoolResults(context->handle, mark->stamp, 0, 1, sizeof *ticks,
                                               ticks, sizeof *ticks, VK_QUERY_RESULT_64_BIT)
            : VK_NOT_READY;
    if (code == VK_NOT_READY)
        return BW_FAIL(error, BW_UNSUPPORTED, "the driver gave no timestamp");
    return bw_vk_status(code, "GetQueryPoolResults", error);
}

/* A clock of few bits wraps round. */
bw_status bw_vk_elapsed(bw_mark *from, bw_mark *to, double *seconds, bw_error *error) {
    const bw_vk_device *device = from->context->device;
    uint64_t first = 0, second = 0, unit = UINT64_C(1) << (64 - device->stamp_bits) % 64;
    BW_TRY(reach(from, error));
    BW_TRY(reach(to, error));
    if (from != to) {
        BW_TRY(read_stamp(from, &first, error));
        BW_TRY(read_stamp(to, &second, error));
    }
    *seconds = (double)(int64_t)((second - first) * unit) / (double)unit *
               device->limits.timestampPeriod * 1e-9;
    return BW_OK;
}
