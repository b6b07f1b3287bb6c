/* The smallest bwtest backend. Its one device is the host's own memory, and its commands run as
 * they are queued.
 *
 *     cc -shared -fPIC -I PREFIX/include ram.c -o bwtest-ram.so
 *     BWTEST_BACKEND_PATH=. bwtest --backend=ram
 */
#include <bwtest/backend.h>

#include <stdlib.h>
#include <string.h>
#include <time.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define ROOM (UINT64_C(1) << 30)

struct bw_buffer {
    char *start;
    char storage[];
};

struct bw_mark {
    struct timespec when;
};

/* Runtimes, contexts and queues need no state here, but a handle must not be NULL. */
static char nothing;
#define HANDLE ((void *)&nothing)

static bw_status start(bw_runtime **runtime, int *device_count, bw_error *error) {
    *runtime = HANDLE;
    *device_count = 1;
    return BW_OK;
}

static void stop(bw_runtime *runtime) {
}

static bw_status describe(bw_runtime *runtime, int device, bw_device_info *info, bw_error *error) {
    info->type = BW_TYPE_CPU;
    info->attachment = BW_ATTACH_SHARED;
    info->memory_bytes = info->max_buffer_bytes = ROOM;
    snprintf(info->name, sizeof info->name, "RAM");
    return BW_OK;
}

static bw_status supports(bw_runtime *runtime, int device, bw_feature feature, bw_error *error) {
    return BW_OK;
}

static bw_status open_devices(bw_runtime *runtime, const int *devices, int count,
                              bw_context **contexts, bw_error *error) {
    contexts[0] = HANDLE;
    return BW_OK;
}

static bw_status close_device(bw_context *context, bw_error *error) {
    return BW_OK;
}

static bw_status free_bytes(bw_context *context, uint64_t *bytes, bw_error *error) {
    *bytes = ROOM;
    return BW_OK;
}

static bw_status allocate(bw_context *context, bw_feature kind, uint64_t bytes, void *memory,
                          bw_buffer **buffer, bw_error *error) {
    *buffer = malloc(sizeof **buffer + (memory ? 0 : bytes));
    if (!*buffer)
        return BW_FAIL(error, BW_NO_MEMORY, "malloc failed");
    (*buffer)->start = memory ? memory : (*buffer)->storage;
    return BW_OK;
}

static bw_status release(bw_buffer *buffer, bw_error *error) {
    free(buffer);
    return BW_OK;
}

static bw_status map(bw_queue *queue, bw_buffer *buffer, uint64_t offset, uint64_t bytes,
                     bw_map_mode mode, void **pointer, bw_error *error) {
    *pointer = buffer->start + offset;
    return BW_OK;
}

static bw_status unmap(bw_queue *queue, bw_buffer *buffer, void *pointer, bw_error *error) {
    return BW_OK;
}

static bw_status queue_create(bw_context *context, bw_queue **queue, bw_error *error) {
    *queue = HANDLE;
    return BW_OK;
}

static bw_status already_done(bw_queue *queue, bw_error *error) {
    return BW_OK;
}

static bw_status stamp(bw_mark *mark, bw_error *error) {
    if (mark && clock_gettime(CLOCK_MONOTONIC, &mark->when) != 0)
        return BW_FAIL(error, BW_FAILED, "clock_gettime failed");
    return BW_OK;
}

static bw_status copy(bw_queue *queue, const bw_command *c, bw_error *error) {
    BW_TRY(stamp(c->stamps.start, error));
    memcpy(c->dst->start + c->dst_offset, c->src->start + c->src_offset, c->bytes);
    return stamp(c->stamps.end, error);
}

static bw_status mark_create(bw_context *context, bw_mark **mark, bw_error *error) {
    *mark = malloc(sizeof **mark);
    return *mark ? BW_OK : BW_FAIL(error, BW_NO_MEMORY, "malloc failed");
}

static bw_status mark_destroy(bw_mark *mark, bw_error *error) {
    free(mark);
    return BW_OK;
}

static bw_status await(bw_queue *queue, bw_mark *mark, bw_error *error) {
    return BW_OK;
}

static bw_status elapsed(bw_mark *from, bw_mark *to, double *seconds, bw_error *error) {
    *seconds = (double)(to->when.tv_sec - from->when.tv_sec) +
               (double)(to->when.tv_nsec - from->when.tv_nsec) * 1e-9;
    return BW_OK;
}

const bw_backend bwtest_backend = {
    .abi = BW_ABI,
    .struct_bytes = sizeof(bw_backend),
    .name = "ram",
    .features = BW_BIT(BW_MEM_DEVICE) | BW_BIT(BW_MEM_PAGEABLE),
    .start = start,
    .stop = stop,
    .describe = describe,
    .supports = supports,
    .open = open_devices,
    .close = close_device,
    .free_bytes = free_bytes,
    .allocate = allocate,
    .release = release,
    .map = map,
    .unmap = unmap,
    .queue_create = queue_create,
    .queue_destroy = already_done,
    .copy = copy,
    .flush = already_done,
    .wait = already_done,
    .mark_create = mark_create,
    .mark_destroy = mark_destroy,
    .await = await,
    .elapsed = elapsed,
};
