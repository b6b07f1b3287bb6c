#include "device/unseen.h"

#include "device/vendors.h"
#include "link/sysfs.h"
#include "model/fields.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    bw_arena *arena;
    const bw_request *options;
    const bw_machine *machine;
    bw_functions functions;
} search;

/* The vendor's GPUs that some backend sees, or only those of them that have no address. */
static size_t count_seen(const search *s, unsigned id, bool only_unplaced) {
    size_t count = 0;
    BW_EACH (device, s->machine->devices) {
        const bw_card *card = (*device)->card;
        bool first = device == s->machine->devices.items || device[-1]->card != card;
        count += first && card->gpu && (*device)->info.vendor_id == id &&
                 !(only_unplaced && card->monitor.address.text[0]);
    }
    return count;
}

static bool is_seen(const search *s, const bw_function *gpu) {
    BW_EACH (device, s->machine->devices)
        if (bw_is((*device)->card->monitor.address.text, gpu->address.text))
            return true;
    return false;
}

/* A variable explains a missing GPU only if it names just as many as were seen. */
static const char *mask_that_fits(const search *s, const bw_vendor *v, size_t seen) {
    bw_texts names = bw_split(s->arena, v->masks, ',');
    BW_EACH (name, names) {
        if (bw_mask_count(s->arena, *name) == seen)
            return *name;
    }
    return NULL;
}

static bool container_hides(const bw_vendor *v, size_t seen) {
    glob_t nodes = {0};
    size_t count = glob(v->nodes, 0, NULL, &nodes) == 0 ? nodes.gl_pathc : 0;
    globfree(&nodes);
    return count == seen &&
           (access("/.dockerenv", F_OK) == 0 || access("/run/.containerenv", F_OK) == 0 ||
            getenv("KUBERNETES_SERVICE_HOST") || getenv("container"));
}

static bool any_gpu_seen(const search *s) {
    return s->machine->devices.count && s->machine->devices.items[0]->card->gpu;
}

/* A GPU that has fallen off the bus reports no link, and asking its driver about it could hang. */
static bool is_on_bus(const search *s, const bw_function *gpu) {
    bw_path path;
    return bw_sysfs_path(s->options->sysfs, &gpu->address, &path) && path.count &&
           bw_pcie_known(path.hops[path.count - 1].now);
}

/* While any GPU has MIG on, CUDA lists one slice and no other GPU. */
static bool mig_hides(const search *s, const bw_function *gpu) {
    bool mig = false;
    BW_EACH (device, s->machine->devices)
        mig |= (*device)->record.platform.mig && (*device)->info.vendor_id == gpu->vendor;
    return mig && is_on_bus(s, gpu);
}

static bool has_mig_on(const search *s, const bw_function *gpu) {
    bw_telemetry telemetry = bw_telemetry_open(s->arena, s->options->sysfs, &gpu->address, NULL);
    bool on = bw_telemetry_count(telemetry, BW_READ_MIG);
    bw_telemetry_close(&telemetry);
    return on;
}

/* NULL unless a backend is there, and failed to start. */
static const char *backend_failure(const search *s) {
    BW_EACH (module, s->machine->modules)
        if ((module->status == BW_FAILED || module->status == BW_UNSUPPORTED) && module->message &&
            bw_backend_wanted(s->options, module))
            return bw_format(s->arena, "%s did not start: %s", module->name, module->message);
    return NULL;
}

static bw_unseen explain(const search *s, const bw_vendor *v, const bw_function *gpu) {
    bw_arena *arena = s->arena;
    const char *driver = bw_sysfs_driver(arena, s->options->sysfs, &gpu->address);
    bw_texts own_drivers = bw_split(arena, v->drivers, ',');
    size_t seen = count_seen(s, v->id, false);
    const char *mask = mask_that_fits(s, v, seen);
    bool driven = bw_contains(&own_drivers, driver);
    if (bw_is_guest_driver(driver))
        return (bw_unseen){
            .hidden = true,
            .reason = bw_format(arena, "it is bound to %s, for a virtual machine", driver)};
    if (mask && (driven || seen))
        return (bw_unseen){.hidden = true, .reason = bw_format(arena, "%s hides it", mask)};
    if (driven && container_hides(v, seen))
        return (bw_unseen){.hidden = true, .reason = "this container was not given it"};
    if (driven && mig_hides(s, gpu))
        return (bw_unseen){
            .hidden = true,
            .reason =
                "MIG is on, so the driver shows only one GPU; name this one in CUDA_VISIBLE_DEVICES to measure it"};
    if (driven && is_on_bus(s, gpu) && has_mig_on(s, gpu))
        return (bw_unseen){.present = true,
                           .reason =
                               "MIG is on, and it has no instance; create one, or turn MIG off"};
    if (driven && !any_gpu_seen(s) && backend_failure(s))
        return (bw_unseen){.reason = backend_failure(s)};
    if (seen && (driven || !driver))
        return (bw_unseen){
            .reason =
                "its driver lists other GPUs but not this one, which may have fallen off the bus; check `dmesg`"};
    /* Beside a GPU that works, nobody expects these to. */
    bool aside = any_gpu_seen(s) &&
                 (bw_is_integrated(&s->functions, gpu) ||
                  (s->options->backends.count && !bw_contains(&s->options->backends, "all")));
    const char *set = bw_hiding_mask(arena, v, &s->functions);
    return (bw_unseen){
        .hidden = aside,
        .reason = bw_format(
            arena, "%s; install %s%s",
            driven   ? "no backend in use has a working runtime for it"
            : driver ? bw_format(arena, "it is bound to %s", driver)
                     : "no kernel driver is bound to it",
            v->install, set ? bw_format(arena, "; Vulkan is not used while %s is set", set) : "")};
}

void bw_find_unseen(bw_arena *arena, const bw_request *options, const bw_machine *machine,
                    bw_run *run) {
    search s = {arena, options, machine, bw_sysfs_functions(arena, options->sysfs)};
    for (const bw_vendor *v = bw_vendors; v->id; v++) {
        size_t unplaced = count_seen(&s, v->id, true); /* each of those is one of these */
        BW_EACH (gpu, s.functions) {
            if (gpu->vendor != v->id || !bw_is_gpu_function(gpu) || is_seen(&s, gpu))
                continue;
            if (unplaced) {
                unplaced--;
                continue;
            }
            bw_unseen unseen = explain(&s, v, gpu);
            bw_path path;
            bw_blank(&bw_link_shape, &unseen.link);
            bool listed = !unseen.hidden && bw_sysfs_path(options->sysfs, &gpu->address, &path);
            unseen.slot = listed ? bw_sysfs_slot(arena, options->sysfs, &path) : NULL;
            if (listed && bw_pcie_known(path.now))
                unseen.link = bw_path_link(arena, &path);
            unseen.pci = gpu->address.text;
            unseen.id = bw_format(arena, "%04x:%04x", gpu->vendor, gpu->device);
            BW_PUSH(arena, run->unseen, unseen);
        }
    }
}
