#include "run/worker.h"

#include "suites/retries.h"

#include <string.h>
#include <sys/ioctl.h>

typedef struct {
    bw_arena arena;  /* lasts as long as the process */
    bw_arena answer; /* lasts for one order */
    int socket;
    bw_module module;
    bw_process process;
    bw_devices known; /* those that jobs have named */
} worker;

static bw_status start(worker *w, bw_error *error) {
    bw_start_module(&w->arena, &w->module);
    return BW_FAIL(error, w->module.status, "%s", bw_or(w->module.message, ""));
}

static bw_device *connect_device(worker *w, const bw_device_facts *facts) {
    bw_device *device = bw_new_device(&w->arena, w->process.options, &w->module, facts);
    bw_monitor_connect(&w->arena, &device->card->monitor,
                       device->card->gpu ? device->card->uuid : NULL);
    return device;
}

static bw_status describe(worker *w, int index, bw_message *answer, bw_error *error) {
    bw_device_facts facts;
    BW_TRY(start(w, error));
    if (index >= w->module.device_count)
        return BW_FAIL(error, BW_FAILED, "the driver no longer lists it");
    BW_TRY(bw_examine_device(w->process.options, &w->module, index, &facts, error));
    bw_device *device = connect_device(w, &facts);
    uint64_t free_bytes;
    if (bw_telemetry_read(device->card->monitor.telemetry, BW_READ_FREE_BYTES, &free_bytes))
        device->room_bytes =
            BW_MIN(device->room_bytes,
                   bw_monitor_room(&device->card->monitor, free_bytes, facts.info.memory_bytes));
    BW_PUSH(&w->answer, answer->facts, bw_facts_of(device));
    BW_PUSH(&w->answer, answer->run.devices, bw_describe_device(&w->answer, device));
    BW_PUSH(&w->arena, w->known, device);
    return BW_OK;
}

static bool same_device(const bw_device_info *a, const bw_device_info *b) {
    return memcmp(a->uuid, b->uuid, sizeof a->uuid) == 0 && a->pci_domain == b->pci_domain &&
           a->pci_bus == b->pci_bus && a->pci_device == b->pci_device &&
           a->pci_function == b->pci_function;
}

/* A new worker may number the devices differently, when one has fallen off the bus. */
static bw_status find_device(worker *w, const bw_device_facts *facts, bw_device **found,
                             bw_error *error) {
    const char *id = bw_format(&w->answer, "%s:%d", w->module.name, facts->index);
    BW_EACH (device, w->known) {
        bw_monitor *monitor = &(*device)->card->monitor;
        if (!bw_is((*device)->id, id) || !bw_is(monitor->address.text, facts->address.text))
            continue;
        monitor->attachment = facts->attachment; /* another backend may know better */
        (*device)->card->own_graphics = facts->own_graphics;
        *found = *device;
        return BW_OK;
    }
    bw_status status = BW_OK;
    for (int i = 0, count = w->module.device_count; i < count; i++) {
        bw_device_facts seen;
        bw_status examined = bw_examine_device(w->process.options, &w->module,
                                               (facts->index + i) % count, &seen, error);
        if (examined != BW_OK)
            status = examined;
        if (examined != BW_OK || !same_device(&seen.info, &facts->info))
            continue;
        *found = connect_device(w, facts);
        (*found)->index = seen.index;
        BW_PUSH(&w->arena, w->known, *found);
        return BW_OK;
    }
    BW_TRY(status);
    return BW_FAIL(error, BW_FAILED, "the driver no longer lists %s", id);
}

static bw_status check_support(const bw_job *job, bw_error *error) {
    if (job->skip)
        return BW_FAIL(error, BW_UNSUPPORTED, "%s", job->skip);
    BW_EACH (device, job->devices)
        for (bw_feature feature = 0; feature < 64; feature++)
            if (job->needs & BW_BIT(feature))
                BW_TRY(bw_device_supports(*device, feature, error));
    return BW_OK;
}

/* Some errors stick to a context, and some to the whole process. Only opening anew tells which. */
static bool recovers(bw_process *process, const bw_job *job) {
    bw_error unused;
    bw_close_devices(process);
    bool works = bw_open_devices(process, &job->devices, false, &unused) == BW_OK;
    if (!works)
        bw_close_devices(process);
    return works;
}

static void add_link_traffic(bw_arena *arena, const bw_process *process, bw_result *row) {
    for (size_t i = 0; i < process->open_count; i++) {
        const bw_monitor *monitor = bw_monitor_of(&process->open[i]);
        bw_traffic traffic = monitor->job_traffic;
        int64_t nvlink_bytes = (int64_t)monitor->job_nvlink_bytes;
        if (traffic.bytes || nvlink_bytes)
            BW_PUSH(arena, row->link_traffic,
                    ((bw_link_traffic){process->open[i].device->id, (int64_t)traffic.bytes,
                                       (int64_t)traffic.errors, nvlink_bytes ? nvlink_bytes : -1}));
    }
}

/* Says whether another process has one of the job's GPUs. This one then lets go of it. */
static bool spares(bw_process *process, const bw_job *job) {
    bool any = false;
    BW_EACH (device, job->devices) {
        bw_monitor *monitor = &(*device)->card->monitor;
        if (process->options->spare_busy && (*device)->card->gpu &&
            bw_telemetry_number(monitor->telemetry, BW_READ_PROCESSES) < 0)
            bw_add_once(
                process->arena, &process->notes,
                "--spare-busy cannot tell whether a GPU is in use without NVML, so such GPUs were measured all the same.");
        const char *user = process->options->spare_busy
                               ? bw_monitor_other_user(monitor, bw_holds(process, *device))
                               : NULL;
        if (user && bw_holds(process, *device))
            bw_close_devices(process);
        if (user)
            bw_monitor_spare(monitor, user);
        any |= user != NULL;
    }
    return any;
}

/* A reading takes milliseconds for each GPU, so most short rows go without. */
static void update_conditions(const bw_job *job, bool failed) {
    BW_EACH (device, job->devices) {
        bw_monitor *monitor = &(*device)->card->monitor;
        if (failed || job->is_last || bw_now() - monitor->condition.read_at > 1)
            bw_update_condition(&monitor->condition, monitor->telemetry, failed);
    }
}

static bool held_by_another(const bw_job *job) {
    BW_EACH (device, job->devices)
        if (bw_telemetry_count((*device)->card->monitor.telemetry, BW_READ_PROCESSES))
            return true;
    return false;
}

static bw_status attempt(bw_process *process, const bw_job *job, bw_result *row,
                         bw_message_head *outcome) {
    bw_error *error = &outcome->error;
    BW_TRY(check_support(job, error));
    if (spares(process, job))
        return BW_FAIL(error, BW_STOPPED, "another process has the GPU");
    bw_status status = bw_open_devices(process, &job->devices, job->keeps_contexts, error);
    outcome->opened = status == BW_OK;
    if (!outcome->opened) {
        bw_close_devices(process);
        outcome->occupied = held_by_another(job);
        return status;
    }
    for (size_t i = 0; i < process->open_count; i++) {
        bw_monitor_of(&process->open[i])->job_traffic = (bw_traffic){0};
        bw_monitor_of(&process->open[i])->job_nvlink_bytes = 0;
    }
    status = bw_run_until_sure(process, job, row, error);
    add_link_traffic(process->arena, process, row);
    outcome->poisoned = status == BW_FAILED && !recovers(process, job);
    for (size_t i = 0; status == BW_NO_MEMORY && i < process->open_count; i++)
        bw_release_pooled(&process->open[i], true);
    if (status == BW_OK && bw_find_finding(row, BW_DEVICE_BUSY))
        (void)spares(process, job); /* the supervisor sees that in the devices' records */
    return status;
}

static bw_status measure(worker *w, const bw_message *order, bw_message *answer, bw_error *error) {
    bw_job job = order->head.job;
    job.row = order->run.results.items[0];
    job.devices = (bw_devices){0};
    if (start(w, error) != BW_OK)
        return BW_FAILED;
    BW_EACH (facts, order->facts) {
        bw_device *device = NULL;
        BW_TRY(find_device(w, facts, &device, error));
        BW_PUSH(&w->answer, job.devices, device);
    }
    bw_note_progress(&w->process);
    BW_PUSH(&w->answer, answer->run.results, job.row);
    bw_status status = attempt(&w->process, &job, answer->run.results.items, &answer->head);
    update_conditions(&job, status == BW_FAILED);
    BW_EACH (device, job.devices)
        BW_PUSH(&w->answer, answer->run.devices, bw_describe_device(&w->answer, *device));
    return status;
}

/* It is dropped while the last one is unread, since waiting would leave the link idle. */
static void share_interim(void *listener, const bw_result *row) {
    worker *w = listener;
    bw_arena scratch = {0};
    bw_result copy = *row;
    bw_device_record device = bw_describe_device(&scratch, w->process.open->device);
    int unread = 0;
    add_link_traffic(&scratch, &w->process, &copy);
    if (ioctl(w->socket, TIOCOUTQ, &unread) != 0 || unread == 0)
        (void)bw_send(
            w->socket,
            &(bw_message){
                .head.kind = BW_INTERIM,
                .run = {.results = {&copy, 1, 1},
                        .devices = {&device, 1, 1}}}); /* a worker dies with its supervisor */
    bw_arena_free(&scratch);
}

static bool obey(worker *w, const bw_message *order) {
    bw_message answer = {.head.kind = order->head.kind};
    bw_message_head *head = &answer.head;
    if (head->kind == BW_START)
        head->status = start(w, &head->error);
    else if (head->kind == BW_DESCRIBE)
        head->status = describe(w, order->head.number, &answer, &head->error);
    else if (head->kind == BW_MEASURE)
        head->status = measure(w, order, &answer, &head->error);
    else
        bw_close_devices(&w->process);
    head->number = w->module.device_count;
    head->features = w->module.api.features;
    answer.run.notes = w->process.notes;
    bool sent = bw_send(w->socket, &answer);
    w->process.notes = (bw_texts){0};
    bw_arena_free(&w->process.scratch);
    bw_arena_free(&w->answer);
    return sent;
}

void bw_serve(int socket, const bw_request *options, bw_module module, const atomic_bool *stop,
              atomic_uint *progress) {
    worker w = {.socket = socket, .module = {.name = module.name, .path = module.path}};
    w.process = bw_this_process(&w.answer, options, stop, progress);
    w.process.share_interim = share_interim;
    w.process.listener = &w;
    bw_inbox inbox = {0};
    for (bw_receipt receipt = BW_INCOMPLETE; receipt != BW_CLOSED;) {
        bw_message order;
        receipt = bw_receive(socket, true, &inbox, &w.answer, &order);
        if (receipt == BW_RECEIVED && !obey(&w, &order))
            break;
    }
    bw_close_devices(&w.process);
    BW_EACH (device, w.known)
        bw_telemetry_close(&(*device)->card->monitor.telemetry);
    bw_close_load_file(&w.process.file);
    bw_stop_module(&w.module);
    bw_arena_free(&w.process.scratch);
    bw_arena_free(&w.answer);
    bw_arena_free(&w.arena);
}
