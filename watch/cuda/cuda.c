/* Records a CUDA program. The driver calls this module through CUDA_INJECTION64_PATH, in each
 * process that starts CUDA, and CUPTI then hands it a record of every kernel and copy. */
#include "watch/call_sites.h"
#include "watch/cuda/calls.h"
#include "watch/cuda/graphs.h"
#include "watch/libraries.h"
#include "watch/threads.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    BUFFER_BYTES = 1 << 20, /* some thousands of records */
    MOST_BUFFERS = 48,      /* beyond them, CUPTI drops records and counts those */
    FLUSH_NANOSECONDS = 50000000,
    CLOCK_READINGS = 4,
    EAGER_UPLOAD_BYTES = 64 << 10, /* the driver takes a pageable upload this small at once */
};

static const int kinds[] = {CUPTI_KIND_COPY, CUPTI_KIND_PEER_COPY, CUPTI_KIND_FILL,
                            CUPTI_KIND_KERNEL};

/* CUPTI's callbacks take no argument. */
static struct {
    bw_cupti cupti;
    void *subscriber;
    _Atomic pid_t pid; /* while it records; a forked child has no CUDA, and would hang in a flush */
    atomic_bool started;
    pthread_mutex_t lending, flushing;
    uint64_t flushed_at;
    struct {
        uint8_t *memory;
        uint64_t lent_at; /* 0 while it is free */
    } buffers[MOST_BUFFERS];
} recorder = {.lending = PTHREAD_MUTEX_INITIALIZER, .flushing = PTHREAD_MUTEX_INITIALIZER};

static bw_memory memory_kind_of(uint8_t kind) {
    enum { PINNED = 2, MANAGED = 5, MANAGED_STATIC = 7 };
    return kind == PINNED                              ? BW_PINNED
           : kind == MANAGED || kind == MANAGED_STATIC ? BW_MANAGED
                                                       : BW_PAGEABLE;
}

/* What turns CUPTI's times into ours. Its clock is another one under WSL2. */
static uint64_t clock_offset(void) {
    uint64_t offset = 0, least_doubt = UINT64_MAX;
    for (int i = 0; i < CLOCK_READINGS; i++) {
        uint64_t before = bw_real_time(), theirs = 0;
        if (recorder.cupti.read_clock(&theirs) != CUPTI_OK)
            return 0;
        uint64_t after = bw_real_time();
        if (theirs >= before && theirs <= after)
            return 0;
        if (after - before < least_doubt) {
            least_doubt = after - before;
            offset = before + least_doubt / 2 - theirs;
        }
    }
    return offset;
}

static void record_work(bw_program_event event, uint64_t start, uint64_t end, uint64_t offset) {
    event.start = start ? start + offset : 0;
    event.end = end ? end + offset : 0;
    bw_record(event);
}

/* A fill, or a copy within a GPU, keeps it busy as a kernel does. */
static void record_copy(const bw_cupti_copy *record, uint64_t offset) {
    enum { TO_DEVICE = 1, TO_HOST, TO_ARRAY, FROM_ARRAY, WITHIN_HOST = 9, TO_PEER };
    uint8_t kind = record->kind == CUPTI_KIND_FILL ? 0 : record->copy.kind;
    bool up = kind == TO_DEVICE || kind == TO_ARRAY, down = kind == TO_HOST || kind == FROM_ARRAY;
    uint32_t id = record->kind == CUPTI_KIND_PEER_COPY ? record->peer_call : record->call;
    if (kind == WITHIN_HOST)
        return;
    bw_program_event event = bw_find_launch(id);
    event.id = id;
    event.stream = record->context_and_stream[1];
    event.card = bw_card_of_device(record->device);
    if (up || down || kind == TO_PEER) {
        event.kind = BW_COPY_RAN;
        event.bytes = record->bytes;
        event.direction = BW_D2D;
        event.memory = BW_DEVICE_MEMORY;
        if (record->kind == CUPTI_KIND_COPY && recorder.cupti.version >= CUPTI_FIRST_WITH_BATCHES)
            event.batch = (uint32_t)record->batch;
    } else {
        event.name = bw_enter_kernel_name(kind ? "memcpy within the GPU" : "memset");
    }
    if (up || down) {
        event.direction = up ? BW_H2D : BW_D2H;
        event.memory = (uint8_t)memory_kind_of(up ? record->copy.source : record->copy.destination);
        event.blocks = event.memory == BW_PAGEABLE && (down || event.bytes > EAGER_UPLOAD_BYTES);
    }
    record_work(event, record->start, record->end, offset);
}

static void record_kernel(const bw_cupti_kernel *record, uint64_t offset) {
    bw_program_event event = bw_find_launch(record->call);
    if (record->name &&
        strncmp(record->name + strspn(record->name, "_Z0123456789"), "nccl", 4) == 0)
        bw_open_event_buffer()->uses |= BW_USES_NCCL;
    event.stream = record->stream;
    event.card = bw_card_of_device(record->device);
    event.name = bw_enter_kernel_name(record->name);
    record_work(event, record->start, record->end, offset);
}

static void record_graph(const bw_cupti_graph *record, uint64_t offset) {
    bw_program_event event = bw_find_launch(record->call);
    event.stream = record->stream;
    event.card = bw_card_of_device(record->device);
    record_work(event, record->start, record->end, offset);
}

/* The caller holds `lending`. CUPTI may ask for a buffer only when it is flushed. */
static void tell_what_is_held(void) {
    uint64_t oldest = recorder.flushed_at;
    for (size_t i = 0; i < MOST_BUFFERS; i++)
        if (recorder.buffers[i].lent_at && recorder.buffers[i].lent_at < oldest)
            oldest = recorder.buffers[i].lent_at;
    bw_hold_back(BW_CUDA_RECORDER, recorder.pid ? oldest : 0);
}

static void lend_buffer(uint8_t **buffer, size_t *bytes, size_t *most_records) {
    *buffer = NULL;
    pthread_mutex_lock(&recorder.lending);
    for (size_t i = 0; i < MOST_BUFFERS && !*buffer; i++) {
        if (recorder.buffers[i].lent_at)
            continue;
        *buffer = recorder.buffers[i].memory =
            recorder.buffers[i].memory ? recorder.buffers[i].memory : malloc(BUFFER_BYTES);
        recorder.buffers[i].lent_at = *buffer ? bw_real_time() : 0;
    }
    tell_what_is_held();
    pthread_mutex_unlock(&recorder.lending);
    *bytes = *buffer ? BUFFER_BYTES : 0;
    *most_records = 0;
}

static void count_dropped(void *context, uint32_t stream) {
    size_t dropped = 0;
    if (recorder.cupti.count_dropped(context, stream, &dropped) == CUPTI_OK)
        bw_open_event_buffer()->lost += (int64_t)dropped;
}

static void take_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t bytes,
                        size_t used_bytes) {
    uint64_t offset = clock_offset();
    (void)bytes;
    for (void *record = NULL;
         recorder.cupti.next_record(buffer, used_bytes, &record) == CUPTI_OK;) {
        uint32_t kind = ((const bw_cupti_copy *)record)->kind;
        if (kind == CUPTI_KIND_KERNEL)
            record_kernel(record, offset);
        else if (kind == CUPTI_KIND_COPY || kind == CUPTI_KIND_PEER_COPY || kind == CUPTI_KIND_FILL)
            record_copy(record, offset);
        else if (kind == CUPTI_KIND_GRAPH)
            record_graph(record, offset);
    }
    count_dropped(context, stream);
    pthread_mutex_lock(&recorder.lending);
    for (size_t i = 0; i < MOST_BUFFERS; i++)
        if (recorder.buffers[i].memory == buffer)
            recorder.buffers[i].lent_at = 0;
    tell_what_is_held();
    pthread_mutex_unlock(&recorder.lending);
}

/* A process that crashes loses only what came since the last flush. */
static void *flush_often(void *argument) {
    while (recorder.pid) {
        (void)nanosleep(&(struct timespec){.tv_nsec = FLUSH_NANOSECONDS}, NULL); /* early is fine */
        uint64_t began = bw_real_time();
        pthread_mutex_lock(&recorder.flushing);
        if (recorder.pid)
            (void)recorder.cupti.flush(0); /* what stays behind comes with the last flush */
        pthread_mutex_unlock(&recorder.flushing);
        pthread_mutex_lock(&recorder.lending);
        recorder.flushed_at = began;
        tell_what_is_held();
        pthread_mutex_unlock(&recorder.lending);
    }
    return argument;
}

/* False if it was not recording. Other threads may still use the GPU, so the flush is forced. */
static bool stop_recording(void) {
    pid_t pid = getpid();
    if (!atomic_compare_exchange_strong(&recorder.pid, &pid, 0))
        return false;
    pthread_mutex_lock(&recorder.flushing);
    if (recorder.cupti.flush(CUPTI_FLUSH_FORCED) == CUPTI_OK) {
        count_dropped(NULL, 0);
        bw_set_open(false);
    }
    pthread_mutex_unlock(&recorder.flushing);
    bw_hold_back(BW_CUDA_RECORDER, 0);
    return true;
}

static void stop_at_exit(void) {
    (void)stop_recording(); /* either is fine */
}

/* CUPTI has room for one subscriber, and the program's own profiler comes first. Nothing can be
 * done here about a call that fails. */
void bw_leave_cupti(void) {
    if (!stop_recording())
        return;
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        (void)recorder.cupti.disable(kinds[i]);
    bw_record_graphs_by_node();
    (void)recorder.cupti.flush(CUPTI_FLUSH_FORCED);
    (void)recorder.cupti.unsubscribe(recorder.subscriber);
    bw_report_problem(
        "another profiler took CUPTI over, so CUDA's copies were not seen from then on");
}

/* Stands in for one of the calls with which a profiler begins. None has more than four arguments.
 */
static int hand_over(const char *name, void *a, void *b, void *c, void *d) {
    int (*function)(void *, void *, void *, void *) = NULL;
    const char *path = bw_loaded_library("/libcupti");
    void *library = path ? dlopen(path, RTLD_NOW | RTLD_NOLOAD) : recorder.cupti.library;
    bw_leave_cupti();
    return bw_look_up(library ? library : RTLD_NEXT, name, &function) ? function(a, b, c, d)
                                                                      : CUPTI_NOT_INITIALIZED;
}

#define INTERCEPT(name)                                                                            \
    BW_EXPORT int name(void *a, void *b, void *c, void *d);                                        \
    int name(void *a, void *b, void *c, void *d) {                                                 \
        return hand_over(#name, a, b, c, d);                                                       \
    }
INTERCEPT(cuptiSubscribe)
INTERCEPT(cuptiSubscribe_v2)
INTERCEPT(cuptiActivityRegisterCallbacks)

/* The program's signals must go to its own threads. */
static bool start_flushing(void) {
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    if (pthread_sigmask(SIG_SETMASK, &all, &before) != 0)
        return false;
    bool started =
        pthread_create(&thread, NULL, flush_often, NULL) == 0 && pthread_detach(thread) == 0;
    return pthread_sigmask(SIG_SETMASK, &before, NULL) == 0 && started;
}

static void start_recording(void) {
    const bw_cupti *cupti = &recorder.cupti;
    const char *text = NULL;
    bw_prepare_call_sites();
    bw_note_libraries();
    bw_enter_thread();
    int result = bw_subscribe_to_calls(cupti, &recorder.subscriber);
    result = result ? result : cupti->register_callbacks(lend_buffer, take_buffer);
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        result = result ? result : cupti->enable(kinds[i]);
    if (result == CUPTI_OTHER_SUBSCRIBER) {
        bw_report_problem("another profiler has CUPTI, so CUDA's copies were not seen");
    } else if (result != CUPTI_OK) {
        if (recorder.subscriber)
            (void)cupti->unsubscribe(recorder.subscriber); /* the problem is told either way */
        bw_report_problem(
            "CUPTI failed with %s, so CUDA's copies were not seen",
            cupti->result_text(result, &text) == CUPTI_OK && text ? text : "an unknown error");
    } else {
        if (!bw_open_event_buffer()->wants_trace)
            bw_record_graphs_whole(cupti, recorder.subscriber);
        recorder.pid = getpid();
        bw_set_open(true);
        if (atexit(stop_at_exit) != 0 || !start_flushing())
            bw_report_problem("the CUDA recorder could not start fully, so copies may be missing");
    }
}

/* The driver calls this. Whatever happens, it is told that all is well. */
BW_EXPORT int InitializeInjection(void);
int InitializeInjection(void) {
    if (atomic_exchange(&recorder.started, true) || !bw_open_event_buffer())
        return 1;
    if (bw_load_cupti(&recorder.cupti))
        start_recording();
    else
        bw_report_problem(
            "CUPTI was not found, so CUDA's copies were not seen; put the directory of libcupti.so in LD_LIBRARY_PATH");
    return 1;
}
