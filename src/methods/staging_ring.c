#include "methods/staging_ring.h"

#include "methods/stream_copy.h"

#include <pthread.h>
#include <string.h>

enum { PLACES = 4 }; /* two on the link, and two for the threads */

typedef struct {
    bw_mark *moved; /* the end of its last copy over the link */
    /* How many of its chunks the link has left to the threads, and they in turn to the link. */
    _Atomic uint64_t opened, closed;
    _Atomic uint64_t copied_bytes; /* of the open chunk */
} place;

struct bw_staging_ring {
    const bw_flow *flow;
    bw_thread_pool *pool;
    bw_allocation pinned;
    place places[PLACES];
    /* All chunks take one queue. On several, some runtimes run them at once, and all end late. */
    pthread_mutex_t queue_lock;

    bw_staging_shape shape;
    const bw_command *transfer;
    _Atomic uint64_t claimed_bytes;
    _Atomic bw_status status;
    bw_error error; /* of the first thread to fail */
};

static bool uploads(const bw_staging_ring *ring) {
    return bw_flow_direction(ring->flow) == BW_H2D;
}

/* A part of the transfer, between the GPU and its place in the ring. */
static bw_command part_at(const bw_staging_ring *ring, uint64_t at, uint64_t most_bytes) {
    bw_command part = *ring->transfer;
    uint64_t in_ring = at % (PLACES * ring->shape.chunk_bytes);
    part.bytes = BW_MIN(most_bytes, part.bytes - at);
    if (uploads(ring)) {
        part.src = ring->pinned.buffer;
        part.src_offset = in_ring;
        part.dst_offset += at;
    } else {
        part.dst = ring->pinned.buffer;
        part.dst_offset = in_ring;
        part.src_offset += at;
    }
    return part;
}

static bw_status send_chunk(bw_staging_ring *ring, uint64_t chunk, bw_error *error) {
    const bw_backend *api = ring->flow->spec.mover->api;
    uint64_t at = chunk * ring->shape.chunk_bytes;
    if (at >= ring->transfer->bytes)
        return BW_OK;
    bw_command command = part_at(ring, at, ring->shape.chunk_bytes);
    command.stamps.end = ring->places[chunk % PLACES].moved;
    pthread_mutex_lock(&ring->queue_lock);
    bw_status status = api->copy(ring->flow->state.queue, &command, error);
    if (status == BW_OK)
        status = api->flush(ring->flow->state.queue, error);
    pthread_mutex_unlock(&ring->queue_lock);
    return status;
}

/* Returns the bytes copied. A transfer has the same offset on the host as on the GPU. */
static uint64_t copy_grain(const bw_staging_ring *ring, uint64_t at) {
    const bw_flow_state *state = &ring->flow->state;
    bw_command grain = part_at(ring, at, BW_STAGING_GRAIN_BYTES);
    char *to = (uploads(ring) ? ring->pinned.pointer : state->dst->pointer) + grain.src_offset;
    const char *from =
        (uploads(ring) ? state->src->pointer : ring->pinned.pointer) + grain.dst_offset;
    if (ring->shape.cached)
        memcpy(to, from, grain.bytes);
    else
        bw_stream_copy(to, from, grain.bytes);
    return grain.bytes;
}

/* False if another thread has failed, so that the count may never come. */
static bool await_count(const bw_staging_ring *ring, const _Atomic uint64_t *count,
                        uint64_t wanted) {
    while (*count < wanted && ring->status == BW_OK)
        sched_yield();
    return ring->status == BW_OK;
}

/* Whoever takes a chunk's first grain waits for the link to be done with its place, and whoever
 * ends its last hands the place back. */
static bw_status pump(bw_staging_ring *ring, bw_error *error) {
    uint64_t chunk_bytes = ring->shape.chunk_bytes, total = ring->transfer->bytes, at;
    while ((at = atomic_fetch_add(&ring->claimed_bytes, BW_STAGING_GRAIN_BYTES)) < total) {
        uint64_t chunk = at / chunk_bytes, lap = chunk / PLACES;
        place *here = &ring->places[chunk % PLACES];
        if (at % chunk_bytes == 0 && await_count(ring, &here->closed, lap)) {
            if (lap > 0 || !uploads(ring))
                BW_TRY(bw_mark_wait(ring->flow->spec.mover, here->moved, error));
            here->copied_bytes = 0;
            here->opened++;
        }
        if (!await_count(ring, &here->opened, lap + 1))
            break;
        uint64_t grain_bytes = copy_grain(ring, at);
        uint64_t copied_bytes = atomic_fetch_add(&here->copied_bytes, grain_bytes) + grain_bytes;
        if (copied_bytes == BW_MIN(chunk_bytes, total - chunk * chunk_bytes)) {
            BW_TRY(send_chunk(ring, uploads(ring) ? chunk : chunk + PLACES, error));
            here->closed++;
        }
    }
    return BW_OK;
}

static void work(void *argument, size_t member) {
    bw_staging_ring *ring = argument;
    bw_error error;
    bw_status status = member < ring->shape.threads ? pump(ring, &error) : BW_OK, none = BW_OK;
    if (status != BW_OK && atomic_compare_exchange_strong(&ring->status, &none, status))
        ring->error = error;
}

bw_status bw_staging_move(bw_staging_ring *ring, bw_staging_shape shape, const bw_command *transfer,
                          bw_error *error) {
    ring->shape = shape;
    ring->transfer = transfer;
    ring->claimed_bytes = 0;
    for (uint64_t i = 0; i < PLACES; i++) {
        ring->places[i].opened = ring->places[i].closed = 0;
        if (!uploads(ring))
            BW_TRY(send_chunk(ring, i, error));
    }
    bw_pool_run(ring->pool, work, ring);
    if (ring->status != BW_OK)
        return BW_FAIL(error, ring->status, "%s", ring->error.message);
    return ring->flow->spec.mover->api->wait(ring->flow->state.queue, error);
}

bw_status bw_staging_open(const bw_flow *flow, bw_staging_shape most, bw_staging_ring **out,
                          bw_error *error) {
    bw_open_device *opened = flow->spec.mover;
    bw_staging_ring *ring = *out = bw_alloc(&opened->process->scratch, 1, sizeof *ring);
    *ring = (bw_staging_ring){.flow = flow,
                              .pinned = {.kind = BW_MEM_PINNED, .bytes = PLACES * most.chunk_bytes},
                              .queue_lock = PTHREAD_MUTEX_INITIALIZER};
    BW_TRY(bw_allocation_allocate(opened, &ring->pinned, error));
    for (size_t i = 0; i < PLACES; i++)
        BW_TRY(opened->api->mark_create(opened->context, &ring->places[i].moved, error));
    return bw_pool_start(most.threads, &ring->pool, error);
}

void bw_staging_close(bw_staging_ring *ring) {
    if (!ring)
        return;
    bw_pool_stop(ring->pool);
    for (size_t i = 0; i < PLACES; i++)
        bw_stamps_destroy(ring->flow->spec.mover, &(bw_stamps){.end = ring->places[i].moved});
    bw_allocation_release(&ring->pinned);
}
