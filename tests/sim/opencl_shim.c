/* Stands between the OpenCL backend and the loader, to fail calls, count handles and disguise the
 * device. BWTEST_SIM:
 *   as-gpu                    the device is a discrete GPU, on bus 0x10
 *   khr-pci nv-pci amd-pci    the query by which it tells its address
 *   uuid=N                    its UUID, as the simulator's GPU N - 1 has it
 *   amd                       its vendor, which is otherwise NVIDIA
 *   amd-function=N amd-free=MIB  what AMD's queries answer
 *   rusticl intel             the platform's name
 *   accelerator               the device's type
 *   early-finish one-ns       clFinish does not wait; every command is stamped 1 ns long
 *   no-timestamps no-compiler
 *   fast-clock                the monotonic clock races, so that warm-ups end at once
 */
#define CL_TARGET_OPENCL_VERSION 200
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include "script.h"

#include <CL/cl.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static void find_real(const char *name, void *slot) {
    void *loader = dlopen("libOpenCL.so.1", RTLD_NOW);
    void *address = loader ? dlsym(loader, name) : NULL;
    if (!address)
        abort();
    memcpy(slot, &address, sizeof address);
}

SIM_EXPORT int clock_gettime(clockid_t clock_id, struct timespec *tp) {
    static _Atomic time_t skipped_seconds;
    int status = (int)syscall(SYS_clock_gettime, clock_id, tp);
    if (clock_id == CLOCK_MONOTONIC && sim_flag("fast-clock"))
        tp->tv_sec += ++skipped_seconds;
    return status;
}

#define REAL(name)                                                                                 \
    __typeof__(&(name)) real;                                                                      \
    find_real(#name, &real)

/* `held` is the change in handles when it succeeds. */
#define PLAIN(name, held, parameters, ...)                                                         \
    SIM_EXPORT cl_int name parameters {                                                            \
        REAL(name);                                                                                \
        cl_int code = sim_fails(#name) ? CL_OUT_OF_RESOURCES : real(__VA_ARGS__);                  \
        sim_hold(code == CL_SUCCESS ? (held) : 0);                                                 \
        return code;                                                                               \
    }
#define MAKES(type, name, held, parameters, ...)                                                   \
    SIM_EXPORT type name parameters {                                                              \
        REAL(name);                                                                                \
        *code = CL_OUT_OF_RESOURCES;                                                               \
        type made = sim_fails(#name) ? NULL : real(__VA_ARGS__, code);                             \
        sim_hold(made ? (held) : 0);                                                               \
        return made;                                                                               \
    }
/* These do their work even when they are told to fail, so that any leak is the caller's. */
#define ENDS(name, held, type)                                                                     \
    SIM_EXPORT cl_int name(type handle) {                                                          \
        REAL(name);                                                                                \
        cl_int code = real(handle);                                                                \
        sim_hold(held);                                                                            \
        return sim_fails(#name) ? CL_OUT_OF_RESOURCES : code;                                      \
    }
#define EVENTS cl_uint count, const cl_event *after, cl_event *event
#define ANSWER size_t room, void *value, size_t *bytes

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
/* clang-format off */
PLAIN(clGetPlatformIDs, 0, (cl_uint a, cl_platform_id *b, cl_uint *c), a, b, c)
PLAIN(clGetDeviceIDs, 0, (cl_platform_id a, cl_device_type b, cl_uint c, cl_device_id *d, cl_uint *e), a, b, c, d, e)
PLAIN(clRetainContext, 1, (cl_context a), a)
PLAIN(clRetainMemObject, 1, (cl_mem a), a)
PLAIN(clRetainEvent, 1, (cl_event a), a)
PLAIN(clFlush, 0, (cl_command_queue a), a)
PLAIN(clSetKernelArg, 0, (cl_kernel a, cl_uint b, size_t c, const void *d), a, b, c, d)
PLAIN(clSetKernelArgSVMPointer, 0, (cl_kernel a, cl_uint b, const void *c), a, b, c)
PLAIN(clGetKernelWorkGroupInfo, 0, (cl_kernel a, cl_device_id b, cl_kernel_work_group_info c, ANSWER), a, b, c, room, value, bytes)
PLAIN(clEnqueueBarrierWithWaitList, !!event, (cl_command_queue a, EVENTS), a, count, after, event)
PLAIN(clEnqueueUnmapMemObject, !!event, (cl_command_queue a, cl_mem b, void *c, EVENTS), a, b, c, count, after, event)
PLAIN(clEnqueueSVMUnmap, !!event, (cl_command_queue a, void *b, EVENTS), a, b, count, after, event)
PLAIN(clEnqueueSVMMap, !!event, (cl_command_queue a, cl_bool b, cl_map_flags c, void *d, size_t e, EVENTS), a, b, c, d, e, count, after, event)
PLAIN(clEnqueueReadBuffer, !!event, (cl_command_queue a, cl_mem b, cl_bool c, size_t d, size_t e, void *f, EVENTS), a, b, c, d, e, f, count, after, event)
PLAIN(clEnqueueWriteBuffer, !!event, (cl_command_queue a, cl_mem b, cl_bool c, size_t d, size_t e, const void *f, EVENTS), a, b, c, d, e, f, count, after, event)
PLAIN(clEnqueueCopyBuffer, !!event, (cl_command_queue a, cl_mem b, cl_mem c, size_t d, size_t e, size_t f, EVENTS), a, b, c, d, e, f, count, after, event)
PLAIN(clEnqueueNDRangeKernel, !!event, (cl_command_queue a, cl_kernel b, cl_uint c, const size_t *d, const size_t *e, const size_t *f, EVENTS), a, b, c, d, e, f, count, after, event)
MAKES(cl_command_queue, clCreateCommandQueue, 1, (cl_context a, cl_device_id b, cl_command_queue_properties c, cl_int *code), a, b, c)
MAKES(cl_mem, clCreateBuffer, 1, (cl_context a, cl_mem_flags b, size_t c, void *d, cl_int *code), a, b, c, d)
MAKES(cl_mem, clCreateSubBuffer, 1, (cl_mem a, cl_mem_flags b, cl_buffer_create_type c, const void *d, cl_int *code), a, b, c, d)
MAKES(cl_program, clCreateProgramWithSource, 1, (cl_context a, cl_uint b, const char **c, const size_t *d, cl_int *code), a, b, c, d)
MAKES(cl_kernel, clCreateKernel, 1, (cl_program a, const char *b, cl_int *code), a, b)
MAKES(void *, clEnqueueMapBuffer, 0, (cl_command_queue a, cl_mem b, cl_bool c, cl_map_flags d, size_t e, size_t f, EVENTS, cl_int *code), a, b, c, d, e, f, count, after, event)
ENDS(clReleaseCommandQueue, -1, cl_command_queue)
ENDS(clReleaseMemObject, -1, cl_mem)
ENDS(clReleaseProgram, -1, cl_program)
ENDS(clReleaseKernel, -1, cl_kernel)
ENDS(clReleaseEvent, -1, cl_event)
/* clang-format on */

SIM_EXPORT cl_context clCreateContext(const cl_context_properties *a, cl_uint b,
                                      const cl_device_id *c,
                                      void (*d)(const char *, const void *, size_t, void *),
                                      void *e, cl_int *code) {
    REAL(clCreateContext);
    *code = sim_claim(0, true) ? CL_OUT_OF_RESOURCES : CL_DEVICE_NOT_AVAILABLE;
    cl_context made =
        *code != CL_OUT_OF_RESOURCES || sim_fails(__func__) ? NULL : real(a, b, c, d, e, code);
    sim_hold(made != NULL);
    return made;
}

SIM_EXPORT cl_int clReleaseContext(cl_context context) {
    REAL(clReleaseContext);
    __typeof__(&clGetContextInfo) ask;
    find_real("clGetContextInfo", &ask);
    cl_uint users = 0;
    if (ask(context, CL_CONTEXT_REFERENCE_COUNT, sizeof users, &users, NULL) == CL_SUCCESS &&
        users == 1)
        sim_claim(0, false);
    cl_int code = real(context);
    sim_hold(-1);
    return sim_fails(__func__) ? CL_OUT_OF_RESOURCES : code;
}

SIM_EXPORT cl_int clWaitForEvents(cl_uint count, const cl_event *events) {
    REAL(clWaitForEvents);
    cl_int code = real(count, events);
    return sim_fails(__func__) ? CL_OUT_OF_RESOURCES : code;
}

SIM_EXPORT cl_int clFinish(cl_command_queue queue) {
    REAL(clFinish);
    cl_int code = sim_flag("early-finish") ? CL_SUCCESS : real(queue);
    return sim_fails(__func__) ? CL_OUT_OF_RESOURCES : code;
}

SIM_EXPORT cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info name, ANSWER) {
    REAL(clGetPlatformInfo);
    const char *other = sim_flag("rusticl") ? "rusticl"
                        : sim_flag("intel") ? "Intel(R) OpenCL Graphics"
                                            : NULL;
    if (!other || name != CL_PLATFORM_NAME || !value)
        return real(platform, name, room, value, bytes);
    snprintf(value, room, "%s", other);
    return CL_SUCCESS;
}

SIM_EXPORT void *clSVMAlloc(cl_context context, cl_svm_mem_flags flags, size_t size,
                            cl_uint alignment) {
    REAL(clSVMAlloc);
    sim_log_number("managed", (long)size);
    void *memory = sim_fails(__func__) ? NULL : real(context, flags, size, alignment);
    sim_hold(memory != NULL);
    return memory;
}

SIM_EXPORT void clSVMFree(cl_context context, void *memory) {
    REAL(clSVMFree);
    real(context, memory);
    sim_hold(-1);
}

SIM_EXPORT cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *devices,
                                 const char *options, void (*notify)(cl_program, void *),
                                 void *data) {
    REAL(clBuildProgram);
    if (sim_flag("no-compiler"))
        return CL_COMPILER_NOT_AVAILABLE;
    return sim_fails(__func__) ? CL_OUT_OF_RESOURCES
                               : real(program, count, devices, options, notify, data);
}

SIM_EXPORT cl_int clGetEventProfilingInfo(cl_event event, cl_profiling_info name, ANSWER) {
    REAL(clGetEventProfilingInfo);
    if (sim_flag("one-ns")) {
        *(cl_ulong *)value = name == CL_PROFILING_COMMAND_END;
        return CL_SUCCESS;
    }
    if (sim_flag("no-stamps"))
        return CL_PROFILING_INFO_NOT_AVAILABLE;
    return sim_fails(__func__) ? CL_OUT_OF_RESOURCES : real(event, name, room, value, bytes);
}

static cl_int answer(const void *data, size_t size, ANSWER) {
    if (value && room < size)
        return CL_INVALID_VALUE;
    if (value)
        memcpy(value, data, size);
    if (bytes)
        *bytes = size;
    return CL_SUCCESS;
}

#define SAY(...) answer(&(__VA_ARGS__), sizeof(__VA_ARGS__), room, value, bytes)

SIM_EXPORT cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, ANSWER) {
    REAL(clGetDeviceInfo);
    char extensions[128] = "";
    snprintf(extensions, sizeof extensions, "%s %s %s %s",
             sim_flag("khr-pci") ? "cl_khr_pci_bus_info" : "",
             sim_flag("nv-pci") ? "cl_nv_device_attribute_query" : "",
             sim_flag("amd-pci") ? "cl_amd_device_attribute_query" : "",
             sim_number("uuid", 0) > 0 ? "cl_khr_device_uuid" : "");
    switch (sim_flag("as-gpu") ? name : 0) {
    case CL_DEVICE_EXTENSIONS:
        return SAY(extensions);
    case CL_DEVICE_TYPE:
        return SAY((cl_device_type){sim_flag("accelerator") ? CL_DEVICE_TYPE_ACCELERATOR
                                                            : CL_DEVICE_TYPE_GPU});
    case CL_DEVICE_VENDOR_ID:
        return SAY((cl_uint){sim_flag("amd") ? 0x1002 : 0x10de});
    case CL_DEVICE_HOST_UNIFIED_MEMORY:
    case 0x4009: /* NVIDIA's slot */
        return SAY((cl_uint){0});
    case 0x4008: /* NVIDIA's bus */
        return SAY((cl_uint){0x10});
    case 0x4037: /* AMD's topology */
        return SAY((cl_char[24]){1, [21] = 0x10, [23] = (cl_char)sim_number("amd-function", 0)});
    case 0x4038:
        return SAY("Simulated Radeon");
    case 0x4039:
        return SAY((size_t[2]){(size_t)sim_number("amd-free", 1 << 20) * 1024});
    case CL_DEVICE_GLOBAL_MEM_SIZE:
        return SAY((cl_ulong){(cl_ulong)sim_number("memory", 2048) << 20});
    case 0x410F: /* the standard address */
        return SAY((cl_uint[4]){0, 0x10});
    case 0x106A:
        return SAY((cl_uchar[16]){[15] = (cl_uchar)sim_number("uuid", 0)});
    case 0x4007:
    case 0x400A: /* older NVIDIA drivers lack these */
        return CL_INVALID_VALUE;
    default:
        return sim_fails(__func__) ? CL_OUT_OF_RESOURCES : real(device, name, room, value, bytes);
    }
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
