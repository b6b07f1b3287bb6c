/* The CPU writes or reads the GPU's own memory, through the BAR. */
#include "methods/methods.h"
#include "methods/stream_copy.h"

enum { USUAL_THREADS = 8, PIECE_BYTES = 256 * 1024 };

typedef struct {
    bw_thread_pool *pool;
    char *to;
    const char *from;
    uint64_t bytes;
    _Atomic uint64_t claimed_bytes;
    bool writes;
} bar_copy;

static bw_allocation *window_of(bw_flow *flow) {
    return bw_flow_direction(flow) == BW_H2D ? &flow->state.own_dst : &flow->state.own_src;
}

static bw_status prepare(bw_flow *flow, bw_error *error) {
    bw_open_device *opened = flow->spec.mover;
    bw_flow_state *state = &flow->state;
    bw_allocation *window = window_of(flow);
    bar_copy *copy = flow->method_data = bw_alloc(&opened->process->scratch, 1, sizeof *copy);
    *(bw_flow_direction(flow) == BW_H2D ? &state->dst : &state->src) = window;
    *window = (bw_allocation){.kind = BW_MEM_BAR,
                              .bytes = BW_MAX(state->stride, bw_least_card_bytes(opened))};
    state->threads_used = flow->spec.threads ? flow->spec.threads
                                             : BW_MIN(BW_MIN(opened->cpus, USUAL_THREADS),
                                                      (flow->spec.bytes - 1) / PIECE_BYTES + 1);
    BW_TRY(bw_allocation_allocate(opened, window, error));
    BW_TRY(bw_flow_reserve(flow, error));
    return bw_pool_start(state->threads_used, &copy->pool, error);
}

/* Writes are posted, and a read cannot pass them on the link, so its answer shows that they have
 * arrived. */
static void copy_pieces(void *argument, size_t member) {
    bar_copy *copy = argument;
    uint64_t end = 0;
    (void)member;
    for (uint64_t at; (at = atomic_fetch_add(&copy->claimed_bytes, PIECE_BYTES)) < copy->bytes;) {
        end = BW_MIN(at + PIECE_BYTES, copy->bytes);
        (copy->writes ? bw_stream_copy : bw_stream_read)(copy->to + at, copy->from + at, end - at);
    }
    atomic_thread_fence(memory_order_seq_cst);
    if (copy->writes && end)
        (void)((volatile const char *)copy->to)[end - 1];
}

static bw_status move(bw_flow *flow, const bw_command *command, bw_error *error) {
    bar_copy *copy = flow->method_data;
    BW_TRY(bw_allocation_map(window_of(flow), flow->state.stride, BW_MAP_UPDATE, error));
    copy->to = flow->state.dst->pointer;
    copy->from = flow->state.src->pointer;
    copy->bytes = command->bytes;
    copy->claimed_bytes = 0;
    copy->writes = bw_flow_direction(flow) == BW_H2D;
    bw_pool_run(copy->pool, copy_pieces, copy);
    return BW_OK;
}

static void end(bw_flow *flow) {
    const bar_copy *copy = flow->method_data;
    if (copy)
        bw_pool_stop(copy->pool);
}

#define BAR_METHOD(label)                                                                          \
    {                                                                                              \
        .id = (label), .needs = BW_BIT(BW_MEM_BAR), .unbatched = true, .prepare = prepare,         \
        .move = move, .finish = bw_no_wait, .end = end                                             \
    }
const bw_method bw_bar_write_method = BAR_METHOD(BW_CPU_WRITE),
                bw_bar_read_method = BAR_METHOD(BW_CPU_READ);
