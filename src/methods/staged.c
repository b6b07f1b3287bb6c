/* The staged method: threads pipeline pageable memory through small pinned buffers. Each thread
 * owns a ring of them, and each buffer a queue, so that it can be waited for alone. */
#include "methods/methods.h"
#include "methods/stream_copy.h"
#include "util/system.h"

/* Small chunks drown in the cost of a call, most of all in OpenCL. A deeper ring and more threads
 * gain nothing. */
#define MOST_CHUNK_BYTES (4 * BW_MIB)
#define CHUNK_UNIT (256 * BW_KIB)
enum { DEPTH = 2, MOST_THREADS = 8 };

typedef struct {
    bw_queue *queues[DEPTH];
    bw_status status;
    bw_error error;
} worker;

typedef struct {
    const bw_flow *flow;
    bw_thread_pool *pool;
    bw_allocation ring;
    uint64_t chunk_bytes;
    worker *workers;
    size_t worker_count;

    const bw_command *transfer;
    _Atomic uint64_t claimed_bytes;
} pipeline;

/* Claims the next chunk for a place in the ring. Its length is zero when none is left. */
static bw_command claim(pipeline *p, size_t member, uint64_t place) {
    uint64_t at = atomic_fetch_add(&p->claimed_bytes, p->chunk_bytes), total = p->transfer->bytes;
    uint64_t in_ring = (member * DEPTH + place) * p->chunk_bytes;
    bw_command chunk = *p->transfer;
    chunk.bytes = at < total ? BW_MIN(p->chunk_bytes, total - at) : 0;
    if (p->flow->spec.direction == BW_H2D) {
        chunk.src = p->ring.buffer;
        chunk.src_offset = in_ring;
        chunk.dst_offset += at;
    } else {
        chunk.dst = p->ring.buffer;
        chunk.dst_offset = in_ring;
        chunk.src_offset += at;
    }
    return chunk;
}

/* Goes round the ring, finishing each place's chunk and starting its next, until all are idle. */
static bw_status pump(pipeline *p, size_t member, bw_error *error) {
    const bw_flow *flow = p->flow;
    const bw_backend *api = flow->spec.opened->api;
    bw_command chunks[DEPTH] = {0};
    for (uint64_t place = 0, idle = 0; idle < DEPTH; place = (place + 1) % DEPTH) {
        bw_queue *queue = p->workers[member].queues[place];
        bw_command *chunk = &chunks[place];
        if (chunk->bytes)
            BW_TRY(api->wait(queue, error));
        if (chunk->bytes && flow->spec.direction == BW_D2H)
            bw_stream_copy(flow->state.dst->pointer + chunk->src_offset,
                           p->ring.pointer + chunk->dst_offset, chunk->bytes);
        *chunk = claim(p, member, place);
        idle = chunk->bytes ? 0 : idle + 1;
        if (!chunk->bytes)
            continue;
        if (flow->spec.direction == BW_H2D)
            bw_stream_copy(p->ring.pointer + chunk->src_offset,
                           flow->state.src->pointer + chunk->dst_offset, chunk->bytes);
        BW_TRY(api->copy(queue, chunk, error));
        BW_TRY(api->flush(queue, error));
    }
    return BW_OK;
}

static void work(void *argument, size_t member) {
    pipeline *p = argument;
    p->workers[member].status = pump(p, member, &p->workers[member].error);
}

static bw_status move_staged(bw_flow *flow, const bw_command *command, bw_error *error) {
    pipeline *p = flow->method_data;
    p->transfer = command;
    p->claimed_bytes = 0;
    bw_pool_run(p->pool, work, p);
    for (size_t i = 0; i < p->worker_count; i++)
        if (p->workers[i].status != BW_OK)
            return BW_FAIL(error, p->workers[i].status, "%s", p->workers[i].error.message);
    return BW_OK;
}

static bw_status prepare_staged(bw_flow *flow, bw_error *error) {
    bw_open_device *opened = flow->spec.opened;
    bw_arena *scratch = &opened->process->scratch;
    pipeline *p = flow->method_data = bw_alloc(scratch, 1, sizeof *p);
    p->flow = flow;
    p->chunk_bytes = BW_MIN(bw_round_up(flow->state.stride / 32, CHUNK_UNIT), MOST_CHUNK_BYTES);
    uint64_t chunks = (flow->spec.bytes + p->chunk_bytes - 1) / p->chunk_bytes;
    size_t threads = flow->spec.threads;
    if (threads == 0)
        threads = BW_MIN(
            BW_MIN(BW_MAX(opened->cpus * 3 / 4 / flow->state.flows_at_once, 1), MOST_THREADS),
            chunks);
    flow->state.threads_used = threads;

    BW_TRY(bw_flow_reserve(flow, error));
    p->ring = (bw_allocation){.kind = BW_MEM_PINNED, .bytes = threads * DEPTH * p->chunk_bytes};
    BW_TRY(bw_allocation_allocate(opened, &p->ring, error));
    p->workers = bw_alloc(scratch, threads, sizeof *p->workers);
    p->worker_count = threads;
    for (size_t i = 0; i < threads * DEPTH; i++)
        BW_TRY(opened->api->queue_create(opened->context, &p->workers[i / DEPTH].queues[i % DEPTH],
                                         error));
    return bw_pool_start(threads, &p->pool, error);
}

static void end_staged(bw_flow *flow) {
    pipeline *p = flow->method_data;
    if (!p)
        return;
    bw_pool_stop(p->pool);
    for (size_t i = 0; i < p->worker_count * DEPTH; i++)
        bw_queue_retire(flow->spec.opened, p->workers[i / DEPTH].queues[i % DEPTH]);
    bw_allocation_release(&p->ring);
}

const bw_method bw_staged_method = {.id = BW_BY_STAGING,
                                    .needs = BW_BIT(BW_MEM_PINNED),
                                    .prepare = prepare_staged,
                                    .move = move_staged,
                                    .end = end_staged};
