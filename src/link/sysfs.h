/* What Linux says about PCI devices. `root` stands for /sys. */
#ifndef BW_SYSFS_H
#define BW_SYSFS_H

#include "link/path.h"

/* Reads and resolves the path as it is now. False, with an empty path, if there is no such
 * device. */
bool bw_sysfs_path(const char *root, const bw_address *address, bw_path *path);
/* -1 when unknown. */
int bw_sysfs_numa_node(const char *root, const bw_address *address);
/* The errors that AER has counted on all hops since boot. */
uint64_t bw_sysfs_errors(const char *root, const bw_path *path);
/* Completes an address whose domain is unknown. False unless exactly one of the vendor's devices
 * fits. */
bool bw_sysfs_find_domain(const char *root, unsigned vendor, bw_address *address);

#endif
