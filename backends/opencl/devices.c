/* The OpenCL backend: finding and opening devices. */
#include "opencl_backend.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PLATFORMS = 32, MAX_DEVICES = 128, PLATFORM_NOT_FOUND_KHR = -1001 };

struct bw_runtime {
    int count;
    bw_cl_device devices[MAX_DEVICES];
};

bw_status bw_cl_status(cl_int code, const char *call, bw_error *error) {
    if (code == CL_SUCCESS)
        return BW_OK;
    bool no_memory = code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY;
    const char *meaning = no_memory                         ? "out of memory"
                          : code == CL_OUT_OF_RESOURCES     ? "out of resources, or a device fault"
                          : code == CL_DEVICE_NOT_AVAILABLE ? "the device is not available"
                          : code == CL_INVALID_BUFFER_SIZE  ? "the buffer is too large"
                                                            : "refused by the driver";
    return BW_FAIL(error, no_memory ? BW_NO_MEMORY : BW_FAILED, "%.*s failed: %s (OpenCL error %d)",
                   (int)strcspn(call, "("), call, meaning, code);
}

/* Each cause is told once, after the earlier ones. */
static void add_cause(bw_error *error, const bw_error *cause) {
    bw_error earlier = *error;
    if (!strstr(earlier.message, cause->message))
        bw_explain(error, "%s%s%s", earlier.message, earlier.message[0] ? ". " : "",
                   cause->message);
}

/* A device that cannot be used is passed over, and `error` gains the cause. */
static void add_platform(bw_runtime *runtime, cl_platform_id platform, int group, bw_error *error) {
    cl_device_id ids[MAX_DEVICES];
    cl_uint count = 0;
    bw_error cause;
    cl_int code = clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MAX_DEVICES, ids, &count);
    if (code == CL_DEVICE_NOT_FOUND)
        return;
    if (bw_cl_status(code, "clGetDeviceIDs", &cause) != BW_OK) {
        add_cause(error, &cause);
        return;
    }
    for (cl_uint i = 0; i < count && i < MAX_DEVICES && runtime->count < MAX_DEVICES; i++) {
        bw_cl_device device;
        if (bw_cl_examine(platform, ids[i], &device, &cause) != BW_OK) {
            add_cause(error, &cause);
            continue;
        }
        device.info.group = group;
        int at = runtime->count++;
        for (; at > 0 && runtime->devices[at - 1].info.type > device.info.type; at--)
            runtime->devices[at] = runtime->devices[at - 1];
        runtime->devices[at] = device;
    }
}

/* Containers often get a vendor's library without the file that tells the loader about it. The
 * CUDA toolkit's loader needs the slash that ends the advice. */
static void look_for_unregistered(bw_error *error) {
    static const char *const libraries[][2] = {
        {"libnvidia-opencl.so.1", "nvidia"},
        {"libamdocl64.so", "amdocl64"},
        {"libigdrcl.so", "intel"},
    };
    for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++) {
        const char *name = libraries[i][0];
        void *loaded = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
        void *library = loaded ? loaded : dlopen(name, RTLD_LAZY | RTLD_NODELETE);
        if (library && !loaded) {
            bw_error cause;
            bw_explain(
                &cause,
                "%s is installed but not registered; write that name into /etc/OpenCL/vendors/%s.icd, or into DIR/%s.icd with OCL_ICD_VENDORS=DIR/",
                name, libraries[i][1], libraries[i][1]);
            add_cause(error, &cause);
        }
        if (library)
            dlclose(library);
    }
}

static bw_status start(bw_runtime **out, int *device_count, bw_error *error) {
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint count = 0;
    cl_int code = clGetPlatformIDs(MAX_PLATFORMS, platforms, &count);
    if (code == PLATFORM_NOT_FOUND_KHR)
        count = 0;
    else
        BW_TRY(bw_cl_status(code, "clGetPlatformIDs", error));

    bw_runtime *runtime = calloc(1, sizeof *runtime);
    if (!runtime)
        return BW_FAIL(error, BW_NO_MEMORY, "out of host memory");
    error->message[0] = '\0';
    for (cl_uint i = 0; i < count && i < MAX_PLATFORMS; i++)
        add_platform(runtime, platforms[i], (int)i, error);
    if (runtime->count == 0 || runtime->devices[0].info.type != BW_TYPE_GPU)
        look_for_unregistered(error);
    if (runtime->count > 0) {
        *out = runtime;
        *device_count = runtime->count;
        return BW_OK;
    }
    free(runtime);
    if (error->message[0])
        return BW_FAILED;
    return BW_FAIL(error, BW_NO_DEVICE, "%s",
                   count ? "the OpenCL drivers see no device; check `clinfo`"
                         : "no OpenCL driver; install your GPU's, or PoCL for the CPU");
}

static void stop(bw_runtime *runtime) {
    free(runtime);
}

static bw_status describe(bw_runtime *runtime, int device, bw_device_info *info, bw_error *error) {
    (void)error;
    bw_device_info known = runtime->devices[device].info;
    known.struct_bytes = info->struct_bytes;
    memcpy(info, &known, known.struct_bytes < sizeof known ? known.struct_bytes : sizeof known);
    return BW_OK;
}

static bw_status supports(bw_runtime *runtime, int index, bw_feature feature, bw_error *error) {
    const bw_cl_device *device = &runtime->devices[index];
    if (feature == BW_MEM_MAPPED && device->host_memory == BW_CL_HOST_NONE)
        return BW_FAIL(error, BW_UNSUPPORTED,
                       "this runtime has no way to keep a kernel's buffer on the host");
    if (feature == BW_MEM_PINNED && device->pins_nothing)
        return BW_FAIL(
            error, BW_UNSUPPORTED,
            "rusticl maps buffers through plain heap memory, so it has no pinned memory");
    if (feature == BW_MEM_SVM && !device->svm)
        return BW_FAIL(error, BW_UNSUPPORTED, "the device has no shared virtual memory");
    return BW_OK;
}

static bw_status close_device(bw_context *context, bw_error *error) {
    bw_status status = BW_OK;
    for (int i = 0; i < BW_CL_KERNELS; i++)
        if (context->kernels[i])
            status = CL_ALSO(status, clReleaseKernel(context->kernels[i]));
    if (context->program)
        status = CL_ALSO(status, clReleaseProgram(context->program));
    if (context->service)
        status = CL_ALSO(status, clReleaseCommandQueue(context->service));
    if (context->handle)
        status = CL_ALSO(status, clReleaseContext(context->handle));
    free(context);
    return status;
}

/* Leaves *out for the caller to close, also after a failure. */
static bw_status join(cl_context handle, const bw_cl_device *device, bw_context **out,
                      bw_error *error) {
    cl_int code = CL_SUCCESS;
    bw_context *context = *out = malloc(sizeof *context);
    if (!context)
        return BW_FAIL(error, BW_NO_MEMORY, "out of host memory");
    *context = (bw_context){.device = device, .launch_lock = PTHREAD_MUTEX_INITIALIZER};
    BW_TRY(CL(clRetainContext(handle)));
    context->handle = handle;
    context->service = clCreateCommandQueue(handle, device->id, 0, &code);
    return bw_cl_status(code, "clCreateCommandQueue", error);
}

static bw_status open_devices(bw_runtime *runtime, const int *devices, int count,
                              bw_context **contexts, bw_error *error) {
    cl_device_id ids[MAX_DEVICES] = {0};
    for (int i = 0; i < count; i++)
        ids[i] = runtime->devices[devices[i]].id;
    cl_context_properties properties[] = {
        CL_CONTEXT_PLATFORM, (cl_context_properties)runtime->devices[devices[0]].platform, 0};
    cl_int code = CL_SUCCESS;
    cl_context handle = clCreateContext(properties, (cl_uint)count, ids, NULL, NULL, &code);
    BW_TRY(bw_cl_status(code, "clCreateContext", error));

    bw_status status = BW_OK;
    int tried = 0;
    for (; tried < count && status == BW_OK; tried++)
        status = join(handle, &runtime->devices[devices[tried]], &contexts[tried], error);
    status = CL_ALSO(status, clReleaseContext(handle));
    for (int i = 0; status != BW_OK && i < tried; i++) {
        bw_error later; /* the first failure is the one to report */
        if (contexts[i])
            (void)close_device(contexts[i], &later);
    }
    return status;
}

const bw_backend bwtest_backend = {
    .abi = BW_ABI,
    .struct_bytes = sizeof(bw_backend),
    .name = "opencl",
    .features = BW_BIT(BW_MEM_DEVICE) | BW_BIT(BW_MEM_PAGEABLE) | BW_BIT(BW_MEM_PINNED) |
                BW_BIT(BW_MEM_MAPPED) | BW_BIT(BW_MEM_SVM) | BW_BIT(BW_MEM_HOST_HINT) |
                BW_BIT(BW_OP_KERNELS) | BW_BIT(BW_OP_MAP_DEVICE) | BW_BIT(BW_OP_SLICE) |
                BW_BIT(BW_OP_GATHER),
    .start = start,
    .stop = stop,
    .describe = describe,
    .supports = supports,
    .open = open_devices,
    .close = close_device,
    .free_bytes = bw_cl_free_bytes,
    .allocate = bw_cl_allocate,
    .release = bw_cl_release,
    .map = bw_cl_map,
    .unmap = bw_cl_unmap,
    .queue_create = bw_cl_queue_create,
    .queue_destroy = bw_cl_queue_destroy,
    .copy = bw_cl_copy,
    .flush = bw_cl_flush,
    .wait = bw_cl_wait,
    .mark_create = bw_cl_mark_create,
    .mark_destroy = bw_cl_mark_destroy,
    .await = bw_cl_await,
    .elapsed = bw_cl_elapsed,
    .load_kernels = bw_cl_load_kernels,
    .launch = bw_cl_launch,
    .slice = bw_cl_slice,
};
