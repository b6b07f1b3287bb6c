/* Makes seeded copies of every kind from several threads, and prints a digest of all that it saw.
 * With and without staging, that must be the same. It also runs on a real GPU.
 *
 *     staged_copies dlsym|address|per-thread|linked SEED THREADS STEPS [fork|MEGABYTES]
 *
 * With MEGABYTES, each thread first sends that much to the GPU and back, and checks every byte. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MIB = 1 << 20, ROOM = 10 * MIB, LARGE_ROOM = 192 * MIB, MOST_THREADS = 16, PER_THREAD = 2 };

/* clang-format off */
#define CALLS(X) \
    X(cuInit, ) X(cuDeviceGetCount, ) X(cuCtxCreate, _v2) X(cuCtxDestroy, _v2) X(cuCtxSetCurrent, ) \
    X(cuMemAlloc, _v2) X(cuMemHostAlloc, ) X(cuStreamCreate, ) X(cuStreamSynchronize, ) \
    X(cuMemsetD8Async, ) X(cuLaunchHostFunc, ) X(cuStreamBeginCapture, _v2) X(cuStreamEndCapture, )
#define COPIES(X) \
    X(cuMemcpy, ) X(cuMemcpyHtoD, _v2) X(cuMemcpyDtoH, _v2) \
    X(cuMemcpyAsync, ) X(cuMemcpyHtoDAsync, _v2) X(cuMemcpyDtoHAsync, _v2)
/* Every parameter of these is an integer or a pointer. */
typedef int call(uintptr_t, uintptr_t, uintptr_t, uintptr_t);
#define MEMBER(name, suffix) call *name;
static struct { CALLS(MEMBER) COPIES(MEMBER) } cuda;
#define CUDA(name, a, b, c, d) cuda.name((uintptr_t)(a), (uintptr_t)(b), (uintptr_t)(c), (uintptr_t)(d))
#define MUST(name, a, b, c, d) must(CUDA(name, a, b, c, d), #name)
#define DECLARE(name, suffix) __attribute__((weak)) call name##suffix;
COPIES(DECLARE)
/* clang-format on */

typedef struct {
    pthread_t thread;
    uint64_t seed, digest;
    uintptr_t context, stream, other_stream, device;
    unsigned char *host, *pinned;
    size_t room;
    int number;
} worker;

static uintptr_t shared_context, default_stream;
static long threads, steps, megabytes;
static int device_count;

static void must(int result, const char *name) {
    if (!result)
        return;
    printf("%s failed with %d\n", name, result);
    exit(1);
}

static void find_calls(const char *how) {
    typedef int address_call(const char *, call **, int, uint64_t, int *);
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    address_call *get =
        library ? __extension__(address_call *) dlsym(library, "cuGetProcAddress_v2") : NULL;
    bool per_thread = strcmp(how, "per-thread") == 0;
    must(!get, "dlopen");
#define BY_DLSYM(name, suffix) cuda.name = __extension__(call *) dlsym(library, #name #suffix);
#define BY_ADDRESS(name, suffix)                                                                   \
    must(get(#name, &cuda.name, 12000, per_thread ? PER_THREAD : 0, NULL), #name);
#define BY_LINKING(name, suffix) cuda.name = name##suffix;
    CALLS(BY_DLSYM)
    COPIES(BY_DLSYM);
    if (per_thread || strcmp(how, "address") == 0) {
        must(get("cuGetProcAddress", (call **)&get, 12000, 0, NULL), "cuGetProcAddress");
        COPIES(BY_ADDRESS)
    } else if (strcmp(how, "linked") == 0) {
        COPIES(BY_LINKING)
    }
    default_stream = per_thread ? PER_THREAD : 0;
}

static size_t below(worker *w, size_t bound) {
    w->seed = w->seed * 6364136223846793005U + 1442695040888963407U;
    return (w->seed >> 20) % bound;
}

static void note(worker *w, uint64_t word) {
    w->digest = (w->digest ^ word) * UINT64_C(0x9E3779B97F4A7C15);
    w->digest ^= w->digest >> 29;
}

/* The copies before and after these two are what a sanitizer has to see. */
#define UNCHECKED __attribute__((no_sanitize("address", "thread", "undefined")))

UNCHECKED static void fill(unsigned char *memory, size_t bytes, uint64_t seed) {
    for (size_t i = 0; i < bytes / 8; i++)
        ((uint64_t *)(void *)memory)[i] = (seed + i) * UINT64_C(0x9E3779B97F4A7C15);
}

UNCHECKED static uint64_t digest_of(const unsigned char *memory, size_t bytes) {
    uint64_t sum = 0;
    for (size_t i = 0; i < bytes / 8; i++)
        sum = (sum << 1 | sum >> 63) * 3 + ((const uint64_t *)(const void *)memory)[i];
    return sum;
}

static void overwrite_later(void *argument) {
    worker *w = argument;
    usleep(20000);
    fill(w->host, ROOM, 7);
}

/* Half of the threads have contexts of their own. */
static void open_context(worker *w) {
    w->context = shared_context;
    if (w->number % 2)
        MUST(cuCtxCreate, &w->context, 0, w->number / 2 % device_count, 0);
    MUST(cuCtxSetCurrent, w->context, 0, 0, 0);
    MUST(cuStreamCreate, &w->stream, 0, 0, 0);
    MUST(cuStreamCreate, &w->other_stream, 1, 0, 0);
    MUST(cuMemAlloc, &w->device, w->room, 0, 0);
    MUST(cuMemHostAlloc, &w->pinned, ROOM, 0, 0);
    MUST(cuMemsetD8Async, w->device, 1, w->room, w->stream);
    MUST(cuStreamSynchronize, w->stream, 0, 0, 0);
    memset(w->pinned, 2, ROOM);
}

/* Without a stream, it may be a synchronous call. */
static int copy(worker *w, bool up, const unsigned char *host, uintptr_t device, size_t bytes,
                uintptr_t stream) {
    uintptr_t to = up ? device : (uintptr_t)host, from = up ? (uintptr_t)host : device;
    bool either_way = below(w, 2);
    if (!stream && below(w, 2))
        return (either_way ? cuda.cuMemcpy
                : up       ? cuda.cuMemcpyHtoD
                           : cuda.cuMemcpyDtoH)(to, from, bytes, 0);
    return (either_way ? cuda.cuMemcpyAsync
            : up       ? cuda.cuMemcpyHtoDAsync
                       : cuda.cuMemcpyDtoHAsync)(to, from, bytes, stream);
}

static int copy_anywhere(worker *w, bool up, const unsigned char *host, uintptr_t stream) {
    size_t bytes = below(w, 5) ? ROOM - below(w, ROOM - MIB) : 1 + below(w, MIB);
    size_t host_offset = below(w, ROOM - bytes + 1), device_offset = below(w, ROOM - bytes + 1);
    return copy(w, up, host + host_offset, w->device + device_offset, bytes, stream);
}

static void capture_beside_a_copy(worker *w) {
    uintptr_t graph = 0;
    MUST(cuStreamBeginCapture, w->other_stream, 0, 0, 0);
    note(w, (uint64_t)copy_anywhere(w, true, w->host, w->other_stream));
    note(w, (uint64_t)copy_anywhere(w, true, w->host, w->stream));
    note(w, (uint64_t)CUDA(cuStreamEndCapture, w->other_stream, &graph, 0, 0));
}

/* The host's memory is overwritten or read as soon as a call has returned. */
static void take_step(worker *w, long step) {
    enum {
        UPLOAD,
        BEHIND_A_FILL,
        BEHIND_A_HOST_FUNCTION,
        DOWNLOAD,
        PINNED,
        BAD,
        CAPTURE,
        NEW_CONTEXT,
        KINDS
    };
    uintptr_t stream = below(w, 2) ? w->stream : 0, handle = stream ? stream : default_stream;
    long kind = step < KINDS ? step : (long)below(w, KINDS + 3);
    kind = kind < KINDS ? kind : BEHIND_A_HOST_FUNCTION;
    bool is_alone = w->number % 2;
    fill(w->host, ROOM, w->seed);
    if (kind == BEHIND_A_FILL || kind == DOWNLOAD)
        MUST(cuMemsetD8Async, w->device + below(w, MIB), below(w, 256), ROOM / 2, handle);
    if (kind == BEHIND_A_HOST_FUNCTION && is_alone)
        MUST(cuLaunchHostFunc, stream && below(w, 2) ? 0 : handle, overwrite_later, w, 0);
    if (kind <= PINNED)
        note(w, (uint64_t)copy_anywhere(w, kind != DOWNLOAD, kind == PINNED ? w->pinned : w->host,
                                        stream));
    if (kind == BAD) {
        note(w, (uint64_t)copy(w, true, w->host, w->device + w->room - ROOM / 2, ROOM, stream));
        note(w, (uint64_t)CUDA(cuMemcpyDtoH, NULL, w->device, ROOM, 0));
    }
    if (kind == CAPTURE && threads == 1)
        capture_beside_a_copy(w);
    if (kind == BEHIND_A_HOST_FUNCTION)
        MUST(cuStreamSynchronize, 0, 0, 0, 0);
    note(w, digest_of(w->host, ROOM));
    fill(w->host, ROOM, 3);
    MUST(cuStreamSynchronize, handle, 0, 0, 0);
    MUST(cuStreamSynchronize, w->stream, 0, 0, 0);
    note(w, (uint64_t)copy(w, false, w->host, w->device, ROOM, stream));
    note(w, digest_of(w->host, ROOM));
    if (kind == NEW_CONTEXT && is_alone) {
        MUST(cuCtxDestroy, w->context, 0, 0, 0);
        open_context(w);
    }
}

/* The way back is cut elsewhere than the way there, so that two errors cannot cancel. */
static void check_volume(worker *w) {
    unsigned char *back = malloc(LARGE_ROOM);
    must(!back, "malloc");
    fill(w->host, LARGE_ROOM, w->seed);
    for (double moved = 0; moved < (double)megabytes * 1e6;) {
        size_t bytes = (LARGE_ROOM >> below(w, 6)) - below(w, MIB), cut = below(w, bytes);
        size_t from = below(w, LARGE_ROOM - bytes + 1), to = below(w, LARGE_ROOM - bytes + 1);
        uintptr_t device = w->device + below(w, LARGE_ROOM - bytes + 1);
        must(copy(w, true, w->host + from, device, bytes, w->other_stream) ||
                 copy(w, false, back + to, device, cut, w->other_stream) ||
                 copy(w, false, back + to + cut, device + cut, bytes - cut, w->other_stream),
             "a copy");
        must(memcmp(back + to, w->host + from, bytes) != 0, "the comparison");
        moved += 2 * (double)bytes;
    }
    free(back);
}

static void *work(void *argument) {
    worker *w = argument;
    w->room = megabytes ? LARGE_ROOM : ROOM;
    must(!(w->host = malloc(w->room)), "malloc");
    open_context(w);
    if (megabytes)
        check_volume(w);
    for (long step = 0; step < steps; step++)
        take_step(w, step);
    return NULL;
}

int main(int count, char **words) {
    static worker workers[MOST_THREADS];
    int status = 0;
    threads = count > 4 ? strtol(words[3], NULL, 10) : 0;
    must(threads < 1 || threads > MOST_THREADS, "reading the arguments");
    steps = strtol(words[4], NULL, 10);
    megabytes = count > 5 ? strtol(words[5], NULL, 10) : 0;
    find_calls(words[1]);
    if (count > 5 && strcmp(words[5], "fork") == 0 && fork() > 0)
        return wait(&status) < 0 || status;
    MUST(cuInit, 0, 0, 0, 0);
    MUST(cuDeviceGetCount, &device_count, 0, 0, 0);
    MUST(cuCtxCreate, &shared_context, 0, 0, 0);
    for (int i = 0; i < threads; i++) {
        workers[i] = (worker){.seed = strtoull(words[2], NULL, 10) * MOST_THREADS + (unsigned)i,
                              .number = i + 1};
        must(pthread_create(&workers[i].thread, NULL, work, &workers[i]), "pthread_create");
    }
    for (int i = 0; i < threads; i++) {
        must(pthread_join(workers[i].thread, NULL), "pthread_join");
        printf("%016llx\n", (unsigned long long)workers[i].digest);
    }
    return 0;
}
