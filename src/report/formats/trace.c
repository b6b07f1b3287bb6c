/* Writes timelines in the Chrome trace format, which Perfetto opens. */
#include "report/formats/formats.h"
#include "report/formats/json_values.h"
#include "util/index.h"

#include <inttypes.h>

/* The events are written one at a time, since there may be very many. */
typedef struct {
    FILE *out;
    bw_arena arena;
    bw_index threads;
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

/* Each of the program's processes has a thread for each of its own, and for each stream. */
static void put_program_event(trace *t, const bw_traced_event *traced, uint64_t origin) {
    static const char *const
        kinds[] = {"kernel", NULL, "copy call", "wait", "obtain memory", "release memory"},
        *const ways[] = {[BW_H2D] = "upload", [BW_D2H] = "download", [BW_D2D] = "copy to a peer"};
    const bw_program_event *event = traced->event;
    bw_arena scratch = {0};
    const char *stream = event->kind >= BW_COPY_CALL
                             ? bw_format(&scratch, "thread %" PRIu32, event->thread)
                             : bw_format(&scratch, "%s stream %" PRIu32,
                                         bw_or(traced->device, "GPU"), event->stream);
    const char *key = bw_format(&scratch, "%" PRId64 " %s", traced->pid, stream);
    size_t thread = 0;
    if (!bw_index_find(&t->threads, key, &thread)) {
        thread = bw_index_add(&t->arena, &t->threads, bw_format(&t->arena, "%s", key));
        put_name(t, "thread_name", (int)traced->pid, (int64_t)thread + 1, stream);
    }
    put_span(t,
             event->kind == BW_COPY_RAN                     ? ways[event->direction]
             : event->kind == BW_COPY_CALL && event->blocks ? "blocking copy call"
                                                            : kinds[event->kind],
             (int)traced->pid, (int64_t)thread + 1, (double)(event->start - origin) * 1e-9,
             (double)(event->end - event->start) * 1e-9, details_of(&scratch, traced));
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
    }
    bw_arena_free(&t.arena);
    return fputs("\n]}\n", out) != EOF && !t.failed;
}
