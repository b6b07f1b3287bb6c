/* The scatter test: many small pieces, between random places in pinned memory and on the GPU.
 *
 * On the GPU the pieces take every other slot, in random order, and hold the usual pattern. On the
 * host they take a quarter of the slots, and each holds the pattern of its place on the GPU. */
#include "sampling/sampler.h"
#include "suites/suites.h"
#include "util/system.h"

#include <string.h>

enum { USUAL_PIECES = 4096, HOST_SLOTS_PER_PIECE = 4, CARD_SLOTS_PER_PIECE = 2 };

typedef struct {
    uint32_t dst, src;
} route; /* slots, as the gather kernel reads them */

typedef struct {
    const bw_flow *flow;
    uint64_t count, host_slots, slot_bytes, seed;
    uint32_t *on_host, *on_card; /* shuffled slots; piece i takes the i-th of each */
    route *routes;
    bw_command *commands;
    bw_allocation *host, *card;
    bool poisoning; /* the host's pieces, rather than filling them */
    _Atomic int64_t bad;
} pieces;

static bool uploads(const pieces *p) {
    return bw_flow_direction(p->flow) == BW_H2D;
}

static bw_range card_range(const pieces *p) {
    return (bw_range){0, p->count * CARD_SLOTS_PER_PIECE * p->slot_bytes};
}

/* The gather's table lies behind the host's slots. */
static bw_range table_range(const pieces *p) {
    return (bw_range){p->host_slots * p->slot_bytes, p->count * sizeof(route)};
}

static bw_status prepare(bw_flow *flow, bw_error *error) {
    bw_open_device *opened = flow->spec.mover;
    bw_arena *scratch = &opened->process->scratch;
    pieces *p = flow->method_data;
    uint64_t usual = bw_default_bytes(opened->process->room, opened->device);
    p->flow = flow;
    p->slot_bytes = flow->state.stride;
    p->host_slots =
        BW_MAX(BW_MIN(p->count * HOST_SLOTS_PER_PIECE, usual / p->slot_bytes), p->count);
    p->card = &opened->on_device[0];
    p->host = &opened->on_host[0];
    flow->state.src = uploads(p) ? p->host : p->card;
    flow->state.dst = uploads(p) ? p->card : p->host;
    flow->state.rewrites_source = flow->spec.host_clock = true;
    flow->state.repeats = p->count;
    if (p->slot_bytes > (UINT64_C(1) << 52) / p->count)
        return BW_FAIL(error, BW_NO_MEMORY, "the pieces do not fit any memory");
    BW_TRY(bw_reserve_pooled(opened, p->card, BW_MEM_DEVICE, card_range(p).bytes, error));
    /* Pinning is slow, so the default sizes share one allocation. */
    BW_TRY(
        bw_reserve_pooled(opened, p->host, bw_host_kind(flow),
                          BW_MAX(table_range(p).offset, flow->spec.sweep_sizes == 1 ? 0 : usual) +
                              table_range(p).bytes,
                          error));
    p->on_host = bw_alloc(scratch, p->host_slots, sizeof *p->on_host);
    p->on_card = bw_alloc(scratch, p->count, sizeof *p->on_card);
    p->routes = bw_alloc(scratch, p->count, sizeof *p->routes);
    p->commands = bw_alloc(scratch, p->count, sizeof *p->commands);
    for (uint32_t i = 0; i < p->host_slots; i++)
        p->on_host[i] = i;
    for (uint32_t i = 0; i < p->count; i++)
        p->on_card[i] = i * CARD_SLOTS_PER_PIECE;
    return BW_OK;
}

static void shuffle(bw_process *process, uint32_t *slots, uint64_t slot_count, uint64_t wanted) {
    for (uint64_t i = 0; i < wanted; i++) {
        uint64_t other = i + bw_new_seed(process) % (slot_count - i);
        uint32_t slot = slots[other];
        slots[other] = slots[i];
        slots[i] = slot;
    }
}

static bw_pattern card_pattern(const pieces *p) {
    return (bw_pattern){.seed = p->seed,
                        .bytes = p->flow->spec.bytes,
                        .stride = CARD_SLOTS_PER_PIECE * p->slot_bytes,
                        .factor = 1};
}

/* The pool shares out bytes, and a piece belongs to the share in which it starts. */
static void fill_pieces(void *argument, uint64_t offset, uint64_t bytes) {
    const pieces *p = argument;
    for (uint64_t i = (offset + p->slot_bytes - 1) / p->slot_bytes;
         i * p->slot_bytes < offset + bytes; i++)
        bw_pattern_stream(p->host->pointer + p->on_host[i] * p->slot_bytes,
                          p->on_card[i] * p->slot_bytes, p->slot_bytes, p->seed,
                          p->poisoning ? BW_POISON : 0);
}

static void check_pieces(void *argument, uint64_t offset, uint64_t bytes) {
    pieces *p = argument;
    bw_pattern pattern = card_pattern(p);
    if (!p->poisoning)
        pattern.bytes = p->slot_bytes; /* a source is whole */
    for (uint64_t i = (offset + p->slot_bytes - 1) / p->slot_bytes;
         i * p->slot_bytes < offset + bytes; i++) {
        uint64_t here = p->on_host[i] * p->slot_bytes, there = p->on_card[i] * p->slot_bytes;
        int64_t bad = bw_pattern_check(p->host->pointer + here, there, p->slot_bytes, &pattern);
        if (bad >= 0)
            p->bad = bad - (int64_t)there + (int64_t)here;
    }
}

static bw_status work_on_host(pieces *p, void (*work)(void *, uint64_t, uint64_t),
                              bw_error *error) {
    p->bad = -1;
    BW_TRY(bw_allocation_map(p->host, p->host_slots * p->slot_bytes, BW_MAP_UPDATE, error));
    bw_pool_share(p->host->opened->pool, p->count * p->slot_bytes, work, p);
    return bw_allocation_unmap(p->host, error);
}

static bw_status arm(bw_flow *flow, bw_error *error) {
    pieces *p = flow->method_data;
    shuffle(flow->spec.mover->process, p->on_host, p->host_slots, p->count);
    shuffle(flow->spec.mover->process, p->on_card, p->count, p->count);
    for (uint64_t i = 0; i < p->count; i++)
        p->routes[i] = uploads(p) ? (route){p->on_card[i], p->on_host[i]}
                                  : (route){p->on_host[i], p->on_card[i]};
    p->seed = flow->state.seed;
    p->poisoning = !uploads(p);
    BW_TRY(work_on_host(p, fill_pieces, error));
    /* The GPU comes last. Left idle for milliseconds, it is slower to start the next command. */
    return bw_fill(p->card, card_range(p), p->seed, uploads(p) ? BW_POISON : 0, error);
}

static bw_status check(bw_flow *flow, int64_t *bad, bw_error *error) {
    pieces *p = flow->method_data;
    bw_pattern pattern = card_pattern(p);
    if (!uploads(p)) {
        BW_TRY(work_on_host(p, check_pieces, error));
        *bad = p->bad;
        return *bad < 0 ? BW_OK
                        : bw_confirm_fill(BW_ON_DEVICE, p->card, card_range(p), p->seed, 0, error);
    }
    BW_TRY(bw_check(p->card, card_range(p), &pattern, bad, error));
    if (*bad < 0)
        return BW_OK;
    BW_TRY(work_on_host(p, check_pieces, error));
    if (p->bad >= 0)
        return BW_FAIL(
            error, BW_FAILED,
            "the fill failed, not this transfer: the host's memory was corrupted before it; test that memory");
    BW_TRY(bw_fill(p->card, card_range(p), p->seed, BW_POISON, error));
    return bw_confirm_fill(BW_ON_DEVICE, p->card, card_range(p), p->seed, BW_POISON, error);
}

static bw_command piece_command(const pieces *p, const bw_command *base, uint64_t i) {
    bw_command command = *base;
    command.dst_offset = p->routes[i].dst * p->slot_bytes;
    command.src_offset = p->routes[i].src * p->slot_bytes;
    return command;
}

static bw_status copy_each(bw_flow *flow, const bw_command *command, bw_error *error) {
    const pieces *p = flow->method_data;
    for (uint64_t i = 0; i < p->count; i++) {
        bw_command piece = piece_command(p, command, i);
        BW_TRY(bw_move_by_copy(flow, &piece, error));
    }
    return BW_OK;
}

static bw_status copy_batch(bw_flow *flow, const bw_command *command, bw_error *error) {
    const pieces *p = flow->method_data;
    for (uint64_t i = 0; i < p->count; i++)
        p->commands[i] = piece_command(p, command, i);
    return flow->spec.mover->api->copy_batch(flow->state.queue, p->commands, p->count, error);
}

/* The kernel reads its table over the link, which is quicker than a copy ahead of the launch. */
static bw_status gather(bw_flow *flow, const bw_command *command, bw_error *error) {
    const pieces *p = flow->method_data;
    const bw_backend *api = flow->spec.mover->api;
    bw_range range = table_range(p);
    void *table = NULL;
    BW_TRY(api->map(flow->state.queue, p->host->buffer, range.offset, range.bytes, BW_MAP_OVERWRITE,
                    &table, error));
    memcpy(table, p->routes, range.bytes);
    BW_TRY(api->unmap(flow->state.queue, p->host->buffer, table, error));

    bw_command all = *command;
    all.bytes *= p->count;
    uint64_t layout = p->host_slots << 32 | p->count * CARD_SLOTS_PER_PIECE << 1 | uploads(p);
    return api->launch(flow->state.queue, BW_KERNEL_GATHER, &all,
                       (uint64_t[3]){layout, command->bytes, p->slot_bytes}, error);
}

#define SCATTER_METHOD(name, features, function)                                                   \
    {                                                                                              \
        .id = (name), .needs = (features), .unbatched = true, .prepare = prepare, .arm = arm,      \
        .move = (function), .check = check                                                         \
    }
static const bw_method methods[] = {
    SCATTER_METHOD(BW_BY_COPY, 0, copy_each),
    SCATTER_METHOD(BW_BY_BATCH, 0, copy_batch),
    SCATTER_METHOD(BW_BY_GATHER, BW_BIT(BW_OP_KERNELS) | BW_BIT(BW_OP_GATHER), gather),
};

static bw_status run(bw_process *process, const bw_job *job, bw_result *row, bw_error *error) {
    pieces p = {.count = (uint64_t)row->pieces};
    bw_flow flow = bw_job_flow(job, &process->open[job->first], row->direction);
    flow.method_data = &p;
    return bw_measure(&flow, 1, row, error);
}

static void plan_sizes(bw_plan *plan, bw_job job) {
    static const uint64_t usual[] = {512, 4 * BW_KIB, 32 * BW_KIB, 256 * BW_KIB, 2 * BW_MIB};
    const bw_request *options = plan->options;
    /* Beside other tests, a size is meant for them. */
    bool sized = options->sizes.count && options->tests == BW_BIT(BW_TEST_SCATTER);
    uint64_t total = bw_default_bytes(plan->room, job.devices.items[0]) / 2;
    for (size_t i = 0; i < (sized ? options->sizes.count : BW_COUNT(usual)); i++) {
        uint64_t bytes = sized ? options->sizes.items[i] : usual[i];
        job.row.bytes = (int64_t)bytes;
        job.row.pieces =
            options->pieces
                ? options->pieces
                : (int64_t)BW_MAX(BW_MIN(total / bw_round_up(bytes, 256), USUAL_PIECES), 1);
        if (sized || options->pieces || bytes <= total)
            bw_plan_add(plan, job);
    }
}

static void plan_rows(bw_plan *plan, const bw_devices *devices) {
    for (const bw_method *method = methods; method < methods + BW_COUNT(methods); method++) {
        for (bw_direction direction = BW_H2D; direction <= BW_D2H; direction++) {
            bw_job job = bw_copy_job(plan->options, devices->items, BW_MEM_PINNED, direction);
            job.row.test = BW_TEST_SCATTER;
            job.method = method;
            job.run = run;
            if (method->id == BW_BY_GATHER) {
                job.kind = BW_MEM_MAPPED;
                job.row.access = BW_ACCESS_MAPPED;
            } else if (method->id == BW_BY_BATCH &&
                       bw_module_has(devices->items[0]->module, BW_OP_COPY_BATCH)) {
                job.needs = BW_BIT(BW_OP_COPY_BATCH);
            } else if (method->id == BW_BY_BATCH) {
                job.skip = "this backend has no call for a batch of copies";
            }
            if (bw_chosen(plan->options->directions, direction, true) &&
                bw_chosen(plan->options->accesses, job.row.access, true))
                plan_sizes(plan, job);
        }
    }
}

const bw_suite bw_scatter_suite = {.plan = plan_rows};
