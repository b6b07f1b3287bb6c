/* The pointer chase: the time of one load from the host's memory, or from another GPU's. */
#include "methods/methods.h"

#include <string.h>

enum { NODE_BYTES = 128, NODES = 16384, HOPS = 1024, NODES_IN_PAGE = 32 };
#define LIST_BYTES ((uint64_t)NODES * NODE_BYTES)

/* Page by page, so that address translation is not what is measured, and in a scattered order
 * within each, so that no prefetcher guesses it. */
static uint32_t next_node(uint32_t node) {
    uint32_t within = (node * 5 + 13) % NODES_IN_PAGE;
    return (node - node % NODES_IN_PAGE + (within ? within : NODES_IN_PAGE)) % NODES;
}

/* The method's data counts its samples; each goes on where the last one stopped. */
static uint32_t first_node(const bw_flow *flow) {
    return (uint32_t)(*(const uint64_t *)flow->method_data * HOPS % NODES);
}

static bw_status prepare_chase(bw_flow *flow, bw_error *error) {
    bw_open_device *opened = flow->spec.mover, *owner = flow->spec.source.device;
    bool remote = owner != opened;
    bw_allocation *list = &owner->on_host[0];
    flow->method_data = bw_alloc(&opened->process->scratch, 1, sizeof(uint64_t));
    flow->state.rewrites_source = true;
    flow->state.repeats = HOPS;
    if (!flow->spec.samples)
        flow->spec.samples = (uint64_t)BW_MAX(opened->device->info.compute_units, 32);
    flow->state.src = remote ? &owner->on_device[0] : list;
    flow->state.dst = &opened->answer;
    BW_TRY(bw_reserve_pooled(owner, list, remote ? BW_MEM_PAGEABLE : bw_host_kind(flow), LIST_BYTES,
                             error));
    BW_TRY(bw_allocation_map(list, LIST_BYTES, BW_MAP_OVERWRITE, error));
    for (uint32_t node = 0; node < NODES; node++)
        memcpy(list->pointer + (size_t)node * NODE_BYTES, &(uint32_t){next_node(node)}, 4);
    BW_TRY(bw_allocation_unmap(list, error));
    if (!remote)
        return BW_OK;
    BW_TRY(bw_reserve_pooled(owner, flow->state.src, BW_MEM_DEVICE, LIST_BYTES, error));
    bw_command upload = {.dst = flow->state.src->buffer, .src = list->buffer, .bytes = LIST_BYTES};
    BW_TRY(owner->api->copy(owner->queues[0], &upload, error));
    return owner->api->wait(owner->queues[0], error);
}

static bw_status arm_chase(bw_flow *flow, bw_error *error) {
    ++*(uint64_t *)flow->method_data;
    return bw_exchange_answer(flow->spec.mover, true, (uint32_t[2]){UINT32_MAX, UINT32_MAX}, error);
}

static bw_status chase(bw_flow *flow, const bw_command *command, bw_error *error) {
    bw_command all = *command;
    all.bytes = LIST_BYTES;
    return flow->spec.mover->api->launch(
        flow->state.queue, BW_KERNEL_CHASE, &all,
        (uint64_t[3]){first_node(flow), HOPS, *(uint64_t *)flow->method_data}, error);
}

static bw_status check_chase(bw_flow *flow, int64_t *bad, bw_error *error) {
    uint32_t answer[2] = {0}, node = first_node(flow), sum = 0;
    for (int hop = 0; hop < HOPS; hop++) {
        node = next_node(node);
        sum += node;
    }
    BW_TRY(bw_exchange_answer(flow->spec.mover, false, answer, error));
    *bad = answer[0] == node && answer[1] == sum ? -1 : (int64_t)first_node(flow) * NODE_BYTES;
    return BW_OK;
}

const bw_method bw_chase_method = {.id = BW_BY_KERNEL,
                                   .needs = BW_BIT(BW_OP_KERNELS),
                                   .unbatched = true,
                                   .prepare = prepare_chase,
                                   .arm = arm_chase,
                                   .move = chase,
                                   .check = check_chase};
