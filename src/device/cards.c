#include "device/cards.h"
#include "model/identity.h"
#include "model/packing.h"

#include <stdlib.h>
#include <string.h>

const char *bw_check_backend_names(bw_arena *arena, const bw_request *options,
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

bool bw_backend_named(const bw_request *options, const bw_module *module) {
    bw_word_set every_memory = BW_BIT(bw_memory_words.offered_end) - BW_BIT(BW_FIRST_WORD);
    size_t length = strlen(module->name);
    if (options->backends.count && !bw_contains(&options->backends, "all"))
        return bw_contains(&options->backends, module->name);
    BW_EACH (name, options->devices)
        if (strncmp(*name, module->name, length) == 0 && (*name)[length] == ':')
            return true;
    return bw_contains(&options->backends, module->name) || options->command == BW_DO_LIST ||
           (bw_chosen(options->memories, BW_BAR, false) && options->memories != every_memory);
}

bool bw_backend_wanted(const bw_request *options, const bw_module *module) {
    bool any = !options->backends.count || bw_contains(&options->backends, "all");
    return bw_backend_named(options, module) || (any && (!module->is_fallback || module->tried));
}

bool bw_needs_every_backend(const bw_request *options, const bw_machine *machine) {
    BW_EACH (name, options->devices)
        if ((*name)[strspn(*name, "0123456789")] == '\0')
            return true;
    BW_EACH (device, machine->devices)
        if ((*device)->card->monitor.attachment == BW_ATTACH_UNKNOWN)
            return true;
    return options->command == BW_DO_LIST;
}

static bw_identity identity_of(const bw_card *card) {
    return (bw_identity){card->uuid,
                         *card->monitor.address.text ? card->monitor.address.text : NULL, NULL};
}

static bool is_alike(const bw_device *a, const bw_device *b) {
    return a->card->gpu && b->card->gpu && a->info.vendor_id == b->info.vendor_id &&
           (a->info.attachment == BW_ATTACH_SHARED) == (b->info.attachment == BW_ATTACH_SHARED);
}

static bool same_driver(const bw_device *a, const bw_device *b) {
    return a->module == b->module && (a->info.group == b->info.group || a->module->is_fallback);
}

/* The signs that two devices are one GPU, the surest first. Drivers make up different UUIDs for a
 * GPU, but its slices (MIG) truly have their own. */
typedef enum { SAME_IDENTITY, SAME_ADDRESS, ONLY_ONES_ALIKE, SIGNS } sign;

static bool shows(sign s, const bw_devices *all, const bw_device *a, const bw_device *b) {
    bw_identity x = identity_of(a->card), y = identity_of(b->card);
    if (s == SAME_IDENTITY)
        return bw_same_identity(x, y);
    if (s == SAME_ADDRESS)
        return bw_same_place(x, y) && !a->record.platform.mig && !b->record.platform.mig;
    BW_EACH (other, *all)
        if (*other != a && *other != b && is_alike(*other, a) &&
            (same_driver(*other, a) || same_driver(*other, b)))
            return false;
    return is_alike(a, b) && (!x.pci || !y.pci) && b->module->is_fallback;
}

/* The one earlier GPU that the device is, if its driver has no device on that yet. */
static bw_card *find_card(const bw_devices *all, size_t number) {
    const bw_device *device = all->items[number];
    bw_card *match = NULL;
    for (sign s = 0; s < SIGNS && !match; s++) {
        for (bw_device **other = all->items; other < all->items + number; other++) {
            if (!shows(s, all, *other, device))
                continue;
            if (same_driver(*other, device) || (match && match != (*other)->card))
                return NULL;
            match = (*other)->card;
        }
    }
    return match;
}

/* Discrete GPUs come before integrated ones, and CPUs come last. */
static int rank(const bw_card *card) {
    if (!card->gpu)
        return 4 + card->numbered_last;
    return 2 * card->numbered_last + (card->monitor.attachment == BW_ATTACH_SHARED);
}

/* The first of a GPU's devices speaks for it, and soaks it. */
static int preference(const bw_device *device) {
    return (device->supported & BW_BIT(BW_MEM_PINNED) ? 0 : INT16_MAX) + (int)device->module->rank;
}

static int by_card(const void *left, const void *right) {
    const bw_device *a = *(bw_device *const *)left, *b = *(bw_device *const *)right;
    int order = rank(a->card) - rank(b->card);
    if (order == 0)
        order = bw_compare_addresses(&a->card->monitor.address, &b->card->monitor.address);
    if (order == 0)
        order = a->card->number - b->card->number;
    if (order == 0)
        order = preference(a) - preference(b);
    return order ? order : strcmp(a->id, b->id);
}

static int by_backend(const void *left, const void *right) {
    const bw_device *a = *(bw_device *const *)left, *b = *(bw_device *const *)right;
    if (a->module->is_fallback != b->module->is_fallback)
        return a->module->is_fallback - b->module->is_fallback;
    return a->module != b->module ? (a->module > b->module) - (a->module < b->module)
                                  : a->index - b->index;
}

static void merge(bw_card *card, const bw_card *seen) {
    bw_attachment *known = &card->monitor.attachment, found = seen->monitor.attachment;
    card->uuid = bw_or(card->uuid, seen->uuid);
    card->own_graphics |= seen->own_graphics;
    if (!card->monitor.address.text[0]) {
        card->monitor.address = seen->monitor.address;
        card->numa_node = seen->numa_node;
    }
    /* Any sign that PCIe is not the path outweighs the lack of one; NVLink is the most exact. */
    if (found == BW_ATTACH_NVLINK || (*known != BW_ATTACH_NVLINK && found > *known))
        *known = found;
}

void bw_match_cards(bw_arena *arena, const bw_request *options, bw_machine *machine) {
    bw_devices *devices = &machine->devices;
    if (!devices->items)
        return;
    qsort(devices->items, devices->count, sizeof(bw_device *),
          by_backend); /* workers answer in any order */
    for (size_t i = 0; i < devices->count; i++) {
        bw_device *device = devices->items[i];
        bw_card *known = find_card(devices, i);
        if (!known) {
            device->card->number = (int)i;
            device->card->fallback_only = device->module->is_fallback;
            device->card->numbered_last =
                device->module->is_fallback &&
                !(device->card->gpu && bw_contains(&options->backends, device->module->name) &&
                  options->backends.count == 1);
        } else {
            merge(known, device->card);
            device->card = known;
        }
        bw_update_card(arena, device, &device->record);
    }
    qsort(devices->items, devices->count, sizeof(bw_device *), by_card);
    int count = 0;
    BW_EACH (device, *devices)
        if (device == devices->items || (*device)->card != device[-1]->card)
            (*device)->card->number = count++;
}

/* Each worker counts from its own start, and the first one's is the run's. */
static void update_counters(bw_error_counters *counters, const bw_error_counters *first,
                            const bw_error_counters *seen) {
    if (!counters->count)
        *counters = *first;
    BW_EACH (counter, *counters)
        BW_EACH (later, *seen)
            if (bw_is(counter->name, later->name))
                counter->after = BW_MAX(counter->after, later->after);
}

static void add_xid(bw_arena *arena, bw_xids *xids, bw_xid seen) {
    BW_EACH (known, *xids) {
        if (known->xid != seen.xid)
            continue;
        known->recovery = BW_MAX(known->recovery, seen.recovery);
        return;
    }
    BW_PUSH(arena, *xids, seen);
}

void bw_update_card(bw_arena *arena, bw_device *device, const bw_device_record *seen) {
    bw_card *card = device->card;
    bw_link *best = &card->link;
    double gain = seen->link.limit_gb_per_s - best->limit_gb_per_s;
    bool better = gain > 0 || (gain == 0 && best->upper_bound && !seen->link.upper_bound);
    if (bw_known(best->limit_gb_per_s)
            ? better
            : bw_known(seen->link.limit_gb_per_s) || seen->link.hops.count > best->hops.count)
        bw_clone(arena, &bw_link_shape, &seen->link, best);
    update_counters(&card->error_counters, &device->record.error_counters, &seen->error_counters);
    update_counters(&card->ecc_counters, &device->record.ecc_counters, &seen->ecc_counters);
    BW_EACH (xid, seen->xids)
        add_xid(arena, &card->xids, *xid);
    if (seen->spared.reason && !card->spared.reason) {
        card->spared = seen->spared;
        card->spared.reason = bw_format(arena, "%s", seen->spared.reason);
    }
}

bw_device_record bw_record_device(bw_arena *arena, const bw_device *device) {
    const bw_card *card = device->card;
    const bw_monitor *monitor = &card->monitor;
    bw_device_record record = device->record;
    record.card = card->number;
    record.type = card->gpu ? BW_GPU : device->info.type == BW_TYPE_CPU ? BW_CPU : BW_OTHER_DEVICE;
    record.pci = monitor->address.text[0] ? monitor->address.text : NULL;
    record.no_pci_reason = record.pci ? NULL : record.no_pci_reason;
    record.uuid = card->uuid;
    record.numa_node = card->numa_node;
    record.error_counters = card->error_counters;
    record.ecc_counters = card->ecc_counters;
    record.xids = card->xids;
    record.spared = card->spared;
    record.link = bw_monitor_link(arena, monitor, &monitor->run);
    if (bw_monitor_on_pcie(monitor) || card->link.kind == record.link.kind)
        record.link = card->link;
    if (monitor->override) {
        record.detected_link = record.link;
        record.link = *monitor->override;
    }
    return record;
}
