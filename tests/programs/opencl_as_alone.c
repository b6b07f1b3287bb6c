/* Prints what a profiler could change: a queue's properties, and whether its context is destroyed.
 * None of its copies blocks. */
#define CL_TARGET_OPENCL_VERSION 300

#include <CL/cl.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>

enum { COPIES = 1000, MOST_WAITS = 2000 };

static void CL_CALLBACK note_destruction(cl_context context, void *flag) {
    (void)context;
    *(atomic_int *)flag = 1;
}

static void print_properties(cl_command_queue queue, cl_event event) {
    cl_command_queue_properties properties = 0;
    cl_ulong start = 0;
    size_t bytes = 0;
    cl_int plain =
        clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL);
    cl_int listed = clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, 0, NULL, &bytes);
    printf("%d %d %d %zu %d\n", plain, (int)properties, listed, bytes,
           clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));
}

int main(void) {
    static char host[1 << 17];
    static atomic_int destroyed;
    cl_platform_id platform = NULL;
    cl_device_id device = NULL;
    cl_event first = NULL;
    if (clGetPlatformIDs(1, &platform, NULL) ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
        return 1;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_mem buffer = clCreateBuffer(context, 0, sizeof host, NULL, NULL);
    cl_event gate = clCreateUserEvent(context, NULL);
    int failed =
        clSetContextDestructorCallback(context, note_destruction, (void *)&destroyed) ||
        clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, sizeof host, host, 0, NULL, &first) ||
        clWaitForEvents(1, &first);
    print_properties(queue, first);
    for (int i = 1; i < COPIES && !failed; i++)
        failed = clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, sizeof host, host, i == 1,
                                     i == 1 ? &gate : NULL, NULL);
    failed = failed || clReleaseEvent(first) || clReleaseMemObject(buffer) ||
             clReleaseCommandQueue(queue) || clSetUserEventStatus(gate, CL_COMPLETE) ||
             clReleaseEvent(gate) || clReleaseContext(context);
    for (int i = 0; i < MOST_WAITS && !destroyed; i++)
        (void)poll(NULL, 0, 10);
    printf("destroyed %d\n", destroyed);
    return failed;
}
