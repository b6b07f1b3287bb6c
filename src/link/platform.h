/* The settings of the machine, and of the path to one GPU. `sysfs` stands for /sys. */
#ifndef BW_PLATFORM_H
#define BW_PLATFORM_H

#include "link/telemetry.h"

bw_system bw_read_system(bw_arena *arena, const char *sysfs);
/* Some of it lies in configuration space, which only root may read. */
bw_platform bw_read_platform(const char *sysfs, const bw_path *path, bw_telemetry telemetry);

#endif
