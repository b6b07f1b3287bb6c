/* The OpenCL backend: building and launching the shared kernels. */
#include "../grid.h"
#include "opencl_backend.h"

#include <string.h>

static const char prelude[] =
    "typedef uchar u8; typedef uint u32; typedef ulong u64; typedef uint4 u128;\n"
    "#define KERNEL(name) kernel void name(global u8 *dst, u64 dst_offset, global const u8 *src, u64 src_offset, u64 bytes, u64 a, u64 b, u64 c)\n"
    "#define HELPER static\n"
    "#define GLOBAL global\n"
    "#define THREAD ((u64)get_global_id(0))\n"
    "#define THREADS ((u64)get_global_size(0))\n"
    "#define ATOMIC_ADD atomic_add\n"
    "#define ATOMIC_MIN atomic_min\n";

static const char source[] =
#include "backends/opencl/source.inc"
    ;

static bw_status build(bw_context *context, bw_error *error) {
    const bw_cl_device *device = context->device;
    const char *parts[] = {prelude, source};
    cl_int code = CL_SUCCESS;
    context->program = clCreateProgramWithSource(context->handle, 2, parts, NULL, &code);
    BW_TRY(bw_cl_status(code, "clCreateProgramWithSource", error));
    code = clBuildProgram(context->program, 1, &device->id,
                          device->info.type == BW_TYPE_CPU ? "-DCONTIGUOUS" : "", NULL, NULL);
    if (code != CL_BUILD_PROGRAM_FAILURE && code != CL_COMPILER_NOT_AVAILABLE)
        return bw_cl_status(code, "clBuildProgram", error);

    char log[16384] = "";
    if (clGetProgramBuildInfo(context->program, device->id, CL_PROGRAM_BUILD_LOG, sizeof log - 1,
                              log, NULL) != CL_SUCCESS)
        log[0] = '\0';
    return BW_FAIL(error, BW_UNSUPPORTED,
                   "the driver cannot build the kernels (OpenCL error %d) %.*s", code,
                   (int)strcspn(log, "\n"), log);
}

bw_status bw_cl_load_kernels(bw_context *context, bw_error *error) {
    static const char *const names[BW_CL_KERNELS] = {"bw_copy",    "bw_fill",  "bw_check",
                                                     "bw_compute", "bw_chase", "bw_gather"};
    BW_TRY(build(context, error));
    for (int i = 0; i < BW_CL_KERNELS; i++) {
        cl_int code = CL_SUCCESS;
        size_t most = 1;
        context->kernels[i] = clCreateKernel(context->program, names[i], &code);
        BW_TRY(bw_cl_status(code, "clCreateKernel", error));
        BW_TRY(CL(clGetKernelWorkGroupInfo(context->kernels[i], context->device->id,
                                           CL_KERNEL_WORK_GROUP_SIZE, sizeof most, &most, NULL)));
        context->group_threads[i] = most < BW_GROUP_THREADS ? most : BW_GROUP_THREADS;
    }
    return BW_OK;
}

enum { MOST_BYTES_A_CPU_THREAD = 128 * 1024 };

static bw_status set_buffer(cl_kernel kernel, cl_uint index, const bw_buffer *buffer,
                            bw_error *error) {
    if (buffer->kind == BW_MEM_SVM)
        return CL(clSetKernelArgSVMPointer(kernel, index, buffer->host));
    return CL(clSetKernelArg(kernel, index, sizeof(cl_mem), &buffer->handle));
}

static bw_status enqueue(bw_queue *queue, bw_kernel which, const bw_command *c,
                         const uint64_t parameters[3], bw_error *error) {
    const bw_device_info *info = &queue->context->device->info;
    cl_kernel kernel = queue->context->kernels[which];
    const cl_ulong dst_offset = c->dst->origin + c->dst_offset;
    const cl_ulong numbers[] = {c->src->origin + c->src_offset, c->bytes, parameters[0],
                                parameters[1], parameters[2]};
    BW_TRY(set_buffer(kernel, 0, c->dst, error));
    BW_TRY(CL(clSetKernelArg(kernel, 1, sizeof dst_offset, &dst_offset)));
    BW_TRY(set_buffer(kernel, 2, c->src, error));
    for (cl_uint i = 0; i < sizeof numbers / sizeof *numbers; i++)
        BW_TRY(CL(clSetKernelArg(kernel, 3 + i, sizeof numbers[i], &numbers[i])));

    size_t local = 1, global = (size_t)info->compute_units;
    if (which != BW_KERNEL_CHASE && info->type != BW_TYPE_CPU) {
        bool on_device = c->dst->kind == BW_MEM_DEVICE && c->src->kind == BW_MEM_DEVICE;
        local = queue->context->group_threads[which];
        global = local * bw_grid_groups(which, c->bytes, global, on_device);
    }
    /* llvmpipe ends any loop after 65,535 turns. */
    if (which != BW_KERNEL_CHASE && info->type == BW_TYPE_CPU &&
        c->bytes / MOST_BYTES_A_CPU_THREAD > global)
        global = c->bytes / MOST_BYTES_A_CPU_THREAD;
    cl_event event = NULL, *wanted = bw_cl_event_for(queue, &c->stamps, &event);
    BW_TRY(CL(
        clEnqueueNDRangeKernel(queue->handle, kernel, 1, NULL, &global, &local, 0, NULL, wanted)));
    return bw_cl_stamp(queue, &c->stamps, event, error);
}

bw_status bw_cl_launch(bw_queue *queue, bw_kernel kernel, const bw_command *command,
                       const uint64_t parameters[3], bw_error *error) {
    if (kernel >= BW_CL_KERNELS)
        return BW_FAIL(error, BW_UNSUPPORTED, "this module has no kernel %d", (int)kernel);
    pthread_mutex_lock(&queue->context->launch_lock);
    bw_status status = enqueue(queue, kernel, command, parameters, error);
    pthread_mutex_unlock(&queue->context->launch_lock);
    return status;
}
