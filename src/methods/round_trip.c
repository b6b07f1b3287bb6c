/* The round trip: an endless stream of chunks that cross the link in both directions, with every
 * byte checked. It serves two flows, the upload and then the download.
 *
 * The GPU fills a chunk with a new pattern, sends it to the host, takes it back and checks it.
 * Each sample is one step, which starts every stage on a different chunk. So both directions stay
 * loaded, and the CPU touches none of the data. Without kernels, the host fills and checks. */
#include "device/placement.h"
#include "methods/methods.h"
#include "sampling/evidence.h"
#include "util/system.h"

#include <string.h>

enum { KERNELS, DOWN, UP, QUEUES };
enum {
    STEPS_AHEAD = 3, /* queued at a time, so that a late thread leaves no gap */
    STAGES = 5,
    CHUNKS = STEPS_AHEAD * STAGES,
    ANSWER_BYTES = 8,
    TRIAL_ROUNDS = 3,
    TRIAL_CHUNKS = 4,
};

typedef struct {
    bw_allocation out, back, answer;
    uint64_t seed;
} trip_chunk;

typedef struct {
    bw_stamps stamps[QUEUES];
    bool used[QUEUES];
} trip_step;

typedef struct {
    bool happened;
    int64_t offset;
    bw_corruption bytes;
} mismatch;

typedef struct {
    const bw_flow *upload;
    bw_open_device *opened;
    uint64_t bytes; /* of a chunk; a multiple of 8 */
    bool on_card;   /* kernels fill and check */
    bool by_kernel; /* a kernel also moves the chunks */
    trip_chunk chunks[CHUNKS];
    bw_allocation host;
    bw_queue *queues[QUEUES];
    trip_step steps[STEPS_AHEAD];
    uint64_t step, started_chunks;
    double finished_at, step_seconds;
    mismatch oldest; /* what the check of this step found */
} round_trip;

/* Drivers spin while they wait, so most of a step is slept through. */
#define SLEPT_SHARE 0.7
#define LEAST_SLEEP_SECONDS 100e-6

static uint64_t host_offset(const round_trip *trip, const trip_chunk *chunk, bool second) {
    uint64_t stride = bw_round_up(trip->bytes, 4096), index = (uint64_t)(chunk - trip->chunks);
    return second ? CHUNKS * stride + index * (trip->on_card ? ANSWER_BYTES : stride)
                  : index * stride;
}

static bw_status allocate(round_trip *trip, bw_allocation *allocation, bw_feature kind,
                          uint64_t bytes, bw_error *error) {
    *allocation = (bw_allocation){.kind = kind, .bytes = bytes};
    return bw_allocation_allocate(trip->opened, allocation, error);
}

static bool may_use_kernel(const round_trip *trip) {
    return trip->on_card && trip->upload->spec.may_use_kernel;
}

static bw_status open_trip(round_trip *trip, bw_error *error) {
    bw_open_device *opened = trip->opened;
    bw_status kernels = bw_need_kernels(opened, error);
    if (kernels != BW_UNSUPPORTED)
        BW_TRY(kernels);
    trip->on_card = kernels == BW_OK;
    bw_release_pooled(opened, true);
    for (trip_chunk *chunk = trip->chunks; chunk < trip->chunks + CHUNKS; chunk++) {
        BW_TRY(allocate(trip, &chunk->back, BW_MEM_DEVICE, trip->bytes, error));
        if (!trip->on_card)
            continue;
        BW_TRY(allocate(trip, &chunk->out, BW_MEM_DEVICE, trip->bytes, error));
        BW_TRY(allocate(trip, &chunk->answer, BW_MEM_DEVICE, ANSWER_BYTES, error));
    }
    BW_TRY(allocate(trip, &trip->host, bw_host_kind(trip->upload),
                    host_offset(trip, trip->chunks + CHUNKS, true), error));
    bw_touch(trip->host.pointer, trip->host.bytes);
    trip->host.numa_node = bw_page_node(trip->host.pointer, trip->host.bytes);
    for (int queue = 0; queue < QUEUES; queue++) {
        BW_TRY(opened->api->queue_create(opened->context, &trip->queues[queue], error));
        for (int step = 0; step < STEPS_AHEAD; step++)
            BW_TRY(opened->api->mark_create(opened->context, &trip->steps[step].stamps[queue].end,
                                            error));
    }
    return BW_OK;
}

/* NULL for the download, since the upload does most steps for both. */
static round_trip *own_trip(const bw_flow *flow) {
    return bw_flow_direction(flow) == BW_H2D ? flow->method_data : NULL;
}

static void end(bw_flow *flow) {
    round_trip *trip = own_trip(flow);
    if (!trip)
        return;
    for (int queue = 0; queue < QUEUES; queue++) {
        bw_queue_retire(trip->opened, trip->queues[queue]);
        for (int step = 0; step < STEPS_AHEAD; step++)
            bw_stamps_destroy(trip->opened, &trip->steps[step].stamps[queue]);
    }
    for (trip_chunk *chunk = trip->chunks; chunk < trip->chunks + CHUNKS; chunk++) {
        bw_allocation_release(&chunk->out);
        bw_allocation_release(&chunk->back);
        bw_allocation_release(&chunk->answer);
    }
    bw_allocation_release(&trip->host);
}

/* The chunk that reaches a stage in this step, or NULL. Its stage before has then been waited for.
 */
static trip_chunk *chunk_at(round_trip *trip, uint64_t stage) {
    uint64_t lag = stage * STEPS_AHEAD, number = trip->step - lag;
    return trip->step >= lag && number < trip->started_chunks ? &trip->chunks[number % CHUNKS]
                                                              : NULL;
}

static bw_stamps end_of_step(round_trip *trip, int queue) {
    trip_step *step = &trip->steps[trip->step % STEPS_AHEAD];
    step->used[queue] = true;
    return step->stamps[queue];
}

static bw_command transfer(round_trip *trip, bw_direction direction, const bw_allocation *device,
                           uint64_t offset) {
    bw_count_traffic(trip->upload, device->bytes);
    if (direction == BW_H2D)
        return (bw_command){device->buffer, trip->host.buffer, .src_offset = offset,
                            .bytes = device->bytes};
    return (bw_command){trip->host.buffer, device->buffer, .dst_offset = offset,
                        .bytes = device->bytes};
}

static bw_status copy(round_trip *trip, int queue, const bw_allocation *device, uint64_t offset,
                      bw_error *error) {
    bw_command command = transfer(trip, queue == UP ? BW_H2D : BW_D2H, device, offset);
    command.stamps = end_of_step(trip, queue);
    return trip->opened->api->copy(trip->queues[queue], &command, error);
}

/* Sends one chunk to the host, and takes another back. Either may be NULL. */
static bw_status exchange(round_trip *trip, const trip_chunk *down, const trip_chunk *up,
                          bw_error *error) {
    if (trip->by_kernel && down && up) {
        bw_command pair[] = {transfer(trip, BW_H2D, &up->back, host_offset(trip, up, false)),
                             transfer(trip, BW_D2H, &down->out, host_offset(trip, down, false))};
        pair[1].stamps = end_of_step(trip, UP);
        return trip->opened->api->launch_pair(trip->queues[UP], pair, error);
    }
    if (down)
        BW_TRY(copy(trip, DOWN, &down->out, host_offset(trip, down, false), error));
    return up ? copy(trip, UP, &up->back, host_offset(trip, up, false), error) : BW_OK;
}

static bw_status time_exchanges(round_trip *trip, double *seconds, bw_error *error) {
    double began = bw_now();
    for (size_t i = 0; i < TRIAL_CHUNKS; i++)
        BW_TRY(exchange(trip, &trip->chunks[i], &trip->chunks[TRIAL_CHUNKS + i], error));
    for (int queue = DOWN; queue <= UP; queue++)
        BW_TRY(trip->opened->api->flush(trip->queues[queue], error));
    for (int queue = DOWN; queue <= UP; queue++)
        BW_TRY(trip->opened->api->wait(trip->queues[queue], error));
    *seconds = fmin(*seconds, bw_now() - began);
    return BW_OK;
}

/* Some drivers' copies are serialized, or slow, and would leave the link half idle. */
static bw_status choose_mover(round_trip *trip, bw_error *error) {
    double seconds[2] = {HUGE_VAL, HUGE_VAL};
    for (int i = 0; i < 2 * TRIAL_ROUNDS; i++) {
        trip->by_kernel = i % 2;
        BW_TRY(time_exchanges(trip, &seconds[trip->by_kernel], error));
    }
    trip->by_kernel = seconds[true] < seconds[false];
    return BW_OK;
}

/* The upload opens the trip, and the download joins in. */
static bw_status prepare(bw_flow *flow, bw_error *error) {
    if (!*flow->shared_data)
        *flow->shared_data = bw_alloc(&flow->spec.mover->process->scratch, 1, sizeof(round_trip));
    round_trip *trip = flow->method_data = *flow->shared_data;
    flow->spec.bytes = bw_round_up(flow->spec.bytes, 8);
    flow->spec.host_clock = flow->state.rewrites_source = true;
    flow->state.src = flow->state.dst = &trip->host;
    if (bw_flow_direction(flow) == BW_H2D) {
        *trip = (round_trip){.upload = flow, .opened = flow->spec.mover, .bytes = flow->spec.bytes};
        BW_TRY(open_trip(trip, error));
        if (may_use_kernel(trip))
            BW_TRY(choose_mover(trip, error));
    }
    flow->state.chose_kernel = trip->by_kernel;
    return BW_OK;
}

static bw_status launch(round_trip *trip, bw_kernel kernel, const bw_allocation *dst,
                        const bw_allocation *src, const uint64_t parameters[3], bw_error *error) {
    bw_command command = {.dst = dst->buffer,
                          .src = src->buffer,
                          .bytes = src->bytes,
                          .stamps = end_of_step(trip, KERNELS)};
    return trip->opened->api->launch(trip->queues[KERNELS], kernel, &command, parameters, error);
}

static bw_status issue_for_card(round_trip *trip, bw_error *error) {
    trip_chunk *chunk;
    if ((chunk = chunk_at(trip, 4)))
        BW_TRY(copy(trip, DOWN, &chunk->answer, host_offset(trip, chunk, true), error));
    BW_TRY(exchange(trip, chunk_at(trip, 1), chunk_at(trip, 2), error));
    if ((chunk = chunk_at(trip, 3))) {
        /* The first word of seed 0 is 0, so this writes "no bad page, and no matching words". */
        BW_TRY(launch(trip, BW_KERNEL_FILL, &chunk->answer, &chunk->answer,
                      (uint64_t[3]){0, UINT32_MAX}, error));
        BW_TRY(launch(trip, BW_KERNEL_CHECK, &chunk->answer, &chunk->back,
                      (uint64_t[3]){chunk->seed, trip->bytes, trip->bytes}, error));
    }
    if (!(chunk = chunk_at(trip, 0)))
        return BW_OK;
    chunk->seed = bw_new_seed(trip->opened->process);
    memset(trip->host.pointer + host_offset(trip, chunk, true), 0,
           ANSWER_BYTES); /* or an old answer could stand in */
    return launch(trip, BW_KERNEL_FILL, &chunk->out, &chunk->out, (uint64_t[3]){chunk->seed},
                  error);
}

static bw_status issue_for_host(round_trip *trip, bw_error *error) {
    trip_chunk *chunk;
    if ((chunk = chunk_at(trip, 1)))
        BW_TRY(copy(trip, UP, &chunk->back, host_offset(trip, chunk, false), error));
    if ((chunk = chunk_at(trip, 2)))
        BW_TRY(copy(trip, DOWN, &chunk->back, host_offset(trip, chunk, true), error));
    if (!(chunk = chunk_at(trip, 0)))
        return BW_OK;
    chunk->seed = bw_new_seed(trip->opened->process);
    return bw_fill(&trip->host, (bw_range){host_offset(trip, chunk, false), trip->bytes},
                   chunk->seed, 0, error);
}

/* The destinations need no poison, since every chunk has a pattern of its own. */
static bw_status arm(bw_flow *flow, bw_error *error) {
    round_trip *trip = own_trip(flow);
    (void)error;
    if (trip && !flow->state.ending)
        trip->started_chunks++;
    return BW_OK;
}

static bw_status issue_step(bw_flow *flow, const bw_command *command, bw_error *error) {
    round_trip *trip = own_trip(flow);
    (void)command;
    if (!trip)
        return BW_OK;
    BW_TRY((trip->on_card ? issue_for_card : issue_for_host)(trip, error));
    for (int queue = 0; queue < QUEUES; queue++)
        BW_TRY(trip->opened->api->flush(trip->queues[queue], error));
    trip->step++;
    return BW_OK;
}

static bw_status finish_oldest_step(bw_flow *flow, bw_error *error) {
    round_trip *trip = own_trip(flow);
    if (!trip)
        return BW_OK;
    trip_step *step = &trip->steps[trip->step % STEPS_AHEAD];
    double nap = trip->finished_at + SLEPT_SHARE * trip->step_seconds - bw_now(), unused;
    if (nap > LEAST_SLEEP_SECONDS)
        bw_sleep(nap);
    for (int queue = 0; queue < QUEUES; queue++) {
        bw_mark *end = step->stamps[queue].end;
        bw_status status =
            step->used[queue] ? trip->opened->api->elapsed(end, end, &unused, error) : BW_OK;
        BW_TRY(status == BW_UNSUPPORTED ? trip->opened->api->wait(trip->queues[queue], error)
                                        : status);
        step->used[queue] = false;
    }
    /* It follows a faster pace at once, and a slower one in small steps, so that sleeping never
     * sets the pace. */
    double now = bw_now(), seconds = trip->step > 1 ? now - trip->finished_at : 0;
    if (seconds < trip->step_seconds)
        trip->step_seconds = (trip->step_seconds + seconds) / 2;
    else
        trip->step_seconds = fmin(seconds, 1.05 * trip->step_seconds + LEAST_SLEEP_SECONDS / 10);
    trip->finished_at = now;
    return BW_OK;
}

/* Compares the host's memory with the pattern from `origin` on, bit by bit. */
static void count_wrong_bits(const char *memory, uint64_t origin, uint64_t bytes, uint64_t seed,
                             uint64_t at, mismatch *wrong) {
    uint64_t expected[512];
    for (uint64_t done = 0; done < bytes; done += sizeof expected) {
        uint64_t piece = BW_MIN(sizeof expected, bytes - done), word;
        bw_pattern_fill(expected, origin + at + done, piece, seed, 0);
        for (uint64_t i = 0; i < piece / 8; i++) {
            memcpy(&word, memory + done + i * 8, 8);
            word ^= expected[i];
            if (word && !wrong->bytes.bits) {
                wrong->offset = (int64_t)(at + done + i * 8) + __builtin_ctzll(word) / 8;
                wrong->bytes.difference = word;
            }
            wrong->bytes.bits += word ? __builtin_popcountll(word) : 0;
        }
    }
}

static bw_status examine_on_card(round_trip *trip, const bw_allocation *data, uint64_t origin,
                                 uint64_t seed, mismatch *wrong, bw_error *error) {
    bw_open_device *opened = trip->opened;
    for (uint64_t at = 0; at < trip->bytes; at += opened->scratch.bytes) {
        bw_command piece = {.dst = opened->scratch.buffer,
                            .src = data->buffer,
                            .src_offset = at,
                            .bytes = BW_MIN(opened->scratch.bytes, trip->bytes - at)};
        BW_TRY(opened->api->copy(opened->queues[0], &piece, error));
        BW_TRY(opened->api->wait(opened->queues[0], error));
        count_wrong_bits(opened->scratch.pointer, origin, piece.bytes, seed, at, wrong);
    }
    return BW_OK;
}

/* The chunk still lies at each of its stations, and the first that is wrong tells the direction. */
static bw_status review_for_card(round_trip *trip, trip_chunk *chunk, mismatch *wrong,
                                 bw_error *error) {
    uint32_t answer[2];
    memcpy(answer, trip->host.pointer + host_offset(trip, chunk, true), sizeof answer);
    if (answer[0] == UINT32_MAX && answer[1] == (uint32_t)(trip->bytes / 8))
        return BW_OK;
    wrong->happened = true;
    BW_TRY(bw_confirm_fill(BW_ON_DEVICE, &chunk->out, (bw_range){0, trip->bytes}, chunk->seed, 0,
                           error));
    count_wrong_bits(trip->host.pointer + host_offset(trip, chunk, false), 0, trip->bytes,
                     chunk->seed, 0, wrong);
    wrong->bytes.direction = wrong->bytes.bits ? BW_D2H : BW_H2D;
    if (!wrong->bytes.bits)
        BW_TRY(examine_on_card(trip, &chunk->back, 0, chunk->seed, wrong, error));
    if (!wrong->bytes.bits)
        wrong->bytes.direction = BW_NO_DIRECTION; /* only the answer was wrong */
    return BW_OK;
}

static bw_status review_for_host(round_trip *trip, trip_chunk *chunk, mismatch *wrong,
                                 bw_error *error) {
    bw_range sent = {host_offset(trip, chunk, false), trip->bytes},
             returned = {host_offset(trip, chunk, true), trip->bytes};
    uint64_t seed = bw_shifted_seed(chunk->seed, returned.offset - sent.offset);
    bw_pattern pattern = {
        .seed = seed, .bytes = trip->host.bytes, .stride = trip->host.bytes, .factor = 1};
    mismatch on_card = {0};
    int64_t bad = -1;
    BW_TRY(bw_check(&trip->host, returned, &pattern, &bad, error));
    if (bad < 0)
        return BW_OK;
    wrong->happened = true;
    BW_TRY(bw_confirm_fill(BW_ON_HOST, &trip->host, sent, chunk->seed, 0, error));
    count_wrong_bits(trip->host.pointer + returned.offset, sent.offset, trip->bytes, chunk->seed, 0,
                     wrong);
    BW_TRY(examine_on_card(trip, &chunk->back, sent.offset, chunk->seed, &on_card, error));
    wrong->bytes.direction = !on_card.bytes.bits               ? BW_D2H
                             : on_card.offset == wrong->offset ? BW_H2D
                                                               : BW_NO_DIRECTION;
    return BW_OK;
}

/* Where only the GPU's answer was wrong, the download that brought it is blamed. */
static bw_status check_oldest_chunk(bw_flow *flow, int64_t *bad, bw_error *error) {
    round_trip *trip = flow->method_data;
    trip_chunk *chunk = chunk_at(trip, STAGES);
    bool upload = own_trip(flow);
    if (!chunk)
        return BW_OK;
    if (upload) {
        trip->oldest = (mismatch){0};
        BW_TRY(
            (trip->on_card ? review_for_card : review_for_host)(trip, chunk, &trip->oldest, error));
    }
    flow->state.checked_bytes += trip->bytes;
    flow->state.wrong = trip->oldest.bytes;
    if (trip->oldest.happened && upload == (trip->oldest.bytes.direction == BW_H2D))
        *bad = trip->oldest.offset;
    return BW_OK;
}

const bw_method bw_round_trip_method = {.id = BW_BY_COPY,
                                        .unbatched = true,
                                        .depth = CHUNKS,
                                        .prepare = prepare,
                                        .arm = arm,
                                        .move = issue_step,
                                        .finish = finish_oldest_step,
                                        .check = check_oldest_chunk,
                                        .end = end};
