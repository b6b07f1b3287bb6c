/* The OpenCL backend: queues, copies and their timestamps. */
#include "opencl_backend.h"

#include <stdlib.h>

bw_status bw_cl_queue_create(bw_context *context, bw_queue **out, bw_error *error) {
    bw_queue *queue = malloc(sizeof *queue);
    if (!queue)
        return BW_FAIL(error, BW_NO_MEMORY, "out of host memory");
    cl_int code = CL_SUCCESS;
    *queue = (bw_queue){.context = context};
    queue->handle = clCreateCommandQueue(context->handle, context->device->id,
                                         CL_QUEUE_PROFILING_ENABLE, &code);
    if (code == CL_SUCCESS)
        *out = queue;
    else
        free(queue);
    return bw_cl_status(code, "clCreateCommandQueue", error);
}

bw_status bw_cl_queue_destroy(bw_queue *queue, bw_error *error) {
    bw_status status = queue->last ? CL(clReleaseEvent(queue->last)) : BW_OK;
    status = CL_ALSO(status, clReleaseCommandQueue(queue->handle));
    free(queue);
    return status;
}

bw_status bw_cl_mark_create(bw_context *context, bw_mark **out, bw_error *error) {
    (void)context;
    *out = calloc(1, sizeof **out);
    return *out ? BW_OK : BW_FAIL(error, BW_NO_MEMORY, "out of host memory");
}

static bw_status forget(bw_mark *mark, bw_error *error) {
    cl_event event = mark->event;
    mark->event = NULL;
    return event ? CL(clReleaseEvent(event)) : BW_OK;
}

bw_status bw_cl_mark_destroy(bw_mark *mark, bw_error *error) {
    bw_status status = forget(mark, error);
    free(mark);
    return status;
}

static bw_status attach(bw_mark *mark, cl_event event, cl_profiling_info edge, bw_error *error) {
    if (!mark)
        return BW_OK;
    BW_TRY(forget(mark, error));
    BW_TRY(CL(clRetainEvent(event)));
    *mark = (bw_mark){.event = event, .edge = edge};
    return BW_OK;
}

/* An event adds to a small copy's time, so it is spared where that is safe. */
cl_event *bw_cl_event_for(const bw_queue *queue, const bw_stamps *stamps, cl_event *event) {
    return stamps->start || stamps->end || !queue->context->device->finish_is_sure ? event : NULL;
}

bw_status bw_cl_stamp(bw_queue *queue, const bw_stamps *stamps, cl_event event, bw_error *error) {
    if (!event)
        return BW_OK;
    bw_status status = attach(stamps->start, event, CL_PROFILING_COMMAND_START, error);
    if (status == BW_OK)
        status = attach(stamps->end, event, CL_PROFILING_COMMAND_END, error);
    cl_event earlier = queue->last;
    queue->last = event;
    return earlier ? CL_ALSO(status, clReleaseEvent(earlier)) : status;
}

bw_status bw_cl_copy(bw_queue *queue, const bw_command *c, bw_error *error) {
    cl_event event = NULL, *wanted = bw_cl_event_for(queue, &c->stamps, &event);
    if (c->src->host)
        BW_TRY(CL(clEnqueueWriteBuffer(queue->handle, c->dst->handle, CL_FALSE, c->dst_offset,
                                       c->bytes, c->src->host + c->src_offset, 0, NULL, wanted)));
    else if (c->dst->host)
        BW_TRY(CL(clEnqueueReadBuffer(queue->handle, c->src->handle, CL_FALSE, c->src_offset,
                                      c->bytes, c->dst->host + c->dst_offset, 0, NULL, wanted)));
    else
        BW_TRY(CL(clEnqueueCopyBuffer(queue->handle, c->src->handle, c->dst->handle, c->src_offset,
                                      c->dst_offset, c->bytes, 0, NULL, wanted)));
    return bw_cl_stamp(queue, &c->stamps, event, error);
}

bw_status bw_cl_flush(bw_queue *queue, bw_error *error) {
    return CL(clFlush(queue->handle));
}

bw_status bw_cl_wait(bw_queue *queue, bw_error *error) {
    bw_status status = CL(clFinish(queue->handle));
    cl_event last = queue->last;
    queue->last = NULL;
    if (!last)
        return status;
    /* In Mesa 22's rusticl, clFinish does not wait for commands that were flushed. */
    status = CL_ALSO(status, clWaitForEvents(1, &last));
    return CL_ALSO(status, clReleaseEvent(last));
}

bw_status bw_cl_await(bw_queue *queue, bw_mark *mark, bw_error *error) {
    return CL(clEnqueueBarrierWithWaitList(queue->handle, 1, &mark->event, NULL));
}

static bw_status read_mark(bw_mark *mark, cl_ulong *nanoseconds, bw_error *error) {
    BW_TRY(CL(clWaitForEvents(1, &mark->event)));
    cl_int code =
        clGetEventProfilingInfo(mark->event, mark->edge, sizeof *nanoseconds, nanoseconds, NULL);
    if (code == CL_PROFILING_INFO_NOT_AVAILABLE)
        return BW_FAIL(error, BW_UNSUPPORTED, "the driver gave no timestamp");
    return bw_cl_status(code, "clGetEventProfilingInfo", error);
}

bw_status bw_cl_elapsed(bw_mark *from, bw_mark *to, double *seconds, bw_error *error) {
    cl_ulong first = 0, second = 0;
    BW_TRY(read_mark(from, &first, error));
    BW_TRY(read_mark(to, &second, error));
    *seconds = (double)(int64_t)(second - first) * 1e-9;
    return BW_OK;
}
