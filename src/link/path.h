/* The PCI functions between a root port and a GPU, and the limit that they set. */
#ifndef BW_PATH_H
#define BW_PATH_H

#include "link/pcie.h"
#include "model/address.h"
#include "model/record.h"

#define BW_MAX_HOPS 32

enum {
    BW_VENDOR_AMD = 0x1002,
    BW_VENDOR_AMD_HOST = 0x1022, /* its CPUs and chipsets */
    BW_VENDOR_ASMEDIA = 0x1b21,
    BW_VENDOR_INTEL = 0x8086,
    BW_VENDOR_MELLANOX = 0x15b3,
    BW_VENDOR_NVIDIA = 0x10de,
};

typedef struct {
    bw_address address;
    unsigned vendor, device, class_code;
    bw_pcie now, max;
    bool removable;
    bw_doubt left_out;
} bw_function;

typedef struct {
    bw_source source;
    bool guest;
    int count;
    bw_function hops[BW_MAX_HOPS]; /* from the root port down to the GPU */

    /* Set by bw_path_resolve; a state is unknown when no hop can be believed. */
    int limiting;
    bw_pcie now;     /* the slowest link */
    bw_pcie both;    /* the most that both its ends can do */
    bw_pcie capable; /* what the slowest would be with every link at its best */
    bw_pcie card;    /* the most that the GPU's own connector can do */
    bool upper_bound;
} bw_path;

/* Whether a bridge that stands right above a GPU is part of its GPU. */
bool bw_is_own_switch(unsigned bridge_vendor, unsigned bridge_device, unsigned gpu_vendor);
/* Leaves out the hops that cannot be believed, and finds the slowest of the rest. */
void bw_path_resolve(bw_path *path);
bw_link bw_path_link(bw_arena *arena, const bw_path *path);

#endif
