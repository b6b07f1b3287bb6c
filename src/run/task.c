#include "run/task.h"

/* By default: two minutes, and the row's transfers at a crawl. */
static double allowed_seconds(const bw_request *options, const bw_result *row) {
    if (options->timeout_seconds > 0)
        return options->timeout_seconds;
    return 120 + fmax((double)row->bytes, 32e6) * fmax((double)options->samples, 5) / 50e6;
}

void bw_start_task(bw_supervisor *s, bw_task *task) {
    bw_job *job = &task->job;
    bw_message order = {.head = {.kind = BW_MEASURE, .job = *job},
                        .run.results = {&job->row, 1, 1}};
    bw_arena scratch = {0};
    BW_EACH (device, job->devices)
        BW_PUSH(&scratch, order.facts, bw_facts_of(*device));
    task->row = job->row;
    task->worker = bw_idle_worker(s, job->devices.items[0]->module);
    BW_EACH (other, s->workers)
        if (*other != task->worker)
            bw_let_go(s, *other);
    if (!*s->stop)
        bw_give_order(s, task->worker, &order, allowed_seconds(s->options, &job->row));
    bw_arena_free(&scratch);
}

static void take_failure(bw_supervisor *s, bw_task *task, const bw_message_head *answer) {
    bw_finding cause = {
        .id = BW_DEVICE_ERROR,
        .message =
            bw_format(s->arena, "%s%s",
                      answer->poisoned ? "sticky error, which leaves the runtime unusable: " : "",
                      answer->error.message)};
    if (answer->occupied)
        cause = (bw_finding){
            .id = BW_DEVICE_BUSY,
            .message = bw_format(s->arena, "another process has the card, perhaps exclusively: %s",
                                 cause.message)};
    bw_fail_row(s->arena, &task->row, cause);
    task->opened = answer->opened;
    if (answer->opened && !answer->poisoned)
        return;
    /* A failure to open may stick to the process too, and cannot be told from one that does not. */
    task->incident = cause;
    bw_dismiss(task->worker);
}

void bw_end_task(bw_supervisor *s, bw_task *task, const bw_news *news) {
    const bw_message *answer = &news->message;
    bw_status status = answer->head.status;
    for (size_t i = 0; i < answer->run.devices.count && i < task->job.devices.count; i++)
        bw_update_card(task->job.devices.items[i], &answer->run.devices.items[i]);
    if (news->loss.id) {
        task->incident = news->loss;
        task->opened = true;
        bw_fail_row(s->arena, &task->row, news->loss);
    } else if (status == BW_FAILED) {
        take_failure(s, task, &answer->head);
    } else if (status == BW_OK && answer->run.results.count) {
        task->row = answer->run.results.items[0];
    } else if (status != BW_STOPPED) {
        bw_withhold(s->arena, &task->row, status == BW_UNSUPPORTED ? BW_SKIPPED : BW_ERROR,
                    answer->head.error.message);
    }
}

bw_task bw_run_task(bw_supervisor *s, const bw_job *job) {
    bw_task task = {.job = *job};
    bw_start_task(s, &task);
    bw_news news = bw_await_news(s, s->arena);
    if (news.worker == task.worker)
        bw_end_task(s, &task, &news);
    return task;
}
