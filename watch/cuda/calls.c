#include "watch/cuda/calls.h"

#include "watch/cuda/graphs.h"
#include "watch/libraries.h"
#include "watch/threads.h"

#include <dlfcn.h>
#include <fnmatch.h>

enum { MOST_CALLS = 2048, LAUNCH_BITS = 17 };
enum { ONLY_NOTED = BW_EVENT_KINDS, LAUNCH, GRAPH_LAUNCH, GRAPH_CALL };

/* The first pattern that fits a call's name counts. */
static const struct meaning {
    const char *pattern;
    uint8_t kind, memory, blocks;
    uint8_t host; /* which of its parameters is the host's address, from 1 */
    bool on_gpu;  /* a node that it adds to a graph is work on a GPU, or repeats an earlier node */
} meanings[] = {
    {"cuMemcpyDtoHAsync_v2*", BW_COPY_CALL, .host = 1},
    {"cuMemcpyHtoDAsync_v2*", BW_COPY_CALL, .host = 2},
    {"cuMemcpyDtoH_v2*", BW_COPY_CALL, .blocks = true, .host = 1},
    {"cuMemcpyHtoD_v2*", BW_COPY_CALL, .blocks = true, .host = 2},
    {"cuMemcpyDtoDAsync*", BW_COPY_CALL, .on_gpu = true},
    {"cuMemcpy*Async*", BW_COPY_CALL, .blocks = false},
    {"cuMemcpy*", BW_COPY_CALL, .blocks = true},
    {"cu@(Ctx|Stream|Event)Synchronize*", BW_SYNC_CALL, .blocks = true},
    {"cuMem@(HostAlloc|AllocHost|HostRegister)*", BW_ALLOCATE_CALL, .memory = BW_PINNED},
    {"cuMem@(FreeHost|HostUnregister)", BW_FREE_CALL, .memory = BW_PINNED},
    {"cuMem@(Alloc_v2|AllocPitch_v2|Create)", BW_ALLOCATE_CALL, .memory = BW_DEVICE_MEMORY},
    {"cuMem@(Free_v2|Release)", BW_FREE_CALL, .memory = BW_DEVICE_MEMORY},
    {"cuMemAllocManaged", ONLY_NOTED, .memory = BW_MANAGED},
    {"cu@(Launch?(Cooperative)Kernel|MemsetD)*", LAUNCH, .on_gpu = true},
    {"cuGraphLaunch*", GRAPH_LAUNCH, .on_gpu = true},
    {"cuGraph@(Instantiate|Clone|ExecUpdate|Add@(Kernel|Memset|Empty|ChildGraph)Node)*", GRAPH_CALL,
     .on_gpu = true},
};

static struct {
    const bw_cupti *cupti;
    const struct meaning *meanings[MOST_CALLS];
    int (*get_uuid)(uint8_t *, int);
    int (*get_name)(char *, int, int);
    int (*get_address)(char *, int, int);
    _Atomic uint8_t cards[BW_MOST_USED_CARDS]; /* each index plus 1, once it is known */
    atomic_uint card_count;
    /* The latest calls that queued work, by a hash of their ids. */
    struct launch {
        _Atomic uint64_t id_and_thread, queued_at;
        _Atomic uint16_t call_site;
        atomic_bool is_graph;
    } launches[1 << LAUNCH_BITS];
} calls;

static _Thread_local struct {
    bw_call call;
    int depth; /* the driver may call itself */
    uint32_t context;
    uint8_t card;
    bool has_card, in_on_gpu_call;
} thread;

/* Processes may number the GPUs differently. The driver answers only once it has started. */
uint8_t bw_card_of_device(uint32_t device) {
    if (device >= BW_MOST_USED_CARDS)
        return BW_UNKNOWN_CARD;
    if (!calls.cards[device]) {
        bw_card_name name = {.backend = "cuda"};
        char pci[32] = "";
        if (!calls.get_address || calls.get_uuid(name.uuid, (int)device) != 0 ||
            calls.get_name(name.name, sizeof name.name - 1, (int)device) != 0)
            return BW_UNKNOWN_CARD;
        if (calls.get_address(pci, sizeof pci - 1, (int)device) != 0)
            pci[0] = '\0';
        uint8_t card = bw_enter_card(&name, pci, (int)device);
        calls.card_count += !atomic_exchange(&calls.cards[device], (uint8_t)(card + 1));
    }
    return (uint8_t)(calls.cards[device] - 1);
}

/* A thread without a context has nothing to wait for. */
static bool find_card(const bw_cupti_call *call) {
    uint32_t device;
    if (thread.has_card && (!call->context || call->context_number == thread.context))
        return true;
    thread.context = call->context_number;
    thread.has_card = call->context && calls.cupti->device_of(call->context, &device) == CUPTI_OK;
    if (thread.has_card)
        thread.card = bw_card_of_device(device);
    return thread.has_card;
}

static struct launch *launch_of(uint32_t id) {
    return &calls.launches[id * UINT32_C(0x9E3779B9) >> (32 - LAUNCH_BITS)];
}

static void keep_launch(uint32_t id, bw_program_event kernel) {
    struct launch *launch = launch_of(id);
    atomic_store_explicit(&launch->queued_at, kernel.queued_at, memory_order_relaxed);
    atomic_store_explicit(&launch->call_site, kernel.call_site, memory_order_relaxed);
    atomic_store_explicit(&launch->is_graph, kernel.is_graph, memory_order_relaxed);
    atomic_store_explicit(&launch->id_and_thread, (uint64_t)id << 32 | kernel.launcher,
                          memory_order_release);
}

bw_program_event bw_find_launch(uint32_t id) {
    const struct launch *launch = launch_of(id);
    uint64_t known = launch->id_and_thread;
    if (known >> 32 != id)
        return (bw_program_event){.kind = BW_KERNEL_RAN};
    return (bw_program_event){.kind = BW_KERNEL_RAN,
                              .queued_at = launch->queued_at,
                              .launcher = (uint32_t)known,
                              .call_site = launch->call_site,
                              .is_graph = launch->is_graph};
}

static void end_call(const struct meaning *meaning, const bw_cupti_call *call) {
    const uintptr_t *parameters = meaning->host ? call->parameters : NULL;
    if (!find_card(call))
        return;
    bw_program_event ended = bw_end_call(
        thread.call, (bw_program_event){.kind = meaning->kind,
                                        .memory = meaning->memory,
                                        .blocks = meaning->blocks,
                                        .card = thread.card,
                                        .address = parameters ? parameters[meaning->host - 1] : 0,
                                        .id = call->call});
    if (meaning->kind == BW_COPY_CALL) /* one within a GPU counts as a kernel */
        keep_launch(call->call, (bw_program_event){.queued_at = ended.end,
                                                   .launcher = ended.thread,
                                                   .call_site = ended.call_site});
}

/* A kernel is queued when its launch returns. A graph's kernels start while its launch goes on, and
 * its copies have no call of their own. */
static void take_call(const struct meaning *meaning, const bw_cupti_call *call) {
    thread.in_on_gpu_call = meaning->on_gpu && !call->returning;
    if (meaning->kind == LAUNCH && call->returning)
        keep_launch(call->call, bw_note_launch(false));
    if (meaning->kind == GRAPH_LAUNCH && !call->returning) {
        bw_program_event graph = bw_note_launch(!bw_graphs_are_whole());
        graph.is_graph = true;
        keep_launch(call->call, graph);
    }
    if (meaning->kind == ONLY_NOTED)
        bw_open_event_buffer()->uses |= BW_USES_MANAGED;
    if (meaning->kind >= BW_EVENT_KINDS)
        return;
    if (!call->returning && thread.depth++ == 0)
        thread.call = bw_begin_call();
    if (meaning->kind == BW_COPY_CALL || meaning->kind == BW_SYNC_CALL)
        bw_set_waiting(!call->returning);
    if (call->returning && thread.depth > 0 && --thread.depth == 0)
        end_call(meaning, call);
}

/* CUPTI gives every new node the type of a kernel, so only the call that creates it tells what it
 * is. With a second GPU, a copy between device pointers may cross a link. */
static void take_callback(void *argument, uint32_t domain, uint32_t number, const void *data) {
    (void)argument;
    if (domain == CUPTI_DRIVER_CALLS && number < MOST_CALLS && calls.meanings[number])
        take_call(calls.meanings[number], data);
    else if (domain == CUPTI_RESOURCES && number == CUPTI_GRAPH_NODE_CREATED &&
             (!thread.in_on_gpu_call || calls.card_count > 1))
        bw_record_graphs_by_node();
}

int bw_subscribe_to_calls(const bw_cupti *cupti, void **subscriber) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    calls.cupti = cupti;
    if (driver && bw_look_up(driver, "cuDeviceGetUuid_v2", &calls.get_uuid) &&
        bw_look_up(driver, "cuDeviceGetName", &calls.get_name))
        (void)bw_look_up(driver, "cuDeviceGetPCIBusId", &calls.get_address); /* it stays NULL */
    int result = cupti->subscribe(subscriber, take_callback, NULL);
    for (uint32_t number = 1; result == CUPTI_OK && number < MOST_CALLS; number++) {
        const char *name = NULL;
        if (cupti->callback_name(CUPTI_DRIVER_CALLS, number, &name) != CUPTI_OK || !name)
            continue;
        for (size_t i = sizeof meanings / sizeof *meanings; i-- > 0;)
            if (fnmatch(meanings[i].pattern, name, FNM_EXTMATCH) == 0)
                calls.meanings[number] = &meanings[i];
        if (calls.meanings[number])
            result = cupti->enable_callback(1, *subscriber, CUPTI_DRIVER_CALLS, number);
    }
    return result;
}
