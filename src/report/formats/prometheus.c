/* The text exposition format, as node_exporter's textfile collector reads it. */
#include "judge/fleet/history.h"
#include "judge/health/checks.h"
#include "report/formats/formats.h"
#include "report/page/page.h"
#include "util/index.h"

#include <inttypes.h>
#include <string.h>

enum {
    HEALTH,
    UNSEEN,
    RATE,
    SECONDS,
    CHECKED,
    WRONG,
    LATEST,
    VERDICT,
    FINDING,
    LIMIT,
    GENERATION,
    WIDTH,
    ERRORS,
    ECC,
    NVLINKS,
    SPARED,
    PATH,
    COMPLETE,
    CHECKS,
    TIME,
    MISSING_HOST,
    UNREADABLE,
    METRICS
};

static const char *const metrics[METRICS][2] = {
    {"health", "1 for the state that a device's GPU is in, and 0 for the others."},
    {"unseen_gpus",
     "GPUs that sysfs shows, that no backend lists, and that are not hidden on purpose."},
    {"bandwidth_bytes_per_second", "Median bandwidth of a result that is not invalid."},
    {"transfer_seconds", "Median time of one transfer, for the same results."},
    {"soak_checked_bytes", "Bytes that a soak test has checked so far."},
    {"soak_wrong_transfers", "Corrupted transfers in a soak test."},
    {"soak_latest_bytes_per_second", "A soak test's latest bidirectional bandwidth."},
    {"verdict", "1 for each result, with its verdict."},
    {"finding", "1 for each finding on a device."},
    {"link_limit_bytes_per_second", "The most that a device's link carries in each direction."},
    {"link_generation", "PCIe generation of the slowest link to a device, under load."},
    {"link_width_lanes", "Width of that link."},
    {"link_errors", "The link's error counters since boot, as last read."},
    {"ecc_errors", "The GPU's ECC error counters, as last read."},
    {"nvlinks_up", "NVLinks that are up, on a GPU that has any."},
    {"spared", "1 if the GPU was skipped because it was in use."},
    {"path_health", "1 for the state of each P2P pair that is not healthy."},
    {"complete", "1 if the run finished."},
    {"failed_checks", "Checks that were asked for and failed."},
    {"run_timestamp_seconds", "When the run started."},
    {"missing_host", "1 for each expected host that gave no result."},
    {"unreadable_files", "Saved results that could not be read."},
};

/* Samples are written one metric at a time, as the format demands. */
typedef struct {
    FILE *out;
    int metric;
    bw_arena arena; /* for one run */
    bw_index written;
} exposition;

static const char *label(bw_arena *arena, const char *labels, const char *name, const char *value) {
    if (!value)
        return labels;
    value = bw_utf8(arena, value);
    char *escaped = bw_alloc(arena, strlen(value) + 1, 2), *end = escaped;
    for (; *value; value++) {
        if (strchr("\\\"", *value))
            *end++ = '\\';
        *end++ = *value;
    }
    return bw_format(arena, "%s%s%s=\"%s\"", labels, *labels ? "," : "", name, escaped);
}

static const char *number_label(bw_arena *arena, const char *labels, const char *name,
                                int64_t value) {
    return value < 0 ? labels : label(arena, labels, name, bw_format(arena, "%" PRId64, value));
}

/* One repeated series would make the collector drop the whole file. */
static void sample(exposition *e, int metric, const char *labels, double value) {
    size_t count = e->written.count;
    if (metric == e->metric && bw_known(value) &&
        bw_index_add(&e->arena, &e->written, labels) == count)
        fprintf(e->out, "bwtest_%s{%s} %.12g\n", metrics[metric][0], labels, value);
}

static const char *device_labels(bw_arena *arena, const char *labels, const bw_run *run,
                                 const char *id) {
    const bw_device_record *device = bw_find_device(run, id);
    labels = label(arena, labels, "device", id);
    return device ? label(arena, label(arena, labels, "name", device->name), "pci", device->pci)
                  : labels;
}

static void sample_row(exposition *e, const char *labels, const bw_result *row) {
    const char *const names[][2] = {
        {"test", BW_NAME(row, test)},     {"memory", BW_NAME(row, memory)},
        {"method", BW_NAME(row, method)}, {"direction", BW_NAME(row, direction)},
        {"variant", row->variant},        {"peer", row->peer}};
    BW_EACH (finding, row->findings)
        sample(e, FINDING, label(&e->arena, labels, "id", bw_finding_name(finding)), 1);
    if (e->metric == FINDING)
        return;
    for (size_t i = 0; i < BW_COUNT(names); i++)
        labels = label(&e->arena, labels, names[i][0], names[i][1]);
    labels = number_label(&e->arena, labels, "size", row->bytes);
    sample(e, VERDICT, label(&e->arena, labels, "verdict", BW_NAME(row, verdict)), 1);
    if (row->series.count) {
        sample(e, CHECKED, labels, (double)row->checked_bytes);
        sample(e, WRONG, labels, (double)row->wrong_transfers);
        sample(e, LATEST, labels,
               bw_usable(row) ? row->series.items[row->series.count - 1].gb_per_s * 1e9 : NAN);
    }
    if (!bw_usable(row))
        return;
    sample(e, RATE, labels, row->gb_per_s * 1e9);
    sample(e, SECONDS, labels, row->seconds);
}

static void sample_device(exposition *e, const char *labels, const bw_device_record *device) {
    const bw_link *link = bw_real_link(device);
    for (bw_state state = BW_FAULTY;
         e->metric == HEALTH && device->health.state && state <= BW_HEALTHY; state++)
        sample(e, HEALTH, label(&e->arena, labels, "state", BW_WORD(state, state)),
               state == device->health.state);
    sample(e, LIMIT, labels, device->link.limit_gb_per_s * 1e9);
    if (link->width > 0) {
        sample(e, GENERATION, labels, (double)link->generation);
        sample(e, WIDTH, labels, (double)link->width);
    }
    BW_EACH (counter, device->error_counters)
        if (e->metric == ERRORS && counter->after >= 0)
            sample(e, ERRORS, label(&e->arena, labels, "counter", counter->name),
                   (double)counter->after);
    BW_EACH (counter, device->ecc_counters)
        if (e->metric == ECC && counter->after >= 0)
            sample(e, ECC, label(&e->arena, labels, "counter", counter->name),
                   (double)counter->after);
    double up = 0;
    BW_EACH (nvlink, device->nvlinks)
        up += nvlink->up;
    if (device->nvlinks.count)
        sample(e, NVLINKS, labels, up);
    sample(e, SPARED, labels, device->spared.reason != NULL);
}

static void sample_run(exposition *e, const char *labels, const bw_run *run) {
    BW_EACH (row, run->results)
        if (e->metric >= RATE && e->metric <= FINDING && !bw_deliberate(row))
            sample_row(e, device_labels(&e->arena, labels, run, row->device), row);
    BW_EACH (device, run->devices)
        if (!device->past)
            sample_device(e, device_labels(&e->arena, labels, run, device->id), device);
    BW_EACH (path, run->paths) {
        if (e->metric != PATH || path->state == BW_HEALTHY)
            continue;
        const char *ends = number_label(
            &e->arena, number_label(&e->arena, labels, "from", path->from), "to", path->to);
        sample(e, PATH, label(&e->arena, ends, "state", BW_NAME(path, state)), 1);
    }
    size_t missing = 0;
    BW_EACH (gpu, run->unseen)
        missing += bw_is_missing(run, gpu) && !gpu->present;
    sample(e, UNSEEN, labels, (double)missing);
    sample(e, COMPLETE, labels, run->complete);
    sample(e, CHECKS, labels, (double)run->failures.count);
    sample(e, TIME, labels, bw_run_seconds(run));
}

/* A reason holds results, so as a label it would start a new series with every run. */
static void comment_on_cards(exposition *e, const bw_run *run) {
    bw_card_lines lines = bw_list_cards(&e->arena, run);
    BW_EACH (line, lines) {
        bw_put_plain(e->out, bw_utf8(&e->arena, bw_format(&e->arena, "# - %s %s: %s", line->label,
                                                          line->state, line->reason)));
        fputc('\n', e->out);
    }
}

bool bw_write_prometheus(FILE *out, const bw_report *all) {
    bw_arena arena = {0};
    bw_present present = bw_find_present(&arena, all);
    const bw_report *report = &present.report;
    bw_index seen = {0};
    /* The collector drops a series that another file of its directory has too. */
    const char *file = label(&arena, "", "output", report->output);
    const char **labels = bw_alloc(&arena, report->runs.count, sizeof *labels);
    for (size_t i = 0; i < report->runs.count; i++) {
        const bw_run *run = &report->runs.items[i];
        size_t count = seen.count;
        labels[i] = label(&arena, file, "host", bw_or(run->host, "unknown"));
        labels[i] = number_label(&arena, labels[i], "rank", run->rank);
        if (bw_index_add(&arena, &seen, labels[i]) < count)
            labels[i] = number_label(&arena, labels[i], "run", (int64_t)i);
    }
    for (int metric = 0; metric < METRICS; metric++) {
        const char *name = metrics[metric][0];
        fprintf(out, "# HELP bwtest_%s %s\n# TYPE bwtest_%s gauge\n", name, metrics[metric][1],
                name);
        BW_EACH (host, report->missing_hosts)
            if (metric == MISSING_HOST)
                fprintf(out, "bwtest_%s{%s} 1\n", name, label(&arena, file, "host", *host));
        for (size_t i = 0; i < report->runs.count; i++) {
            exposition e = {.out = out, .metric = metric};
            sample_run(&e, labels[i], &report->runs.items[i]);
            if (metric == HEALTH && bw_is_single(report))
                comment_on_cards(&e, report->runs.items);
            bw_arena_free(&e.arena);
        }
    }
    fprintf(out, "bwtest_%s%s %zu\n", metrics[UNREADABLE][0],
            *file ? bw_format(&arena, "{%s}", file) : "", report->unreadable.count);
    bw_arena_free(&arena);
    return true;
}
