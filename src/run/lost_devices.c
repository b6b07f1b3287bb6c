#include "run/lost_devices.h"

/* Only the lost device's own rows bear the finding. */
static void abandon(bw_arena *arena, bw_result *row, const bw_device *lost) {
    bw_finding cause = lost->lost;
    cause.message = bw_format(arena, "not measured, since %s is lost; %s", lost->id, cause.message);
    if (bw_is(row->device, lost->id))
        bw_fail_row(arena, row, cause);
    else
        bw_withhold(arena, row, BW_ERROR, cause.message);
}

static bool is_needed(const bw_job *job, size_t index) {
    return !job->every_card && (index == job->first || (job->row.peer && index == job->second));
}

bool bw_leave_out_absent(bw_arena *arena, bw_task *task) {
    const bw_job planned = task->job;
    bw_job *job = &task->job;
    const bw_device *missing = NULL;
    job->devices = (bw_devices){0};
    for (size_t i = 0; i < planned.devices.count; i++) {
        bw_device *device = planned.devices.items[i];
        if (device->lost.id || device->card->spared.reason) {
            missing = !missing && is_needed(&planned, i) ? device : missing;
            continue;
        }
        job->first = i == planned.first ? job->devices.count : job->first;
        job->second = i == planned.second ? job->devices.count : job->second;
        BW_PUSH(arena, job->devices, device);
    }
    if (!missing && job->devices.count)
        return true;
    missing = missing ? missing : planned.devices.items[0];
    task->row = planned.row;
    if (missing->lost.id && !planned.optional)
        abandon(arena, &task->row, missing);
    return false;
}

bool bw_has_spared_card(const bw_job *job) {
    BW_EACH (device, job->devices)
        if ((*device)->card->spared.reason)
            return true;
    return false;
}

/* A crash may be one driver's fault, so the GPU's other backends still try. A hung GPU would
 * only hold them up too. */
static void lose(const bw_machine *machine, const bw_device *culprit, bw_finding cause) {
    BW_EACH (device, machine->devices)
        if (*device == culprit || (cause.id == BW_HUNG && (*device)->card == culprit->card))
            (*device)->lost = cause;
}

bw_result_list bw_find_lost(bw_supervisor *s, const bw_machine *machine, const bw_task *task) {
    const bw_job *failed = &task->job;
    bw_result_list rows = {0};
    if (task->incident.id && task->opened && failed->devices.count == 1)
        lose(machine, failed->devices.items[0], task->incident);
    for (size_t i = 0;
         task->incident.id && failed->devices.count > 1 && i < failed->devices.count && !*s->stop;
         i++) {
        bw_device **device = &failed->devices.items[i];
        if (failed->row.peer && !is_needed(failed, i) && (*device)->tried_alone)
            continue;
        bw_task trial = {.job = bw_copy_job(s->options, device, BW_MEM_PAGEABLE, BW_BIDIR)};
        trial.job.row.variant = BW_VARIANT_TRIAL;
        trial.job.row.bytes = BW_MAX(failed->row.bytes, 1);
        trial.job.is_last = true;
        trial.job.stall_seconds = failed->stall_seconds;
        (*device)->tried_alone = true;
        bw_start_task_alone(s, &trial);
        while (!bw_await_task(s, &trial))
            continue;
        if (!trial.incident.id)
            continue;
        BW_PUSH(s->arena, rows, trial.row);
        lose(machine, *device, trial.incident);
    }
    return rows;
}
