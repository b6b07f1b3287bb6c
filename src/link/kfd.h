/* The topology of AMD's compute driver, in sysfs. */
#ifndef BW_KFD_H
#define BW_KFD_H

#include "model/address.h"
#include "util/arena.h"

typedef struct {
    bw_address address; /* a partition's number stands for the function */
    bool integrated;    /* it uses the host's memory */
    bool on_fabric;     /* Infinity Fabric joins it to a CPU */
} bw_kfd_gpu;

typedef BW_LIST(bw_kfd_gpu) bw_kfd_gpus;

/* In the order in which ROCm numbers them. `root` stands for /sys. */
bw_kfd_gpus bw_read_kfd(bw_arena *arena, const char *root);

#endif
