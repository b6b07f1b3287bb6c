/* The OpenCL backend: memory. */
#include "opencl_backend.h"

#include <stdlib.h>
#include <string.h>

enum { MEM_LOCATION_HOST_NV = 1 << 0, MEM_FORCE_HOST_MEMORY_INTEL = 1 << 20 };

/* ROCm gives host memory when the GPU is full, so its query matters. A buffer may take its memory
 * only on first use, so the context also keeps its own account, which is all that others have. */
bw_status bw_cl_free_bytes(bw_context *context, uint64_t *bytes, bw_error *error) {
    size_t kibibytes[2] = {0};
    uint64_t now = context->device->info.memory_bytes;
    if (context->device->tells_free_memory) {
        BW_TRY(CL(clGetDeviceInfo(context->device->id, DEVICE_GLOBAL_FREE_MEMORY_AMD,
                                  sizeof kibibytes, kibibytes, NULL)));
        now = (uint64_t)kibibytes[0] * 1024;
    }
    if (!context->held_bytes || !context->free_at_first)
        context->free_at_first = now;
    uint64_t left = context->free_at_first > context->held_bytes
                        ? context->free_at_first - context->held_bytes
                        : 0;
    *bytes = left < now ? left : now;
    return BW_OK;
}

static bool takes_device_memory(const bw_context *context, bw_feature kind) {
    return kind == BW_MEM_DEVICE ||
           (context->device->pins_on_device && (kind == BW_MEM_PINNED || kind == BW_MEM_HOST_HINT));
}

static bw_status create(bw_buffer *buffer, cl_mem_flags flags, bw_error *error) {
    cl_int code = CL_SUCCESS;
    buffer->handle = clCreateBuffer(buffer->context->handle, CL_MEM_READ_WRITE | flags,
                                    buffer->bytes, NULL, &code);
    return bw_cl_status(code, "clCreateBuffer", error);
}

/* NVIDIA moves a CL_MEM_ALLOC_HOST_PTR buffer to the device before a kernel uses it. Only this
 * extension keeps it on the host. */
static bw_status create_nvidia(bw_buffer *buffer, bw_error *error) {
    cl_mem (*create_nv)(cl_context, cl_mem_flags, cl_bitfield, size_t, void *, cl_int *);
    void *address = clGetExtensionFunctionAddressForPlatform(buffer->context->device->platform,
                                                             "clCreateBufferNV");
    if (!address)
        return BW_FAIL(error, BW_UNSUPPORTED, "the driver lists clCreateBufferNV but lacks it");
    memcpy(&create_nv, &address, sizeof address);
    cl_int code = CL_SUCCESS;
    buffer->handle = create_nv(buffer->context->handle, CL_MEM_READ_WRITE, MEM_LOCATION_HOST_NV,
                               buffer->bytes, NULL, &code);
    return bw_cl_status(code, "clCreateBufferNV", error);
}

/* Pinned memory is a buffer of its own that stays mapped. With the flag on the device's buffer
 * instead, some runtimes would copy from RAM to RAM. */
static bw_status create_pinned(bw_buffer *buffer, bw_error *error) {
    cl_int code = CL_SUCCESS;
    BW_TRY(create(buffer, CL_MEM_ALLOC_HOST_PTR, error));
    buffer->host =
        clEnqueueMapBuffer(buffer->context->service, buffer->handle, CL_TRUE,
                           CL_MAP_READ | CL_MAP_WRITE, 0, buffer->bytes, 0, NULL, NULL, &code);
    return bw_cl_status(code, "clEnqueueMapBuffer", error);
}

static bw_status obtain(bw_buffer *buffer, bw_error *error) {
    bw_cl_host_memory way = buffer->context->device->host_memory;
    switch (buffer->kind) {
    case BW_MEM_PAGEABLE:
        return BW_OK;
    case BW_MEM_PINNED:
        return create_pinned(buffer, error);
    case BW_MEM_HOST_HINT:
        return create(buffer, CL_MEM_ALLOC_HOST_PTR, error);
    case BW_MEM_MAPPED:
        if (way == BW_CL_HOST_NVIDIA)
            return create_nvidia(buffer, error);
        return create(buffer,
                      way == BW_CL_HOST_INTEL ? MEM_FORCE_HOST_MEMORY_INTEL : CL_MEM_ALLOC_HOST_PTR,
                      error);
    case BW_MEM_SVM:
        buffer->host = clSVMAlloc(buffer->context->handle, CL_MEM_READ_WRITE, buffer->bytes, 0);
        return buffer->host ? BW_OK : BW_FAIL(error, BW_NO_MEMORY, "clSVMAlloc failed");
    default:
        return create(buffer, 0, error);
    }
}

bw_status bw_cl_allocate(bw_context *context, bw_feature kind, uint64_t bytes, void *memory,
                         bw_buffer **out, bw_error *error) {
    uint64_t room = bytes;
    if (kind != BW_MEM_DEVICE && takes_device_memory(context, kind))
        BW_TRY(bw_cl_free_bytes(context, &room, error));
    if (room < bytes)
        return BW_FAIL(
            error, BW_NO_MEMORY,
            "this runtime's pinned buffers also take device memory, and too little is free; use a smaller --size");
    bw_buffer *buffer = malloc(sizeof *buffer);
    if (!buffer)
        return BW_FAIL(error, BW_NO_MEMORY, "out of host memory");
    *buffer = (bw_buffer){.context = context, .kind = kind, .bytes = bytes, .host = memory};
    if (takes_device_memory(context, kind))
        context->held_bytes += bytes;
    bw_status status = obtain(buffer, error);
    bw_error later; /* the first failure is the one to report */
    if (status == BW_OK)
        *out = buffer;
    else
        (void)bw_cl_release(buffer, &later);
    return status;
}

bw_status bw_cl_release(bw_buffer *buffer, bw_error *error) {
    bw_context *context = buffer->context;
    bw_status status = BW_OK;
    if (takes_device_memory(context, buffer->kind))
        context->held_bytes -= buffer->bytes;
    if (buffer->kind == BW_MEM_SVM && buffer->host)
        clSVMFree(context->handle, buffer->host);
    if (buffer->kind == BW_MEM_PINNED && buffer->host) {
        status = CL(
            clEnqueueUnmapMemObject(context->service, buffer->handle, buffer->host, 0, NULL, NULL));
        status = CL_ALSO(status, clFinish(context->service));
    }
    if (buffer->handle)
        status = CL_ALSO(status, clReleaseMemObject(buffer->handle));
    free(buffer);
    return status;
}

/* The standard lets devices write to one buffer at once only through sub-buffers. NVIDIA's kernels
 * refuse a sub-buffer of host memory, where there is one copy of the data and so no need of one. */
bw_status bw_cl_slice(bw_context *context, bw_buffer *whole, uint64_t offset, uint64_t bytes,
                      bw_buffer **out, bw_error *error) {
    bw_buffer *part = malloc(sizeof *part);
    if (!part)
        return BW_FAIL(error, BW_NO_MEMORY, "out of host memory");
    cl_buffer_region region = {.origin = offset, .size = bytes};
    cl_int code = CL_SUCCESS;
    *part = (bw_buffer){.context = context, .kind = whole->kind, .bytes = bytes};
    if (context->device->host_memory == BW_CL_HOST_NVIDIA) {
        part->handle = whole->handle;
        part->origin = offset;
        code = clRetainMemObject(whole->handle);
    } else {
        part->handle = clCreateSubBuffer(whole->handle, CL_MEM_READ_WRITE,
                                         CL_BUFFER_CREATE_TYPE_REGION, &region, &code);
    }
    if (code == CL_SUCCESS)
        *out = part;
    else
        free(part);
    return bw_cl_status(code, "slicing a buffer", error);
}

bw_status bw_cl_map(bw_queue *queue, bw_buffer *buffer, uint64_t offset, uint64_t bytes,
                    bw_map_mode mode, void **pointer, bw_error *error) {
    /* Plain CL_MAP_WRITE first downloads what is about to be overwritten. */
    cl_map_flags flags = mode == BW_MAP_READ        ? CL_MAP_READ
                         : mode == BW_MAP_OVERWRITE ? CL_MAP_WRITE_INVALIDATE_REGION
                                                    : CL_MAP_READ | CL_MAP_WRITE;
    if (!buffer->host) {
        cl_int code = CL_SUCCESS;
        *pointer = clEnqueueMapBuffer(queue->handle, buffer->handle, CL_TRUE, flags,
                                      buffer->origin + offset, bytes, 0, NULL, NULL, &code);
        return bw_cl_status(code, "clEnqueueMapBuffer", error);
    }
    *pointer = buffer->host + offset;
    if (buffer->kind == BW_MEM_SVM)
        return CL(clEnqueueSVMMap(queue->handle, CL_TRUE, flags, *pointer, bytes, 0, NULL, NULL));
    return bw_cl_wait(queue, error);
}

bw_status bw_cl_unmap(bw_queue *queue, bw_buffer *buffer, void *pointer, bw_error *error) {
    const bw_stamps none = {0};
    cl_event event = NULL, *wanted = bw_cl_event_for(queue, &none, &event);
    if (buffer->kind == BW_MEM_SVM)
        BW_TRY(CL(clEnqueueSVMUnmap(queue->handle, pointer, 0, NULL, wanted)));
    else if (!buffer->host)
        BW_TRY(
            CL(clEnqueueUnmapMemObject(queue->handle, buffer->handle, pointer, 0, NULL, wanted)));
    return bw_cl_stamp(queue, &none, event, error);
}
