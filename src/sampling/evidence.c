#include "sampling/evidence.h"

static size_t loaded_links(const bw_leg *leg, bw_monitor *monitors[2]) {
    monitors[0] = bw_rig_monitor(leg->rig);
    if (!leg->peer)
        return bw_leg_crosses(leg);
    monitors[1] = bw_rig_monitor(leg->peer);
    return leg->off_link ? 0 : 2;
}

void bw_poll_links(const bw_leg *leg) {
    bw_monitor *monitors[2];
    for (size_t i = loaded_links(leg, monitors); i-- > 0;)
        bw_monitor_poll(monitors[i]);
}

bool bw_links_awake(const bw_leg *leg, bool giving_up) {
    bw_monitor *monitors[2];
    bool awake = true;
    for (size_t i = loaded_links(leg, monitors); i-- > 0;) {
        awake &= bw_monitor_awake(monitors[i]);
        monitors[i]->waited |= giving_up;
    }
    return awake;
}

static uint64_t link_errors(const bw_leg *leg) {
    bw_monitor *monitors[2];
    uint64_t count = 0;
    for (size_t i = loaded_links(leg, monitors); i-- > 0;)
        count += bw_monitor_errors(monitors[i]);
    return count;
}

const bw_link *bw_row_link(const bw_rig *rig) {
    bw_link *link = bw_alloc(&rig->bench->scratch, 1, sizeof *link);
    *link = bw_monitor_link(&rig->bench->scratch, bw_rig_monitor(rig), &bw_rig_monitor(rig)->row);
    return link;
}

void bw_open_evidence(bw_leg *leg) {
    bw_monitor *monitors[2];
    for (size_t i = loaded_links(leg, monitors); i-- > 0;)
        bw_monitor_begin_row(monitors[i]);
    leg->evidence = bw_no_evidence();
    leg->evidence.transfers = leg->batch * leg->repeats;
    leg->evidence.bytes = leg->evidence.transfers * leg->bytes;
    leg->evidence.launch_seconds = leg->rig->launch_seconds;
    leg->evidence.contended = leg->abreast > 1;
    leg->evidence.link_errors = link_errors(leg);
    leg->witness = (bw_witness){.monitor = bw_leg_crosses(leg) ? monitors[0] : NULL,
                                .to_device = leg->direction == BW_H2D};
}

/* Counters that lag behind come right on average, but not in every window. */
static bool counters_moved(const bw_witness *witness) {
    return bw_witness_ratio(witness) >= 0.9 && !witness->wavered;
}

static bw_status copy_under_watch(bw_rig *rig, bw_block *pinned, bw_block *device,
                                  bw_witness *witness, bw_error *error) {
    BW_TRY(bw_block_allocate(rig, device, error));
    BW_TRY(bw_block_allocate(rig, pinned, error));
    bw_command command = {.dst = witness->to_device ? device->buffer : pinned->buffer,
                          .src = witness->to_device ? pinned->buffer : device->buffer,
                          .bytes = device->bytes};
    BW_TRY(bw_fill(device, device->bytes, 0, 0, error));
    for (uint64_t sent = 0; sent < 2 * BW_WITNESS_BYTES; sent += command.bytes) {
        bw_witness_before(witness);
        BW_TRY(rig->api->copy(rig->queues[0], &command, error));
        BW_TRY(rig->api->wait(rig->queues[0], error));
        bw_witness_after(witness, command.bytes);
    }
    return BW_OK;
}

/* Counters that saw too little are believed only if a pinned copy does move them. Where that copy
 * cannot be made, they abstain. */
static bw_status try_counters(bw_leg *leg, bool *trusted, bw_error *error) {
    bw_witness witness = {.monitor = leg->witness.monitor, .to_device = leg->witness.to_device};
    bw_block pinned = {.kind = BW_MEM_PINNED, .bytes = BW_WITNESS_BYTES / 4};
    bw_block device = {.kind = BW_MEM_DEVICE, .bytes = pinned.bytes};
    bw_status status = copy_under_watch(leg->rig, &pinned, &device, &witness, error);
    bw_queue_drain(leg->rig, leg->rig->queues[0]);
    bw_block_release(&pinned);
    bw_block_release(&device);
    *trusted = counters_moved(&witness);
    return status == BW_FAILED ? status : BW_OK;
}

bw_status bw_close_evidence(bw_leg *leg, bw_error *error) {
    bw_evidence *evidence = &leg->evidence;
    bw_monitor *monitor = bw_rig_monitor(leg->rig);
    const bw_block *host = leg->direction == BW_D2H ? leg->dst : leg->src;
    uint64_t errors = link_errors(leg);
    evidence->link_errors = errors - BW_MIN(errors, evidence->link_errors);
    evidence->page_numa_node = host->kind == BW_MEM_DEVICE ? -1 : host->numa_node;
    evidence->card_numa_node = leg->rig->device->card->numa_node;
    if (leg->direction != BW_NO_DIRECTION)
        evidence->other_processes = bw_nvml_other_processes(monitor->nvml, true);
    if (!bw_leg_crosses(leg))
        return BW_OK;

    evidence->link = bw_row_link(leg->rig);
    evidence->limit_gb_per_s = evidence->link->limit_gb_per_s;
    evidence->limit_name = bw_link_name(&leg->rig->bench->scratch, evidence->link);
    evidence->link_bytes_ratio = bw_witness_ratio(&leg->witness);
    bool *trusted = &monitor->counters_trusted[leg->witness.to_device];
    if (leg->method->dma && leg->kind == BW_MEM_PINNED)
        *trusted |= counters_moved(&leg->witness);
    else if (leg->witness.missed && !*trusted)
        BW_TRY(try_counters(leg, trusted, error));
    evidence->not_on_link = leg->witness.missed && *trusted;
    return BW_OK;
}
