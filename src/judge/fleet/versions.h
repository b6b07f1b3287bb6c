/* The drivers and VBIOS versions that GPUs of one model have. */
#ifndef BW_VERSIONS_H
#define BW_VERSIONS_H

#include "model/record.h"
#include "util/index.h"

typedef struct {
    const char *version;
    size_t cards;
} bw_version_count;

/* Starts zeroed. */
typedef struct {
    bw_index versions, groups;
    BW_LIST(size_t) counts;          /* for each version of each group */
    BW_LIST(bw_version_count) usual; /* for each group */
} bw_versions;

typedef struct {
    const bw_device_record *card; /* NULL if several of the run have that version */
    const char *problem;
} bw_odd_version;

typedef BW_LIST(bw_odd_version) bw_odd_versions;

void bw_count_versions(bw_arena *arena, bw_versions *versions, const bw_run *run);
/* The versions of a counted run that fewer GPUs have than the commonest of their model. */
bw_odd_versions bw_find_odd_versions(bw_arena *arena, const bw_versions *versions,
                                     const bw_run *run);

#endif
