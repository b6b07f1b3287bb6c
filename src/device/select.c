#include "device/cards.h"

#include <string.h>

bool bw_is_named(const bw_device *device, const char *name) {
    const bw_card *card = device->card;
    bw_address address;
    int64_t number;
    if (bw_parse_count(name, 0, INT32_MAX, &number))
        return number == card->number;
    if (bw_parse_typed_address(name, &address))
        return bw_is(address.text, card->monitor.address.text);
    bool prefixed = strncmp(name, "gpu-", 4) == 0 || strncmp(name, "mig-", 4) == 0;
    return bw_is(name, "all") || bw_is(name, device->id) ||
           bw_is(name + (prefixed ? 4 : 0), card->uuid);
}

static void select_used(bw_used_card *used, bw_machine *machine) {
    bw_device *found = NULL;
    BW_EACH (each, machine->devices) {
        bw_device *device = *each;
        bool same = used->uuid && device->card->uuid ? bw_is(used->uuid, device->card->uuid)
                                                     : bw_is(used->name, device->info.name);
        if (!found && same && bw_is(used->backend, device->module->name))
            found = device;
    }
    if (!found)
        return;
    found->selected = true;
    used->device = found->id;
}

const char *bw_select(bw_arena *arena, const bw_request *options, bw_machine *machine) {
    bw_devices offered = {0};
    bw_texts known = {0};
    bool any_gpu = false;
    BW_EACH (used, options->used_cards)
        select_used(used, machine);
    if (options->command == BW_DO_PROFILE)
        return NULL;
    BW_EACH (device, machine->devices) {
        if (!bw_backend_wanted(options, (*device)->module))
            continue;
        BW_PUSH(arena, offered, *device);
        BW_PUSH(arena, known,
                bw_format(arena, "%s (GPU %d)", (*device)->id, (*device)->card->number));
        any_gpu |= (*device)->card->gpu;
    }
    if (options->devices.count == 0 || offered.count == 0) {
        BW_EACH (device, offered)
            (*device)->selected = (*device)->card->gpu == any_gpu || options->command == BW_DO_LIST;
        return NULL;
    }
    BW_EACH (name, options->devices) {
        bool found = false;
        BW_EACH (device, offered)
            if (bw_is_named(*device, *name))
                found = (*device)->selected = true;
        if (!found)
            return bw_format(arena, "--device: there is no device '%s'; the devices are %s", *name,
                             bw_join(arena, &known, ", "));
    }
    return NULL;
}
