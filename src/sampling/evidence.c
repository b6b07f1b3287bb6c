#include "sampling/evidence.h"

#include "judge/thresholds.h"
#include "link/topology.h"

static size_t loaded_links(const bw_flow *flow, bw_monitor *monitors[2]) {
    const bw_open_device *other = bw_other_card(flow);
    monitors[0] = bw_monitor_of(flow->spec.mover);
    monitors[1] = other ? bw_monitor_of(other) : NULL;
    if (flow->state.route == BW_NO_LINK || flow->state.route == BW_PEER_NVLINK)
        return 0;
    return other ? 2 : 1;
}

void bw_count_traffic(const bw_flow *flow, uint64_t bytes) {
    bw_monitor *monitors[2];
    for (size_t i = loaded_links(flow, monitors); i-- > 0;)
        monitors[i]->moved_bytes += bytes;
    for (size_t i = 0; i < 2 && monitors[i]; i++)
        if (flow->state.route == BW_PEER_NVLINK ||
            (flow->state.route == BW_HOST_LINK && monitors[i]->attachment == BW_ATTACH_NVLINK))
            monitors[i]->job_nvlink_bytes += bytes;
}

void bw_poll_links(const bw_flow *flow) {
    bw_monitor *monitors[2];
    for (size_t i = loaded_links(flow, monitors); i-- > 0;)
        bw_monitor_poll(monitors[i]);
}

bool bw_links_awake(const bw_flow *flow, bool giving_up) {
    bw_monitor *monitors[2];
    bool awake = true;
    for (size_t i = loaded_links(flow, monitors); i-- > 0;) {
        awake &= bw_monitor_awake(monitors[i]);
        monitors[i]->waited |= giving_up;
    }
    return awake;
}

void bw_forget_traffic(const bw_flow *flow) {
    bw_monitor *monitors[2];
    for (size_t i = loaded_links(flow, monitors); i-- > 0;)
        (void)bw_monitor_traffic(monitors[i], 0);
}

/* Of flows that share a link, the first to look takes all of its traffic. */
static void take_traffic(bw_flow *flow) {
    bw_monitor *monitors[2];
    for (size_t i = loaded_links(flow, monitors); i-- > 0;) {
        bw_traffic traffic = bw_monitor_traffic(monitors[i], 0);
        flow->evidence.link_errors += traffic.errors;
        monitors[i]->job_traffic.errors += traffic.errors;
        monitors[i]->job_traffic.bytes += traffic.bytes;
    }
}

/* In a PID namespace this process cannot be recognised, but it is known to be one of them. */
static void count_other_processes(bw_flow *flow) {
    bw_telemetry telemetry = bw_monitor_of(flow->spec.mover)->telemetry;
    bw_evidence *evidence = &flow->evidence;
    if (bw_flow_direction(flow) == BW_NO_DIRECTION)
        return;
    int computing = (int)bw_telemetry_count(telemetry, BW_READ_PROCESSES);
    if (bw_other_card(flow)) {
        int on_other = (int)bw_telemetry_count(bw_monitor_of(bw_other_card(flow))->telemetry,
                                               BW_READ_PROCESSES);
        computing = BW_MAX(computing, on_other);
    }
    evidence->other_processes = BW_MAX(evidence->other_processes, computing - 1);
    int drawing = (int)bw_telemetry_count(telemetry, BW_READ_GRAPHICS_PROCESSES);
    evidence->graphics_processes =
        BW_MAX(drawing - flow->spec.mover->device->card->own_graphics, 0);
}

static const bw_link *detected_link(bw_arena *arena, const bw_open_device *opened) {
    const bw_monitor *monitor = bw_monitor_of(opened);
    bw_link *link = bw_alloc(arena, 1, sizeof *link);
    *link = bw_monitor_link(arena, monitor, &monitor->row);
    return link;
}

const bw_link *bw_row_link(bw_arena *arena, const bw_open_device *opened) {
    const bw_link *given = bw_monitor_of(opened)->override;
    return given ? given : detected_link(arena, opened);
}

/* A path that is NVLink, or may be, is not compared with PCIe. */
static double nvlink_limit(const bw_open_device *from, const bw_open_device *to) {
    return bw_nvlink_limit(&bw_monitor_of(from)->condition.nvlinks,
                           bw_monitor_of(to)->address.text);
}

/* A path that may be NVLink is not compared with PCIe. */
static double limit_between_cards(bw_arena *arena, const bw_flow *flow) {
    const bw_open_device *sender = flow->spec.source.device,
                         *receiver = flow->spec.destination.device;
    const bw_link *from = bw_row_link(arena, sender), *to = bw_row_link(arena, receiver);
    bw_route route = flow->state.route;
    if (route == BW_PEER_NVLINK)
        return fmin(nvlink_limit(sender, receiver), nvlink_limit(receiver, sender));
    if (route == BW_PEER_UNKNOWN && !bw_monitor_of(flow->spec.mover)->override)
        return NAN;
    return route == BW_VIA_HOST ? fmin(from->limit_gb_per_s, to->limit_gb_per_s)
                                : bw_peer_limit(from, to);
}

void bw_update_evidence(bw_arena *arena, bw_flow *flow) {
    bw_evidence *evidence = &flow->evidence;
    const bw_allocation *host =
        bw_flow_direction(flow) == BW_D2H ? flow->state.dst : flow->state.src;
    take_traffic(flow);
    count_other_processes(flow);
    evidence->page_numa_node = bw_kind_is(host->kind, BW_ON_CARD) ? -1 : host->numa_node;
    if (bw_other_card(flow))
        evidence->limit_gb_per_s = limit_between_cards(arena, flow);
    if (flow->state.route != BW_HOST_LINK)
        return;
    evidence->detected_link = detected_link(arena, flow->spec.mover);
    evidence->link = bw_row_link(arena, flow->spec.mover);
    evidence->limit_gb_per_s = evidence->link->limit_gb_per_s;
    evidence->limit_name = bw_link_name(arena, evidence->link);
}

void bw_open_evidence(bw_flow *flow) {
    bw_monitor *monitors[2];
    for (size_t i = loaded_links(flow, monitors); i-- > 0;) {
        bw_monitor_begin_row(monitors[i]);
        /* A reading takes 3 ms, so in a sweep the last row's serves. */
        (void)bw_monitor_traffic(monitors[i], 0.5);
    }
    flow->evidence = bw_no_evidence();
    flow->evidence.transfers = flow->spec.batch * flow->state.repeats;
    flow->evidence.bytes = flow->evidence.transfers * flow->spec.bytes;
    flow->evidence.card_numa_node = flow->spec.mover->device->card->numa_node;
    flow->evidence.platform = &bw_monitor_of(flow->spec.mover)->platform;
    const bw_link *expected = &flow->spec.mover->process->options->expected_link;
    flow->evidence.site = (bw_installation){monitors[0]->chassis,
                                            bw_pcie_state(expected->generation, expected->width)};
    flow->evidence.is_part = flow->state.flows_at_once > 1;
    flow->evidence.launch_seconds = flow->spec.mover->launch_seconds;
    count_other_processes(flow);
    /* Each reading takes a quarter of a millisecond, so tiny samples would never fill a window.
     * Samples that overlap have no span of their own to read round. */
    bool counted = flow->state.route == BW_HOST_LINK && flow->evidence.bytes >= BW_MIB &&
                   !flow->spec.method->depth;
    flow->state.counter = (bw_byte_counter){.monitor = counted ? monitors[0] : NULL,
                                            .to_device = bw_flow_direction(flow) == BW_H2D};
}

static bw_status copy_under_watch(bw_open_device *opened, bw_allocation *pinned,
                                  bw_allocation *device, bw_byte_counter *counter,
                                  bw_error *error) {
    BW_TRY(bw_allocation_allocate(opened, device, error));
    BW_TRY(bw_allocation_allocate(opened, pinned, error));
    bw_command command = {.dst = counter->to_device ? device->buffer : pinned->buffer,
                          .src = counter->to_device ? pinned->buffer : device->buffer,
                          .bytes = device->bytes};
    BW_TRY(bw_fill(device, (bw_range){0, device->bytes}, 0, 0, error));
    for (uint64_t sent = 0; sent < 2 * BW_COUNTER_WINDOW_BYTES; sent += command.bytes) {
        bw_counter_before(counter);
        BW_TRY(opened->api->copy(opened->queues[0], &command, error));
        BW_TRY(opened->api->wait(opened->queues[0], error));
        bw_counter_after(counter, command.bytes);
    }
    return BW_OK;
}

/* Counters that saw too little are believed only if a pinned copy does move them. Where that copy
 * cannot be made, they abstain. */
static bw_status try_counters(bw_flow *flow, bool *trusted, bw_error *error) {
    bw_byte_counter counter = {.monitor = flow->state.counter.monitor,
                               .to_device = flow->state.counter.to_device};
    bw_allocation pinned = {.kind = BW_MEM_PINNED, .bytes = BW_COUNTER_WINDOW_BYTES / 4};
    bw_allocation device = {.kind = BW_MEM_DEVICE, .bytes = pinned.bytes};
    bw_status status = copy_under_watch(flow->spec.mover, &pinned, &device, &counter, error);
    bw_queue_drain(flow->spec.mover, flow->spec.mover->queues[0]);
    bw_allocation_release(&pinned);
    bw_allocation_release(&device);
    *trusted = bw_counter_works(&counter);
    return status == BW_FAILED ? status : BW_OK;
}

/* A GPU's own memory is several times faster than its link. Without timestamps, nothing shows
 * that. */
static bw_status confirm_placement(bw_flow *flow, bw_error *error) {
    const bw_open_device *opened = flow->spec.mover;
    double limit = flow->evidence.limit_gb_per_s, gb_per_s = 0;
    if (!(opened->device->supported & BW_BIT(BW_OP_SLOWEST_FILL)) ||
        flow->state.route != BW_HOST_LINK || !bw_known(limit))
        return BW_OK;
    BW_TRY(
        opened->api->slowest_fill(opened->queues[0], &opened->stamps[0], limit, &gb_per_s, error));
    flow->evidence.off_card_gb_per_s = gb_per_s > limit ? 0 : gb_per_s;
    return BW_OK;
}

bw_status bw_close_evidence(bw_flow *flow, bw_error *error) {
    bw_evidence *evidence = &flow->evidence;
    bw_monitor *monitor = bw_monitor_of(flow->spec.mover);
    bw_update_evidence(&flow->spec.mover->process->scratch, flow);
    evidence->link_bytes_ratio = bw_counter_ratio(&flow->state.counter);
    bool *trusted = &monitor->counters_trusted[flow->state.counter.to_device];
    if (flow->spec.method->dma && bw_host_kind(flow) == BW_MEM_PINNED)
        *trusted |= bw_counter_works(&flow->state.counter);
    else if (flow->state.counter.missed && !*trusted)
        BW_TRY(try_counters(flow, trusted, error));
    evidence->not_on_link = flow->state.counter.missed && *trusted;
    return confirm_placement(flow, error);
}
