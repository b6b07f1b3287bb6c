#include "run/runner.h"

#include "run/plan.h"

static void enter_machine(bw_journal *journal, const bw_machine *machine) {
    bw_arena *arena = &journal->arena;
    bw_run found = {0};
    BW_EACH (module, machine->modules)
        if (bw_backend_wanted(journal->options, module))
            BW_PUSH(arena, found.backends,
                    ((bw_backend_record){module->name, module->path, module->status == BW_OK,
                                         module->message}));
    BW_EACH (device, machine->devices)
        if ((*device)->selected)
            BW_PUSH(arena, found.devices, bw_describe_device(arena, *device));
    pthread_mutex_lock(&journal->lock);
    journal->run.backends = found.backends;
    journal->run.devices = found.devices;
    pthread_mutex_unlock(&journal->lock);
}

/* Enters the finished row, if there is one, and names the next, if there is one. */
static void advance(bw_journal *journal, const bw_process *process, const bw_job *job,
                    bw_result *row, const bw_job *next) {
    bw_arena *arena = &journal->arena;
    pthread_mutex_lock(&journal->lock);
    if (row) {
        bw_relate(arena, &journal->run, row);
        BW_PUSH(arena, journal->run.results, *row);
        BW_EACH (device, job->devices) {
            const bw_monitor *monitor = &(*device)->card->monitor;
            bw_link link = bw_monitor_link(arena, monitor, &monitor->run);
            BW_EACH (record, journal->run.devices)
                if (record->card == (*device)->card->number)
                    record->link = link;
        }
    }
    journal->run.notes = process->notes;
    journal->current = next ? &next->row : NULL;
    journal->step++;
    pthread_mutex_unlock(&journal->lock);
}

static bw_status check_support(const bw_job *job, bw_error *error) {
    if (job->skip)
        return BW_FAIL(error, BW_UNSUPPORTED, "%s", job->skip);
    BW_EACH (device, job->devices)
        for (unsigned feature = 0; feature < 64; feature++)
            if (job->needs & BW_BIT(feature))
                BW_TRY(bw_device_supports(*device, (bw_feature)feature, error));
    return BW_OK;
}

static bw_status attempt(bw_process *process, const bw_job *job, bw_result *row, bw_error *error) {
    BW_TRY(check_support(job, error));
    bw_status status = bw_open_devices(process, &job->devices, error);
    bool sound = status == BW_OK;
    if (sound)
        status = job->run(process, job, row, error);
    /* An error may stick to a context, and must not spoil the next row. */
    if (!sound || status == BW_FAILED)
        bw_close_devices(process);
    for (size_t i = 0; status == BW_NO_MEMORY && i < process->open_count; i++)
        bw_release_pooled(&process->open[i], true);
    return status;
}

static bool run_jobs(bw_journal *journal, bw_process *process, const bw_plan *plan) {
    advance(journal, process, NULL, NULL, plan->jobs.items);
    BW_EACH (job, plan->jobs) {
        bw_result row = job->row;
        bw_error error = {""};
        bw_status status = journal->stop ? BW_STOPPED : attempt(process, job, &row, &error);
        bw_arena_free(&process->scratch);
        if (status == BW_STOPPED)
            return false;
        if (status != BW_OK)
            bw_withhold(process->arena, &row, status == BW_UNSUPPORTED ? BW_SKIPPED : BW_ERROR,
                        error.message);
        bool last = job + 1 == plan->jobs.items + plan->jobs.count;
        advance(journal, process, job, &row, last ? NULL : job + 1);
    }
    return true;
}

static const char *measure(bw_journal *journal, const bw_machine *machine) {
    bw_process process = bw_this_process(&journal->arena, journal->options, &journal->stop);
    bw_plan plan = {0};
    if (!journal->options->list && journal->run.devices.count) {
        plan = bw_make_plan(&process, machine);
        if (plan.jobs.count == 0)
            return "the selection holds no test: it is excluded, or these backends have no such method; see METHODS in 'man bwtest'";
    }
    pthread_mutex_lock(&journal->lock);
    journal->total = plan.jobs.count;
    pthread_mutex_unlock(&journal->lock);
    bool complete = run_jobs(journal, &process, &plan) && journal->run.devices.count;
    BW_EACH (module, machine->modules) {
        if (module->status != BW_OK
                ? bw_contains(&journal->options->backends, module->name)
                : module->lost_device && bw_backend_wanted(journal->options, module))
            complete = false;
    }
    pthread_mutex_lock(&journal->lock);
    journal->run.complete = complete;
    pthread_mutex_unlock(&journal->lock);
    bw_close_devices(&process);
    advance(journal, &process, NULL, NULL, NULL);
    return NULL;
}

void bw_run_all(bw_journal *journal) {
    bw_machine machine;
    const char *problem = bw_discover(&journal->arena, journal->options, &machine);
    if (!problem)
        problem = bw_select(&journal->arena, journal->options, &machine);
    if (!problem) {
        enter_machine(journal, &machine);
        problem = measure(journal, &machine);
    }
    pthread_mutex_lock(&journal->lock);
    journal->usage_error = problem;
    pthread_mutex_unlock(&journal->lock);
    bw_release_machine(&machine);
}
