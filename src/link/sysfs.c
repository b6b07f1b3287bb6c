#include "link/sysfs.h"

#include "util/system.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool bw_sysfs_directory(const char *root, const char *address, char path[PATH_MAX]) {
    return snprintf(path, PATH_MAX, "%s/bus/pci/devices/%s", root, address) < PATH_MAX;
}

static unsigned read_id(const char *directory, const char *name) {
    uint64_t value = 0;
    return bw_read_number(directory, name, "", &value) && value <= 0xffffff ? (unsigned)value : 0;
}

static bw_pcie read_state(const char *directory, const char *speed, const char *width) {
    char text[64];
    if (!bw_read_text(directory, speed, text, sizeof text))
        return (bw_pcie){0};
    return (bw_pcie){bw_pcie_generation(text), (int)read_id(directory, width)};
}

static bw_function read_function(const char *directory, bw_address address) {
    char removable[16];
    return (bw_function){
        .address = address,
        .vendor = read_id(directory, "vendor"),
        .device = read_id(directory, "device"),
        .class_code = read_id(directory, "class"),
        .now = read_state(directory, "current_link_speed", "current_link_width"),
        .max = read_state(directory, "max_link_speed", "max_link_width"),
        .removable = bw_read_text(directory, "removable", removable, sizeof removable) &&
                     strncmp(removable, "removable", 9) == 0,
    };
}

/* x86 CPUs say so in feature bit 0x9F. Elsewhere, Xen and BIOS tables may. */
bool bw_sysfs_in_guest(const char *root) {
    char text[4096];
    if (bw_read_text(root, "devices/system/cpu/modalias", text, sizeof text) &&
        strstr(text, "type:x86"))
        return strstr(text, ",009F");
    return bw_read_text(root, "hypervisor/type", text, sizeof text) ||
           (bw_read_text(root, "class/dmi/id/sys_vendor", text, sizeof text) &&
            strstr(text, "QEMU"));
}

int64_t bw_sysfs_chassis(const char *root) {
    uint64_t type;
    return bw_read_number(root, "class/dmi/id/chassis_type", "", &type) && type < 128
               ? (int64_t)type
               : -1;
}

bool bw_sysfs_path(const char *root, const bw_address *address, bw_path *path) {
    char entry[PATH_MAX], directory[PATH_MAX];
    bw_function upwards[BW_MAX_HOPS];
    *path = (bw_path){.source = BW_FROM_SYSFS, .guest = bw_sysfs_in_guest(root), .limiting = -1};
    if (!address->text[0] || !bw_sysfs_directory(root, address->text, entry) ||
        !realpath(entry, directory))
        return false;
    /* The walk ends at a host bridge, pciDDDD:BB. What lies above one, such as a VMD controller, is
     * inside the CPU. */
    for (char *slash; path->count < BW_MAX_HOPS && (slash = strrchr(directory, '/'));) {
        bw_address hop;
        if (!bw_parse_address(slash + 1, &hop))
            break;
        upwards[path->count++] = read_function(directory, hop);
        *slash = '\0';
    }
    for (int i = 0; i < path->count; i++)
        path->hops[i] = upwards[path->count - 1 - i];
    bw_path_resolve(path);
    return true;
}

const char *bw_sysfs_slot(bw_arena *arena, const char *root, const bw_path *path) {
    const char *directory = bw_format(arena, "%s/bus/pci/slots", root), *name = NULL;
    DIR *slots = opendir(directory);
    int nearest = -1;
    if (!slots)
        return NULL;
    for (const struct dirent *entry; (entry = readdir(slots));) {
        char file[NAME_MAX + sizeof "/address"], text[32];
        bw_address address;
        snprintf(file, sizeof file, "%s/address", entry->d_name);
        if (!bw_read_text(directory, file, text, sizeof text))
            continue;
        text[strcspn(text, "\n")] = '\0';
        for (int hop = nearest + 1; hop < path->count && bw_parse_address(text, &address); hop++) {
            if (!bw_is(address.text, path->hops[hop].address.text))
                continue;
            nearest = hop;
            name = bw_format(arena, "%s", entry->d_name);
        }
    }
    closedir(slots);
    return name;
}

int64_t bw_sysfs_count_nvswitches(const char *root) {
    bw_arena arena = {0};
    bw_functions all = bw_sysfs_functions(&arena, root);
    int64_t count = 0;
    BW_EACH (function, all) /* the class is "other bridge" */
        count += function->vendor == BW_VENDOR_NVIDIA && function->class_code >> 8 == 0x0680;
    bw_arena_free(&arena);
    return count;
}

bw_nodes bw_sysfs_nodes(bw_arena *arena, const char *root) {
    char text[4096];
    bw_nodes nodes = {0};
    bool read = bw_read_text(root, "devices/system/node/has_memory", text, sizeof text);
    bw_texts ranges = bw_split(arena, read ? text : "", ',');
    BW_EACH (range, ranges) {
        char *end;
        long first = strtol(*range, &end, 10),
             last = *end == '-' ? strtol(end + 1, NULL, 10) : first;
        for (long node = first; end != *range && node >= 0 && node <= last && node < 1024; node++)
            BW_PUSH(arena, nodes, (int)node);
    }
    if (!nodes.count)
        BW_PUSH(arena, nodes, 0);
    return nodes;
}

uint64_t bw_sysfs_page_cache(const char *root, bool without_cpus) {
    static const char *const lists[] = {"Active", "Inactive"};
    bw_arena arena = {0};
    bw_nodes nodes = bw_sysfs_nodes(&arena, root);
    uint64_t bytes = 0, number;
    BW_EACH (node, nodes) {
        const char *directory = bw_format(&arena, "%s/devices/system/node/node%d", root, *node);
        if (without_cpus && bw_read_number(directory, "cpulist", "", &number))
            continue;
        for (size_t i = 0; i < BW_COUNT(lists); i++)
            if (bw_read_number(directory, "meminfo",
                               bw_format(&arena, "Node %d %s(file):", *node, lists[i]), &number))
                bytes += number * BW_KIB;
    }
    bw_arena_free(&arena);
    return bytes;
}

int bw_sysfs_numa_node(const char *root, const bw_address *address) {
    char directory[PATH_MAX];
    uint64_t node;
    bool known = address->text[0] && bw_sysfs_directory(root, address->text, directory) &&
                 bw_read_number(directory, "numa_node", "", &node) && node < INT_MAX;
    return known ? (int)node : -1;
}

static int by_address(const void *a, const void *b) {
    return bw_compare_addresses(&((const bw_function *)a)->address,
                                &((const bw_function *)b)->address);
}

bw_functions bw_sysfs_functions(bw_arena *arena, const char *root) {
    char directory[PATH_MAX];
    bw_functions all = {0};
    DIR *devices = bw_sysfs_directory(root, "", directory) ? opendir(directory) : NULL;
    if (!devices)
        return all;
    for (const struct dirent *entry; (entry = readdir(devices));) {
        bw_address address;
        if (bw_parse_address(entry->d_name, &address) &&
            bw_sysfs_directory(root, address.text, directory))
            BW_PUSH(arena, all,
                    ((bw_function){.address = address,
                                   .vendor = read_id(directory, "vendor"),
                                   .device = read_id(directory, "device"),
                                   .class_code = read_id(directory, "class")}));
    }
    closedir(devices);
    if (all.items)
        qsort(all.items, all.count, sizeof *all.items, by_address);
    return all;
}

/* Servers also have a management chip's display, and some GPUs a second display function. */
bool bw_is_gpu_function(const bw_function *function) {
    unsigned base_class = function->class_code >> 16, vendor = function->vendor;
    bool first = bw_is(strchr(function->address.text, '.'), ".0");
    return first && (vendor == BW_VENDOR_AMD ? base_class == 0x03 || base_class == 0x12
                                             : base_class == 0x03 && (vendor == BW_VENDOR_NVIDIA ||
                                                                      vendor == BW_VENDOR_INTEL));
}

const char *bw_sysfs_driver(bw_arena *arena, const char *root, const bw_address *address) {
    char directory[PATH_MAX], target[PATH_MAX] = "";
    if (!bw_sysfs_directory(root, address->text, directory) ||
        readlink(bw_format(arena, "%s/driver", directory), target, sizeof target - 1) <= 0)
        return NULL;
    return bw_format(arena, "%s", basename(target));
}

bool bw_sysfs_find_domain(const char *root, unsigned vendor, bw_address *address) {
    bw_arena arena = {0};
    bw_functions all = bw_sysfs_functions(&arena, root);
    bw_address found = {0};
    int matches = 0;
    BW_EACH (function, all) {
        if (function->vendor == vendor &&
            bw_is(strchr(function->address.text, ':'), strchr(address->text, ':'))) {
            found = function->address;
            matches++;
        }
    }
    bw_arena_free(&arena);
    if (matches == 1)
        *address = found;
    return matches == 1;
}
