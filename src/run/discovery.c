#include "run/discovery.h"

#include "device/fallback.h"
#include "run/worker_failure.h"

/* Orders a module's start, or the description of its next device. `done` counts those orders. */
static void ask(bw_supervisor *s, bw_module *module, int done) {
    bw_message order = {.head = {.kind = done ? BW_DESCRIBE : BW_START, .number = done - 1}};
    if (done <= module->device_count && !*s->stop)
        bw_give_order(s, bw_idle_worker(s, module), &order);
}

static void take_start(bw_arena *arena, bw_module *module, const bw_news *news) {
    const bw_message_head *head = &news->message.head;
    module->incomplete = news->loss.id;
    module->status = news->loss.id ? BW_FAILED : head->status;
    module->message = news->loss.id || !head->error.message[0]
                          ? news->loss.message
                          : bw_format(arena, "%s", head->error.message);
    bw_finding failure = {.id = news->loss.id, .message = module->message};
    if (!failure.id && module->status == BW_FAILED)
        failure = bw_blame_limits_first(arena, failure);
    module->message = failure.message;
    module->cut_short = failure.id == BW_CUT_SHORT;
    module->device_count = head->number;
    module->api.features = head->features;
}

static void take_device(bw_supervisor *s, bw_machine *machine, int index, const bw_news *news) {
    bw_module *module = news->worker->module;
    const bw_message *answer = &news->message;
    if (!answer->facts.count || !answer->run.devices.count) {
        module->incomplete = true;
        module->cut_short |= news->loss.id == BW_CUT_SHORT;
        module->message = bw_format(s->arena, "%s:%d is left out: %s", module->name, index,
                                    bw_or(news->loss.message, answer->head.error.message));
        return;
    }
    bw_device *device = bw_new_device(s->arena, s->options, module, answer->facts.items);
    device->record = answer->run.devices.items[0];
    BW_PUSH(s->arena, machine->devices, device);
}

static void start_modules(bw_supervisor *s, bw_machine *machine, bool others, bool fallback) {
    int *done = bw_alloc(s->arena, machine->modules.count, sizeof *done);
    BW_EACH (module, machine->modules) {
        if (module->tried ||
            !((module->is_fallback ? fallback : others) || bw_backend_wanted(s->options, module)))
            continue;
        module->tried = true;
        module->status = BW_STOPPED;
        ask(s, module, 0);
    }
    for (bw_news news; (news = bw_await_news(s, s->arena)).worker;) {
        bw_module *module = news.worker->module;
        int *count = &done[module - machine->modules.items];
        if (*count == 0)
            take_start(s->arena, module, &news);
        else
            take_device(s, machine, *count - 1, &news);
        ask(s, module, ++*count);
    }
}

const char *bw_discover(bw_supervisor *s, bw_machine *machine) {
    *machine = (bw_machine){.modules = bw_find_modules(s->arena)};
    const char *problem = bw_check_backend_names(s->arena, s->options, machine);
    if (problem)
        return problem;
    start_modules(s, machine,
                  bw_needs_every_backend(s->options, machine) ||
                      bw_fallback_needs_others(s->arena, s->options, machine),
                  false);
    if (bw_needs_every_backend(s->options, machine)) /* now that the devices are known */
        start_modules(s, machine, true, false);
    bw_match_cards(s->arena, s->options, machine);
    if (!*s->stop && bw_needs_fallback(s->arena, s->options, machine)) {
        start_modules(s, machine, false, true);
        bw_match_cards(s->arena, s->options, machine);
    }
    bw_trim_fallback(s->arena, s->options, machine);
    bw_match_cards(s->arena, s->options, machine);
    return *s->stop ? NULL : bw_select(s->arena, s->options, machine);
}
