/* The recorder's wrappers for a driver's functions. Each looks at its arguments only once the
 * driver has accepted them. */
#include "watch/opencl/opencl.h"

static _Atomic uint32_t last_id;

/* A call that queues a command. */
typedef struct {
    bw_call call;
    cl_command_queue queue;
    cl_event *programs, own;
    const void *host; /* of a copy, if it has such an address */
} command;

static bw_program_event copy(bw_direction direction, bw_memory memory_kind, uint64_t bytes,
                             cl_bool blocks) {
    return (bw_program_event){.kind = BW_COPY_RAN,
                              .direction = (uint8_t)direction,
                              .memory = (uint8_t)memory_kind,
                              .bytes = bytes,
                              .blocks = blocks != CL_FALSE};
}

static bw_program_event kernel(void) {
    return bw_note_launch(false);
}

static bw_program_event named_kernel(cl_kernel which) {
    bw_program_event event = kernel();
    char name[256] = "";
    if (bw_open_event_buffer()->wants_trace &&
        REAL(clGetKernelInfo, which)(which, CL_KERNEL_FUNCTION_NAME, sizeof name - 1, name, NULL) ==
            CL_SUCCESS)
        event.name = bw_enter_kernel_name(name);
    return event;
}

/* Any such call may block, whatever it is asked for. */
static command begin_command(cl_command_queue queue, cl_event *event) {
    command c = {bw_begin_call(), queue, event, NULL, NULL};
    bw_set_waiting(true);
    return c;
}

static bw_program_event with_host(command *c, bw_direction direction, const void *host,
                                  uint64_t bytes, cl_bool blocks) {
    c->host = host;
    return copy(direction, bw_memory_kind_at(host), bytes, blocks);
}

static cl_event *event_of(command *c) {
    return c->programs ? c->programs : &c->own;
}

static void record(command *c, bw_program_event work) {
    cl_event event = *event_of(c);
    work.card = bw_card_of_queue(c->queue).index;
    work.stream = (uint32_t)((uintptr_t)c->queue >> 4);
    work.id = ++last_id;
    work.start = c->call.start;
    if (work.kind == BW_COPY_RAN)
        bw_end_call(c->call, (bw_program_event){.kind = BW_COPY_CALL,
                                                .card = work.card,
                                                .id = work.id,
                                                .address = (uintptr_t)c->host,
                                                .blocks = work.blocks});
    if (event && (!c->programs || REAL(clRetainEvent, event)(event) == CL_SUCCESS))
        bw_record_later(c->queue, event, work);
    if (work.blocks)
        bw_record_complete();
}

#define SPREAD(...) __VA_ARGS__
/* Defines the wrapper for a call that queues `work`. The parameters are those between the queue
 * and the list of events to wait for. */
#define QUEUES(name, parameters, arguments, work)                                                  \
    static cl_int watched_##name(cl_command_queue queue, SPREAD parameters, cl_uint count,         \
                                 const cl_event *waits, cl_event *event) {                         \
        command c = begin_command(queue, event);                                                   \
        cl_int result = REAL(name, queue)(queue, SPREAD arguments, count, waits, event_of(&c));    \
        bw_set_waiting(false);                                                                     \
        if (result == CL_SUCCESS)                                                                  \
            record(&c, work);                                                                      \
        return result;                                                                             \
    }

static uint64_t volume(const size_t region[3]) {
    return (uint64_t)region[0] * region[1] * region[2];
}

static uint64_t image_bytes(cl_mem image, const size_t region[3]) {
    size_t bytes = 0;
    return REAL(clGetImageInfo, image)(image, CL_IMAGE_ELEMENT_SIZE, sizeof bytes, &bytes, NULL) ==
                   CL_SUCCESS
               ? bytes * volume(region)
               : 0;
}

/* Leaves the answer as it is if there is none. */
static void ask(cl_mem memory, cl_mem_info what, size_t bytes, void *answer) {
    (void)REAL(clGetMemObjectInfo, memory)(memory, what, bytes, answer, NULL);
}

static bw_memory memory_kind_of(cl_mem memory) {
    cl_mem_flags flags = 0;
    ask(memory, CL_MEM_FLAGS, sizeof flags, &flags);
    return flags & (CL_MEM_ALLOC_HOST_PTR | CL_MEM_USE_HOST_PTR) ? BW_PINNED : BW_DEVICE_MEMORY;
}

/* It crosses the link if just one side is on the GPU. */
static bw_program_event between(bw_memory from, bw_memory to, uint64_t bytes, cl_bool blocks) {
    if ((from == BW_DEVICE_MEMORY) == (to == BW_DEVICE_MEMORY))
        return kernel();
    return to == BW_DEVICE_MEMORY ? copy(BW_H2D, from, bytes, blocks)
                                  : copy(BW_D2H, to, bytes, blocks);
}

/* clang-format off */
QUEUES(clEnqueueReadBuffer, (cl_mem m, cl_bool blocks, size_t at, size_t bytes, void *host),
       (m, blocks, at, bytes, host), with_host(&c, BW_D2H, host, bytes, blocks))
QUEUES(clEnqueueWriteBuffer, (cl_mem m, cl_bool blocks, size_t at, size_t bytes, const void *host),
       (m, blocks, at, bytes, host), with_host(&c, BW_H2D, host, bytes, blocks))
QUEUES(clEnqueueReadBufferRect,
       (cl_mem m, cl_bool blocks, const size_t *at, const size_t *host_at, const size_t *region,
        size_t row, size_t slice, size_t host_row, size_t host_slice, void *host),
       (m, blocks, at, host_at, region, row, slice, host_row, host_slice, host),
       with_host(&c, BW_D2H, host, volume(region), blocks))
QUEUES(clEnqueueWriteBufferRect,
       (cl_mem m, cl_bool blocks, const size_t *at, const size_t *host_at, const size_t *region,
        size_t row, size_t slice, size_t host_row, size_t host_slice, const void *host),
       (m, blocks, at, host_at, region, row, slice, host_row, host_slice, host),
       with_host(&c, BW_H2D, host, volume(region), blocks))
QUEUES(clEnqueueReadImage,
       (cl_mem m, cl_bool blocks, const size_t *at, const size_t *region, size_t row, size_t slice,
        void *host),
       (m, blocks, at, region, row, slice, host),
       with_host(&c, BW_D2H, host, image_bytes(m, region), blocks))
QUEUES(clEnqueueWriteImage,
       (cl_mem m, cl_bool blocks, const size_t *at, const size_t *region, size_t row, size_t slice,
        const void *host),
       (m, blocks, at, region, row, slice, host),
       with_host(&c, BW_H2D, host, image_bytes(m, region), blocks))
QUEUES(clEnqueueCopyBuffer, (cl_mem from, cl_mem to, size_t from_at, size_t to_at, size_t bytes),
       (from, to, from_at, to_at, bytes), between(memory_kind_of(from), memory_kind_of(to), bytes, CL_FALSE))
QUEUES(clEnqueueCopyBufferRect,
       (cl_mem from, cl_mem to, const size_t *from_at, const size_t *to_at, const size_t *region,
        size_t row, size_t slice, size_t to_row, size_t to_slice),
       (from, to, from_at, to_at, region, row, slice, to_row, to_slice),
       between(memory_kind_of(from), memory_kind_of(to), volume(region), CL_FALSE))
QUEUES(clEnqueueCopyBufferToImage,
       (cl_mem from, cl_mem to, size_t from_at, const size_t *to_at, const size_t *region),
       (from, to, from_at, to_at, region),
       between(memory_kind_of(from), memory_kind_of(to), image_bytes(to, region), CL_FALSE))
QUEUES(clEnqueueCopyImageToBuffer,
       (cl_mem from, cl_mem to, const size_t *from_at, const size_t *region, size_t to_at),
       (from, to, from_at, region, to_at),
       between(memory_kind_of(from), memory_kind_of(to), image_bytes(from, region), CL_FALSE))
QUEUES(clEnqueueSVMMemcpy, (cl_bool blocks, void *to, const void *from, size_t bytes),
       (blocks, to, from, bytes), between(bw_memory_kind_at(from), bw_memory_kind_at(to), bytes, blocks))
QUEUES(clEnqueueFillBuffer, (cl_mem m, const void *pattern, size_t unit, size_t at, size_t bytes),
       (m, pattern, unit, at, bytes), kernel())
QUEUES(clEnqueueNDRangeKernel,
       (cl_kernel k, cl_uint dimensions, const size_t *at, const size_t *global, const size_t *local),
       (k, dimensions, at, global, local), named_kernel(k))
QUEUES(clEnqueueTask, (cl_kernel k), (k), named_kernel(k))
/* clang-format on */

static void record_call(bw_call call, bw_event_kind kind, bw_memory memory_kind, uint8_t card) {
    if (card != BW_UNKNOWN_CARD)
        bw_end_call(call, (bw_program_event){
                              .kind = (uint8_t)kind, .memory = (uint8_t)memory_kind, .card = card});
}

/* A buffer is downloaded when it is mapped, and uploaded when it is unmapped after a write. Mapping
 * one that was made on the host is also the usual way to pinned memory. */
static void record_map(command *c, cl_mem memory, cl_bool blocks, cl_map_flags flags,
                       const void *pointer, size_t bytes) {
    bw_opencl_card card = bw_card_of_queue(c->queue);
    bw_add_mapping((bw_mapping){pointer, bytes,
                                memory_kind_of(memory) == BW_PINNED ? BW_PINNED : BW_MAPPED,
                                flags != CL_MAP_READ && !card.shares_memory});
    if (!card.shares_memory && !(flags & CL_MAP_WRITE_INVALIDATE_REGION)) {
        record(c, copy(BW_D2H, BW_MAPPED, bytes, blocks));
        return;
    }
    if (blocks)
        record_call(c->call, BW_SYNC_CALL, 0, card.index);
    if (c->own)
        (void)REAL(clReleaseEvent, c->own)(c->own); /* at worst, it leaks */
}

static void *watched_clEnqueueMapBuffer(cl_command_queue queue, cl_mem memory, cl_bool blocks,
                                        cl_map_flags flags, size_t at, size_t bytes, cl_uint count,
                                        const cl_event *waits, cl_event *event, cl_int *result) {
    command c = begin_command(queue, event);
    void *pointer = REAL(clEnqueueMapBuffer, queue)(queue, memory, blocks, flags, at, bytes, count,
                                                    waits, event_of(&c), result);
    bw_set_waiting(false);
    if (pointer)
        record_map(&c, memory, blocks, flags, pointer, bytes);
    return pointer;
}

static void *watched_clEnqueueMapImage(cl_command_queue queue, cl_mem image, cl_bool blocks,
                                       cl_map_flags flags, const size_t *at, const size_t *region,
                                       size_t *row, size_t *slice, cl_uint count,
                                       const cl_event *waits, cl_event *event, cl_int *result) {
    command c = begin_command(queue, event);
    void *pointer = REAL(clEnqueueMapImage, queue)(queue, image, blocks, flags, at, region, row,
                                                   slice, count, waits, event_of(&c), result);
    bw_set_waiting(false);
    if (pointer)
        record_map(&c, image, blocks, flags, pointer, image_bytes(image, region));
    return pointer;
}

static cl_int watched_clEnqueueUnmapMemObject(cl_command_queue queue, cl_mem memory, void *pointer,
                                              cl_uint count, const cl_event *waits,
                                              cl_event *event) {
    bw_mapping mapping = bw_take_mapping(pointer);
    command c = begin_command(queue, event);
    cl_int result = REAL(clEnqueueUnmapMemObject, queue)(queue, memory, pointer, count, waits,
                                                         mapping.written ? event_of(&c) : event);
    bw_set_waiting(false);
    if (result == CL_SUCCESS && mapping.written)
        record(&c, copy(BW_H2D, BW_MAPPED, mapping.bytes, CL_FALSE));
    return result;
}

/* Memory that is made as a copy has no event, so the call's time stands for the upload's. */
static cl_mem record_new(bw_call call, cl_context context, cl_mem_flags flags, cl_mem memory) {
    size_t bytes = 0;
    if (!memory)
        return NULL;
    uint8_t card = bw_card_of_context(context).index;
    if (!(flags & CL_MEM_COPY_HOST_PTR)) {
        record_call(call, BW_ALLOCATE_CALL, memory_kind_of(memory), card);
        return memory;
    }
    ask(memory, CL_MEM_SIZE, sizeof bytes, &bytes);
    bw_program_event upload = bw_end_call(call, (bw_program_event){.kind = BW_COPY_CALL,
                                                                   .card = card,
                                                                   .id = ++last_id,
                                                                   .blocks = true,
                                                                   .direction = BW_H2D,
                                                                   .memory = BW_PAGEABLE});
    upload.kind = BW_COPY_RAN;
    upload.bytes = bytes;
    upload.launcher = upload.thread;
    bw_record(upload);
    return memory;
}

#define MAKES(name, parameters, arguments)                                                         \
    static cl_mem watched_##name(cl_context context, SPREAD parameters, void *host,                \
                                 cl_int *result) {                                                 \
        bw_call call = bw_begin_call();                                                            \
        return record_new(call, context, flags,                                                    \
                          REAL(name, context)(context, SPREAD arguments, host, result));           \
    }

/* clang-format off */
MAKES(clCreateBuffer, (cl_mem_flags flags, size_t bytes), (flags, bytes))
MAKES(clCreateBufferWithProperties, (const cl_mem_properties *more, cl_mem_flags flags, size_t bytes),
      (more, flags, bytes))
MAKES(clCreateImage, (cl_mem_flags flags, const cl_image_format *format, const cl_image_desc *shape),
      (flags, format, shape))
/* clang-format on */

static cl_int watched_clReleaseMemObject(cl_mem memory) {
    cl_uint references = 0;
    cl_context context = NULL;
    ask(memory, CL_MEM_REFERENCE_COUNT, sizeof references, &references);
    if (references == 1)
        ask(memory, CL_MEM_CONTEXT, sizeof(cl_context), (void *)&context);
    bw_memory memory_kind = memory_kind_of(memory);
    uint8_t card = bw_card_of_context(context).index;
    bw_call call = bw_begin_call();
    cl_int result = REAL(clReleaseMemObject, memory)(memory);
    record_call(call, BW_FREE_CALL, memory_kind, card);
    return result;
}

/* Its pages may also move with no call at all. */
static void *watched_clSVMAlloc(cl_context context, cl_svm_mem_flags flags, size_t bytes,
                                cl_uint alignment) {
    void *pointer = REAL(clSVMAlloc, context)(context, flags, bytes, alignment);
    if (pointer) {
        bw_add_mapping((bw_mapping){pointer, bytes, BW_DEVICE_MEMORY, false});
        bw_open_event_buffer()->uses |= BW_USES_MANAGED;
    }
    return pointer;
}

static void watched_clSVMFree(cl_context context, void *pointer) {
    bw_take_mapping(pointer);
    REAL(clSVMFree, context)(context, pointer);
}

static cl_int watched_clFinish(cl_command_queue queue) {
    bw_call call = bw_begin_call();
    bw_set_waiting(true);
    cl_int result = REAL(clFinish, queue)(queue);
    bw_set_waiting(false);
    if (result == CL_SUCCESS)
        record_call(call, BW_SYNC_CALL, 0, bw_card_of_queue(queue).index);
    bw_record_complete();
    return result;
}

/* The queue of an event may be gone by now, but not its context. */
static cl_int watched_clWaitForEvents(cl_uint count, const cl_event *events) {
    cl_context context = NULL;
    bw_call call = bw_begin_call();
    bw_set_waiting(true);
    cl_int result = REAL(clWaitForEvents, *events)(count, events);
    bw_set_waiting(false);
    if (result == CL_SUCCESS &&
        REAL(clGetEventInfo, *events)(*events, CL_EVENT_CONTEXT, sizeof(cl_context),
                                      (void *)&context, NULL) == CL_SUCCESS)
        record_call(call, BW_SYNC_CALL, 0, bw_card_of_context(context).index);
    bw_record_complete();
    return result;
}

static cl_int watched_clGetEventInfo(cl_event event, cl_event_info what, size_t room, void *answer,
                                     size_t *bytes) {
    cl_int result = REAL(clGetEventInfo, event)(event, what, room, answer, bytes);
    if (what == CL_EVENT_COMMAND_EXECUTION_STATUS)
        bw_record_complete();
    return result;
}

void bw_install_wrappers(cl_icd_dispatch *table, int version) {
    bw_install_queue_wrappers(table, version);
    ENTER(clCreateBuffer);
    ENTER(clCreateImage);
    ENTER(clReleaseMemObject);
    ENTER(clEnqueueReadBuffer);
    ENTER(clEnqueueWriteBuffer);
    ENTER(clEnqueueReadBufferRect);
    ENTER(clEnqueueWriteBufferRect);
    ENTER(clEnqueueReadImage);
    ENTER(clEnqueueWriteImage);
    ENTER(clEnqueueCopyBuffer);
    ENTER(clEnqueueCopyBufferRect);
    ENTER(clEnqueueCopyBufferToImage);
    ENTER(clEnqueueCopyImageToBuffer);
    ENTER(clEnqueueFillBuffer);
    ENTER(clEnqueueNDRangeKernel);
    ENTER(clEnqueueTask);
    ENTER(clEnqueueMapBuffer);
    ENTER(clEnqueueMapImage);
    ENTER(clEnqueueUnmapMemObject);
    ENTER(clFinish);
    ENTER(clWaitForEvents);
    ENTER(clGetEventInfo);
    if (version >= 2) {
        ENTER(clSVMAlloc);
        ENTER(clSVMFree);
        ENTER(clEnqueueSVMMemcpy);
    }
    if (version >= 3)
        ENTER(clCreateBufferWithProperties);
}
