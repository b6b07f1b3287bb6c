#include "device/cards.h"

#include "link/sysfs.h"

#include <stdlib.h>
#include <string.h>

static const char *uuid_text(bw_arena *arena, const uint8_t uuid[16]) {
    char *text = bw_alloc(arena, 37, 1), *end = text;
    for (int i = 0; i < 16; i++)
        end += snprintf(end, 4, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", uuid[i]);
    return text[strspn(text, "0-")] ? text : NULL;
}

static bw_address device_address(const bw_request *options, const bw_device_info *info) {
    if (info->pci_bus < 0 || info->pci_device < 0 || info->pci_function < 0)
        return (bw_address){0};
    bw_address address = bw_make_address((uint32_t)info->pci_domain, (unsigned)info->pci_bus,
                                         (unsigned)info->pci_device, (unsigned)info->pci_function);
    if (info->pci_domain == -1 && !bw_sysfs_find_domain(options->sysfs, info->vendor_id, &address))
        return (bw_address){0};
    return address;
}

/* Slices of one card (MIG) share an address and differ in their UUIDs. */
static bool same_card(const bw_card *a, const bw_card *b) {
    if (a->uuid && b->uuid)
        return bw_is(a->uuid, b->uuid);
    return a->monitor.address.text[0] && bw_is(a->monitor.address.text, b->monitor.address.text);
}

/* The one known card that this is, if the backend has no device on it yet. */
static bw_card *find_card(const bw_machine *machine, const bw_card *seen, const bw_module *module) {
    bw_card *match = NULL;
    BW_EACH (other, machine->devices) {
        if (!same_card((*other)->card, seen))
            continue;
        if ((*other)->module == module || (match && match != (*other)->card))
            return NULL;
        match = (*other)->card;
    }
    return match;
}

static void add_device(bw_arena *arena, const bw_request *options, bw_machine *machine,
                       bw_module *module, int index) {
    bw_device *device = bw_alloc(arena, 1, sizeof *device);
    bw_device_info *info = &device->info;
    bw_error error = {""};
    *device = (bw_device){.id = bw_format(arena, "%s:%d", module->name, index),
                          .module = module,
                          .index = index,
                          .info = {.struct_bytes = sizeof *info}};
    info->pci_domain = info->pci_bus = info->pci_device = info->pci_function = -1;
    if (module->api.describe(module->runtime, index, info, &error) != BW_OK) {
        module->lost_device = true;
        module->message = bw_format(arena, "%s is left out: %s", device->id, error.message);
        return;
    }
    bw_card seen = {.number = (int)machine->devices.count,
                    .gpu = info->type == BW_TYPE_GPU,
                    .uuid = uuid_text(arena, info->uuid),
                    .monitor = {.sysfs = options->sysfs,
                                .address = device_address(options, info),
                                .override = options->link.source ? &options->link : NULL}};
    bw_card *card = find_card(machine, &seen, module);
    if (!card) {
        card = bw_alloc(arena, 1, sizeof *card);
        *card = seen;
    }
    card->uuid = bw_or(card->uuid, seen.uuid);
    if (!card->monitor.address.text[0])
        card->monitor.address = seen.monitor.address;
    /* Any sign that PCIe is not the path outweighs the lack of one; NVLink is the most exact. */
    if (info->attachment == BW_ATTACH_NVLINK || (card->monitor.attachment != BW_ATTACH_NVLINK &&
                                                 info->attachment > card->monitor.attachment))
        card->monitor.attachment = info->attachment;
    device->card = card;
    BW_PUSH(arena, machine->devices, device);
}

static void add_module(bw_arena *arena, const bw_request *options, bw_machine *machine,
                       bw_module *module) {
    if (module->tried)
        return;
    bw_start_module(arena, module);
    for (int i = 0; i < module->device_count; i++)
        add_device(arena, options, machine, module, i);
}

bool bw_backend_wanted(const bw_request *options, const bw_module *module) {
    return !options->backends.count || bw_contains(&options->backends, module->name) ||
           bw_contains(&options->backends, "all");
}

/* Starting a backend is slow, so one that was not asked for is started only to number the cards
 * as --list does, or to learn how a card is attached. */
static bool needs_every_backend(const bw_request *options, const bw_machine *machine) {
    BW_EACH (name, options->devices)
        if ((*name)[strspn(*name, "0123456789")] == '\0')
            return true;
    BW_EACH (device, machine->devices)
        if ((*device)->card->monitor.attachment == BW_ATTACH_UNKNOWN)
            return true;
    return options->list;
}

static int rank(const bw_card *card) {
    return card->gpu ? card->monitor.attachment == BW_ATTACH_SHARED : 2;
}

static int by_card(const void *left, const void *right) {
    const bw_device *a = *(bw_device *const *)left, *b = *(bw_device *const *)right;
    int order = rank(a->card) - rank(b->card);
    if (order == 0)
        order = bw_compare_addresses(&a->card->monitor.address, &b->card->monitor.address);
    if (order == 0)
        order = a->card->number - b->card->number;
    return order ? order : strcmp(a->id, b->id);
}

static void survey_cards(bw_arena *arena, const bw_request *options, bw_machine *machine) {
    if (!machine->devices.items)
        return;
    qsort(machine->devices.items, machine->devices.count, sizeof(bw_device *), by_card);
    int count = 0;
    BW_EACH (device, machine->devices) {
        bw_card *card = (*device)->card;
        bw_monitor *monitor = &card->monitor;
        if (device != machine->devices.items && card == device[-1]->card)
            continue;
        card->number = count++;
        card->numa_node = bw_sysfs_numa_node(options->sysfs, &monitor->address);
        if (card->gpu)
            bw_monitor_connect(arena, monitor, card->uuid);
        bw_monitor_begin_row(monitor);
        bw_monitor_poll(monitor);
    }
}

static const char *check_backend_names(bw_arena *arena, const bw_request *options,
                                       const bw_machine *machine) {
    bw_texts names = {0};
    BW_EACH (module, machine->modules)
        BW_PUSH(arena, names, module->name);
    BW_EACH (name, options->backends) {
        if (bw_is(*name, "all") || bw_contains(&names, *name))
            continue;
        const char *nearest = bw_nearest(&names, *name);
        return bw_format(arena, "--backend: bad value '%s'; expected one of %s%s", *name,
                         bw_join(arena, &names, ", "),
                         nearest ? bw_format(arena, "; did you mean %s?", nearest) : "");
    }
    return NULL;
}

const char *bw_discover(bw_arena *arena, const bw_request *options, bw_machine *machine) {
    *machine = (bw_machine){.modules = bw_find_modules(arena)};
    const char *problem = check_backend_names(arena, options, machine);
    if (problem)
        return problem;
    BW_EACH (module, machine->modules)
        if (bw_backend_wanted(options, module))
            add_module(arena, options, machine, module);
    if (needs_every_backend(options, machine))
        BW_EACH (module, machine->modules)
            add_module(arena, options, machine, module);
    survey_cards(arena, options, machine);
    return NULL;
}

void bw_release_machine(bw_machine *machine) {
    BW_EACH (device, machine->devices)
        bw_telemetry_close(&(*device)->card->monitor.telemetry);
    BW_EACH (module, machine->modules)
        bw_stop_module(module);
}

bw_status bw_device_supports(const bw_device *device, bw_feature feature, bw_error *error) {
    const bw_module *module = device->module;
    if (!bw_module_has(module, feature))
        return BW_FAIL(error, BW_UNSUPPORTED, "the %s backend cannot do this", module->name);
    return module->api.supports(module->runtime, device->index, feature, error);
}

bw_device_record bw_describe_device(bw_arena *arena, const bw_device *device) {
    static const struct {
        bw_feature feature;
        const char *name; /* NULL for that of its memory kind */
    } capabilities[] = {
        {BW_MEM_PINNED, NULL},     {BW_MEM_MAPPED, NULL},
        {BW_MEM_REGISTERED, NULL}, {BW_MEM_WRITE_COMBINED, NULL},
        {BW_MEM_MANAGED, NULL},    {BW_OP_MIGRATE, "concurrent-managed"},
        {BW_MEM_SVM, "svm"},       {BW_OP_PAGEABLE_ACCESS, "pageable-access"},
        {BW_OP_MAP_DEVICE, "map"}, {BW_OP_KERNELS, "kernels"},
    };
    const bw_card *card = device->card;
    const bw_device_info *info = &device->info;
    bw_device_record record = {
        .id = device->id,
        .card = card->number,
        .backend = device->module->name,
        .name = info->name,
        .type = card->gpu ? "gpu" : "cpu",
        .pci = card->monitor.address.text[0] ? card->monitor.address.text : NULL,
        .uuid = card->uuid,
        .driver_version = info->driver_version[0] ? info->driver_version : NULL,
        .runtime_version = info->runtime_version[0] ? info->runtime_version : NULL,
        .memory_bytes = (int64_t)info->memory_bytes,
        .copy_engines = info->copy_engines > 0 ? info->copy_engines : -1,
        .numa_node = card->numa_node,
        .link = bw_monitor_link(arena, &card->monitor, &card->monitor.run),
    };
    bw_error unused;
    for (size_t i = 0; i < BW_COUNT(capabilities); i++)
        if (bw_device_supports(device, capabilities[i].feature, &unused) == BW_OK)
            BW_PUSH(arena, record.capabilities,
                    bw_or(capabilities[i].name,
                          BW_WORD(memory, bw_memory_of(capabilities[i].feature))));
    return record;
}
