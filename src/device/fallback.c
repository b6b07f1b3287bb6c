#include "device/fallback.h"

#include "device/vendors.h"

#include <unistd.h>

typedef struct {
    bw_arena *arena;
    const bw_request *options;
    const bw_machine *machine;
    bw_functions functions;
} survey;

static survey begin(bw_arena *arena, const bw_request *options, const bw_machine *machine) {
    return (survey){arena, options, machine, bw_sysfs_functions(arena, options->sysfs)};
}

static bool pins(const bw_device *device) {
    return !device->module->is_fallback && device->supported & BW_BIT(BW_MEM_PINNED);
}

static bool is_discrete(const bw_device *device) {
    return device->card->gpu && device->card->monitor.attachment != BW_ATTACH_SHARED;
}

static bool other_gpu_works(const survey *s) {
    BW_EACH (device, s->machine->devices)
        if ((*device)->card->gpu && (!(*device)->module->is_fallback || is_discrete(*device)))
            return true;
    return false;
}

/* A result from software must not cover up a backend that is broken. */
static bool nothing_else_works(const survey *s) {
    BW_EACH (module, s->machine->modules)
        if (!module->is_fallback && module->status != BW_NO_DEVICE &&
            module->status != BW_SEES_NOTHING)
            return false;
    BW_EACH (device, s->machine->devices)
        if ((*device)->card->gpu)
            return false;
    return true;
}

/* Programs use the vendor's own backend, so its failure must not be covered up either. */
static bool is_for_own_backend(const survey *s, const bw_vendor *vendor,
                               const bw_address *address) {
    const char *driver = bw_sysfs_driver(s->arena, s->options->sysfs, address);
    BW_EACH (module, s->machine->modules)
        if (bw_is(module->name, vendor->own_backend) && module->status != BW_NO_DEVICE)
            return !driver || bw_is(driver, vendor->drivers);
    return false;
}

/* A device with no address may be any discrete GPU of its vendor. */
static bool may_need_it(const survey *s, const bw_function *gpu) {
    const bw_vendor *vendor = bw_vendor_of(gpu->vendor);
    const char *driver = bw_sysfs_driver(s->arena, s->options->sysfs, &gpu->address);
    bool seen = false;
    BW_EACH (device, s->machine->devices) {
        const char *address = (*device)->card->monitor.address.text;
        bool same = *address ? bw_is(address, gpu->address.text)
                             : (*device)->info.vendor_id == gpu->vendor && is_discrete(*device);
        if (same && pins(*device))
            return false;
        seen |= same;
    }
    if (!vendor->id || !driver || bw_is_guest_driver(driver) ||
        is_for_own_backend(s, vendor, &gpu->address) ||
        (!seen && bw_hiding_mask(s->arena, vendor, &s->functions)))
        return false;
    return !bw_is_integrated(&s->functions, gpu) || !other_gpu_works(s);
}

static bool names_unknown_device(const survey *s) {
    BW_EACH (name, s->options->devices) {
        bool known = false;
        BW_EACH (device, s->machine->devices)
            known |= bw_is_named(*device, *name);
        if (!known)
            return true;
    }
    return false;
}

bool bw_needs_fallback(bw_arena *arena, const bw_request *options, const bw_machine *machine) {
    if (options->backends.count && !bw_contains(&options->backends, "all"))
        return false;
    survey s = begin(arena, options, machine);
    bool on_pci = false;
    BW_EACH (function, s.functions) {
        on_pci |= bw_is_gpu_function(function);
        if (bw_is_gpu_function(function) && may_need_it(&s, function))
            return true;
    }
    bool on_chip =
        !on_pci && access(bw_format(arena, "%s/class/drm/renderD128", options->sysfs), F_OK) == 0;
    return (on_chip && !other_gpu_works(&s)) || nothing_else_works(&s) || names_unknown_device(&s);
}

bool bw_fallback_needs_others(bw_arena *arena, const bw_request *options,
                              const bw_machine *machine) {
    BW_EACH (module, machine->modules) {
        if (!module->is_fallback || !bw_backend_named(options, module))
            continue;
        survey s = begin(arena, options, machine);
        for (const bw_vendor *vendor = bw_vendors; vendor->id; vendor++)
            if (bw_hiding_mask(arena, vendor, &s.functions))
                return true;
    }
    return false;
}

/* Vulkan ignores the variables, so under one it gets only the GPUs that another backend shows. */
static bool is_used(const survey *s, const bw_device *device) {
    const bw_card *card = device->card;
    const bw_vendor *vendor = bw_vendor_of(device->info.vendor_id);
    bool named = bw_backend_named(s->options, device->module);
    if (device->record.platform.mig ||
        (card->fallback_only && bw_hiding_mask(s->arena, vendor, &s->functions)))
        return false;
    BW_EACH (name, s->options->devices)
        named |= card->fallback_only && !bw_is(*name, "all") && bw_is_named(device, *name);
    if (named)
        return true;
    BW_EACH (other, s->machine->devices)
        if ((*other)->card == card && pins(*other))
            return false;
    if (!card->gpu)
        return nothing_else_works(s);
    return !is_for_own_backend(s, vendor, &card->monitor.address) &&
           (is_discrete(device) || !other_gpu_works(s));
}

void bw_trim_fallback(bw_arena *arena, const bw_request *options, bw_machine *machine) {
    bw_devices kept = {0};
    survey s = {0};
    BW_EACH (device, machine->devices) {
        if ((*device)->module->is_fallback && !s.arena)
            s = begin(arena, options, machine);
        if (!(*device)->module->is_fallback || is_used(&s, *device))
            BW_PUSH(arena, kept, *device);
    }
    machine->devices = kept;
}
