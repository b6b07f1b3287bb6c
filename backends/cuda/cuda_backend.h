/* What the files of the CUDA backend share. backend.h states each primitive's contract. */
#ifndef BW_CUDA_BACKEND_H
#define BW_CUDA_BACKEND_H

#include <backend.h>
#include <cuda_runtime_api.h>

#include <stdbool.h>

#define BW_CUDA_BATCH_VERSION 12080

struct bw_context {
    int device;
    int compute_units;
};

struct bw_buffer {
    bw_context *context;
    bw_feature kind;
    bool borrowed; /* a slice */
    char *host;
    char *device;
};

struct bw_queue {
    bw_context *context;
    cudaStream_t stream;
};

struct bw_mark {
    bw_context *context;
    cudaEvent_t event;
};

/* Turns the result of `call`, given as source text, into a status.  */
bw_status bw_cuda_status(cudaError_t code, const char *call, bw_error *error);
#define CUDA(call) bw_cuda_status(call, #call, error)

/* Makes the context's device the calling thread's. */
bw_status bw_cuda_enter(bw_context *context, bw_error *error);

bw_status bw_cuda_free_bytes(bw_context *context, uint64_t *bytes, bw_error *error);
bw_status bw_cuda_allocate(bw_context *context, bw_feature kind, uint64_t bytes, void *memory,
                           bw_buffer **out, bw_error *error);
bw_status bw_cuda_release(bw_buffer *buffer, bw_error *error);
bw_status bw_cuda_slice(bw_context *context, bw_buffer *whole, uint64_t offset, uint64_t bytes,
                        bw_buffer **out, bw_error *error);
bw_status bw_cuda_map(bw_queue *queue, bw_buffer *buffer, uint64_t offset, uint64_t bytes,
                      bw_map_mode mode, void **pointer, bw_error *error);
bw_status bw_cuda_unmap(bw_queue *queue, bw_buffer *buffer, void *pointer, bw_error *error);

bw_status bw_cuda_queue_create(bw_context *context, bw_queue **out, bw_error *error);
bw_status bw_cuda_queue_destroy(bw_queue *queue, bw_error *error);
bw_status bw_cuda_copy(bw_queue *queue, const bw_command *command, bw_error *error);
bw_status bw_cuda_copy_batch(bw_queue *queue, const bw_command *commands, uint64_t count,
                             bw_error *error);
bw_status bw_cuda_flush(bw_queue *queue, bw_error *error);
bw_status bw_cuda_wait(bw_queue *queue, bw_error *error);
bw_status bw_cuda_mark_create(bw_context *context, bw_mark **out, bw_error *error);
bw_status bw_cuda_mark_destroy(bw_mark *mark, bw_error *error);
bw_status bw_cuda_await(bw_queue *queue, bw_mark *mark, bw_error *error);
bw_status bw_cuda_elapsed(bw_mark *from, bw_mark *to, double *seconds, bw_error *error);
bw_status bw_cuda_load_kernels(bw_context *context, bw_error *error);
bw_status bw_cuda_launch(bw_queue *queue, bw_kernel kernel, const bw_command *command,
                         const uint64_t parameters[3], bw_error *error);
bw_status bw_cuda_launch_pair(bw_queue *queue, const bw_command commands[2], bw_error *error);
bw_status bw_cuda_migrate(bw_queue *queue, const bw_command *command, int to_device,
                          bw_error *error);

#endif
