/* Limits that involve more than one GPU. */
#ifndef BW_TOPOLOGY_H
#define BW_TOPOLOGY_H

#include "model/record.h"

/* The slowest link that a set of two or more GPUs has in common. */
typedef struct {
    const char *address;
    double limit_gb_per_s;
    bool *members; /* one for each GPU */
    size_t member_count;
} bw_shared_link;

typedef BW_LIST(bw_shared_link) bw_shared_links;

bw_shared_links bw_find_shared_links(bw_arena *arena, const bw_link *links, size_t count);
/* The most that all GPUs can move one way at once; NaN if any GPU has no limit. */
double bw_total_limit(bw_arena *arena, const bw_link *links, size_t count);
/* The limit of a direct PCIe copy. Only the two GPUs' own links are sure to carry it: one switch
 * chip can show as two, and pass copies between them without either's uplink. */
double bw_peer_limit(const bw_link *a, const bw_link *b);

/* What a GPU's NVLinks carry to the GPU at an address, directly or through switches; with NULL, to
 * all. NaN where that is none, or cannot be told. */
double bw_nvlink_limit(const bw_nvlinks *links, const char *to_pci);
/* That of the link into the GPU itself. */
double bw_card_limit(const bw_link *link);

#endif
