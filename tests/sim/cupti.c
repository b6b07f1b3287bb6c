/* The stand-in for CUPTI, and for the few calls of the driver that the recorder makes. It writes
 * its records with the toolkit's own types, and so tests the recorder's declarations. Tests reach
 * it through links named libcupti.so.13 and libcuda.so.1. */
#include "script.h"

#if __has_include(<cupti_activity.h>)
#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_driver_cbid.h>
#include <cupti_version.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

typedef union {
    CUpti_ActivityMemcpy6 copy;
    CUpti_ActivityKernel9 kernel;
    CUpti_ActivityGraphTrace2 graph;
} any_record;

static const char *const names[] = {
    [CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize] = "cuStreamSynchronize",
    [CUPTI_DRIVER_TRACE_CBID_cuMemcpyDtoH_v2] = "cuMemcpyDtoH_v2",
    [CUPTI_DRIVER_TRACE_CBID_cuMemcpyHtoDAsync_v2] = "cuMemcpyHtoDAsync_v2",
    [CUPTI_DRIVER_TRACE_CBID_cuMemcpyDtoDAsync_v2] = "cuMemcpyDtoDAsync_v2",
    [CUPTI_DRIVER_TRACE_CBID_cuMemcpyAsync] = "cuMemcpyAsync",
    [CUPTI_DRIVER_TRACE_CBID_cuLaunchHostFunc] = "cuLaunchHostFunc",
    [CUPTI_DRIVER_TRACE_CBID_cuGraphAddKernelNode_v2] = "cuGraphAddKernelNode_v2",
    [CUPTI_DRIVER_TRACE_CBID_cuGraphAddMemcpyNode] = "cuGraphAddMemcpyNode",
    [CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithFlags] = "cuGraphInstantiateWithFlags",
    [CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel] = "cuLaunchKernel",
    [CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch] = "cuGraphLaunch",
    [CUPTI_DRIVER_TRACE_CBID_cuMemAllocManaged] = "cuMemAllocManaged"};
enum { CALLS = sizeof names / sizeof *names };

static struct {
    pthread_mutex_t lock;
    CUpti_BuffersCallbackRequestFunc request;
    CUpti_BuffersCallbackCompleteFunc complete;
    CUpti_CallbackFunc callback;
    uint8_t *buffer;
    size_t bytes, used;
    atomic_size_t dropped;
    _Atomic uint64_t clock, busy_until;
    _Atomic uint32_t last_id;
    atomic_bool enabled, whole_graphs, subscribed, tells_of_nodes, called[CALLS];
} state = {.lock = PTHREAD_MUTEX_INITIALIZER};

static uint64_t now(void) {
    struct timespec time = {0};
    clock_gettime(CLOCK_REALTIME, &time);
    time.tv_sec -= sim_flag("cupti-own-clock") ? 1000000000 : 0;
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static void hand_in(void) {
    if (state.buffer)
        state.complete(NULL, 0, state.buffer, state.bytes, state.used);
    state.buffer = NULL;
    state.used = 0;
}

static void add(any_record record) {
    size_t most;
    pthread_mutex_lock(&state.lock);
    if (state.used + sizeof record > state.bytes)
        hand_in();
    if (state.enabled && !state.buffer)
        state.request(&state.buffer, &state.bytes, &most);
    if (state.buffer && !(sim_flag("cupti-drops") && record.copy.correlationId % 10 == 0)) {
        memcpy(state.buffer + state.used, &record, sizeof record);
        state.used += sizeof record;
    } else {
        state.dropped++;
    }
    pthread_mutex_unlock(&state.lock);
}

static void call(CUpti_CallbackId number, CUpti_ApiCallbackSite site, int device, uint32_t id) {
    static _Alignas(16) char contexts[16];
    const void *parameters[3] = {0};
    if (state.subscribed && state.called[number])
        state.callback(NULL, CUPTI_CB_DOMAIN_DRIVER_API, number,
                       &(CUpti_CallbackData){.callbackSite = site,
                                             .functionParams = (const void *)parameters,
                                             .context = (CUcontext)(void *)&contexts[device],
                                             .contextUid = (uint32_t)device + 1,
                                             .correlationId = id});
}

static void add_copy(int device, bool up, bool pinned, uint64_t bytes, uint64_t start, uint64_t end,
                     uint32_t id) {
    uint8_t host = pinned ? CUPTI_ACTIVITY_MEMORY_KIND_PINNED : CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
    add((any_record){
        .copy = {.kind = CUPTI_ACTIVITY_KIND_MEMCPY,
                 .copyKind = up ? CUPTI_ACTIVITY_MEMCPY_KIND_HTOD : CUPTI_ACTIVITY_MEMCPY_KIND_DTOH,
                 .srcKind = up ? host : CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
                 .dstKind = up ? CUPTI_ACTIVITY_MEMORY_KIND_DEVICE : host,
                 .bytes = bytes,
                 .start = start,
                 .end = end,
                 .deviceId = (uint32_t)device,
                 .correlationId = id,
                 .copyCount = (uint64_t)sim_number("batch", 1)}});
}

#pragma GCC visibility push(default)

/* The program's side: so many queued copies of a kind, each with its time and a pause behind it. */
void sim_copies(int device, bool up, bool pinned, uint64_t count, uint64_t bytes,
                uint64_t nanoseconds, uint64_t pause);
void sim_copies(int device, bool up, bool pinned, uint64_t count, uint64_t bytes,
                uint64_t nanoseconds, uint64_t pause) {
    uint64_t never = 0;
    atomic_compare_exchange_strong(&state.clock, &never, now());
    for (; count > 0; count--) {
        uint32_t id = ++state.last_id;
        uint64_t start = atomic_fetch_add(&state.clock, nanoseconds + pause);
        call(CUPTI_DRIVER_TRACE_CBID_cuMemcpyHtoDAsync_v2, CUPTI_API_ENTER, device, id);
        call(CUPTI_DRIVER_TRACE_CBID_cuMemcpyHtoDAsync_v2, CUPTI_API_EXIT, device, id);
        add_copy(device, up, pinned, bytes, start, start + nanoseconds, id);
    }
}

/* A kernel, and a blocking copy of its result. This takes real time. */
void sim_read_result(const char *kernel, long nanoseconds);
void sim_read_result(const char *kernel, long nanoseconds) {
    uint32_t id = ++state.last_id;
    uint64_t start = now();
    call(CUPTI_DRIVER_TRACE_CBID_cuMemcpyDtoH_v2, CUPTI_API_ENTER, 0, id);
    while (now() < start + (uint64_t)nanoseconds)
        continue;
    uint64_t end = now();
    add((any_record){.kernel = {.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                .start = start,
                                .end = end - 1000,
                                .name = strstr(kernel, "nccl") ? "_Z13ncclDevKernel" : "kernel"}});
    add_copy(0, false, false, 4, end - 1000, end, id);
    call(CUPTI_DRIVER_TRACE_CBID_cuMemcpyDtoH_v2, CUPTI_API_EXIT, 0, id);
}

/* Queues a kernel, or a graph of several, on a GPU that works in real time. A kernel that overlaps
 * starts halfway through the one before it. A graph may start with an upload of 10 GB/s. */
void sim_launch(long nanoseconds, int count, bool overlaps, long upload_nanoseconds);
void sim_launch(long nanoseconds, int count, bool overlaps, long upload_nanoseconds) {
    enum { GAP_NANOSECONDS = 2000 };
    bool is_whole = count > 1 && state.whole_graphs;
    CUpti_CallbackId number =
        count > 1 ? CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch : CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel;
    uint32_t id = ++state.last_id;
    call(number, CUPTI_API_ENTER, 0, id);
    call(number, CUPTI_API_EXIT, 0, id);
    uint64_t queued = now(), first = queued > state.busy_until ? queued : state.busy_until;
    state.busy_until = first + (uint64_t)upload_nanoseconds;
    if (upload_nanoseconds && !is_whole)
        add_copy(0, true, true, 10 * (uint64_t)upload_nanoseconds, first, state.busy_until, id);
    for (; count > 0; count--) {
        uint64_t start =
            state.busy_until + GAP_NANOSECONDS - (overlaps ? (uint64_t)nanoseconds / 2 : 0);
        state.busy_until = start + (uint64_t)nanoseconds;
        if (!is_whole)
            add((any_record){.kernel = {.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                        .start = start,
                                        .end = state.busy_until,
                                        .correlationId = id,
                                        .name = "_Z5scalePfi"}});
    }
    if (is_whole)
        add((any_record){.graph = {.kind = CUPTI_ACTIVITY_KIND_GRAPH_TRACE,
                                   .start = first + GAP_NANOSECONDS,
                                   .end = state.busy_until,
                                   .graphId = 7,
                                   .contextId = 9,
                                   .correlationId = id}});
}

/* The driver's call of that name adds a node to a graph. As in CUDA 13.0, the node has no type. */
void sim_add_node(const char *name);
void sim_add_node(const char *name) {
    CUpti_CallbackId number = 0;
    uint32_t id = ++state.last_id;
    while (!names[number] || strcmp(names[number], name) != 0)
        number++;
    call(number, CUPTI_API_ENTER, 0, id);
    if (state.subscribed && state.tells_of_nodes)
        state.callback(NULL, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED,
                       &(CUpti_ResourceData){.resourceDescriptor = &(CUpti_GraphData){0}});
    call(number, CUPTI_API_EXIT, 0, id);
}

/* It spins, as the driver does. */
void sim_synchronize(void);
void sim_synchronize(void) {
    uint32_t id = ++state.last_id;
    call(CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize, CUPTI_API_ENTER, 0, id);
    while (now() < state.busy_until)
        continue;
    call(CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize, CUPTI_API_EXIT, 0, id);
}

/* Keeps the stream from running anything for so long, as a host function would. */
void sim_stall(long nanoseconds);
void sim_stall(long nanoseconds) {
    state.busy_until = now() + (uint64_t)nanoseconds;
}

/* It only tells of the call, and allocates nothing. */
void sim_use_managed(void);
void sim_use_managed(void) {
    call(CUPTI_DRIVER_TRACE_CBID_cuMemAllocManaged, CUPTI_API_ENTER, 0, 0);
}

int sim_buffered(void);
int sim_buffered(void) {
    pthread_mutex_lock(&state.lock);
    bool any = state.buffer;
    pthread_mutex_unlock(&state.lock);
    return any;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc funcBufferRequested,
                                           CUpti_BuffersCallbackCompleteFunc funcBufferCompleted) {
    state.request = funcBufferRequested;
    state.complete = funcBufferCompleted;
    return sim_flag("cupti-fails") ? CUPTI_ERROR_NOT_INITIALIZED : CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
    if (kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE && !sim_flag("cupti-no-graphs")) {
        state.whole_graphs = true;
        return CUPTI_SUCCESS;
    }
    state.enabled = true;
    return kind == CUPTI_ACTIVITY_KIND_MEMCPY || kind == CUPTI_ACTIVITY_KIND_MEMCPY2 ||
                   kind == CUPTI_ACTIVITY_KIND_MEMSET ||
                   kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL
               ? CUPTI_SUCCESS
               : CUPTI_ERROR_INVALID_KIND;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
    *(kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE ? &state.whole_graphs : &state.enabled) = false;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t *timestamp) {
    *timestamp = now();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetVersion(uint32_t *version) {
    *version = CUPTI_API_VERSION;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t cbid, const char **name) {
    *name = cbid < CALLS ? names[cbid] : NULL;
    return *name ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber,
                                CUpti_CallbackDomain domain, CUpti_CallbackId cbid) {
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API)
        state.called[cbid] = enable;
    if (domain == CUPTI_CB_DOMAIN_RESOURCE && cbid == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED)
        state.tells_of_nodes = enable;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t *deviceId) {
    *deviceId = (uint32_t)((uintptr_t)context % 16);
    return CUPTI_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *pciBusId, int len, CUdevice dev) {
    snprintf(pciBusId, (size_t)len, "0000:1%x:00.0",
             (unsigned)((int)sim_number("cards", 1) - 1 - dev));
    return CUDA_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t validBufferSizeBytes,
                                       CUpti_Activity **record) {
    uint8_t *next = *record ? (uint8_t *)*record + sizeof(any_record) : buffer;
    *record = (CUpti_Activity *)(void *)next;
    return next < buffer + validBufferSizeBytes ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t streamId,
                                              size_t *dropped) {
    *dropped = atomic_exchange(&state.dropped, 0);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag) {
    pthread_mutex_lock(&state.lock);
    hand_in();
    pthread_mutex_unlock(&state.lock);
    return flag & ~(uint32_t)CUPTI_ACTIVITY_FLAG_FLUSH_FORCED ? CUPTI_ERROR_INVALID_PARAMETER
                                                              : CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                           void *userdata) {
    if (state.subscribed)
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    state.callback = callback;
    state.subscribed = true;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber) {
    state.subscribed = false;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **str) {
    *str = "a simulated fault";
    return CUPTI_SUCCESS;
}

/* The process sees the simulator's GPUs in reverse. */
CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice dev) {
    *uuid = (CUuuid){.bytes[15] = (char)((int)sim_number("cards", 1) - dev)};
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev) {
    strncpy(name, "Simulated GPU", (size_t)len);
    return CUDA_SUCCESS;
}

#pragma GCC visibility pop
#endif
