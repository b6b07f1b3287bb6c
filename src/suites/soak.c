/* The soak: every card loaded both ways for a long time, with every byte checked. */
#include "device/placement.h"
#include "judge/soak_log.h"
#include "methods/round_trip.h"
#include "sampling/evidence.h"
#include "suites/suites.h"

/* Large enough for a copy's fixed cost to vanish, and small enough to keep thirty on the card. */
#define CHUNK_BYTES (32 * BW_MIB)

typedef struct {
    bw_process *process;
    bw_monitor *monitor;
    bw_flow flow; /* stands for the trip where evidence is gathered */
    bw_round_trip trip;
    bw_soak_log log;
    double began, ticked;
    uint64_t uploaded_bytes, downloaded_bytes; /* at the last tick */
} soak;

static bw_status step(soak *s, bw_error *error) {
    bw_wrong_chunk wrong;
    BW_TRY(bw_step_round_trip(&s->trip, &wrong, error));
    if (wrong.happened)
        bw_log_wrong_transfer(&s->log,
                              (bw_event){.seconds = s->began > 0 ? bw_now() - s->began : 0,
                                         .direction = wrong.direction,
                                         .offset = wrong.offset,
                                         .wrong_bits = wrong.wrong_bits},
                              wrong.difference);
    return BW_OK;
}

static bw_status run_steps(soak *s, int count, bw_error *error) {
    for (int i = 0; i < count; i++)
        BW_TRY(step(s, error));
    return BW_OK;
}

static void mark_tick(soak *s) {
    s->ticked = s->trip.finished_at;
    s->uploaded_bytes = s->trip.uploaded_bytes;
    s->downloaded_bytes = s->trip.downloaded_bytes;
}

static bw_status warm_up(soak *s, bw_error *error) {
    bw_open_evidence(&s->flow);
    BW_TRY(run_steps(s, BW_TRIP_CHUNKS, error));
    for (double start = bw_now(); bw_now() - start < BW_RETRAIN_SECONDS;) {
        bw_poll_links(&s->flow);
        if (bw_links_awake(&s->flow, false))
            break;
        BW_TRY(run_steps(s, BW_TRIP_CHUNKS, error));
    }
    bw_forget_link_errors(&s->flow);
    BW_TRY(run_steps(s, BW_TRIP_CHUNKS, error));
    mark_tick(s);
    s->began = s->ticked;
    return BW_OK;
}

static void tick(soak *s) {
    bw_monitor *monitor = s->monitor;
    double gigaseconds = 1e9 * (s->trip.finished_at - s->ticked);
    uint64_t celsius = 0;
    bw_pcie now = bw_monitor_glance(monitor);
    bw_update_evidence(&s->flow);
    bw_log_second(
        &s->log,
        (bw_point){
            .seconds = s->trip.finished_at - s->began,
            .h2d_gb_per_s = (double)(s->trip.uploaded_bytes - s->uploaded_bytes) / gigaseconds,
            .d2h_gb_per_s = (double)(s->trip.downloaded_bytes - s->downloaded_bytes) / gigaseconds,
            .generation = bw_pcie_known(now) ? now.generation : -1,
            .width = bw_pcie_known(now) ? now.width : -1,
            .link_errors =
                bw_monitor_counts_errors(monitor) ? (int64_t)s->flow.evidence.link_errors : -1,
            .celsius = bw_telemetry_read(monitor->telemetry, BW_READ_CELSIUS, &celsius)
                           ? (int64_t)celsius
                           : -1});
    mark_tick(s);
}

static void judge(soak *s, bw_arena *arena, bw_result *row) {
    bw_evidence evidence = s->flow.evidence;
    bw_add_link_evidence(arena, s->flow.spec.opened, &evidence);
    row->checked_bytes = (int64_t)s->trip.checked_bytes;
    row->numa_node = bw_page_node(s->trip.host.pointer, s->trip.host.bytes);
    bw_judge_soak(arena, &s->log, &evidence, row);
}

static bw_status load_link(soak *s, bw_result *row, bw_error *error) {
    BW_TRY(bw_open_round_trip(&s->trip, error));
    BW_TRY(warm_up(s, error));
    while (s->ticked - s->began < s->log.duration_seconds && !*s->process->stop) {
        BW_TRY(step(s, error));
        if (s->trip.finished_at - s->began < floor(s->ticked - s->began) + 1 ||
            s->trip.finished_at - s->ticked < 0.5)
            continue;
        bw_arena scratch = {0};
        bw_result so_far = *row;
        tick(s);
        judge(s, &scratch, &so_far);
        s->process->share_interim(s->process->listener, &so_far);
        bw_arena_free(&scratch);
    }
    bw_wind_down_round_trip(&s->trip);
    BW_TRY(run_steps(s, BW_TRIP_CHUNKS, error));
    if (!s->log.seconds)
        return BW_FAIL(error, BW_STOPPED, "interrupted");
    judge(s, s->process->arena, row);
    return BW_OK;
}

static bw_status run(bw_process *process, const bw_job *job, bw_result *row, bw_error *error) {
    soak *s = bw_alloc(process->arena, 1, sizeof *s);
    s->process = process;
    s->flow = bw_job_flow(process, job, BW_H2D);
    s->flow.spec.batch = s->flow.state.repeats = 1;
    s->monitor = bw_monitor_of(s->flow.spec.opened);
    s->trip.opened = s->flow.spec.opened;
    s->trip.bytes = bw_round_up(s->flow.spec.bytes, 8);
    s->log.arena = process->arena;
    s->log.duration_seconds = process->options->duration_seconds;
    bw_status status = load_link(s, row, error);
    bw_close_round_trip(&s->trip);
    return status;
}

static void plan_rows(bw_plan *plan, const bw_devices *devices) {
    const bw_request *options = plan->options;
    BW_EACH (device, *devices) {
        bw_job job = bw_copy_job(device, BW_MEM_PINNED, BW_BIDIR);
        const bw_job *last = plan->jobs.count ? &plan->jobs.items[plan->jobs.count - 1] : NULL;
        /* Beside other tests, a size is meant for them. */
        bool sized = options->sizes.count && options->tests == BW_BIT(BW_TEST_SOAK);
        job.row.test = BW_TEST_SOAK;
        job.row.bytes =
            (int64_t)(sized ? options->sizes.items[0]
                            : BW_MIN(CHUNK_BYTES, bw_default_bytes(plan->room, *device) / 8));
        job.run = run;
        job.alongside = true;
        if (!last || !last->alongside || last->devices.items[0]->card != (*device)->card)
            bw_plan_add(plan, job);
    }
}

const bw_suite bw_soak_suite = {
    .choice = BW_ONLY_BY_NAME, .scope = BW_WHOLE_MACHINE, .plan = plan_rows};
