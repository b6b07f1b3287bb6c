/* A stand-in for libcuda.so.1 whose streams really are asynchronous: a thread runs their commands,
 * late. It is written against the toolkit's header, and so tests stage/'s own declarations.
 * Pageable copies behave as those of driver 580 do. It logs "misuse" for what would harm a real
 * program.
 *
 * BWTEST_SIM:
 *   eager=MIB       of an asynchronous pageable upload is read at once (2)
 *   pageable=MB/S   the bandwidth of its own pageable copies (400)
 *   integrated host-page-tables confidential
 *   fail=N          see script.h; only calls that the program did not make can fail
 */
#include "script.h"

#define __CUDA_API_VERSION_INTERNAL // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
// NOLINTBEGIN(performance-no-int-to-ptr)

enum { MOST = 256, MOST_PINNED_BYTES = 64 << 20, HOST_FUNCTION_POLLS = 500 };

struct CUctx_st {
    unsigned long long id; /* 0 once it is destroyed */
    int device;
    CUstream legacy;
};

struct CUstream_st {
    CUcontext context;
    bool blocks, captures, is_invalid;
    int pending, waiters;
};

struct CUevent_st {
    CUcontext context;
    CUstream stream;
    int pending;
};

typedef struct command {
    struct command *next;
    CUstream stream;
    char *to;
    const char *from; /* without it, `to` is filled */
    size_t bytes;
    int value, polls;
    void *owned;
    CUhostFn function;
    CUevent event;
} command;

typedef struct {
    char *start;
    size_t bytes;
    CUcontext context;
    CUmemorytype type;
    bool is_registered;
} range;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct CUctx_st contexts[MOST];
static struct CUstream_st streams[MOST];
static struct CUevent_st events[MOST * 4];
static range ranges[MOST];
static size_t context_count, stream_count, event_count, registered_bytes;
static command *queue;
static _Thread_local CUcontext current;
static _Thread_local CUstream own_streams[MOST];
static _Thread_local CUstreamCaptureMode capture_mode;

static void unlock(const int *held) {
    pthread_mutex_unlock(&lock);
}

#define LOCKED __attribute__((cleanup(unlock), unused)) int held = pthread_mutex_lock(&lock)
/* Staging makes its calls in relaxed mode, and the test programs make none of theirs so. */
#define CALL                                                                                       \
    if (capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED && sim_fails(__func__))                     \
        return CUDA_ERROR_UNKNOWN;                                                                 \
    LOCKED;                                                                                        \
    if (!current || !current->id)                                                                  \
    return CUDA_ERROR_INVALID_CONTEXT

static range *range_at(const void *address) {
    for (range *r = ranges; r < ranges + MOST; r++)
        if ((uintptr_t)address - (uintptr_t)r->start < r->bytes)
            return r;
    return NULL;
}

static CUresult add_range(range added) {
    for (range *r = ranges; r < ranges + MOST; r++)
        if (!r->bytes) {
            *r = added;
            return CUDA_SUCCESS;
        }
    abort();
}

static CUstream new_stream(CUcontext context, bool blocks) {
    if (stream_count == MOST)
        abort();
    streams[stream_count] = (struct CUstream_st){.context = context, .blocks = blocks};
    return &streams[stream_count++];
}

static CUstream resolve(CUstream stream, CUstream usual) {
    CUstream *own = &own_streams[current - contexts];
    stream = stream ? stream : usual;
    if (stream == CU_STREAM_PER_THREAD)
        return *own = *own ? *own : new_stream(current, true);
    return stream == CU_STREAM_LEGACY ? current->legacy : stream;
}

static bool follows(CUstream later, CUstream earlier) {
    CUstream legacy = later->context->legacy;
    return later == earlier || (later->context == earlier->context && later->blocks &&
                                earlier->blocks && (later == legacy || earlier == legacy));
}

/* A host function runs as late as it can: when a thread blocks for it. */
static bool is_ready(command *c) {
    bool is_awaited = false;
    for (const command *earlier = queue; earlier != c; earlier = earlier->next)
        if (follows(c->stream, earlier->stream))
            return false;
    for (CUstream s = streams; s < streams + stream_count; s++)
        is_awaited |= s->waiters && follows(s, c->stream);
    return !c->function || is_awaited || ++c->polls > HOST_FUNCTION_POLLS;
}

static void run(const command *c) {
    usleep(50);
    if (c->function)
        c->function(c->to);
    else if (c->from)
        memcpy(c->to, c->from, c->bytes);
    else if (c->bytes)
        memset(c->to, c->value, c->bytes);
}

/* Of the commands that may run, it takes the newest. */
static void *work(void *argument) {
    for (pthread_mutex_lock(&lock);;) {
        command *chosen = NULL, **link = &queue;
        while (!queue)
            pthread_cond_wait(&changed, &lock);
        for (command *c = queue; c; c = c->next)
            chosen = is_ready(c) ? c : chosen;
        pthread_mutex_unlock(&lock);
        if (chosen)
            run(chosen);
        else
            usleep(1000);
        pthread_mutex_lock(&lock);
        if (!chosen)
            continue;
        while (*link != chosen)
            link = &(*link)->next;
        *link = chosen->next;
        chosen->stream->pending--;
        if (chosen->event)
            chosen->event->pending--;
        free(chosen->owned);
        free(chosen);
        pthread_cond_broadcast(&changed);
    }
    return argument;
}

static CUresult enqueue(command c) {
    command **link = &queue, *kept = c.stream->captures ? NULL : malloc(sizeof c);
    bool is_needless = c.event != NULL;
    for (; *link; link = &(*link)->next)
        is_needless &= !follows(c.stream, (*link)->stream);
    if (!kept || is_needless) {
        free(kept);
        return CUDA_SUCCESS;
    }
    *kept = c;
    *link = kept;
    c.stream->pending++;
    if (c.event)
        c.event->pending++;
    pthread_cond_broadcast(&changed);
    return CUDA_SUCCESS;
}

static void await(CUstream stream, const int *pending) {
    for (stream->waiters++; *pending;)
        pthread_cond_wait(&changed, &lock);
    stream->waiters--;
}

static void await_turn(CUstream stream) {
    struct CUevent_st turn = {0};
    enqueue((command){.stream = stream, .event = &turn});
    await(stream, &turn.pending);
}

/* Such a call breaks every capture that is under way, unless this thread is relaxed. */
static bool breaks_capture(CUstream own) {
    bool broke = false;
    for (CUstream s = streams; s < streams + stream_count; s++)
        if (s->captures && (s == own || capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED))
            broke = s->is_invalid = true;
    return broke;
}

static void copy_slowly(char *to, const char *from, size_t bytes) {
    pthread_mutex_unlock(&lock);
    memcpy(to, from, bytes);
    usleep((useconds_t)((double)bytes / sim_number("pageable", 400)));
    pthread_mutex_lock(&lock);
}

static CUresult copy(CUdeviceptr to_address, CUdeviceptr from_address, size_t bytes,
                     CUstream handle, CUstream usual, bool synchronous) {
    char *to = (char *)to_address;
    const char *from = (const char *)from_address;
    CALL;
    CUstream stream = resolve(handle, usual);
    const range *target = range_at(to), *source = range_at(from);
    if (!to || !from || (target && to + bytes > target->start + target->bytes) ||
        (source && from + bytes > source->start + source->bytes) || (!target && !source))
        return CUDA_ERROR_INVALID_VALUE;
    if (stream->captures || (target && source)) {
        enqueue((command){.stream = stream, .to = to, .from = from, .bytes = bytes});
        if (synchronous)
            await_turn(stream);
        return CUDA_SUCCESS;
    }
    size_t eager = synchronous || source ? 0 : (size_t)sim_number("eager", 2) << 20;
    eager = eager < bytes ? eager : bytes;
    char *early = eager ? malloc(eager) : NULL;
    if (early) {
        copy_slowly(early, from, eager);
        enqueue(
            (command){.stream = stream, .to = to, .from = early, .bytes = eager, .owned = early});
    }
    if (eager < bytes) {
        await_turn(stream);
        copy_slowly(to + eager, from + eager, bytes - eager);
    }
    return CUDA_SUCCESS;
}

#define COPIES(suffix, async_suffix, usual)                                                        \
    SIM_EXPORT CUresult cuMemcpy##suffix(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount) {     \
        return copy(dst, src, ByteCount, NULL, usual, true);                                       \
    }                                                                                              \
    SIM_EXPORT CUresult cuMemcpyHtoD_v2##suffix(CUdeviceptr dstDevice, const void *srcHost,        \
                                                size_t ByteCount) {                                \
        return copy(dstDevice, (CUdeviceptr)srcHost, ByteCount, NULL, usual, true);                \
    }                                                                                              \
    SIM_EXPORT CUresult cuMemcpyDtoH_v2##suffix(void *dstHost, CUdeviceptr srcDevice,              \
                                                size_t ByteCount) {                                \
        return copy((CUdeviceptr)dstHost, srcDevice, ByteCount, NULL, usual, true);                \
    }                                                                                              \
    SIM_EXPORT CUresult cuMemcpyAsync##async_suffix(CUdeviceptr dst, CUdeviceptr src,              \
                                                    size_t ByteCount, CUstream hStream) {          \
        return copy(dst, src, ByteCount, hStream, usual, false);                                   \
    }                                                                                              \
    SIM_EXPORT CUresult cuMemcpyHtoDAsync_v2##async_suffix(                                        \
        CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount, CUstream hStream) {          \
        return copy(dstDevice, (CUdeviceptr)srcHost, ByteCount, hStream, usual, false);            \
    }                                                                                              \
    SIM_EXPORT CUresult cuMemcpyDtoHAsync_v2##async_suffix(void *dstHost, CUdeviceptr srcDevice,   \
                                                           size_t ByteCount, CUstream hStream) {   \
        return copy((CUdeviceptr)dstHost, srcDevice, ByteCount, hStream, usual, false);            \
    }
COPIES(, , CU_STREAM_LEGACY)
COPIES(_ptds, _ptsz, CU_STREAM_PER_THREAD)

CUresult cuInit(unsigned Flags) {
    pthread_t thread;
    return pthread_create(&thread, NULL, work, NULL) || pthread_detach(thread) ? CUDA_ERROR_UNKNOWN
                                                                               : CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
    *count = 2;
    return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuCtxCreate_v2(CUcontext *pctx, unsigned flags, CUdevice dev) {
    LOCKED;
    if (context_count == MOST)
        abort();
    *pctx = current = &contexts[context_count++];
    *current = (struct CUctx_st){context_count, dev, new_stream(current, true)};
    return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuCtxDestroy_v2(CUcontext ctx) {
    LOCKED;
    for (CUstream s = streams; s < streams + stream_count; s++)
        if (s->context == ctx)
            await(s, &s->pending);
    for (range *r = ranges; r < ranges + MOST; r++) {
        if (r->context != ctx)
            continue;
        if (r->is_registered)
            registered_bytes -= r->bytes;
        else
            free(r->start);
        *r = (range){0};
    }
    ctx->id = 0;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx) {
    current = ctx;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *pctx) {
    CALL;
    *pctx = current;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext ctx, unsigned long long *ctxId) {
    CALL;
    *ctxId = ctx->id;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) {
    CALL;
    *device = current->device;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev) {
    CALL;
    if (attrib == CU_DEVICE_ATTRIBUTE_INTEGRATED)
        *pi = sim_flag("integrated");
    else if (attrib == CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES)
        *pi = sim_flag("host-page-tables");
    else
        *pi = attrib == CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING ||
              attrib == CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED;
    return CUDA_SUCCESS;
}

static CUresult allocate(void **memory, size_t bytes, CUmemorytype type) {
    CALL;
    *memory = calloc(1, bytes);
    return *memory ? add_range((range){*memory, bytes, current, type, false})
                   : CUDA_ERROR_OUT_OF_MEMORY;
}

SIM_EXPORT CUresult cuMemAlloc_v2(CUdeviceptr *dptr, size_t bytesize) {
    return allocate((void **)dptr, bytesize, CU_MEMORYTYPE_DEVICE);
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned Flags) {
    return allocate(pp, bytesize, CU_MEMORYTYPE_HOST);
}

SIM_EXPORT CUresult cuMemHostRegister_v2(void *p, size_t bytesize, unsigned Flags) {
    CALL;
    if (sim_flag("confidential"))
        return CUDA_ERROR_NOT_SUPPORTED;
    if (range_at(p) || breaks_capture(NULL) || Flags != CU_MEMHOSTREGISTER_PORTABLE ||
        (registered_bytes += bytesize) > MOST_PINNED_BYTES)
        sim_log("misuse", __func__);
    return add_range((range){p, bytesize, current, CU_MEMORYTYPE_HOST, true});
}

// NOLINTNEXTLINE(readability-non-const-parameter)
CUresult cuPointerGetAttributes(unsigned numAttributes, CUpointer_attribute *attributes,
                                void **data, CUdeviceptr ptr) {
    CALL;
    const range *r = range_at((const void *)ptr);
    for (unsigned i = 0; i < numAttributes; i++) {
        if (attributes[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
            *(unsigned *)data[i] = r ? r->type : 0;
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_IS_MANAGED)
            *(unsigned *)data[i] = 0;
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
            *(int *)data[i] = r ? r->context->device : CU_DEVICE_INVALID;
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)
            *(void **)data[i] = r ? r->start : NULL;
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_RANGE_SIZE)
            *(size_t *)data[i] = r ? r->bytes : 0;
        else
            return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags) {
    CALL;
    *phStream = new_stream(current, !(Flags & CU_STREAM_NON_BLOCKING));
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream hStream, CUcontext *pctx) {
    CALL;
    *pctx = resolve(hStream, CU_STREAM_LEGACY)->context;
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream hStream) {
    CALL;
    await_turn(resolve(hStream, CU_STREAM_LEGACY));
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream) {
    CALL;
    return enqueue((command){.stream = resolve(hStream, CU_STREAM_LEGACY),
                             .to = (char *)dstDevice,
                             .bytes = N,
                             .value = uc});
}

CUresult cuLaunchHostFunc(CUstream hStream, CUhostFn fn, void *userData) {
    CALL;
    return enqueue(
        (command){.stream = resolve(hStream, CU_STREAM_LEGACY), .to = userData, .function = fn});
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    CUstreamCaptureMode before = capture_mode;
    if (before != CU_STREAM_CAPTURE_MODE_RELAXED && sim_fails(__func__))
        return CUDA_ERROR_UNKNOWN;
    capture_mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuStreamBeginCapture_v2(CUstream hStream, CUstreamCaptureMode mode) {
    CALL;
    hStream->captures = true;
    hStream->is_invalid = false;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph) {
    CALL;
    hStream->captures = false;
    return hStream->is_invalid ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus) {
    CALL;
    *captureStatus = resolve(hStream, CU_STREAM_LEGACY)->captures ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                                                  : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags) {
    CALL;
    if (event_count == sizeof events / sizeof *events)
        abort();
    *phEvent = &events[event_count++];
    **phEvent = (struct CUevent_st){current, current->legacy, 0};
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
    CALL;
    hEvent->stream = resolve(hStream, CU_STREAM_LEGACY);
    if (hEvent->context != hEvent->stream->context)
        sim_log("misuse", __func__);
    return enqueue((command){.stream = hEvent->stream, .event = hEvent});
}

CUresult cuEventQuery(CUevent hEvent) {
    CALL;
    if (breaks_capture(hEvent->stream))
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (!hEvent->pending)
        return CUDA_SUCCESS;
    pthread_mutex_unlock(&lock);
    usleep(20); /* or a machine with few CPUs would get nowhere */
    pthread_mutex_lock(&lock);
    return CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent hEvent) {
    CALL;
    if (breaks_capture(hEvent->stream))
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    await(hEvent->stream, &hEvent->pending);
    return CUDA_SUCCESS;
}

/* As in the driver, it gives the very functions that it exports. */
SIM_EXPORT CUresult cuGetProcAddress_v2(const char *symbol, void **pfn, int cudaVersion,
                                        cuuint64_t flags,
                                        CUdriverProcAddressQueryResult *symbolStatus) {
    static const char *const suffixes[] = {"_v2_ptds", "_v2_ptsz", "_ptds", "_ptsz", "_v2", ""};
    void *self = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    void *(*plain_dlsym)(void *, const char *) =
        __extension__(void *(*)(void *, const char *)) dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
    char name[64];
    *pfn = NULL;
    for (size_t i = flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM ? 0 : 4;
         plain_dlsym && !*pfn && i < sizeof suffixes / sizeof *suffixes; i++) {
        snprintf(name, sizeof name, "%s%s", symbol, suffixes[i]);
        *pfn = plain_dlsym(self, name);
    }
    return *pfn ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}
// NOLINTEND(performance-no-int-to-ptr)
