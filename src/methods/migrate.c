/* The methods in which one buffer's pages change sides: prefetch, fault and svm. Before every
 * transfer the source side writes a fresh pattern, which also brings the pages back to it. */
#include "methods/methods.h"

#include "util/system.h"

static bw_side source_side(const bw_leg *leg) {
    return leg->direction == BW_H2D ? BW_ON_HOST : BW_ON_DEVICE;
}

/* With `consumed`, an upload ends in a device buffer; otherwise the data stays in its block. */
static bw_status prepare_pages(bw_leg *leg, bool consumed, bw_error *error) {
    bw_rig *rig = leg->rig;
    leg->fresh = leg->blocking = true;
    leg->host_clock |= consumed && leg->direction == BW_D2H;
    leg->src = leg->dst = &rig->on_host[leg->lane];
    if (consumed && leg->direction == BW_H2D) {
        leg->dst = &rig->on_device[leg->lane];
        BW_TRY(bw_rig_reserve(rig, leg->dst, BW_MEM_DEVICE, leg->stride, error));
    }
    if (leg->kind != BW_MEM_PAGEABLE)
        return bw_rig_reserve(rig, leg->src, leg->kind, leg->stride, error);
    bw_block_release(leg->src);
    *leg->src = (bw_block){.kind = leg->kind, .bytes = leg->stride, .migrates = true};
    return bw_block_allocate(rig, leg->src, error);
}

/* Pageable memory that has been on the device is no longer typical. */
static void end_pages(bw_leg *leg) {
    if (leg->kind == BW_MEM_PAGEABLE)
        bw_block_release(&leg->rig->on_host[leg->lane]);
}

static bw_status arm_pages(bw_leg *leg, bw_error *error) {
    if (leg->dst != leg->src)
        BW_TRY(bw_fill(leg->dst, leg->stride, leg->seed, BW_POISON, error));
    return bw_fill_on(source_side(leg), leg->src, leg->stride, leg->seed, 0, error);
}

static bw_status check_pages(bw_leg *leg, int64_t *bad, bw_error *error) {
    bw_pattern pattern = bw_leg_pattern(leg);
    if (leg->dst == leg->src)
        pattern.bytes = pattern.stride;
    BW_TRY(bw_block_unmap(leg->src, error));
    return bw_check_on(source_side(leg) == BW_ON_HOST ? BW_ON_DEVICE : BW_ON_HOST, leg->dst,
                       leg->stride, &pattern, bad, error);
}

static void credit_whole_pages(bw_leg *leg) {
    leg->bytes = leg->stride = bw_round_up(leg->bytes, bw_page_bytes());
}

static bw_status prepare_prefetch(bw_leg *leg, bw_error *error) {
    if (bw_rig_monitor(leg->rig)->attachment == BW_ATTACH_SHARED)
        return BW_FAIL(error, BW_UNSUPPORTED,
                       "the device uses the host's memory, so no page moves");
    credit_whole_pages(leg);
    return prepare_pages(leg, false, error);
}

/* Where pages move on demand, unmapping costs nothing and stays outside the timed span. */
static bw_status arm_unmapped(bw_leg *leg, bw_error *error) {
    BW_TRY(arm_pages(leg, error));
    return bw_block_unmap(leg->src, error);
}

static bw_status move_by_prefetch(bw_leg *leg, const bw_command *command, bw_error *error) {
    return leg->rig->api->migrate(leg->queue, command, leg->direction == BW_H2D, error);
}

const bw_method bw_prefetch_method = {.id = BW_BY_PREFETCH,
                                      .needs = BW_BIT(BW_OP_KERNELS) | BW_BIT(BW_OP_MIGRATE),
                                      .unbatched = true,
                                      .prepare = prepare_prefetch,
                                      .arm = arm_unmapped,
                                      .move = move_by_prefetch,
                                      .check = check_pages};

static bw_status prepare_fault(bw_leg *leg, bw_error *error) {
    credit_whole_pages(leg);
    return prepare_pages(leg, true, error);
}

static bw_status arm_fault(bw_leg *leg, bw_error *error) {
    BW_TRY(arm_unmapped(leg, error));
    return leg->direction == BW_D2H ? bw_block_map(leg->src, leg->stride, BW_MAP_READ, error)
                                    : BW_OK;
}

static bw_status move_by_fault(bw_leg *leg, const bw_command *command, bw_error *error) {
    if (leg->direction == BW_H2D)
        return bw_move_by_kernel(leg, command, error);
    /* Over a coherent link a read may fetch one cache line and leave the page where it is. */
    if (bw_rig_monitor(leg->rig)->attachment == BW_ATTACH_PCIE)
        bw_read_every(leg->src->pointer, leg->bytes, bw_page_bytes());
    else
        bw_read_all(leg->src->pointer, leg->bytes);
    return BW_OK;
}

const bw_method bw_fault_method = {.id = BW_BY_FAULT,
                                   .needs = BW_BIT(BW_OP_KERNELS) | BW_BIT(BW_OP_MIGRATE),
                                   .unbatched = true,
                                   .prepare = prepare_fault,
                                   .arm = arm_fault,
                                   .move = move_by_fault,
                                   .check = check_pages,
                                   .end = end_pages};

static bw_status prepare_svm(bw_leg *leg, bw_error *error) {
    leg->host_clock = true;
    return prepare_pages(leg, true, error);
}

/* A migrate call alone may do nothing, so the receiving side consumes the data. */
static bw_status move_by_svm(bw_leg *leg, const bw_command *command, bw_error *error) {
    const bw_backend *api = leg->rig->api;
    void *pointer = leg->src->pointer;
    if (leg->direction == BW_H2D) {
        leg->src->pointer = NULL;
        BW_TRY(api->unmap(leg->queue, command->src, pointer, error));
        return bw_move_by_kernel(leg, command, error);
    }
    BW_TRY(api->map(leg->queue, command->src, 0, leg->bytes, BW_MAP_READ, &pointer, error));
    leg->src->pointer = pointer;
    bw_read_all(pointer, leg->bytes);
    return BW_OK;
}

const bw_method bw_svm_method = {.id = BW_BY_SVM,
                                 .needs = BW_BIT(BW_OP_KERNELS),
                                 .unbatched = true,
                                 .prepare = prepare_svm,
                                 .arm = arm_pages,
                                 .move = move_by_svm,
                                 .check = check_pages};
