/* Writes timelines in the Chrome trace format, which Perfetto opens. */
#include "report/formats/formats.h"
#include "report/formats/json_values.h"
#include "report/page/page.h"
#include "util/index.h"

#include <inttypes.h>

/* The events are written one at a time, since there may be very many. */
typedef struct {
    FILE *out;
    bw_arena arena;
    bw_index threads;
    BW_LIST(uint64_t) thread_ends; /* of the latest span on each */
    bool any, failed;
} trace;

/* With more digits than results have, lest rounding make neighbours overlap. */
static void put(trace *t, json_t *event) {
    fputs(t->any ? ",\n" : "\n", t->out);
    t->failed |= !event || json_dumpf(event, t->out, JSON_COMPACT | JSON_REAL_PRECISION(15)) != 0;
    t->any = true;
    json_decref(event);
}

static void put_name(trace *t, const char *what, int process, int64_t thread, const char *name) {
    put(t, json_pack("{ss ss si sI s{so}}", "name", what, "ph", "M", "pid", process, "tid",
                     (json_int_t)thread, "args", "name", text(name)));
}

static void put_span(trace *t, const char *name, int process, int64_t thread, double start_seconds,
                     double seconds, json_t *details) {
    put(t, json_pack("{so ss si sI so so so}", "name", text(name), "ph", "X", "pid", process, "tid",
                     (json_int_t)thread, "ts", real(start_seconds * 1e6), "dur",
                     real(seconds * 1e6), "args", details));
}

/* A process for the row, and a thread for each stream. */
static void put_row(trace *t, const bw_result *row, int process) {
    put_name(t, "process_name", process, 0, bw_row_label(&t->arena, row));
    BW_EACH (span, row->timeline) {
        if (span->chunk == span->stream && span->stage == BW_COMPUTE)
            put_name(t, "thread_name", process, span->stream,
                     bw_format(&t->arena, "stream %" PRId64, span->stream));
        put_span(t, BW_NAME(span, stage), process, span->stream, span->start_seconds,
                 span->end_seconds - span->start_seconds,
                 json_pack("{sI}", "chunk", (json_int_t)span->chunk));
    }
}

static json_t *details_of(bw_arena *arena, const bw_traced_event *traced) {
    const bw_program_event *event = traced->event;
    json_t *details = json_object();
    if (event->kind == BW_KERNEL_RAN)
        details = with(details, "kernel", json_true());
    if (event->kind == BW_COPY_RAN)
        details = with(details, "bytes", json_integer((json_int_t)event->bytes));
    if (event->kind == BW_COPY_RAN || event->kind >= BW_ALLOCATE_CALL)
        details = with(details, "memory", text(BW_WORD(memory, event->memory)));
    if (event->kind == BW_COPY_RAN || event->kind == BW_COPY_CALL)
        details = with(details, "copy", json_integer(event->id));
    if (event->kind >= BW_COPY_CALL)
        details = with(details, "asleep_before_us", real((double)event->asleep / 1e3));
    return traced->site ? with(details, "site", text(bw_site_text(arena, traced->site))) : details;
}

/* A viewer drops a span that partly overlaps another, so such a span goes to a further thread. */
static int64_t find_thread(trace *t, int64_t pid, const char *name, uint64_t start, uint64_t end) {
    enum { MOST_ROWS = 64 };
    bw_arena scratch = {0};
    size_t thread = 0;
    for (int row = 1; row <= MOST_ROWS; row++) {
        const char *label = row > 1 ? bw_format(&scratch, "%s (%d)", name, row) : name;
        const char *key = bw_format(&scratch, "%" PRId64 " %s", pid, label);
        if (!t->thread_ends.items || !bw_index_find(&t->threads, key, &thread)) {
            thread = bw_index_add(&t->arena, &t->threads, bw_format(&t->arena, "%s", key));
            BW_PUSH(&t->arena, t->thread_ends, 0);
            put_name(t, "thread_name", (int)pid, (int64_t)thread + 1, label);
        }
        if (t->thread_ends.items[thread] <= start)
            break;
    }
    t->thread_ends.items[thread] = BW_MAX(t->thread_ends.items[thread], end);
    bw_arena_free(&scratch);
    return (int64_t)thread + 1;
}

static const char *name_of(const bw_traced_event *traced) {
    static const char *const kinds[] = {"kernel",        NULL, "copy call", "wait", "obtain memory",
                                        "release memory"};
    static const char *const directions[] = {
        [BW_H2D] = "upload", [BW_D2H] = "download", [BW_D2D] = "copy to a peer"};
    const bw_program_event *event = traced->event;
    if (event->kind == BW_COPY_RAN)
        return directions[event->direction];
    if (event->kind == BW_COPY_CALL && event->blocks)
        return "blocking copy call";
    return bw_or(traced->name, kinds[event->kind]);
}

/* Each of the program's processes has a thread for each of its own, and for each stream. */
static void put_program_event(trace *t, const bw_traced_event *traced, uint64_t origin) {
    const bw_program_event *event = traced->event;
    bw_arena scratch = {0};
    const char *stream = bw_is_call(event) ? bw_format(&scratch, "thread %" PRIu32, event->thread)
                                           : bw_format(&scratch, "%s stream %" PRIu32,
                                                       bw_or(traced->device, "GPU"), event->stream);
    put_span(t, name_of(traced), (int)traced->pid,
             find_thread(t, traced->pid, stream, event->start, event->end),
             (double)(event->start - origin) * 1e-9, (double)(event->end - event->start) * 1e-9,
             details_of(&scratch, traced));
    bw_arena_free(&scratch);
}

static void put_gap(trace *t, const bw_traced_gap *gap, uint64_t origin) {
    bw_arena scratch = {0};
    const char *name = bw_format(&scratch, "%s%s%s", bw_cause_text(gap->cause),
                                 gap->place ? ": " : "", bw_or(gap->place, ""));
    put_span(t, name, (int)gap->pid, find_thread(t, gap->pid, "GPU idle", gap->start, gap->end),
             (double)(gap->start - origin) * 1e-9, (double)(gap->end - gap->start) * 1e-9,
             json_pack("{ss}", "cause", BW_WORD(cause, gap->cause)));
    bw_arena_free(&scratch);
}

bool bw_write_trace(FILE *out, const bw_report *report) {
    trace t = {.out = out};
    int process = 0;
    fputs("{\"traceEvents\": [", out);
    BW_EACH (run, report->runs) {
        uint64_t origin = UINT64_MAX;
        BW_EACH (row, run->results)
            if (row->timeline.count)
                put_row(&t, row, ++process);
        BW_EACH (traced, run->program.trace)
            origin = BW_MIN(origin, traced->event->start);
        BW_EACH (traced, run->program.trace)
            put_program_event(&t, traced, origin);
        BW_EACH (gap, run->program.traced_gaps)
            put_gap(&t, gap, origin);
    }
    bw_arena_free(&t.arena);
    return fputs("\n]}\n", out) != EOF && !t.failed;
}
