#include "run/task.h"

#include "run/worker_failure.h"

void bw_start_task(bw_supervisor *s, bw_task *task) {
    bw_job *job = &task->job;
    bw_message order = {.head = {.kind = BW_MEASURE, .job = *job},
                        .run.results = {&job->row, 1, 1}};
    bw_arena scratch = {0};
    BW_EACH (device, job->devices)
        BW_PUSH(&scratch, order.facts, bw_facts_of(*device));
    task->row = job->row;
    task->worker = bw_idle_worker(s, job->devices.items[0]->module);

    if (!*s->stop)
        bw_give_order(s, task->worker, &order);
    bw_arena_free(&scratch);
}

static void take_failure(bw_supervisor *s, bw_task *task, const bw_message_head *answer) {
    bw_finding cause = {
        .id = BW_DEVICE_ERROR,
        .message =
            bw_format(s->arena, "%s%s",
                      answer->poisoned ? "sticky error, which leaves the runtime unusable: " : "",
                      answer->error.message)};
    if (!answer->opened)
        cause = bw_blame_limits_first(s->arena, cause);
    if (answer->occupied && cause.id != BW_CUT_SHORT)
        cause = (bw_finding){
            .id = BW_DEVICE_BUSY,
            .message = bw_format(s->arena, "another process has the GPU, perhaps exclusively: %s",
                                 cause.message)};
    bw_fail_row(s->arena, &task->row, cause);
    task->opened = answer->opened;
    if (answer->opened && !answer->poisoned)
        return;
    /* A failure to open may stick to the process too, and cannot be told from one that does not. */
    task->incident = cause;
    bw_dismiss(task->worker);
}

static void update_cards(bw_supervisor *s, const bw_task *task, const bw_message *answer) {
    for (size_t i = 0; i < answer->run.devices.count && i < task->job.devices.count; i++)
        bw_update_card(s->arena, task->job.devices.items[i], &answer->run.devices.items[i]);
}

void bw_update_task(bw_supervisor *s, bw_task *task, const bw_message *interim, bw_arena *arena) {
    update_cards(s, task, interim);
    bw_arena_free(&task->so_far_arena);
    task->so_far = interim->run.results.items[0];
    task->so_far_arena = *arena;
    *arena = (bw_arena){0};
}

void bw_cut_task_short(bw_supervisor *s, bw_task *task) {
    if (task->so_far.verdict)
        bw_clone(s->arena, &bw_result_shape, &task->so_far, &task->row);
    bw_arena_free(&task->so_far_arena);
}

/* A long row that ends in an error keeps what it had shown, and says when it ended. */
static void keep_series(bw_arena *arena, bw_task *task) {
    bw_result earlier, *row = &task->row;
    bw_clone(arena, &bw_result_shape, &task->so_far, &earlier);
    double seconds = earlier.series.items[earlier.series.count - 1].seconds;
    if (row->findings.count)
        BW_PUSH(arena, earlier.events,
                ((bw_event){.seconds = seconds,
                            .id = row->findings.items[0].id,
                            .message = row->reason,
                            .offset = -1,
                            .wrong_bits = -1}));
    row->reason = bw_format(arena, "after %s, %s", bw_clock_text(arena, seconds), row->reason);
    row->series = earlier.series;
    row->events = earlier.events;
    row->checked_bytes = earlier.checked_bytes;
    row->wrong_transfers = earlier.wrong_transfers;
    row->link_errors = earlier.link_errors;
    row->link_traffic = earlier.link_traffic;
    BW_EACH (finding, earlier.findings)
        BW_PUSH(arena, row->findings, *finding);
}

void bw_end_task(bw_supervisor *s, bw_task *task, const bw_news *news) {
    const bw_message *answer = &news->message;
    bw_status status = answer->head.status;
    update_cards(s, task, answer);
    if (news->loss.id) {
        task->incident = news->loss;
        task->opened = true;
        bw_fail_row(s->arena, &task->row, news->loss);
    } else if (status == BW_FAILED) {
        take_failure(s, task, &answer->head);
    } else if (status == BW_OK && answer->run.results.count) {
        bw_clone(s->arena, &bw_result_shape, answer->run.results.items, &task->row);
    } else if (status != BW_STOPPED) {
        BW_EACH (row, answer->run.results)
            task->row.no_direct_path = row->no_direct_path;
        bw_withhold(s->arena, &task->row, status == BW_UNSUPPORTED ? BW_SKIPPED : BW_ERROR,
                    answer->head.error.message);
    }
    if (task->row.verdict == BW_ERROR && task->so_far.series.count)
        keep_series(s->arena, task);
    bw_arena_free(&task->so_far_arena);
}

void bw_start_task_alone(bw_supervisor *s, bw_task *task) {
    bw_worker *worker = bw_idle_worker(s, task->job.devices.items[0]->module);
    BW_EACH (other, s->workers)
        if (*other != worker)
            bw_let_go(s, *other);
    bw_start_task(s, task);
}

bool bw_await_task(bw_supervisor *s, bw_task *task) {
    task->worker->aside = false;
    bw_news news = bw_await_news(s, s->arena);
    if (news.worker == task->worker && !task->worker->aside)
        bw_end_task(s, task, &news);
    return !task->worker->aside;
}
