/* The ways from a file to a GPU. Each takes the process's file, which must be open. */
#ifndef BW_LOAD_H
#define BW_LOAD_H

#include "sampling/flow.h"

extern const bw_method bw_read_method, bw_mmap_method, bw_ring_method;

/* What the three share. The method's data begins with this. */
typedef struct {
    uint64_t fingerprint;   /* of a user's file, before the first sample */
    bw_allocation compared; /* pinned, for reading the GPU back */
} bw_loading;

bw_status bw_prepare_load(bw_flow *flow, size_t data_bytes, bw_error *error);
/* Overwrites the GPU's buffer, so that the last sample's bytes cannot stand in. */
bw_status bw_arm_load(bw_flow *flow, bw_error *error);
/* Holds every byte on the GPU against the file. */
bw_status bw_check_load(bw_flow *flow, int64_t *bad, bw_error *error);
void bw_end_load(bw_flow *flow);

static inline const bw_load_file *bw_file_of(const bw_flow *flow) {
    return &flow->spec.mover->process->file;
}

#endif
