#include "run/dispatch.h"

#include "run/lost_devices.h"
#include "run/progress.h"

#define CHECKPOINT_SECONDS 10
/* When so many copies between GPUs have hung, the others would too, and each takes seconds. */
enum { MOST_HUNG_PATHS = 3 };

/* One of the plan's jobs. */
typedef struct {
    const bw_job *planned;
    bw_task task;
    enum { WAITING, ASIDE, DONE } stage;
} entry;

typedef struct {
    bw_supervisor *supervisor;
    bw_arena *arena;
    const bw_machine *machine;
    bw_run *run;
    bw_checkpoint checkpoint;
    entry *first, *end; /* those before the first are done */
    int hung_paths;
} dispatcher;

static void enter_row(dispatcher *d, bw_result row) {
    if (!row.verdict)
        return;
    bw_relate(d->arena, d->run, &row);
    bw_order_findings(&row);
    BW_PUSH(d->arena, d->run->results, row);
}

static void finish(entry *e) {
    e->stage = DONE;
    BW_EACH (device, e->planned->devices)
        (*device)->jobs_left--;
}

/* False if the job cannot run. */
static bool prepare(dispatcher *d, entry *e) {
    e->task = (bw_task){.job = *e->planned};
    BW_EACH (device, e->planned->devices)
        e->task.job.is_last |= (*device)->jobs_left == 1;
    /* What befalls the next GPU may end the worker, and its record of this one's events. */
    const bw_devices *own = &e->planned->devices,
                     *next = e + 1 < d->end ? &e[1].planned->devices : own;
    e->task.job.is_last |= own->count != next->count || own->items[0] != next->items[0];
    if (bw_is_path_check(&e->planned->row) && d->hung_paths >= MOST_HUNG_PATHS) {
        bw_add_once(d->arena, &d->run->notes,
                    "After three P2P copies had hung, the other pairs were not tested.");
        return false;
    }
    return bw_leave_out_absent(d->arena, &e->task);
}

/* Says whether the incident of a job with several GPUs was traced to one of them. */
static bool trace_incident(dispatcher *d, const bw_task *task) {
    bw_result_list trials = bw_find_lost(d->supervisor, d->machine, task);
    BW_EACH (row, trials)
        enter_row(d, *row);
    return trials.count;
}

/* Runs a job, again if it can do without a GPU that has dropped out, or waits on for one that was
 * set aside. */
static void advance(dispatcher *d, entry *e) {
    bw_supervisor *s = d->supervisor;
    bw_task *task = &e->task;
    while (e->stage == ASIDE || prepare(d, e)) {
        if (e->stage == WAITING)
            bw_start_task_alone(s, task);
        e->stage = bw_await_task(s, task) ? WAITING : ASIDE;
        if (e->stage == ASIDE || (!task->row.verdict && *s->stop))
            return;
        if (!trace_incident(d, task) && (task->row.verdict || !bw_has_spared_card(&task->job)))
            break;
    }
    d->hung_paths += task->incident.id == BW_HUNG && task->job.row.peer;
    enter_row(d, task->row);
    finish(e);
}

static bool needs_card(const bw_job *job, const bw_card *card) {
    BW_EACH (device, job->devices)
        if ((*device)->card == card)
            return true;
    return false;
}

/* The first job that needs no GPU of one that is aside; else the first that is aside; else the
 * first of the next round; else NULL. */
static entry *next_entry(dispatcher *d) {
    bw_arena scratch = {0};
    BW_LIST(entry *) aside = {0};
    entry *found = NULL;
    while (d->first < d->end && d->first->stage == DONE)
        d->first++;
    for (entry *e = d->first; e < d->end && !e->planned->round && !found; e++) {
        bool held_up = *d->supervisor->stop;
        BW_EACH (earlier, aside)
            held_up |= needs_card(e->planned, (*earlier)->task.job.devices.items[0]->card);
        if (e->stage == ASIDE)
            BW_PUSH(&scratch, aside, e);
        found = e->stage == WAITING && !held_up ? e : NULL;
    }
    found = found || !aside.count ? found : aside.items[0];
    bw_arena_free(&scratch);
    return found || d->first == d->end || *d->supervisor->stop ? found : d->first;
}

static void dismiss_the_unneeded(dispatcher *d) {
    BW_EACH (worker, d->supervisor->workers) {
        const entry *e = d->first;
        while (e < d->end &&
               (e->stage == DONE || e->planned->devices.items[0]->module != (*worker)->module))
            e++;
        if (e < d->end)
            continue;
        bw_let_go(d->supervisor, *worker);
        if (!(*worker)->busy)
            bw_dismiss(*worker);
    }
}

static void save_checkpoint(dispatcher *d, const bw_tasks *tasks) {
    bw_arena scratch = {0};
    bw_rows rows = {0};
    BW_EACH (task, *tasks)
        if ((*task)->row.verdict || (*task)->so_far.verdict)
            BW_PUSH(&scratch, rows, (*task)->row.verdict ? &(*task)->row : &(*task)->so_far);
    d->checkpoint.save(d->checkpoint.context, &rows);
    bw_arena_free(&scratch);
}

/* False when there will be no more. */
static bool take_news(dispatcher *d, const entry *end) {
    bw_arena arena = {0};
    bw_news news = bw_await_news(d->supervisor, &arena);
    for (entry *e = d->first; news.worker && e < end; e++) {
        if (e->stage == DONE || e->task.worker != news.worker)
            continue;
        if (news.message.head.kind == BW_INTERIM && news.message.run.results.count) {
            bw_update_task(d->supervisor, &e->task, &news.message, &arena);
            continue;
        }
        bw_end_task(d->supervisor, &e->task, &news);
        if (!*d->supervisor->stop)
            finish(e);
    }
    bw_arena_free(&arena);
    return news.worker;
}

/* Each job has a worker of its own, so that nothing which befalls one GPU touches the others. */
static void run_round(dispatcher *d) {
    bw_supervisor *s = d->supervisor;
    bw_live_view view = {.shown_at = s->seconds};
    bw_tasks tasks = {0};
    entry *end = d->first;
    BW_EACH (worker, s->workers)
        bw_let_go(s, *worker);
    for (; end < d->end && end->planned->round == d->first->planned->round; end++) {
        if (prepare(d, end))
            bw_start_task(s, &end->task);
        else
            finish(end);
        BW_PUSH(d->arena, tasks, &end->task);
    }
    for (double due = s->seconds; take_news(d, end);) {
        bw_show_live(&view, s, &tasks);
        if (s->seconds < due)
            continue;
        save_checkpoint(d, &tasks);
        due = s->seconds + CHECKPOINT_SECONDS;
    }
    bw_show_live(&view, s, &(bw_tasks){0});
    BW_EACH (task, tasks) {
        if (!(*task)->row.verdict)
            bw_cut_task_short(s, *task);
        enter_row(d, (*task)->row);
    }
    BW_EACH (task, tasks)
        (void)trace_incident(d, *task); /* a round is not run again */
}

bool bw_dispatch(bw_supervisor *supervisor, const bw_machine *machine, const bw_plan *plan,
                 bw_run *run, bw_checkpoint checkpoint) {
    entry *all = bw_alloc(supervisor->arena, plan->jobs.count, sizeof *all);
    dispatcher d = {supervisor, supervisor->arena,      machine, run, checkpoint,
                    all,        all + plan->jobs.count, 0};
    for (size_t i = 0; i < plan->jobs.count; i++) {
        all[i].planned = &plan->jobs.items[i];
        BW_EACH (device, all[i].planned->devices)
            (*device)->jobs_left++;
    }
    for (entry *e; (e = next_entry(&d));) {
        if (e->planned->round) {
            run_round(&d);
            continue;
        }
        bw_show_progress(&e->planned->row, (size_t)(e - all) + 1, plan->jobs.count);
        dismiss_the_unneeded(&d);
        advance(&d, e);
    }
    bw_show_progress(NULL, 0, 0);
    return d.first == d.end;
}
