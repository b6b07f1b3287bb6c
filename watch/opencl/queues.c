/* Only a queue with profiling gives the times of its commands. So every queue gets it, and the
 * program is told what it asked for. */
#include "watch/opencl/opencl.h"

#include <pthread.h>
#include <string.h>

enum { MOST_PROPERTIES = 16, MOST_QUEUES = 1024 };

/* A queue whose program did not ask for profiling. */
typedef struct {
    cl_command_queue queue;
    size_t count; /* with the final zero; 0 without a list */
    cl_queue_properties asked[MOST_PROPERTIES];
} forced_queue;

/* When it is full, the oldest entry goes. */
static struct {
    pthread_mutex_t lock;
    size_t added;
    forced_queue queues[MOST_QUEUES];
} forced; /* zero is also the initial state of the lock */

/* The caller holds the lock. */
static forced_queue *entry_of(cl_command_queue queue) {
    for (size_t i = 0; queue && i < MOST_QUEUES && i < forced.added; i++)
        if (forced.queues[i].queue == queue)
            return &forced.queues[i];
    return NULL;
}

/* A new queue may have the address of one that is gone. */
static cl_command_queue remember(forced_queue made, bool is_forced) {
    pthread_mutex_lock(&forced.lock);
    forced_queue *entry = entry_of(made.queue);
    if (!entry && made.queue && is_forced)
        entry = &forced.queues[forced.added++ % MOST_QUEUES];
    if (entry)
        *entry = is_forced ? made : (forced_queue){0};
    pthread_mutex_unlock(&forced.lock);
    return made.queue;
}

/* Zeroed if the queue is as the program asked. */
static forced_queue find_forced(cl_command_queue queue) {
    pthread_mutex_lock(&forced.lock);
    const forced_queue *entry = entry_of(queue);
    forced_queue found = entry ? *entry : (forced_queue){0};
    pthread_mutex_unlock(&forced.lock);
    return found;
}

static cl_command_queue watched_clCreateCommandQueue(cl_context context, cl_device_id device,
                                                     cl_command_queue_properties properties,
                                                     cl_int *result) {
    forced_queue made = {.queue = REAL(clCreateCommandQueue, context)(
                             context, device, properties | CL_QUEUE_PROFILING_ENABLE, result)};
    return remember(made, !(properties & CL_QUEUE_PROFILING_ENABLE));
}

static cl_command_queue
watched_clCreateCommandQueueWithProperties(cl_context context, cl_device_id device,
                                           const cl_queue_properties *properties, cl_int *result) {
    cl_queue_properties with_times[MOST_PROPERTIES + 2] = {CL_QUEUE_PROPERTIES};
    forced_queue made = {0};
    size_t given = 0, count = 2;
    for (; properties && properties[given] && given + 2 < MOST_PROPERTIES; given += 2) {
        if (properties[given] == CL_QUEUE_PROPERTIES) {
            with_times[1] |= properties[given + 1];
        } else {
            with_times[count++] = properties[given];
            with_times[count++] = properties[given + 1];
        }
    }
    bool fits = !properties || !properties[given];
    bool is_forced = fits && !(with_times[1] & CL_QUEUE_PROFILING_ENABLE);
    with_times[1] |= CL_QUEUE_PROFILING_ENABLE;
    if (properties) {
        made.count = given + 1;
        memcpy(made.asked, properties, made.count * sizeof *properties);
    }
    made.queue = REAL(clCreateCommandQueueWithProperties,
                      context)(context, device, is_forced ? with_times : properties, result);
    return remember(made, is_forced);
}

static cl_int watched_clGetCommandQueueInfo(cl_command_queue queue, cl_command_queue_info what,
                                            size_t room, void *answer, size_t *bytes) {
    bool shows_profiling = what == CL_QUEUE_PROPERTIES || what == CL_QUEUE_PROPERTIES_ARRAY;
    forced_queue own = shows_profiling ? find_forced(queue) : (forced_queue){0};
    size_t asked_bytes = own.count * sizeof *own.asked;
    if (!own.queue || what == CL_QUEUE_PROPERTIES) {
        cl_int result = REAL(clGetCommandQueueInfo, queue)(queue, what, room, answer, bytes);
        if (own.queue && answer && result == CL_SUCCESS)
            *(cl_command_queue_properties *)answer &= ~(cl_bitfield)CL_QUEUE_PROFILING_ENABLE;
        return result;
    }
    cl_int result = REAL(clGetCommandQueueInfo, queue)(queue, what, 0, NULL, &(size_t){0});
    if (result != CL_SUCCESS || (answer && room < asked_bytes))
        return result ? result : CL_INVALID_VALUE;
    if (answer)
        memcpy(answer, own.asked, asked_bytes);
    if (bytes)
        *bytes = asked_bytes;
    return CL_SUCCESS;
}

static cl_int watched_clGetEventProfilingInfo(cl_event event, cl_profiling_info what, size_t room,
                                              void *answer, size_t *bytes) {
    cl_command_queue queue = NULL;
    if (REAL(clGetEventInfo, event)(event, CL_EVENT_COMMAND_QUEUE, sizeof(cl_command_queue),
                                    (void *)&queue, NULL) == CL_SUCCESS &&
        find_forced(queue).queue)
        return CL_PROFILING_INFO_NOT_AVAILABLE;
    return REAL(clGetEventProfilingInfo, event)(event, what, room, answer, bytes);
}

static cl_int watched_clReleaseCommandQueue(cl_command_queue queue) {
    bw_let_go_of_queue(queue);
    return REAL(clReleaseCommandQueue, queue)(queue);
}

void bw_install_queue_wrappers(cl_icd_dispatch *table, int version) {
    ENTER(clCreateCommandQueue);
    ENTER(clReleaseCommandQueue);
    ENTER(clGetCommandQueueInfo);
    ENTER(clGetEventProfilingInfo);
    if (version >= 2)
        ENTER(clCreateCommandQueueWithProperties);
}
