/* A run's record, reduced to typed facts about the direct paths between its GPUs. */
#ifndef BW_PATH_FACTS_H
#define BW_PATH_FACTS_H

#include "model/record.h"

typedef enum { BW_OVER_UNKNOWN, BW_OVER_PCIE, BW_OVER_NVLINK } bw_path_kind;

/* From one GPU to another, which some row tried to copy between. */
typedef struct {
    const bw_device_record *from, *to;
    bw_result *row;    /* if these are the facts of one row, and not of all the pair's */
    bw_path_kind kind; /* of a missing path: what the GPUs' NVLinks would give */
    bool corruption;
    bw_finding_id failure;
    bool missing;          /* the driver offers no direct path */
    bool on_fabric;        /* both GPUs have NVLinks up to a switch, so there must be peer access */
    bool copied;           /* directly, and the bytes were right */
    double gb_per_s;       /* of the best large one-way copy with no process beside it; else 0 */
    double limit_gb_per_s; /* of that; NaN if unknown */
    double relay_gb_per_s; /* 0 unless it was measured */

    double narrowest_gb_per_s; /* of the PCIe links on its way, uplinks included; NaN if unknown */
    const char *uplink;        /* the port above that, if it is narrower than the GPUs' own */
    const bw_device_record *below_uplink;
    bool small_bar, only_its_bar; /* of the receiver; and another GPU of the run has a large one */
    size_t common_hops;
    bool same_node, one_switch, guest;
    bool iommu_translates, acs_redirects, settings_known;
} bw_path_facts;

typedef BW_LIST(bw_path_facts) bw_paths;

bw_paths bw_find_path_facts(bw_arena *arena, const bw_run *run);
/* The same for each full measurement of a pair by itself. */
bw_paths bw_find_pair_facts(bw_arena *arena, const bw_run *run);

/* The paths that one can be compared with: the same transfer between GPUs of the same models,
 * equally far apart, over equally narrow links. A bad GPU spoils all of its own paths, so those of
 * other GPUs come first. */
typedef struct {
    BW_LIST(const bw_path_facts *) sharing[2]; /* by the count of GPUs that they share with it */
} bw_comparable;

bw_comparable bw_find_comparable(bw_arena *arena, const bw_paths *all, const bw_path_facts *path);

#endif
