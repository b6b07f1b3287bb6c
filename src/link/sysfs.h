/* What Linux says about PCI devices. `root` stands for /sys. */
#ifndef BW_SYSFS_H
#define BW_SYSFS_H

#include "link/path.h"

#include <limits.h>

typedef BW_LIST(bw_function) bw_functions;

/* False if the path is too long. */
bool bw_sysfs_directory(const char *root, const char *address, char path[PATH_MAX]);
/* Every PCI function, by address, without its link. */
bw_functions bw_sysfs_functions(bw_arena *arena, const char *root);
bool bw_is_gpu_function(const bw_function *function);
/* The kernel driver that is bound to it, or NULL. */
const char *bw_sysfs_driver(bw_arena *arena, const char *root, const bw_address *address);
bool bw_sysfs_in_guest(const char *root);
/* The type of the machine's chassis, as SMBIOS numbers them; -1 when unknown. */
int64_t bw_sysfs_chassis(const char *root);
/* The file pages that Linux gives up on demand: on all NUMA nodes, or on those without CPUs. */
uint64_t bw_sysfs_page_cache(const char *root, bool without_cpus);

/* Reads and resolves the path as it is now. False, with an empty path, if there is no such
 * device. */
bool bw_sysfs_path(const char *root, const bw_address *address, bw_path *path);
/* The BIOS's name for the slot of the path's GPU, or of a switch above it; NULL without one.
 */
const char *bw_sysfs_slot(bw_arena *arena, const char *root, const bw_path *path);
int64_t bw_sysfs_count_nvswitches(const char *root);
typedef BW_LIST(int) bw_nodes;
/* The NUMA nodes that have memory; node 0 alone if the kernel lists none. */
bw_nodes bw_sysfs_nodes(bw_arena *arena, const char *root);
/* -1 when unknown. */
int bw_sysfs_numa_node(const char *root, const bw_address *address);
/* Completes an address whose domain is unknown. False unless exactly one of the vendor's devices
 * fits. */
bool bw_sysfs_find_domain(const char *root, unsigned vendor, bw_address *address);

#endif
