#include "device/device.h"

#include "device/locate.h"
#include "link/sysfs.h"
#include "model/fields.h"
#include "util/resources.h"

#include <string.h>

const char *bw_uuid_text(bw_arena *arena, const uint8_t uuid[16]) {
    char *text = bw_alloc(arena, 37, 1), *end = text;
    for (int i = 0; i < 16; i++)
        end += snprintf(end, 4, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", uuid[i]);
    return text[strspn(text, "0-")] ? text : NULL;
}

bw_device *bw_new_device(bw_arena *arena, const bw_request *options, bw_module *module,
                         const bw_device_facts *facts) {
    bw_device *device = bw_alloc(arena, 1, sizeof *device);
    bw_card *card = bw_alloc(arena, 1, sizeof *card);
    *card = (bw_card){.gpu = facts->info.type == BW_TYPE_GPU,
                      .own_graphics = facts->own_graphics,
                      .uuid = bw_uuid_text(arena, facts->info.uuid),
                      .numa_node = facts->numa_node,
                      .monitor = {.sysfs = options->sysfs,
                                  .address = facts->address,
                                  .attachment = facts->attachment,
                                  .override = options->link.source ? &options->link : NULL},
                      .link = bw_blank_link(BW_LINK_UNKNOWN)};
    *device = (bw_device){.id = bw_format(arena, "%s:%d", module->name, facts->index),
                          .module = module,
                          .index = facts->index,
                          .info = facts->info,
                          .supported = facts->supported,
                          .room_bytes = facts->room_bytes,
                          .no_address = facts->no_address,
                          .card = card};
    return device;
}

bw_device_facts bw_facts_of(const bw_device *device) {
    const bw_card *card = device->card;
    return (bw_device_facts){.index = device->index,
                             .info = device->info,
                             .address = card->monitor.address,
                             .attachment = card->monitor.attachment,
                             .numa_node = card->numa_node,
                             .own_graphics = card->own_graphics,
                             .room_bytes = device->room_bytes,
                             .no_address = device->no_address,
                             .supported = device->supported};
}

bw_status bw_examine_device(const bw_request *options, const bw_module *module, int index,
                            bw_device_facts *facts, bw_error *error) {
    bw_device_info *info = &facts->info;
    bw_error unused;
    *facts = (bw_device_facts){.index = index, .info = {.struct_bytes = sizeof *info}};
    info->pci_domain = info->pci_bus = info->pci_device = info->pci_function = -1;
    BW_TRY(module->api.describe(module->runtime, index, info, error));
    bw_locate_device(options->sysfs, module, facts);
    facts->room_bytes = bw_address_room("/proc");
    facts->attachment = info->attachment;
    facts->own_graphics = bw_module_has(module, BW_OP_GRAPHICS);
    facts->numa_node = bw_sysfs_numa_node(options->sysfs, &facts->address);
    for (bw_feature feature = 0; feature < 64; feature++)
        if (bw_module_has(module, feature) &&
            module->api.supports(module->runtime, index, feature, &unused) == BW_OK)
            facts->supported |= BW_BIT(feature);
    return BW_OK;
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
        {BW_MEM_BAR, NULL},
    };
    const bw_monitor *monitor = &device->card->monitor;
    const bw_device_info *info = &device->info;
    bw_device_record record;
    bw_blank(&bw_device_shape, &record);
    record.id = device->id;
    record.backend = device->module->name;
    record.name = info->name;
    if (device->no_address && device->card->gpu && bw_monitor_on_pcie(monitor))
        record.no_pci_reason =
            device->no_address == BW_ADDRESS_UNTOLD
                ? "the runtime does not report it"
                : "the runtime reports no PCI domain, and sysfs shows no single device that matches";
    record.driver_version = bw_or(bw_telemetry_text(arena, monitor->telemetry, BW_TEXT_DRIVER),
                                  info->driver_version[0] ? info->driver_version : NULL);
    record.runtime_version = info->runtime_version[0] ? info->runtime_version : NULL;
    record.memory_bytes = (int64_t)info->memory_bytes;
    record.copy_engines = info->copy_engines > 0 ? info->copy_engines : -1;
    record.link = bw_monitor_link(arena, monitor, &monitor->run);
    record.platform = monitor->platform;
    record.error_counters = bw_list_errors(arena, &monitor->first_errors, &monitor->errors);
    record.spared = monitor->spared;
    bw_record_condition(arena, &monitor->condition, &record);
    for (size_t i = 0; i < BW_COUNT(capabilities); i++)
        if (device->supported & BW_BIT(capabilities[i].feature))
            BW_PUSH(arena, record.capabilities,
                    bw_or(capabilities[i].name,
                          BW_WORD(memory, bw_memory_of(capabilities[i].feature))));
    return record;
}
