#include "sampling/evidence.h"
#include "judge/thresholds.h"

static size_t loaded_links(const bw_flow *flow, bw_monitor *monitors[2]) {
    monitors[0] = bw_monitor_of(flow->spec.opened);
    if (!flow->spec.peer)
        return bw_flow_crosses(flow);
    monitors[1] = bw_monitor_of(flow->spec.peer);
    return flow->spec.off_link ? 0 : 2;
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

static uint64_t new_link_errors(const bw_flow *flow, double most_age_seconds) {
    bw_monitor *monitors[2];
    uint64_t count = 0;
    for (size_t i = loaded_links(flow, monitors); i-- > 0;)
        count += bw_monitor_errors(monitors[i], most_age_seconds);
    return count;
}

void bw_forget_link_errors(const bw_flow *flow) {
    (void)new_link_errors(flow, 0);
}

/* In a PID namespace this process cannot be recognised, but it is known to be one of them. */
static void count_other_processes(bw_flow *flow) {
    uint64_t processes =
        bw_telemetry_count(bw_monitor_of(flow->spec.opened)->telemetry, BW_READ_PROCESSES);
    if (flow->spec.direction != BW_NO_DIRECTION)
        flow->evidence.other_processes = BW_MAX(flow->evidence.other_processes, (int)processes - 1);
}

void bw_add_link_evidence(bw_arena *arena, const bw_open_device *opened, bw_evidence *evidence) {
    const bw_monitor *monitor = bw_monitor_of(opened);
    bw_link *detected = bw_alloc(arena, 1, sizeof *detected);
    *detected = bw_monitor_link(arena, monitor, &monitor->row);
    evidence->detected_link = detected;
    evidence->link = monitor->override ? monitor->override : detected;
    evidence->limit_gb_per_s = evidence->link->limit_gb_per_s;
    evidence->limit_name = bw_link_name(arena, evidence->link);
}

const bw_link *bw_row_link(const bw_open_device *opened) {
    bw_evidence evidence;
    bw_add_link_evidence(&opened->process->scratch, opened, &evidence);
    return evidence.link;
}

void bw_update_evidence(bw_flow *flow) {
    flow->evidence.link_errors += new_link_errors(flow, 0);
    count_other_processes(flow);
}

void bw_open_evidence(bw_flow *flow) {
    bw_monitor *monitors[2];
    for (size_t i = loaded_links(flow, monitors); i-- > 0;)
        bw_monitor_begin_row(monitors[i]);
    flow->evidence = bw_no_evidence();
    flow->evidence.transfers = flow->spec.batch * flow->state.repeats;
    flow->evidence.bytes = flow->evidence.transfers * flow->spec.bytes;
    flow->evidence.card_numa_node = flow->spec.opened->device->card->numa_node;
    flow->evidence.platform = &bw_monitor_of(flow->spec.opened)->platform;
    flow->evidence.is_part = flow->state.flows_at_once > 1;
    flow->evidence.launch_seconds = flow->spec.opened->launch_seconds;

    /* A reading takes 3 ms, so in a sweep the last row's serves. */
    (void)new_link_errors(flow, 0.5);
    count_other_processes(flow);
    /* Each reading takes a quarter of a millisecond, and tiny samples would never fill a window. */
    bool counted = bw_flow_crosses(flow) && flow->evidence.bytes >= BW_MIB;
    flow->state.counter = (bw_byte_counter){.monitor = counted ? monitors[0] : NULL,
                                            .to_device = flow->spec.direction == BW_H2D};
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
    bw_status status = copy_under_watch(flow->spec.opened, &pinned, &device, &counter, error);
    bw_queue_drain(flow->spec.opened, flow->spec.opened->queues[0]);
    bw_allocation_release(&pinned);
    bw_allocation_release(&device);
    *trusted = bw_counter_works(&counter);
    return status == BW_FAILED ? status : BW_OK;
}

bw_status bw_close_evidence(bw_flow *flow, bw_error *error) {
    bw_evidence *evidence = &flow->evidence;
    bw_monitor *monitor = bw_monitor_of(flow->spec.opened);
    const bw_allocation *host = flow->spec.direction == BW_D2H ? flow->state.dst : flow->state.src;
    bw_update_evidence(flow);
    evidence->page_numa_node = host->kind == BW_MEM_DEVICE ? -1 : host->numa_node;

    if (!bw_flow_crosses(flow))
        return BW_OK;

    bw_add_link_evidence(&flow->spec.opened->process->scratch, flow->spec.opened, evidence);
    evidence->link_bytes_ratio = bw_counter_ratio(&flow->state.counter);
    bool *trusted = &monitor->counters_trusted[flow->state.counter.to_device];
    if (flow->spec.method->dma && flow->spec.kind == BW_MEM_PINNED)
        *trusted |= bw_counter_works(&flow->state.counter);
    else if (flow->state.counter.missed && !*trusted)
        BW_TRY(try_counters(flow, trusted, error));
    evidence->not_on_link = flow->state.counter.missed && *trusted;
    return BW_OK;
}
