/* What the files of the OpenCL backend share. backend.h states each primitive's contract. */
#ifndef BW_OPENCL_BACKEND_H
#define BW_OPENCL_BACKEND_H

#define CL_TARGET_OPENCL_VERSION 200
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS

#include <CL/cl.h>
#include <backend.h>
#include <pthread.h>
#include <stdbool.h>

#define BW_CL_KERNELS 6

enum { DEVICE_GLOBAL_FREE_MEMORY_AMD = 0x4039 };

/* How a buffer is kept on the host while kernels use it. */
typedef enum {
    BW_CL_HOST_NONE,
    BW_CL_HOST_PLAIN, /* CL_MEM_ALLOC_HOST_PTR is enough */
    BW_CL_HOST_NVIDIA,
    BW_CL_HOST_INTEL,
} bw_cl_host_memory;

typedef struct {
    cl_platform_id platform;
    cl_device_id id;
    bw_cl_host_memory host_memory;
    bool svm;
    bool tells_free_memory; /* by AMD's query */
    bool pins_nothing;      /* its maps are of plain heap memory */
    bool pins_on_device;    /* a pinned buffer takes device memory too */
    bool finish_is_sure;    /* clFinish is known to wait */
    bw_device_info info;
} bw_cl_device;

struct bw_context {
    const bw_cl_device *device;
    cl_context handle;
    cl_command_queue service; /* maps and unmaps pinned buffers */
    cl_program program;
    cl_kernel kernels[BW_CL_KERNELS];
    size_t group_threads[BW_CL_KERNELS];
    pthread_mutex_t launch_lock; /* a kernel object holds its arguments */
    uint64_t held_bytes, free_at_first;
};

struct bw_buffer {
    bw_context *context;
    bw_feature kind;
    uint64_t bytes;
    cl_mem handle;
    uint64_t origin; /* of a slice that shares its owner's handle */
    char *host;      /* pageable, pinned and SVM buffers are addressed by pointer */
};

struct bw_queue {
    bw_context *context;
    cl_command_queue handle;
    cl_event last; /* of the latest command that has one */
};

struct bw_mark {
    cl_event event;
    cl_profiling_info edge;
};

/* Turns the result of `call`, given as source text, into a status. */
bw_status bw_cl_status(cl_int code, const char *call, bw_error *error);
#define CL(call) bw_cl_status(call, #call, error)

/* The first failure of a clean-up that has to go on. */
static inline bw_status bw_cl_also(bw_status so_far, cl_int code, const char *call,
                                   bw_error *error) {
    return so_far != BW_OK ? so_far : bw_cl_status(code, call, error);
}
#define CL_ALSO(status, call) bw_cl_also(status, call, #call, error)

/* Asks the driver about one device. BW_UNSUPPORTED: it is older than OpenCL 1.2. */
bw_status bw_cl_examine(cl_platform_id platform, cl_device_id id, bw_cl_device *device,
                        bw_error *error);

bw_status bw_cl_free_bytes(bw_context *context, uint64_t *bytes, bw_error *error);
bw_status bw_cl_allocate(bw_context *context, bw_feature kind, uint64_t bytes, void *memory,
                         bw_buffer **out, bw_error *error);
bw_status bw_cl_release(bw_buffer *buffer, bw_error *error);
bw_status bw_cl_slice(bw_context *context, bw_buffer *whole, uint64_t offset, uint64_t bytes,
                      bw_buffer **out, bw_error *error);
bw_status bw_cl_map(bw_queue *queue, bw_buffer *buffer, uint64_t offset, uint64_t bytes,
                    bw_map_mode mode, void **pointer, bw_error *error);
bw_status bw_cl_unmap(bw_queue *queue, bw_buffer *buffer, void *pointer, bw_error *error);

/* Where a command is to put its event; NULL if none is needed. */
cl_event *bw_cl_event_for(const bw_queue *queue, const bw_stamps *stamps, cl_event *event);
/* Hands that event, which may be NULL, to the queue and to the command's marks. */
bw_status bw_cl_stamp(bw_queue *queue, const bw_stamps *stamps, cl_event event, bw_error *error);
bw_status bw_cl_queue_create(bw_context *context, bw_queue **out, bw_error *error);
bw_status bw_cl_queue_destroy(bw_queue *queue, bw_error *error);
bw_status bw_cl_copy(bw_queue *queue, const bw_command *command, bw_error *error);
bw_status bw_cl_flush(bw_queue *queue, bw_error *error);
bw_status bw_cl_wait(bw_queue *queue, bw_error *error);
bw_status bw_cl_mark_create(bw_context *context, bw_mark **out, bw_error *error);
bw_status bw_cl_mark_destroy(bw_mark *mark, bw_error *error);
bw_status bw_cl_await(bw_queue *queue, bw_mark *mark, bw_error *error);
bw_status bw_cl_elapsed(bw_mark *from, bw_mark *to, double *seconds, bw_error *error);

bw_status bw_cl_load_kernels(bw_context *context, bw_error *error);
bw_status bw_cl_launch(bw_queue *queue, bw_kernel kernel, const bw_command *command,
                       const uint64_t parameters[3], bw_error *error);

#endif
