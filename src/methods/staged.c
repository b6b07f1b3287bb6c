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
    const bw_leg *leg;
    bw_team *team;
    bw_block ring;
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
    if (p->leg->direction == BW_H2D) {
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
    const bw_leg *leg = p->leg;
    const bw_backend *api = leg->rig->api;
    bw_command chunks[DEPTH] = {0};
    for (uint64_t place = 0, idle = 0; idle < DEPTH; place = (place + 1) % DEPTH) {
        bw_queue *queue = p->workers[member].queues[place];
        bw_command *chunk = &chunks[place];
        if (chunk->bytes)
            BW_TRY(api->wait(queue, error));
        if (chunk->bytes && leg->direction == BW_D2H)
            bw_stream_copy(leg->dst->pointer + chunk->src_offset,
                           p->ring.pointer + chunk->dst_offset, chunk->bytes);
        *chunk = claim(p, member, place);
        idle = chunk->bytes ? 0 : idle + 1;
        if (!chunk->bytes)
            continue;
        if (leg->direction == BW_H2D)
            bw_stream_copy(p->ring.pointer + chunk->src_offset,
                           leg->src->pointer + chunk->dst_offset, chunk->bytes);
        BW_TRY(api->copy(queue, chunk, error));
        BW_TRY(api->flush(queue, error));
    }
    return BW_OK;
}

static void work(void *argument, size_t member) {
    pipeline *p = argument;
    p->workers[member].status = pump(p, member, &p->workers[member].error);
}

static bw_status move_staged(bw_leg *leg, const bw_command *command, bw_error *error) {
    pipeline *p = leg->state;
    p->transfer = command;
    p->claimed_bytes = 0;
    bw_team_run(p->team, work, p);
    for (size_t i = 0; i < p->worker_count; i++)
        if (p->workers[i].status != BW_OK)
            return BW_FAIL(error, p->workers[i].status, "%s", p->workers[i].error.message);
    return BW_OK;
}

static bw_status prepare_staged(bw_leg *leg, bw_error *error) {
    bw_rig *rig = leg->rig;
    bw_arena *scratch = &rig->bench->scratch;
    pipeline *p = leg->state = bw_alloc(scratch, 1, sizeof *p);
    p->leg = leg;
    p->chunk_bytes = BW_MIN(bw_round_up(leg->stride / 32, CHUNK_UNIT), MOST_CHUNK_BYTES);
    uint64_t chunks = (leg->bytes + p->chunk_bytes - 1) / p->chunk_bytes;
    size_t threads = (size_t)rig->bench->options->threads;
    if (threads == 0)
        threads = BW_MIN(BW_MIN(BW_MAX(rig->cpus * 3 / 4 / leg->abreast, 1), MOST_THREADS), chunks);
    leg->threads = (int64_t)threads;

    BW_TRY(bw_leg_reserve(leg, error));
    p->ring = (bw_block){.kind = BW_MEM_PINNED, .bytes = threads * DEPTH * p->chunk_bytes};
    BW_TRY(bw_block_allocate(rig, &p->ring, error));
    p->workers = bw_alloc(scratch, threads, sizeof *p->workers);
    p->worker_count = threads;
    for (size_t i = 0; i < threads * DEPTH; i++)
        BW_TRY(
            rig->api->queue_create(rig->context, &p->workers[i / DEPTH].queues[i % DEPTH], error));
    return bw_team_start(threads, &p->team, error);
}

static void end_staged(bw_leg *leg) {
    pipeline *p = leg->state;
    if (!p)
        return;
    bw_team_stop(p->team);
    for (size_t i = 0; i < p->worker_count * DEPTH; i++)
        bw_queue_retire(leg->rig, p->workers[i / DEPTH].queues[i % DEPTH]);
    bw_block_release(&p->ring);
}

const bw_method bw_staged_method = {.id = BW_BY_STAGING,
                                    .needs = BW_BIT(BW_MEM_PINNED),
                                    .prepare = prepare_staged,
                                    .move = move_staged,
                                    .end = end_staged};
