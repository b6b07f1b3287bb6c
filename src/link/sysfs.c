#include "link/sysfs.h"

#include "util/system.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static bool device_directory(const char *root, const char *address, char path[PATH_MAX]) {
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

bool bw_sysfs_path(const char *root, const bw_address *address, bw_path *path) {
    char entry[PATH_MAX], directory[PATH_MAX];
    bw_function upwards[BW_MAX_HOPS];
    *path = (bw_path){.source = "sysfs", .limiting = -1};
    if (!address->text[0] || !device_directory(root, address->text, entry) ||
        !realpath(entry, directory))
        return false;
    /* The walk ends at a host bridge, pciDDDD:BB. What lies above one, such as a VMD controller, is
     * inside the processor. */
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

int bw_sysfs_numa_node(const char *root, const bw_address *address) {
    char directory[PATH_MAX];
    uint64_t node;
    bool known = address->text[0] && device_directory(root, address->text, directory) &&
                 bw_read_number(directory, "numa_node", "", &node) && node < INT_MAX;
    return known ? (int)node : -1;
}

uint64_t bw_sysfs_errors(const char *root, const bw_path *path) {
    static const char *const counters[][2] = {{"aer_dev_correctable", "TOTAL_ERR_COR"},
                                              {"aer_dev_nonfatal", "TOTAL_ERR_NONFATAL"},
                                              {"aer_dev_fatal", "TOTAL_ERR_FATAL"}};
    uint64_t total = 0;
    for (int hop = 0; hop < path->count; hop++) {
        char directory[PATH_MAX];
        if (!device_directory(root, path->hops[hop].address.text, directory))
            continue;
        for (size_t i = 0; i < BW_COUNT(counters); i++) {
            uint64_t count;
            if (bw_read_number(directory, counters[i][0], counters[i][1], &count))
                total += count;
        }
    }
    return total;
}

bool bw_sysfs_find_domain(const char *root, unsigned vendor, bw_address *address) {
    char directory[PATH_MAX];
    DIR *devices = device_directory(root, "", directory) ? opendir(directory) : NULL;
    if (!devices)
        return false;
    bw_address found = {0};
    int matches = 0;
    for (const struct dirent *entry; (entry = readdir(devices));) {
        bw_address candidate;
        if (bw_parse_address(entry->d_name, &candidate) &&
            bw_is(strchr(candidate.text, ':'), strchr(address->text, ':')) &&
            device_directory(root, candidate.text, directory) &&
            read_id(directory, "vendor") == vendor) {
            found = candidate;
            matches++;
        }
    }
    closedir(devices);
    if (matches == 1)
        *address = found;
    return matches == 1;
}
