/* The CUDA backend: streams, events and the commands on them. */
#include "../grid.h"
#include "cuda_backend.h"
#include "entry.h"

#include <stdlib.h>

bw_status bw_cuda_queue_create(bw_context *context, bw_queue **out, bw_error *error) {
    BW_TRY(bw_cuda_enter(context, error));
    bw_queue *queue = malloc(sizeof *queue);
    if (!queue)
        return BW_FAIL(error, BW_NO_MEMORY, "out of host memory");
    queue->context = context;
    bw_status status = CUDA(cudaStreamCreateWithFlags(&queue->stream, cudaStreamNonBlocking));
    if (status == BW_OK)
        *out = queue;
    else
        free(queue);
    return status;
}

bw_status bw_cuda_queue_destroy(bw_queue *queue, bw_error *error) {
    bw_status status = CUDA(cudaStreamDestroy(queue->stream));
    free(queue);
    return status;
}

bw_status bw_cuda_mark_create(bw_context *context, bw_mark **out, bw_error *error) {
    BW_TRY(bw_cuda_enter(context, error));
    bw_mark *mark = malloc(sizeof *mark);
    if (!mark)
        return BW_FAIL(error, BW_NO_MEMORY, "out of host memory");
    mark->context = context;
    bw_status status = CUDA(cudaEventCreate(&mark->event));
    if (status == BW_OK)
        *out = mark;
    else
        free(mark);
    return status;
}

bw_status bw_cuda_mark_destroy(bw_mark *mark, bw_error *error) {
    bw_status status = CUDA(cudaEventDestroy(mark->event));
    free(mark);
    return status;
}

static bw_status stamp(bw_queue *queue, bw_mark *mark, bw_error *error) {
    return mark ? CUDA(cudaEventRecord(mark->event, queue->stream)) : BW_OK;
}

static bw_status begin(bw_queue *queue, const bw_command *command, bw_error *error) {
    BW_TRY(bw_cuda_enter(queue->context, error));
    return stamp(queue, command->stamps.start, error);
}

bw_status bw_cuda_copy(bw_queue *queue, const bw_command *command, bw_error *error) {
    const bw_buffer *dst = command->dst, *src = command->src;
    char *to = (dst->host ? dst->host : dst->device) + command->dst_offset;
    const char *from = (src->host ? src->host : src->device) + command->src_offset;
    enum cudaMemcpyKind kind = src->host   ? cudaMemcpyHostToDevice
                               : dst->host ? cudaMemcpyDeviceToHost
                                           : cudaMemcpyDeviceToDevice;
    BW_TRY(begin(queue, command, error));
    BW_TRY(CUDA(cudaMemcpyAsync(to, from, command->bytes, kind, queue->stream)));
    return stamp(queue, command->stamps.end, error);
}

static bw_status submit_batch(bw_queue *queue, void **places, size_t *sizes, size_t count,
                              bw_error *error) {
#if CUDART_VERSION >= BW_CUDA_BATCH_VERSION
    struct cudaMemcpyAttributes in_order = {.srcAccessOrder = cudaMemcpySrcAccessOrderStream};
    size_t first = 0;
#endif
    BW_TRY(bw_cuda_enter(queue->context, error));
#if CUDART_VERSION >= 13000
    return CUDA(cudaMemcpyBatchAsync(places, (const void *const *)places + count, sizes, count,
                                     &in_order, &first, 1, queue->stream));
#elif CUDART_VERSION >= BW_CUDA_BATCH_VERSION
    size_t failed = 0;
    return CUDA(cudaMemcpyBatchAsync(places, places + count, sizes, count, &in_order, &first, 1,
                                     &failed, queue->stream));
#else
    (void)places, (void)sizes, (void)count;
    return BW_FAIL(error, BW_UNSUPPORTED, "this build has no cudaMemcpyBatchAsync");
#endif
}

bw_status bw_cuda_copy_batch(bw_queue *queue, const bw_command *commands, uint64_t count,
                             bw_error *error) {
    void **places = malloc(2 * count * sizeof *places); /* the destinations, then the sources */
    size_t *sizes = malloc(count * sizeof *sizes);
    for (uint64_t i = 0; places && sizes && i < count; i++) {
        places[i] = commands[i].dst->device + commands[i].dst_offset;
        places[count + i] = commands[i].src->device + commands[i].src_offset;
        sizes[i] = commands[i].bytes;
    }
    bw_status status = BW_FAIL(error, BW_NO_MEMORY, "out of host memory");
    if (places && sizes)
        status = submit_batch(queue, places, sizes, count, error);
    free(places);
    free(sizes);
    return status;
}

/* Asking for the attributes loads each kernel, so no launch loads one while it is timed. */
bw_status bw_cuda_load_kernels(bw_context *context, bw_error *error) {
    BW_TRY(bw_cuda_enter(context, error));
    for (int i = 0; i < BW_CUDA_KERNELS; i++) {
        struct cudaFuncAttributes attributes;
        cudaError_t code = cudaFuncGetAttributes(&attributes, bw_cuda_kernels[i]);
        if (code == cudaErrorNoKernelImageForDevice || code == cudaErrorInvalidDeviceFunction ||
            code == cudaErrorUnsupportedPtxVersion || code == cudaErrorInvalidPtx ||
            code == cudaErrorJitCompilerNotFound || code == cudaErrorJitCompilationDisabled)
            return BW_FAIL(
                error, BW_UNSUPPORTED,
                "the kernels cannot be loaded on this GPU (%s); rebuild with a toolkit and CUDA_ARCH that cover it",
                cudaGetErrorString(code));
        BW_TRY(bw_cuda_status(code, "cudaFuncGetAttributes", error));
    }
    return BW_OK;
}

bw_status bw_cuda_launch(bw_queue *queue, bw_kernel kernel, const bw_command *command,
                         const uint64_t parameters[3], bw_error *error) {
    if (kernel >= BW_CUDA_PAIR_KERNEL)
        return BW_FAIL(error, BW_UNSUPPORTED, "this module has no kernel %d", (int)kernel);
    bw_command c = *command;
    uint64_t p[3] = {parameters[0], parameters[1], parameters[2]};
    char *dst = c.dst->device, *src = c.src->device;
    void *arguments[] = {&dst, &c.dst_offset, &src, &c.src_offset, &c.bytes, &p[0], &p[1], &p[2]};
    unsigned units = (unsigned)queue->context->compute_units;
    dim3 grid = {units, 1, 1}, block = {1, 1, 1};
    if (kernel != BW_KERNEL_CHASE) {
        grid.x = (unsigned)bw_grid_groups(kernel, c.bytes, units, !c.dst->host && !c.src->host);
        block.x = BW_GROUP_THREADS;
    }
    BW_TRY(begin(queue, command, error));
    BW_TRY(
        CUDA(cudaLaunchKernel(bw_cuda_kernels[kernel], grid, block, arguments, 0, queue->stream)));
    return stamp(queue, command->stamps.end, error);
}

bw_status bw_cuda_launch_pair(bw_queue *queue, const bw_command commands[2], bw_error *error) {
    bw_cuda_pair pair = {.bytes = commands->bytes};
    for (int i = 0; i < 2; i++) {
        pair.dst[i] = commands[i].dst->device + commands[i].dst_offset;
        pair.src[i] = commands[i].src->device + commands[i].src_offset;
        BW_TRY(begin(queue, &commands[i], error));
    }
    dim3 grid = {(unsigned)(2 * pair.bytes / 16 / BW_GROUP_THREADS + 1), 1, 1},
         block = {BW_GROUP_THREADS, 1, 1};
    BW_TRY(CUDA(cudaLaunchKernel(bw_cuda_kernels[BW_CUDA_PAIR_KERNEL], grid, block,
                                 (void *[]){&pair}, 0, queue->stream)));
    BW_TRY(stamp(queue, commands[0].stamps.end, error));
    return stamp(queue, commands[1].stamps.end, error);
}

bw_status bw_cuda_migrate(bw_queue *queue, const bw_command *command, int to_device,
                          bw_error *error) {
    bw_context *context = queue->context;
    const char *pages = command->src->device + command->src_offset;
    BW_TRY(begin(queue, command, error));
#if CUDART_VERSION >= 13000
    struct cudaMemLocation where = {
        .type = to_device ? cudaMemLocationTypeDevice : cudaMemLocationTypeHost,
        .id = to_device ? context->device : 0,
    };
    BW_TRY(CUDA(cudaMemPrefetchAsync(pages, command->bytes, where, 0, queue->stream)));
#else
    int where = to_device ? context->device : cudaCpuDeviceId;
    BW_TRY(CUDA(cudaMemPrefetchAsync(pages, command->bytes, where, queue->stream)));
#endif
    return stamp(queue, command->stamps.end, error);
}

/* CUDA submits each command as it is queued. */
bw_status bw_cuda_flush(bw_queue *queue, bw_error *error) {
    (void)queue, (void)error;
    return BW_OK;
}

bw_status bw_cuda_wait(bw_queue *queue, bw_error *error) {
    BW_TRY(bw_cuda_enter(queue->context, error));
    return CUDA(cudaStreamSynchronize(queue->stream));
}

bw_status bw_cuda_await(bw_queue *queue, bw_mark *mark, bw_error *error) {
    BW_TRY(bw_cuda_enter(queue->context, error));
    return CUDA(cudaStreamWaitEvent(queue->stream, mark->event, 0));
}

bw_status bw_cuda_elapsed(bw_mark *from, bw_mark *to, double *seconds, bw_error *error) {
    float milliseconds = 0;
    BW_TRY(CUDA(cudaEventSynchronize(from->event)));
    BW_TRY(CUDA(cudaEventSynchronize(to->event)));
    BW_TRY(CUDA(cudaEventElapsedTime(&milliseconds, from->event, to->event)));
    *seconds = (double)milliseconds * 1e-3;
    return BW_OK;
}
