/* The staged method. The best shape for its ring differs from host to host, so a trial chooses. */
#include "methods/methods.h"
#include "methods/staging_ring.h"
#include "sampling/evidence.h"
#include "util/statistics.h"

#include <stdlib.h>

enum { MOST_TRIED_THREADS = 32, TRIED_CHUNK_SIZES = 4 };
#define LEAST_CHUNK_BYTES (256 * BW_KIB)
#define MOST_CHUNK_BYTES (16 * BW_MIB)
#define TRIAL_BYTES (256 * BW_MIB)

typedef struct {
    bw_staging_ring *ring;
    bw_staging_shape shape;
} staging;

typedef struct {
    bw_staging_shape shape;
    bw_reals seconds;
    double typical_seconds;
} contender;

typedef BW_LIST(contender) contenders;

/* Through the cache, the ring's size decides whether it stays there. Past it, the size matters
 * little, and one is tried. */
static contenders enter_shapes(const bw_flow *flow, bw_staging_shape most) {
    static const size_t eighths[] = {2, 4, 6, 7, 8};
    bw_arena *scratch = &flow->spec.mover->process->scratch;
    bool up = bw_flow_direction(flow) == BW_H2D;
    contenders field = {0};
    for (size_t i = 0, previous = 0; i < BW_COUNT(eighths); i++) {
        size_t threads = flow->spec.threads ? most.threads : most.threads * eighths[i] / 8;
        if (threads == previous)
            continue;
        previous = threads;
        for (int halvings = 0;
             halvings < TRIED_CHUNK_SIZES && most.chunk_bytes >> halvings >= LEAST_CHUNK_BYTES;
             halvings++)
            BW_PUSH(scratch, field,
                    ((contender){.shape = {threads, most.chunk_bytes >> halvings, up}}));
        if (up)
            BW_PUSH(scratch, field,
                    ((contender){.shape = {threads, BW_MAX(most.chunk_bytes / 4, LEAST_CHUNK_BYTES),
                                           false}}));
    }
    return field;
}

static int by_speed(const void *left, const void *right) {
    double a = ((const contender *)left)->typical_seconds,
           b = ((const contender *)right)->typical_seconds;
    return (a > b) - (a < b);
}

/* Times each contender once more. They are serialized, so that a disturbance falls on all alike. */
static bw_status run_heat(const bw_flow *flow, contenders *field, const bw_command *command,
                          bw_error *error) {
    const staging *s = flow->method_data;
    bw_process *process = flow->spec.mover->process;
    BW_EACH (tried, *field) {
        if (*process->stop)
            return BW_FAIL(error, BW_STOPPED, "interrupted");
        double began = bw_now();
        BW_TRY(bw_staging_move(s->ring, tried->shape, command, error));
        BW_PUSH(&process->scratch, tried->seconds, bw_now() - began);
        bw_count_traffic(flow, command->bytes);
        tried->typical_seconds = bw_median(&tried->seconds);
    }
    return BW_OK;
}

/* After each round the slower half leave, and the next has one more heat. So the close decisions
 * rest on the most runs. */
static bw_status choose_shape(const bw_flow *flow, bw_staging_shape most, bw_error *error) {
    staging *s = flow->method_data;
    bw_command command = {.dst = flow->state.dst->buffer,
                          .src = flow->state.src->buffer,
                          .bytes = BW_MIN(flow->spec.bytes, TRIAL_BYTES)};
    contenders field = enter_shapes(flow, most);
    BW_TRY(bw_staging_move(s->ring, most, &command, error)); /* first use costs more */
    for (int heats = 1; field.count > 1; heats++) {
        for (int heat = 0; heat < heats; heat++)
            BW_TRY(run_heat(flow, &field, &command, error));
        qsort(field.items, field.count, sizeof *field.items, by_speed);
        field.count = (field.count + 1) / 2;
    }
    s->shape = field.items->shape;
    return BW_OK;
}

static bw_staging_shape largest_shape(const bw_flow *flow) {
    uint64_t cpus = BW_MAX(flow->spec.mover->cpus / flow->state.flows_at_once, 1),
             worthwhile = (flow->spec.bytes + LEAST_CHUNK_BYTES - 1) / LEAST_CHUNK_BYTES;
    bw_staging_shape most = {.threads = flow->spec.threads, .chunk_bytes = MOST_CHUNK_BYTES};
    if (!most.threads)
        most.threads = BW_MIN(BW_MIN(cpus, MOST_TRIED_THREADS), worthwhile);
    while (most.chunk_bytes > LEAST_CHUNK_BYTES && most.chunk_bytes > flow->spec.bytes / 8)
        most.chunk_bytes /= 2;
    return most;
}

static bw_status prepare_staged(bw_flow *flow, bw_error *error) {
    staging *s = flow->method_data = bw_alloc(&flow->spec.mover->process->scratch, 1, sizeof *s);
    bw_staging_shape most = largest_shape(flow);
    BW_TRY(bw_flow_reserve(flow, error));
    BW_TRY(bw_staging_open(flow, most, &s->ring, error));
    BW_TRY(choose_shape(flow, most, error));
    flow->state.threads_used = s->shape.threads;
    flow->state.chunk_bytes = s->shape.chunk_bytes;
    return BW_OK;
}

static bw_status move_staged(bw_flow *flow, const bw_command *command, bw_error *error) {
    const staging *s = flow->method_data;
    return bw_staging_move(s->ring, s->shape, command, error);
}

static void end_staged(bw_flow *flow) {
    const staging *s = flow->method_data;
    if (s)
        bw_staging_close(s->ring);
}

const bw_method bw_staged_method = {.id = BW_BY_STAGING,
                                    .needs = BW_BIT(BW_MEM_PINNED),
                                    .prepare = prepare_staged,
                                    .move = move_staged,
                                    .end = end_staged};
