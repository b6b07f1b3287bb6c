/* The few parts of NVIDIA's CUPTI that the recorder uses. They are declared here, so that it builds
 * without a toolkit, and have not changed since CUDA 10, or since they were added. */
#ifndef BW_CUPTI_H
#define BW_CUPTI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    CUPTI_OK = 0,
    CUPTI_NOT_INITIALIZED = 15,
    CUPTI_OTHER_SUBSCRIBER = 39,
    CUPTI_KIND_COPY = 1,
    CUPTI_KIND_FILL = 2,
    CUPTI_KIND_KERNEL = 10, /* the concurrent kind; the plain one serializes kernels */
    CUPTI_KIND_PEER_COPY = 22,
    CUPTI_KIND_GRAPH = 51, /* since CUDA 11.7; it takes the place of the records of the nodes */
    CUPTI_FLUSH_FORCED = 1,
    CUPTI_DRIVER_CALLS = 1,
    CUPTI_RESOURCES = 3,
    CUPTI_GRAPH_NODE_CREATED = 13,
    CUPTI_FIRST_WITH_BATCHES = 26, /* the version of CUDA 12.8 */
};

/* The records of copies and of fills. A fill has no `copy`, and only a plain copy has a batch. */
typedef struct __attribute__((packed)) {
    uint32_t kind;
    struct {
        uint8_t kind, source, destination, flags;
    } copy;
    uint64_t bytes, start, end;
    uint32_t device, context_and_stream[2];
    uint32_t call;
    uint32_t peer_ends[3], peer_call;
    uint8_t unused[24];
    uint64_t batch;
} bw_cupti_copy;

typedef struct __attribute__((packed)) {
    uint32_t kind, settings[3];
    uint64_t start, end, completed;
    uint32_t device, context, stream, shape[10], call;
    int64_t grid;
    const char *name;
} bw_cupti_kernel;

typedef struct __attribute__((packed)) {
    uint32_t kind, call;
    uint64_t start, end;
    uint32_t device, graph, context, stream;
} bw_cupti_graph;

typedef struct {
    uint32_t returning;
    const char *name;
    const void *parameters, *result, *symbol;
    void *context;
    uint32_t context_number;
    uint64_t *scratch;
    uint32_t call;
} bw_cupti_call;

typedef void bw_buffer_requested(uint8_t **buffer, size_t *bytes, size_t *most_records);
typedef void bw_buffer_completed(void *context, uint32_t stream, uint8_t *buffer, size_t bytes,
                                 size_t used_bytes);
typedef void bw_called(void *argument, uint32_t domain, uint32_t number, const void *data);

typedef struct {
    int (*register_callbacks)(bw_buffer_requested *, bw_buffer_completed *);
    int (*enable)(int kind);
    int (*disable)(int kind);
    int (*next_record)(uint8_t *buffer, size_t used_bytes, void **record);
    int (*count_dropped)(void *context, uint32_t stream, size_t *dropped);
    int (*read_clock)(uint64_t *nanoseconds);
    int (*flush)(uint32_t flags);
    int (*subscribe)(void **handle, bw_called *callback, void *argument);
    int (*unsubscribe)(void *handle);
    int (*enable_callback)(uint32_t on, void *handle, uint32_t domain, uint32_t number);
    int (*callback_name)(uint32_t domain, uint32_t number, const char **name);
    int (*device_of)(void *context, uint32_t *device);
    int (*result_text)(int result, const char **text);
    uint32_t version;
    void *library;
} bw_cupti;

/* Prefers the copy that the program has loaded, or brings along. False if there is none. */
bool bw_load_cupti(bw_cupti *cupti);

#endif
