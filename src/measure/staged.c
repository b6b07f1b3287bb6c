/* The staged method: threads pipeline pageable memory through small pinned buffers. Each thread
 * owns a ring of them, and each buffer a queue, so that it can be waited for alone. */
#include "measure/leg.h"
#include "measure/stream_copy.h"
#include "util/system.h"

#include <stdlib.h>
#include <string.h>

static uint64_t tune(const char *name, uint64_t usual) {
    return getenv(name) ? strtoull(getenv(name), NULL, 10) : usual;
}

enum { MOST_DEPTH = 8, MOST_THREADS = 12 };

typedef struct {
    bw_queue *queues[MOST_DEPTH];
    bw_status status;
    bw_error error;
} worker;

typedef struct {
    const bw_leg *leg;
    bw_team *team;
    bw_block ring;
    uint64_t chunk_bytes, depth;
    bool stream;
    uint64_t taper;
    worker *workers;
    size_t worker_count;

    const bw_command *transfer;
    _Atomic uint64_t claimed_bytes;
} pipeline;

/* The link idles during an upload's first CPU copies and a download's last, so those are short. */
static uint64_t next_bytes(const pipeline *p, uint64_t at, uint64_t total) {
    uint64_t edge = p->leg->way == BW_H2D ? at : total - at;
    uint64_t bytes = bw_round_up(edge / p->worker_count + 1, p->taper);
    return BW_MIN(BW_MIN(bytes, p->chunk_bytes), total - at);
}

/* Claims the next chunk for a place in the ring. Its length is zero when none is left. */
static bw_command claim(pipeline *p, size_t member, uint64_t place) {
    uint64_t at = p->claimed_bytes, total = p->transfer->bytes, bytes;
    do
        bytes = next_bytes(p, at, total);
    while (!atomic_compare_exchange_weak(&p->claimed_bytes, &at, at + bytes));
    uint64_t in_ring = (member * p->depth + place) * p->chunk_bytes;
    bw_command chunk = *p->transfer;
    chunk.bytes = bytes;
    if (p->leg->way == BW_H2D) {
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

static void cpu_copy(const pipeline *p, void *to, const void *from, size_t bytes) {
    if (p->stream)
        bw_stream_copy(to, from, bytes);
    else
        memcpy(to, from, bytes);
}

/* Goes round the ring, finishing each place's chunk and starting its next, until all are idle. */
static bw_status pump(pipeline *p, size_t member, bw_error *error) {
    const bw_leg *leg = p->leg;
    const bw_backend *api = leg->rig->api;
    bw_command chunks[MOST_DEPTH] = {0};
    for (uint64_t place = 0, idle = 0; idle < p->depth; place = (place + 1) % p->depth) {
        bw_queue *queue = p->workers[member].queues[place];
        bw_command *chunk = &chunks[place];
        if (chunk->bytes)
            BW_TRY(api->wait(queue, error));
        if (chunk->bytes && leg->way == BW_D2H)
            cpu_copy(p, leg->dst->pointer + chunk->src_offset, p->ring.pointer + chunk->dst_offset,
                     chunk->bytes);
        *chunk = claim(p, member, place);
        idle = chunk->bytes ? 0 : idle + 1;
        if (!chunk->bytes)
            continue;
        if (leg->way == BW_H2D)
            cpu_copy(p, p->ring.pointer + chunk->src_offset, leg->src->pointer + chunk->dst_offset,
                     chunk->bytes);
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
    p->depth = tune("T_DEPTH", 2);
    p->taper = tune("T_TAPER", 4096) * 1024;
    p->stream = tune("T_NT", 1);
    p->chunk_bytes = BW_MIN(tune("T_CHUNK", 4096) * BW_KIB, leg->stride);
    uint64_t chunks = (leg->bytes + p->chunk_bytes - 1) / p->chunk_bytes;
    size_t threads = (size_t)rig->bench->options->threads;
    if (threads == 0)
        threads = BW_MIN(BW_MIN(BW_MAX(rig->cpus * 3 / 4 / leg->abreast, 1), MOST_THREADS), chunks);
    leg->threads = (int64_t)threads;

    BW_TRY(bw_leg_reserve(leg, error));
    p->ring = (bw_block){.kind = BW_MEM_PINNED, .bytes = threads * p->depth * p->chunk_bytes};
    BW_TRY(bw_block_allocate(rig, &p->ring, error));
    p->workers = bw_alloc(scratch, threads, sizeof *p->workers);
    p->worker_count = threads;
    for (size_t i = 0; i < threads * p->depth; i++)
        BW_TRY(rig->api->queue_create(rig->context, &p->workers[i / p->depth].queues[i % p->depth],
                                      error));
    return bw_team_start(threads, &p->team, error);
}

static void end_staged(bw_leg *leg) {
    pipeline *p = leg->state;
    if (!p)
        return;
    bw_team_stop(p->team);
    for (size_t i = 0; i < p->worker_count * p->depth; i++)
        bw_queue_retire(leg->rig, p->workers[i / p->depth].queues[i % p->depth]);
    bw_block_release(&p->ring);
}

const bw_method bw_staged_method = {.name = "staged",
                                    .needs = BW_BIT(BW_MEM_PINNED),
                                    .prepare = prepare_staged,
                                    .move = move_staged,
                                    .end = end_staged};
