/* A copy between GPUs that have no direct path, through pinned host memory. */
#include "methods/methods.h"
#include "util/system.h"

#define CHUNK_BYTES (4 * BW_MIB)

static bw_status prepare_relay(bw_flow *flow, bw_error *error) {
    flow->spec.host_clock = true; /* no one clock covers both GPUs */
    BW_TRY(bw_flow_reserve(flow, error));
    return bw_reserve_pooled(flow->spec.mover, &flow->spec.mover->on_host[0], BW_MEM_PINNED,
                             bw_flow_span(flow), error);
}

/* The receiver uploads each chunk as soon as the sender has downloaded it. */
static bw_status relay(bw_flow *flow, const bw_command *command, bw_error *error) {
    const bw_backend *api = flow->spec.mover->api;
    bw_queue *receiving = flow->spec.destination.device->queues[1];
    bw_mark *landed = flow->spec.mover->stamps[0].end;
    for (uint64_t done = 0; done < command->bytes; done += CHUNK_BYTES) {
        bw_command down = *command;
        down.src_offset = down.dst_offset = command->src_offset + done;
        down.bytes = BW_MIN(CHUNK_BYTES, command->bytes - done);
        bw_command up = down;
        down.dst = up.src = flow->spec.mover->on_host[0].buffer;
        down.stamps.end = landed;
        BW_TRY(api->copy(flow->state.queue, &down, error));
        BW_TRY(api->flush(flow->state.queue, error));
        BW_TRY(api->await(receiving, landed, error));
        BW_TRY(api->copy(receiving, &up, error));
        BW_TRY(api->flush(receiving, error));
    }
    return BW_OK;
}

static bw_status finish_relay(bw_flow *flow, bw_error *error) {
    return flow->spec.mover->api->wait(flow->spec.destination.device->queues[1], error);
}

static void end_relay(bw_flow *flow) {
    bw_queue_drain(flow->spec.destination.device, flow->spec.destination.device->queues[1]);
}

const bw_method bw_through_host_method = {.id = BW_BY_COPY,
                                          .via_host = true,
                                          .prepare = prepare_relay,
                                          .move = relay,
                                          .finish = finish_relay,
                                          .end = end_relay};
