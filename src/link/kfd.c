#include "link/kfd.h"

#include "util/system.h"
#include "util/text.h"

#include <inttypes.h>
#include <unistd.h>

enum { LINK_XGMI = 11, MOST_NODES = 1024 };

static const char *node_directory(bw_arena *arena, const char *root, uint64_t node) {
    return bw_format(arena, "%s/class/kfd/kfd/topology/nodes/%" PRIu64, root, node);
}

static uint64_t property(const char *directory, const char *key) {
    uint64_t value;
    return bw_read_number(directory, "properties", key, &value) ? value : 0;
}

static bool on_fabric(bw_arena *arena, const char *root, const char *node) {
    for (uint64_t i = 0, count = property(node, "io_links_count "); i < count && i < MOST_NODES;
         i++) {
        const char *link = bw_format(arena, "%s/io_links/%" PRIu64, node, i);
        if (property(link, "type ") == LINK_XGMI &&
            property(node_directory(arena, root, property(link, "node_to ")), "cpu_cores_count "))
            return true;
    }
    return false;
}

/* Older kernels give an APU one node with its CPU. Newer ones show it like a GPU on PCIe, and then
 * its instruction set tells: gfx902, 90c, 1013, 1033 and 1035 to 1037, 1103, and 115x. */
static bool integrated(const char *node) {
    uint64_t target = property(node, "gfx_target_version ");
    return property(node, "cpu_cores_count ") || target == 90002 || target == 90012 ||
           target == 100103 || target == 100303 || (target >= 100305 && target <= 100307) ||
           target == 110003 || target / 100 == 1105;
}

bw_kfd_gpus bw_read_kfd(bw_arena *arena, const char *root) {
    bw_kfd_gpus gpus = {0};
    for (uint64_t number = 0; number < MOST_NODES; number++) {
        const char *node = node_directory(arena, root, number);
        if (access(node, F_OK) != 0)
            break;
        unsigned location = (unsigned)property(node, "location_id ");
        if (property(node, "simd_count "))
            BW_PUSH(arena, gpus,
                    ((bw_kfd_gpu){bw_make_address((uint32_t)property(node, "domain "),
                                                  location >> 8, location >> 3, location),
                                  integrated(node), on_fabric(arena, root, node)}));
    }
    return gpus;
}
