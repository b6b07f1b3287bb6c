/* The staged method: threads pipeline pageable memory through small pinned buffers. Each thread
 * owns a ring of them, and each buffer a queue, so that it can be waited for alone. */
#include "methods/methods.h"
#include "methods/stream_copy.h"
#include "util/system.h"

#include <string.h>

/* A deeper ring gains nothing. */
enum { DEPTH = 2, MOST_TRIED_THREADS = 32 };
#define LEAST_CHUNK_BYTES (256 * BW_KIB)
#define MOST_CHUNK_BYTES (8 * BW_MIB)
#define TRIAL_BYTES (256 * BW_MIB)

/* What is best differs from host to host, so a trial chooses. */
typedef struct {
    size_t threads;
    uint64_t chunk_bytes;
    bool cached; /* uploads are written into the ring through the CPU's caches, and not past them */
} shape;

typedef struct {
    bw_queue *queues[DEPTH];
    bw_status status;
    bw_error error;
} worker;

typedef struct {
    const bw_flow *flow;
    bw_thread_pool *pool;
    bw_allocation ring;
    shape shape;
    worker *workers;
    size_t worker_count;

    const bw_command *transfer;
    _Atomic uint64_t claimed_bytes;
} pipeline;

/* Claims the next chunk for a place in the ring. Its length is zero when none is left. */
static bw_command claim(pipeline *p, size_t member, uint64_t place) {
    uint64_t at = atomic_fetch_add(&p->claimed_bytes, p->shape.chunk_bytes),
             total = p->transfer->bytes;
    uint64_t in_ring = (member * DEPTH + place) * p->shape.chunk_bytes;
    bw_command chunk = *p->transfer;
    chunk.bytes = at < total ? BW_MIN(p->shape.chunk_bytes, total - at) : 0;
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

static void fill_ring(const pipeline *p, char *to, const char *from, size_t bytes) {
    if (p->shape.cached)
        memcpy(to, from, bytes);
    else
        bw_stream_copy(to, from, bytes);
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
            fill_ring(p, p->ring.pointer + chunk->src_offset,
                      flow->state.src->pointer + chunk->dst_offset, chunk->bytes);
        BW_TRY(api->copy(queue, chunk, error));
        BW_TRY(api->flush(queue, error));
    }
    return BW_OK;
}

static void work(void *argument, size_t member) {
    pipeline *p = argument;
    p->workers[member].status =
        member < p->shape.threads ? pump(p, member, &p->workers[member].error) : BW_OK;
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

typedef struct {
    shape shape;
    double seconds;
} contender;

/* Times a shape, and keeps it if it is the fastest so far. One far behind gets no second run. */
static bw_status try_shape(bw_flow *flow, shape tried, contender *best, bw_error *error) {
    pipeline *p = flow->method_data;
    bw_command command = {.dst = flow->state.dst->buffer,
                          .src = flow->state.src->buffer,
                          .bytes = BW_MIN(flow->spec.bytes, TRIAL_BYTES)};
    double seconds = INFINITY;
    p->shape = tried;
    for (int run = 0; run < 3 && (run == 0 || seconds < 1.25 * best->seconds); run++) {
        double began = bw_now();
        BW_TRY(move_staged(flow, &command, error));
        seconds = fmin(seconds, bw_now() - began);
    }
    if (seconds < best->seconds)
        *best = (contender){tried, seconds};
    return BW_OK;
}

/* First the chunks, with three quarters of the threads; then the threads, with the best chunks. */
static bw_status choose_shape(bw_flow *flow, uint64_t most_chunk_bytes, bw_error *error) {
    pipeline *p = flow->method_data;
    size_t most = p->worker_count, usual = flow->spec.threads ? most : BW_MAX(most * 3 / 4, 1);
    contender best = {{usual, most_chunk_bytes, false}, INFINITY};
    for (uint64_t bytes = most_chunk_bytes; bytes >= LEAST_CHUNK_BYTES; bytes /= 2)
        for (int cached = 0; cached <= (flow->spec.direction == BW_H2D && bytes <= 2 * BW_MIB);
             cached++)
            BW_TRY(try_shape(flow, (shape){usual, bytes, cached}, &best, error));
    for (size_t eighths = 8; eighths >= 2 && !flow->spec.threads; eighths -= eighths > 4 ? 1 : 2) {
        shape tried = best.shape;
        tried.threads = most * eighths / 8;
        if (tried.threads && tried.threads != usual && tried.threads != p->shape.threads)
            BW_TRY(try_shape(flow, tried, &best, error));
    }
    p->shape = best.shape;
    flow->state.threads_used = p->shape.threads;
    flow->state.chunk_bytes = p->shape.chunk_bytes;
    return BW_OK;
}

static bw_status prepare_staged(bw_flow *flow, bw_error *error) {
    bw_open_device *opened = flow->spec.opened;
    bw_arena *scratch = &opened->process->scratch;
    pipeline *p = flow->method_data = bw_alloc(scratch, 1, sizeof *p);
    uint64_t chunk_bytes = MOST_CHUNK_BYTES,
             chunks = (flow->spec.bytes + LEAST_CHUNK_BYTES - 1) / LEAST_CHUNK_BYTES;
    size_t threads = flow->spec.threads
                         ? flow->spec.threads
                         : BW_MIN(BW_MIN(BW_MAX(opened->cpus / flow->state.flows_at_once, 1),
                                         MOST_TRIED_THREADS),
                                  chunks);
    while (chunk_bytes > LEAST_CHUNK_BYTES && chunk_bytes > flow->spec.bytes / 16)
        chunk_bytes /= 2;
    p->flow = flow;

    BW_TRY(bw_flow_reserve(flow, error));
    p->ring = (bw_allocation){.kind = BW_MEM_PINNED, .bytes = threads * DEPTH * chunk_bytes};
    BW_TRY(bw_allocation_allocate(opened, &p->ring, error));

    p->workers = bw_alloc(scratch, threads, sizeof *p->workers);
    p->worker_count = threads;
    for (size_t i = 0; i < threads * DEPTH; i++)
        BW_TRY(opened->api->queue_create(opened->context, &p->workers[i / DEPTH].queues[i % DEPTH],
                                         error));
    BW_TRY(bw_pool_start(threads, &p->pool, error));
    return choose_shape(flow, chunk_bytes, error);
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
