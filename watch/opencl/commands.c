/* The OpenCL recorder's state: commands that are under way, and the memory that is mapped. The lock
 * is never held across a call of the driver, which may call the program back. */
#include "watch/opencl/opencl.h"

#include <pthread.h>
#include <stdlib.h>

enum { MOST_PENDING = 1 << 16, MOST_MAPPINGS = 1024, MOST_SKIPPED = 16 };

typedef struct {
    cl_command_queue queue;
    cl_event event;
    bw_program_event command;
} pending;

static struct {
    pthread_once_t once;
    pthread_mutex_t lock;
    bool ready;
    size_t first, count; /* of the ring */
    pending ring[MOST_PENDING];
    size_t mapping_count;
    bw_mapping mappings[MOST_MAPPINGS];
} tracked; /* zero is also the initial state of the first two, and keeps all this out of the file */

/* A child inherits none of its parent's events. */
static void forget_in_child(void) {
    tracked.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    tracked.count = 0;
}

static void prepare_state(void) {
    tracked.ready =
        pthread_atfork(NULL, NULL, forget_in_child) == 0 && atexit(bw_record_complete) == 0;
}

bool bw_prepare_commands(void) {
    return pthread_once(&tracked.once, prepare_state) == 0 && tracked.ready;
}

static bool stamp(cl_event event, cl_profiling_info which, cl_ulong *nanoseconds) {
    return REAL(clGetEventProfilingInfo, event)(event, which, sizeof *nanoseconds, nanoseconds,
                                                NULL) == CL_SUCCESS;
}

static void release(cl_event event) {
    (void)REAL(clReleaseEvent, event)(event); /* at worst, it leaks */
    bw_open_event_buffer()->pending--;
}

/* False if it is still under way. One that failed moved nothing. The moment at which it was queued
 * ties the device's clock to the host's. */
static bool record_if_over(pending p) {
    cl_int state = CL_COMPLETE;
    cl_ulong queued = 0, start = 0, end = 0;
    if (REAL(clGetEventInfo, p.event)(p.event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state,
                                      &state, NULL) == CL_SUCCESS &&
        state > CL_COMPLETE)
        return false;
    bool timed = stamp(p.event, CL_PROFILING_COMMAND_QUEUED, &queued) &&
                 stamp(p.event, CL_PROFILING_COMMAND_START, &start) &&
                 stamp(p.event, CL_PROFILING_COMMAND_END, &end);
    p.command.start =
        !timed ? 0 : p.command.start + (queued && start > queued ? start - queued : 0);
    p.command.end = p.command.start + (end - start);
    if (state == CL_COMPLETE)
        bw_record(p.command);
    release(p.event);
    return true;
}

static void put(pending p, bool in_front) {
    pthread_mutex_lock(&tracked.lock);
    bool room = tracked.count < MOST_PENDING;
    if (room && in_front)
        tracked.first = (tracked.first + MOST_PENDING - 1) % MOST_PENDING;
    if (room)
        tracked.ring[(tracked.first + (in_front ? 0 : tracked.count)) % MOST_PENDING] = p;
    tracked.count += room;
    bw_hold_back(BW_OPENCL_RECORDER, tracked.ring[tracked.first].command.start);
    pthread_mutex_unlock(&tracked.lock);
    if (room)
        return;
    bw_open_event_buffer()->lost++;
    release(p.event);
}

/* Its event is NULL if there is none. */
static pending take(void) {
    pending p = {0};
    pthread_mutex_lock(&tracked.lock);
    if (tracked.count) {
        p = tracked.ring[tracked.first];
        tracked.first = (tracked.first + 1) % MOST_PENDING;
        tracked.count--;
    }
    pthread_mutex_unlock(&tracked.lock);
    return p;
}

/* A few that wait for long are looked past, so that they hold up no other queue's. */
static void record_from_front(size_t most_skipped) {
    pending skipped[MOST_SKIPPED];
    size_t count = 0;
    bool any = false;
    for (pending p; count < most_skipped && (p = take()).event; any = true)
        if (!record_if_over(p))
            skipped[count++] = p;
    if (any && !count)
        bw_hold_back(BW_OPENCL_RECORDER, 0);
    while (count > 0)
        put(skipped[--count], true);
}

void bw_record_later(cl_command_queue queue, cl_event event, bw_program_event command) {
    bw_open_event_buffer()->pending++;
    put((pending){queue, event, command}, false);
    record_from_front(1);
}

void bw_record_complete(void) {
    record_from_front(MOST_SKIPPED);
}

static void CL_CALLBACK record_from_callback(cl_event event, cl_int state, void *command) {
    (void)state;
    if (!record_if_over(*(pending *)command))
        release(event);
    free(command);
}

/* Its event is NULL if there is none. It searches from the back, so that few others move. */
static pending take_of_queue(cl_command_queue queue) {
    pending p = {0};
    pthread_mutex_lock(&tracked.lock);
    size_t end = tracked.first + tracked.count, at = end;
    while (at > tracked.first && tracked.ring[(at - 1) % MOST_PENDING].queue != queue)
        at--;
    if (at > tracked.first) {
        p = tracked.ring[(at - 1) % MOST_PENDING];
        for (; at < end; at++)
            tracked.ring[(at - 1) % MOST_PENDING] = tracked.ring[at % MOST_PENDING];
        if (--tracked.count == 0)
            bw_hold_back(BW_OPENCL_RECORDER, 0);
    }
    pthread_mutex_unlock(&tracked.lock);
    return p;
}

void bw_let_go_of_queue(cl_command_queue queue) {
    bw_record_complete();
    for (pending p; (p = take_of_queue(queue)).event;) {
        if (record_if_over(p))
            continue;
        pending *kept = malloc(sizeof *kept);
        if (kept)
            *kept = p;
        if (kept && REAL(clSetEventCallback, p.event)(p.event, CL_COMPLETE, record_from_callback,
                                                      kept) == CL_SUCCESS)
            continue;
        free(kept);
        put(p, false);
        return;
    }
}

void bw_add_mapping(bw_mapping mapping) {
    pthread_mutex_lock(&tracked.lock);
    if (tracked.mapping_count < MOST_MAPPINGS)
        tracked.mappings[tracked.mapping_count++] = mapping;
    else
        bw_report_problem(
            "over %d buffers were mapped at once, so some pinned memory counts as pageable",
            MOST_MAPPINGS);
    pthread_mutex_unlock(&tracked.lock);
}

bw_mapping bw_take_mapping(const void *start) {
    bw_mapping found = {0};
    pthread_mutex_lock(&tracked.lock);
    for (size_t i = 0; i < tracked.mapping_count && !found.start; i++) {
        if (tracked.mappings[i].start != start)
            continue;
        found = tracked.mappings[i];
        tracked.mappings[i] = tracked.mappings[--tracked.mapping_count];
    }
    pthread_mutex_unlock(&tracked.lock);
    return found;
}

bw_memory bw_memory_kind_at(const void *pointer) {
    bw_memory memory = BW_PAGEABLE;
    pthread_mutex_lock(&tracked.lock);
    for (const bw_mapping *m = tracked.mappings; m < tracked.mappings + tracked.mapping_count; m++)
        if (m->memory != BW_MAPPED && (uintptr_t)pointer - (uintptr_t)m->start < m->bytes)
            memory = m->memory;
    pthread_mutex_unlock(&tracked.lock);
    return memory;
}
