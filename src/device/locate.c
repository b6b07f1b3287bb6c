#include "device/locate.h"

#include "link/kfd.h"
#include "link/sysfs.h"

#include <stdlib.h>
#include <string.h>

static bw_address address_of(const bw_device_info *info, int function) {
    return bw_make_address((uint32_t)info->pci_domain, (unsigned)info->pci_bus,
                           (unsigned)info->pci_device, (unsigned)function);
}

static bool same_but_for_domain(const bw_address *a, const bw_address *b) {
    return bw_is(strchr(a->text, ':'), strchr(b->text, ':'));
}

/* ROCm lists devices in the order of the KFD's nodes, unless it is told to hide or reorder some. */
static bool find_by_order(const char *sysfs, const bw_module *module, bw_device_facts *facts) {
    bw_address own = address_of(&facts->info, facts->info.pci_function);
    size_t count = 0, rank = 0, nodes = 0;
    if (getenv("ROCR_VISIBLE_DEVICES") || getenv("GPU_DEVICE_ORDINAL"))
        return false;
    for (int i = 0; i < module->device_count; i++) {
        bw_device_info info = {.struct_bytes = sizeof info, .pci_bus = -1};
        bw_error unused;
        if (module->api.describe(module->runtime, i, &info, &unused) != BW_OK)
            return false;
        bw_address other = address_of(&info, info.pci_function);
        rank = i == facts->index ? count : rank;
        count += info.pci_bus >= 0 && info.group == facts->info.group &&
                 same_but_for_domain(&own, &other);
    }
    bw_arena arena = {0};
    bw_kfd_gpus gpus = bw_read_kfd(&arena, sysfs);
    BW_EACH (gpu, gpus)
        if (same_but_for_domain(&own, &gpu->address) && nodes++ == rank)
            facts->address = gpu->address;
    bw_arena_free(&arena);
    return nodes == count;
}

static bool exists(const char *sysfs, const bw_address *address) {
    bw_path path;
    return bw_sysfs_path(sysfs, address, &path);
}

void bw_locate_device(const char *sysfs, const bw_module *module, bw_device_facts *facts) {
    const bw_device_info *info = &facts->info;
    bool amd = info->vendor_id == BW_VENDOR_AMD;
    if (info->pci_bus < 0 || info->pci_device < 0 || info->pci_function < 0) {
        facts->no_address = BW_ADDRESS_UNTOLD;
        return;
    }
    /* A partition of an MI300 has its number in the place of the function, which is the GPU's 0.
     */
    bw_address told = address_of(info, info->pci_function), whole = address_of(info, 0);
    facts->address = told;
    if (info->pci_domain == -1 && !bw_sysfs_find_domain(sysfs, info->vendor_id, &facts->address) &&
        !(amd && find_by_order(sysfs, module, facts))) {
        bool found = amd && bw_sysfs_find_domain(sysfs, info->vendor_id, &whole);
        facts->address = found ? whole : (bw_address){0};
        facts->no_address = found ? BW_ADDRESS_KNOWN : BW_ADDRESS_AMBIGUOUS;
        return;
    }
    whole = facts->address;
    whole.text[strlen(whole.text) - 1] = '0';
    if (amd && !exists(sysfs, &facts->address) && exists(sysfs, &whole))
        facts->address = whole;
}
