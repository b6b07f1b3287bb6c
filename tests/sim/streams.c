/* The simulator's streams. A command's time is settled when it is queued, but its bytes move only
 * when something waits for it, so a missing synchronisation yields stale data. */
#include "backends/cuda/entry.h"
#include "sim.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef uint8_t u8;
typedef uint32_t u32;
typedef uint64_t u64;

#pragma GCC diagnostic ignored "-Wunused-parameter"

enum { COPY, FILL, CHECK, COMPUTE, CHASE, GATHER, MEMCPY, PREFETCH, AWAIT };
static const char kernels[BW_CUDA_KERNELS]; /* only their addresses matter */
const void *const bw_cuda_kernels[BW_CUDA_KERNELS] = {
    kernels, kernels + 1, kernels + 2, kernels + 3, kernels + 4, kernels + 5, kernels + 6};

typedef struct command {
    struct command *next;
    int what, card;
    cudaStream_t stream, awaited;
    u64 number; /* in the order of queuing */
    u8 *dst;
    const u8 *src;
    u64 dst_offset, src_offset, bytes, a, b, c;
    bool closes[2]; /* the destination's and the source's pages */
} command;

struct CUstream_st {
    int device;
    double free_at;
    bool downloading, has_work;
};

struct CUevent_st {
    int device;
    cudaStream_t stream;
    u64 number;
    double seconds;
};

static command *pending, **tail = &pending;
static u64 queued;

static void protect(const command *c, bool closed) {
    if (c->closes[0])
        sim_protect(c->dst + c->dst_offset, c->bytes, closed);
    if (c->closes[1])
        sim_protect(c->src + c->src_offset, c->bytes, closed);
}

static void corrupt(const command *c) {
    bool up = c->a == cudaMemcpyHostToDevice;
    long every = (long)sim_number_for(c->card, up ? "flip-up" : "flip-down", 0);
    if (!every && !up && c->a != cudaMemcpyDeviceToHost)
        every = (long)sim_number("flip-peer", 0);
    if (every && ++sim_cards[c->card].copies[up] % every == 0)
        c->dst[c->bytes / 4] ^= 0x10;
}

static bool is_lost(const command *c) {
    if (c->a != cudaMemcpyDeviceToDevice && c->a != cudaMemcpyDefault)
        return false;
    int from = sim_owner(c->src), to = sim_owner(c->dst);
    return from != to && (sim_flag("peer-lost") || sim_is_pair("peer-lost", from, to) ||
                          sim_flag_for(to, "small-bar"));
}

static void execute(const command *c) {
    if (c->what == MEMCPY && is_lost(c))
        return;
    if (c->what == MEMCPY) {
        u8 middle = c->dst[c->bytes / 2];
        sim_copy(c->dst, c->src, c->bytes);
        if ((sim_flag_for(c->card, "drop-byte") && c->bytes >= 64) ||
            (double)c->bytes == sim_number("drop-byte-of", 0))
            c->dst[c->bytes / 2] = middle;
        if (c->bytes >= 64)
            corrupt(c);
    } else if (c->what == PREFETCH) {
        sim_protect(c->src, c->bytes, c->a);
    } else {
        protect(c, false);
        sim_run_kernel(c->what, c->dst, c->dst_offset, c->src, c->src_offset, c->bytes, c->a, c->b,
                       c->c);
        if (c->what == FILL && c->bytes >= 64 && sim_flag_for(c->card, "bad-fill"))
            c->dst[c->dst_offset + c->bytes - 1] ^= 1;
        if (c->what == COPY && c->bytes >= 1 << 20 && sim_flag_for(c->card, "bad-large-copy"))
            c->dst[c->dst_offset + c->bytes / 4] ^= (u8)c->number | 1;
        if (c->what == GATHER && sim_flag_for(c->card, "bad-gather"))
            c->dst[*(const u32 *)(const void *)((c->a & 1 ? c->src : c->dst) +
                                                (c->a >> 32) * c->c) *
                   c->c] ^= 1;
        if (c->what == CHECK && sim_flag_for(c->card, "bad-check"))
            c->dst[c->dst_offset + 4] ^= 1;
        protect(c, true);
    }
}

/* Runs one stream's commands, or with NULL everyone's, up to a number. */
static void run_until(cudaStream_t stream, u64 number) {
    for (command **link = &pending; *link && (*link)->number <= number;) {
        command *c = *link;
        if (stream && c->stream != stream) {
            link = &c->next;
            continue;
        }
        if (!(*link = c->next))
            tail = link;
        if (c->what == AWAIT)
            run_until(c->awaited, c->a);
        else
            execute(c);
        free(c);
        link = &pending;
    }
}

void sim_drain(void) {
    run_until(NULL, queued);
}

static sim_card *card_of(cudaStream_t stream) {
    return &sim_cards[sim_card_of(stream->device)];
}

/* Engines take commands in the order of queuing. */
static void enqueue(command c, int engine, double seconds) {
    double *engine_free =
        &card_of(c.stream)
             ->free_at[sim_flag("serial") || (engine == 1 && sim_flag("one-engine")) ? 0 : engine];
    sim_advance_to(sim_now() + 1e-6);
    if (c.what != AWAIT)
        *engine_free = c.stream->free_at =
            fmax(sim_now(), fmax(*engine_free, c.stream->free_at)) + 2e-6 + seconds;
    c.stream->has_work = true;
    c.number = ++queued;
    c.card = sim_card_of(c.stream->device);
    if (!(*tail = malloc(sizeof c)))
        abort();
    **tail = c;
    tail = &(*tail)->next;
}

static void finish(cudaStream_t stream, u64 number, double seconds) {
    run_until(stream, number);
    sim_advance_to(fmax(seconds, sim_now()) + 2e-6);
}

/* What is left of a GPU's bandwidth to these pages by their distance and by its neighbours. */
static double host_share(cudaStream_t stream, sim_way way, const void *pages, size_t bytes) {
    int card = sim_card_of(stream->device);
    double share = sim_node_of(pages) == sim_node_of_card(card) ? 1 : 0.6;
    return bytes < 4096
               ? share
               : share / sim_sharers(card, way == SIM_UP ? -1 : card, way == SIM_UP ? card : -1);
}

static _Noreturn void hang(void) {
    for (sim_log_number("hung", getpid());;)
        pause();
}

/* Without access, a copy is staged through the host, and a kernel faults. */
static double carry_to_peer(cudaStream_t stream, int sender, int receiver, size_t bytes,
                            bool by_kernel) {
    int issuer = sim_card_of(stream->device), other = issuer == sender ? receiver : sender;
    bool direct = sim_has_access(issuer, other);
    if (by_kernel && !direct)
        abort();
    double share = (!direct || sim_is_pair("bad-pair", sender, receiver) ? 0.3 : 1) /
                   sim_sharers(issuer, sender, receiver);
    int size = (int)sim_number("switch", 1);
    share *= direct ? sim_number("peer-efficiency", 1) : 1;
    if (sender / size != receiver / size)
        share *= fmin(sim_number_for(sender, "uplink", 1), sim_number_for(receiver, "uplink", 1));
    if (direct && (sim_flag("peer-hang") || sim_is_pair("peer-hang", sender, receiver)))
        hang();
    if (direct && sim_nvlink_gb_per_s(sender, receiver) > 0) {
        sim_cards[sender].nvlink_copies++;
        return (double)bytes / (0.9e9 * sim_nvlink_gb_per_s(sender, receiver) * share);
    }
    return sim_carry(card_of(stream), issuer == sender ? SIM_DOWN : SIM_UP, bytes,
                     sim_setting(card_of(stream), "efficiency", 0.85) * share);
}

static double carry_pinned(cudaStream_t stream, sim_way way, const void *pages, size_t bytes) {
    sim_card *card = card_of(stream);
    double efficiency =
        sim_setting(card, "efficiency", 0.85) * sim_setting(card, way == SIM_UP ? "up" : "down", 1);
    efficiency *= host_share(stream, way, pages, bytes);
    if (bytes >= 4096) {
        efficiency *= card->last_way != way ? sim_setting(card, "duplex", 1) : 1;
        card->last_way = way;
    }
    double start = fmax(sim_now(), fmax(stream->free_at, card->free_at[way]));
    if (start > fmax(card->free_at[SIM_UP], card->free_at[SIM_DOWN]) + 5e-5)
        card->busy_since = start;
    if (way == SIM_UP && start < card->busy_since + sim_setting(card, "settle", 0))
        efficiency *= 0.8;
    double alone = sim_carry(card, way, bytes, efficiency),
           factor = sim_setting(card, "both-ways", 1);
    if (bytes > 4 << 20)
        alone = fmax(alone, (double)bytes / 1e9 / sim_setting(card, "host-memory", INFINITY));
    double against_traffic = fmin(fmax(card->free_at[!way] - start, 0), alone / factor);
    return alone + against_traffic * (1 - factor);
}

static bool is_untouched(void *memory) {
    unsigned char present = 1;
    return sim_flag("page-faults") && mincore(memory, 1, &present) == 0 && !(present & 1);
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
    int card = sim_card_of(stream->device);
    if ((double)count == sim_setting(&sim_cards[card], "hang", -1))
        hang();
    if ((double)count == sim_setting(&sim_cards[card], "abort", -1)) {
        puts("the driver's last words");
        fflush(stdout);
        abort();
    }
    if ((double)count == sim_setting(&sim_cards[card], "sticky", -1)) {
        sim_log("stuck", "copy");
        sim_stuck = true;
    }
    SIM_CALL;
    stream->downloading = kind == cudaMemcpyDeviceToHost;
    sim_kind to = sim_kind_of(dst, count), from = sim_kind_of(src, count);
    bool pageable = to == SIM_PAGEABLE || from == SIM_PAGEABLE;
    if (to == SIM_OVERRUN || from == SIM_OVERRUN || stream->device != sim_device ||
        (to == SIM_DEVICE) == (kind == cudaMemcpyDeviceToHost) ||
        (from == SIM_DEVICE) == (kind == cudaMemcpyHostToDevice))
        abort();
    sim_way way = from == SIM_DEVICE ? SIM_DOWN : SIM_UP;
    double seconds = (double)count / 200e9;
    if (to == from && sim_owner(src) != sim_owner(dst)) {
        way = sim_owner(src) == card ? SIM_DOWN : SIM_UP;
        seconds = carry_to_peer(stream, sim_owner(src), sim_owner(dst), count, false);
    } else if (to != from)
        seconds = pageable ? sim_carry(card_of(stream), way, count,
                                       way == SIM_DOWN && is_untouched(dst) ? 0.06 : 0.25)
                           : carry_pinned(stream, way, way == SIM_UP ? src : dst, count);
    if (to != from)
        seconds /= sim_setting(&sim_cards[card], "copy-engine", 1);
    enqueue(
        (command){
            .what = MEMCPY, .stream = stream, .dst = dst, .src = src, .bytes = count, .a = kind},
        (int)way, seconds);
    if (pageable)
        finish(stream, queued, stream->free_at);
    return cudaSuccess;
}

#if CUDART_VERSION >= 13000
cudaError_t cudaMemcpyBatchAsync(void *const *dsts, const void *const *srcs, const size_t *sizes,
                                 size_t count, struct cudaMemcpyAttributes *attrs,
                                 size_t *attrsIdxs, size_t numAttrs, cudaStream_t stream) {
#elif CUDART_VERSION >= 12080
cudaError_t cudaMemcpyBatchAsync(void **dsts, void **srcs, size_t *sizes, size_t count,
                                 struct cudaMemcpyAttributes *attrs, size_t *attrsIdxs,
                                 size_t numAttrs, size_t *failIdx, cudaStream_t stream) {
#endif
#if CUDART_VERSION >= 12080
    SIM_CALL;
    for (size_t i = 0; i < count; i++) {
        sim_way way = sim_kind_of(dsts[i], sizes[i]) == SIM_DEVICE ? SIM_UP : SIM_DOWN;
        if (sim_kind_of(way == SIM_UP ? srcs[i] : dsts[i], sizes[i]) != SIM_PINNED || numAttrs != 1)
            abort();
        enqueue((command){.what = MEMCPY,
                          .stream = stream,
                          .dst = dsts[i],
                          .src = srcs[i],
                          .bytes = sizes[i],
                          .a = way == SIM_UP ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost},
                (int)way,
                carry_pinned(stream, way, way == SIM_UP ? srcs[i] : dsts[i], sizes[i]) - 1e-6);
    }
    return cudaSuccess;
}
#endif

/* The time that a kernel spends on one of its buffers. */
static double reach(command *c, bool is_source) {
    const u8 *start = is_source ? c->src + c->src_offset : c->dst + c->dst_offset;
    sim_kind kind = sim_kind_of(start, c->bytes);
    if (kind == SIM_OVERRUN || (kind == SIM_PAGEABLE && !sim_flag("hmm")))
        abort();
    int own = sim_card_of(c->stream->device), owner = sim_owner(start);
    sim_way way = is_source ? SIM_UP : SIM_DOWN;
    if (kind == SIM_DEVICE && owner != own)
        return carry_to_peer(c->stream, is_source ? owner : own, is_source ? own : owner, c->bytes,
                             true);
    if (kind == SIM_DEVICE)
        return (double)c->bytes / 400e9;
    if (kind == SIM_PINNED && sim_flag("cached"))
        return (double)c->bytes / 20e9;
    if (kind == SIM_PINNED)
        return sim_carry(card_of(c->stream), way, c->bytes,
                         sim_setting(card_of(c->stream), "kernel-efficiency", 0.8) *
                             (c->what == COPY ? host_share(c->stream, way, start, c->bytes) : 1));
    if (kind == SIM_PAGEABLE)
        sim_log("managed", "pageable");
    c->closes[is_source] = true;
    return sim_carry(card_of(c->stream), SIM_UP, sim_migrate(start, c->bytes, true), 0.3);
}

static void launch_pair(const bw_cuda_pair *pair, cudaStream_t stream) {
    command copies[2];
    double seconds = 0;
    for (int i = 0; i < 2; i++) {
        copies[i] = (command){.stream = stream,
                              .dst = (u8 *)pair->dst[i],
                              .src = (const u8 *)pair->src[i],
                              .bytes = pair->bytes};
        seconds = fmax(seconds, fmax(reach(&copies[i], true), reach(&copies[i], false)));
    }
    enqueue(copies[0], 2, seconds);
    enqueue(copies[1], 2, -2e-6);
}

cudaError_t cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args,
                             size_t sharedMem, cudaStream_t stream) {
    SIM_CALL;
    if (func == bw_cuda_kernels[BW_CUDA_PAIR_KERNEL]) {
        launch_pair(args[0], stream);
        return cudaSuccess;
    }
    command c = {.stream = stream, .dst = *(u8 **)args[0], .src = *(u8 **)args[2]};
    u64 *numbers[] = {NULL, &c.dst_offset, NULL, &c.src_offset, &c.bytes, &c.a, &c.b, &c.c};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        if (numbers[i])
            *numbers[i] = *(u64 *)args[i];
    while (bw_cuda_kernels[c.what] != func)
        c.what++;
    if (sim_flag("no-kernels") || !gridDim.x || !blockDim.x || stream->device != sim_device)
        abort();
    double seconds = c.what == COMPUTE ? (double)(c.bytes * c.a) / 100e9 : 0;
    int owner = sim_owner(c.src), own = sim_card_of(stream->device);
    if (c.what == CHASE && owner >= 0 && owner != own && !sim_has_access(own, owner))
        abort();
    if (c.what == CHASE)
        seconds = (double)c.b * 1e-6;
    if (c.what != CHASE && c.what != FILL)
        seconds = fmax(seconds, reach(&c, true));
    if (c.what != CHASE && c.what != CHECK)
        seconds = fmax(seconds, reach(&c, false));
    enqueue(c, 2, seconds);
    return cudaSuccess;
}

#if CUDART_VERSION >= 13000
cudaError_t cudaMemPrefetchAsync(const void *devPtr, size_t count, struct cudaMemLocation location,
                                 unsigned int flags, cudaStream_t stream) {
    bool up = location.type == cudaMemLocationTypeDevice;
#else
    cudaError_t cudaMemPrefetchAsync(const void *devPtr, size_t count, int dstDevice,
                                     cudaStream_t stream) {
        bool up = dstDevice != cudaCpuDeviceId;
#endif
    SIM_CALL;
    sim_kind kind = sim_kind_of(devPtr, count);
    if ((kind != SIM_MANAGED && !(kind == SIM_PAGEABLE && sim_flag("hmm"))) ||
        sim_flag("no-concurrent"))
        abort();
    enqueue(
        (command){.what = PREFETCH, .stream = stream, .src = devPtr, .bytes = count, .a = up}, up,
        sim_carry(card_of(stream), up ? SIM_UP : SIM_DOWN, sim_prefetch(devPtr, count, up), 0.7));
    return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attr, const void *func) {
    SIM_CALL;
    return sim_flag("no-kernels") ? cudaErrorNoKernelImageForDevice : cudaSuccess;
}

static void *new_handle(size_t bytes) {
    int *handle = calloc(1, bytes);
    if (!handle)
        abort();
    *handle = sim_device;
    sim_hold(1);
    return handle;
}

static cudaError_t destroy(void *handle, cudaStream_t stream, const char *call) {
    SIM_LOCKED;
    if (stream)
        run_until(stream, queued);
    free(handle);
    sim_hold(-1);
    return sim_fails(call) ? cudaErrorUnknown : cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned int flags) {
    SIM_CALL;
    *pStream = new_handle(sizeof **pStream);
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    return destroy(stream, stream, __func__);
}

/* Like the real one, it reports a failure only when the work is over. */
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    SIM_LOCKED;
    if (!stream->has_work) /* it is waiting for other threads, as after staging */
        sim_catch_up();
    stream->has_work = false;
    finish(stream, queued, stream->free_at);
    return sim_fails(__func__) ? cudaErrorUnknown : cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned int flags) {
    SIM_CALL;
    stream->free_at = fmax(stream->free_at, event->seconds);
    enqueue(
        (command){.what = AWAIT, .stream = stream, .awaited = event->stream, .a = event->number}, 0,
        0);
    return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t *event) {
    SIM_CALL;
    *event = new_handle(sizeof **event);
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    return destroy(event, NULL, __func__);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    SIM_CALL;
    if (event->device != stream->device)
        abort();
    *event = (struct CUevent_st){stream->device, stream, queued, fmax(sim_now(), stream->free_at)};
    return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    SIM_CALL;
    if (!event->stream)
        abort();
    finish(event->stream, event->number, event->seconds);
    return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end) {
    SIM_CALL;
    if (start->device != end->device)
        abort();
    double scale = sim_flag("zero-stamps")       ? 0
                   : sim_flag("reversed-stamps") ? -1
                   : sim_flag("close-stamps")    ? 0.01
                                                 : 1;
    if (sim_flag("one-way-stamps") && end->stream->downloading)
        scale = NAN;
    *ms = (float)((end->seconds - start->seconds) * 1e3 * scale);
    return cudaSuccess;
}
