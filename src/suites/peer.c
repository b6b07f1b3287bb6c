/* The peer test: transfers from GPU to GPU, directly where the driver allows it. */
#include "suites/peer.h"

#include "link/topology.h"
#include "sampling/evidence.h"
#include "sampling/sampler.h"
#include "suites/suites.h"

/* One kind of row. Pairs have a sender and a receiver; a fan has a hub and all the other GPUs. */
typedef struct {
    const char *shape; /* a value of --peer */
    const char *variant;
    enum { PAIR, FAN_OUT, FAN_IN } form;
    bool pulls;
} pattern;

static const pattern patterns[] = {
    {"pairs", NULL, PAIR, false},
    {"pairs", BW_VARIANT_PULL, PAIR, true},
    {"one-to-all", BW_VARIANT_PUSH_OUT, FAN_OUT, false},
    {"one-to-all", BW_VARIANT_PULL_OUT, FAN_OUT, true},
    {"all-to-one", BW_VARIANT_PUSH_IN, FAN_IN, false},
    {"all-to-one", BW_VARIANT_PULL_IN, FAN_IN, true},
    {"latency", BW_VARIANT_CHASE, PAIR, true},
};

/* Without NVSwitch, a GPU may have only so many peers at a time. */
enum { MOST_PEERS = 8 };

/* Peer access, which is given up after the row. */
typedef struct {
    bw_open_device *from, *to;
} grant;

typedef struct {
    bw_process *process;
    const bw_job *job;
    const pattern *pattern;
    BW_LIST(grant) grants;
    BW_LIST(bw_flow) flows;
} exchange;

static bw_status enable(exchange *e, bw_open_device *from, bw_open_device *to, bw_error *error) {
    if (from->device->info.group != to->device->info.group)
        return BW_FAIL(error, BW_UNSUPPORTED,
                       "the two GPUs share no buffers, through this backend and their drivers");
    BW_TRY(bw_device_supports(from->device, BW_OP_PEER, error));
    BW_TRY(from->api->enable_peer(from->context, to->context, error));
    BW_PUSH(&e->process->scratch, e->grants, ((grant){from, to}));
    return BW_OK;
}

static bw_status enable_both(exchange *e, bw_open_device *a, bw_open_device *b, bw_error *error) {
    BW_TRY(enable(e, a, b, error));
    return enable(e, b, a, error);
}

static void add_flow(exchange *e, bw_open_device *sender, bw_open_device *receiver, bool direct) {
    bw_flow flow = bw_job_flow(e->job, e->pattern->pulls ? receiver : sender, BW_D2D);
    flow.spec.source.device = sender;
    flow.spec.destination.device = receiver;
    flow.spec.method = direct ? e->job->method : &bw_through_host_method;
    BW_PUSH(&e->process->scratch, e->flows, flow);
}

/* Many CPUs pass traffic between their slots more slowly than it goes through the memory. */
static bw_status try_relay(exchange *e, bw_open_device *a, bw_open_device *b, bw_result *row,
                           bw_error *error) {
    bw_result through_host = e->job->row;
    add_flow(e, a, b, false);
    bw_status status = bw_measure(&e->flows.items[e->flows.count - 1], 1, &through_host, error);
    if (status == BW_OK && !through_host.verified)
        *row = through_host; /* corrupted data matter more than a bandwidth */
    else if (status == BW_OK && bw_usable(&through_host))
        row->relay_gb_per_s = through_host.gb_per_s;
    return status == BW_UNSUPPORTED || status == BW_NO_MEMORY ? BW_OK : status;
}

#define NO_DIRECT_PATH "it needs two GPUs with peer access"

static bw_status skip_for_lack_of_path(bw_result *row, bw_error *error) {
    row->no_direct_path = true;
    return BW_FAIL(error, BW_UNSUPPORTED, NO_DIRECT_PATH);
}

static bw_status measure_pair(exchange *e, bw_result *row, bw_error *error) {
    bw_open_device *a = &e->process->open[e->job->first], *b = &e->process->open[e->job->second];
    bw_status status = enable_both(e, a, b, error);
    if (status != BW_OK && status != BW_UNSUPPORTED)
        return status;
    if (status != BW_OK && !e->job->may_use_host)
        return skip_for_lack_of_path(row, error);
    add_flow(e, a, b, status == BW_OK);
    if (row->direction == BW_BIDIR)
        add_flow(e, b, a, status == BW_OK);
    BW_TRY(bw_measure(e->flows.items, e->flows.count, row, error));
    bool comparable = (e->job->may_use_host || bw_is_path_check(row)) && row->direction == BW_D2D;
    return comparable && e->flows.items->state.route == BW_PEER_PCIE && bw_is_low(row)
               ? try_relay(e, a, b, row, error)
               : BW_OK;
}

/* What the hub's links of the kinds in use carry together. */
static double own_limit(const exchange *e, const bw_open_device *hub) {
    double pcie = 0, nvlink = 0;
    BW_EACH (flow, e->flows) {
        if (flow->state.route == BW_PEER_NVLINK)
            nvlink = bw_nvlink_limit(&bw_monitor_of(hub)->condition.nvlinks, NULL);
        else
            pcie = bw_card_limit(bw_row_link(&e->process->scratch, hub));
    }
    return pcie + nvlink;
}

static bw_status measure_fan(exchange *e, bw_result *row, bw_error *error) {
    bw_process *process = e->process;
    bw_open_device *hub = &process->open[e->job->first];
    bool out = e->pattern->form == FAN_OUT;
    for (bw_open_device *other = process->open; other < process->open + process->open_count;
         other++) {
        bw_release_pooled(other, true); /* the hub's buffers are sized for an empty GPU */
        if (other == hub)
            continue;
        bw_status status = enable_both(e, hub, other, error);
        if (status == BW_OK)
            add_flow(e, out ? hub : other, out ? other : hub, true);
        else if (status != BW_UNSUPPORTED)
            return status;
    }
    if (!e->flows.count)
        return skip_for_lack_of_path(row, error);
    if (e->flows.count + 1 < process->open_count)
        bw_add_once(
            process->arena, &process->notes,
            bw_format(
                process->arena,
                "%s reaches only %zu of the other GPUs directly at once, so its totals leave out the rest.",
                hub->device->id, e->flows.count));

    bw_evidence total;
    BW_TRY(bw_sample(e->flows.items, e->flows.count, &total, error));
    if (bw_known(total.limit_gb_per_s)) {
        total.limit_gb_per_s = fmin(total.limit_gb_per_s, own_limit(e, hub));
        total.limit_name = "the GPU's own links";
    }
    bw_add_parts(process->arena, e->flows.items, e->flows.count, row);
    bw_judge(process->arena, row, &total);
    return BW_OK;
}

static bw_status run(bw_process *process, const bw_job *job, bw_result *row, bw_error *error) {
    exchange e = {.process = process, .job = job, .pattern = &patterns[job->detail]};
    bw_status status = (e.pattern->form == PAIR ? measure_pair : measure_fan)(&e, row, error);
    if (bw_is_path_check(row) && process->open_count <= MOST_PEERS + 1)
        return status; /* the way back needs the same access, which takes long to grant */
    BW_EACH (g, e.grants) {
        bw_error why;
        if (g->from->api->disable_peer)
            bw_note_cleanup(
                g->from, g->from->api->disable_peer(g->from->context, g->to->context, &why), &why);
    }
    return status;
}

static bw_job copy_job(const bw_request *options, const bw_devices *devices) {
    bw_job job = bw_new_job(options, BW_TEST_PEER, devices);
    job.row.memory = BW_DEVICE_MEMORY;
    job.row.access = BW_ACCESS_DIRECT;
    job.row.direction = BW_D2D;
    job.run = run;
    return job;
}

bw_job bw_pair_job(const bw_request *options, const bw_devices *devices, size_t from, size_t to) {
    bw_job job = copy_job(options, devices);
    job.first = from;
    job.second = to;
    job.row.device = devices->items[from]->id;
    job.row.peer = devices->items[to]->id;
    return job;
}

static void plan_job(bw_plan *plan, bw_job job, const pattern *p) {
    uint64_t usual = bw_default_bytes(plan->room, job.devices.items[job.first]);
    /* A hub holds a buffer for each of the others. */
    while (p->form != PAIR && usual > 1 &&
           usual * job.devices.count > job.devices.items[job.first]->info.memory_bytes / 2)
        usual /= 2;
    job.row.device = job.devices.items[job.first]->id;
    job.row.bytes = sizeof(uint32_t);
    if (job.method == &bw_chase_method)
        bw_plan_add(plan, job);
    else
        bw_plan_sizes(plan, job, usual);
}

static void plan_pairs(bw_plan *plan, bw_job job, const pattern *p) {
    bw_word_set directions = plan->options->directions & (BW_BIT(BW_D2D) | BW_BIT(BW_BIDIR));
    bw_device **devices = job.devices.items;
    for (job.second = 0; job.second < job.devices.count; job.second++) {
        if (job.first == job.second)
            continue;
        job.row.peer = devices[job.second]->id;
        job.skip = devices[job.first]->info.group == devices[job.second]->info.group
                       ? NULL
                       : "the two GPUs have different drivers";
        job.row.direction = BW_D2D;
        if (bw_chosen(directions, BW_D2D, true) || job.method == &bw_chase_method)
            plan_job(plan, job, p);
        job.row.direction = BW_BIDIR;
        if (bw_chosen(directions, BW_BIDIR, true) && job.first < job.second &&
            job.method != &bw_chase_method)
            plan_job(plan, job, p);
    }
}

static void plan_pattern(bw_plan *plan, const bw_devices *devices, const pattern *p,
                         const bw_method *method) {
    bw_job job = copy_job(plan->options, devices);
    job.row.access = method == &bw_copy_method ? BW_ACCESS_DIRECT : BW_ACCESS_MAPPED;
    job.row.variant = p->variant;
    job.method = method;
    job.detail = (int)(p - patterns);
    job.may_use_host =
        !p->variant && method == &bw_copy_method && !plan->options->direct_peers_only;
    if (devices->count == 1) {
        job.row.no_direct_path = true;
        job.skip = NO_DIRECT_PATH ", and one is selected";
        bw_plan_add(plan, job);
        return;
    }
    for (job.first = 0; job.first < devices->count; job.first++)
        (p->form == PAIR ? plan_pairs : plan_job)(plan, job, p);
}

static void plan_rows(bw_plan *plan, const bw_devices *devices) {
    const bw_request *options = plan->options;
    const bw_texts *asked = &options->peer;
    bool all = bw_contains(asked, "all"), any_shape = all;
    bool pull = all || bw_contains(asked, "pull"),
         push = all || bw_contains(asked, "push") || !pull;
    bool by_kernel = bw_chosen(options->accesses, BW_ACCESS_MAPPED, all);
    bool by_copy = bw_chosen(options->accesses, BW_ACCESS_DIRECT, true) || !by_kernel;
    for (const pattern *p = patterns; p < patterns + BW_COUNT(patterns); p++)
        any_shape |= bw_contains(asked, p->shape);
    for (const pattern *p = patterns; p < patterns + BW_COUNT(patterns); p++) {
        if (!all && !(any_shape ? bw_contains(asked, p->shape) : bw_is(p->shape, "pairs")))
            continue;
        if (bw_is(p->variant, BW_VARIANT_CHASE)) {
            plan_pattern(plan, devices, p, &bw_chase_method);
        } else if (p->pulls ? pull : push) {
            if (by_copy)
                plan_pattern(plan, devices, p, &bw_copy_method);
            if (by_kernel)
                plan_pattern(plan, devices, p, &bw_kernel_method);
        }
    }
}

const bw_suite bw_peer_suite = {.scope = BW_ONE_BACKEND, .plan = plan_rows};
