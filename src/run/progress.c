#include "run/progress.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

static bool on_terminal(void) {
    return isatty(STDERR_FILENO) && !bw_is(getenv("TERM"), "dumb");
}

void bw_show_progress(const bw_result *row, size_t number, size_t total) {
    bw_arena scratch = {0};
    if (!on_terminal())
        return;
    fputs("\r\033[K", stderr);
    if (row)
        bw_put_plain(stderr, bw_format(&scratch, "[%zu/%zu] %.60s", number, total,
                                       bw_row_label(&scratch, row)));
    bw_arena_free(&scratch);
}

static const char *live_line(bw_arena *arena, const bw_task *task) {
    const bw_result *row = task->row.verdict ? &task->row : &task->so_far;
    const bw_result *planned = &task->job.row;
    const char *name = planned->peer ? bw_format(arena, "%s and %s", planned->device, planned->peer)
                                     : planned->device;
    if (row->reason || !row->series.count)
        return bw_format(
            arena, "%s  %s", name,
            bw_or(row->reason, task->worker && task->worker->busy ? "starting" : "left out"));
    const bw_point *now = &row->series.items[row->series.count - 1];
    bw_texts facts = {0};
    BW_PUSH(arena, facts, name);
    BW_PUSH(
        arena, facts,
        bw_format(arena, "%s left", bw_clock_text(arena, task->job.spec.seconds - now->seconds)));
    BW_PUSH(arena, facts, bw_format(arena, "%s GB/s", bw_rate_text(arena, now->gb_per_s)));
    if (now->width > 0)
        BW_PUSH(arena, facts, bw_pcie_text(arena, now->generation, now->width));
    if (now->celsius >= 0)
        BW_PUSH(arena, facts, bw_format(arena, "%" PRId64 " C", now->celsius));
    if (now->watts >= 0)
        BW_PUSH(arena, facts, bw_format(arena, "%" PRId64 " W", now->watts));
    BW_PUSH(arena, facts,
            bw_format(arena, "%s, %" PRId64 " corrupted",
                      bw_volume_text(arena, (double)row->checked_bytes), row->wrong_transfers));
    if (row->link_errors >= 0)
        BW_PUSH(arena, facts, bw_format(arena, "%" PRId64 " errors", row->link_errors));
    return bw_join(arena, &facts, "  ");
}

void bw_show_live(bw_live_view *view, const bw_supervisor *supervisor, const bw_tasks *tasks) {
    bool terminal = on_terminal();
    struct winsize window = {0};
    bw_arena scratch = {0};
    /* A log gets lines after 10 s, then ever more rarely, down to one set in ten minutes. */
    if (!terminal && supervisor->seconds - view->shown_at < fmin(fmax(view->shown_at, 10), 600))
        return;
    int columns = !terminal                                                         ? 1000
                  : ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col ? window.ws_col
                                                                                    : 80;
    if (terminal && view->lines)
        fprintf(stderr, "\033[%zuA", view->lines);
    fputs(terminal ? "\r\033[J" : "", stderr);
    BW_EACH (task, *tasks) {
        bw_put_plain(stderr, bw_format(&scratch, "%.*s", columns - 1, live_line(&scratch, *task)));
        fputc('\n', stderr);
    }
    *view = (bw_live_view){tasks->count, supervisor->seconds};
    bw_arena_free(&scratch);
}
