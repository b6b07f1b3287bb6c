/* Where threads run and where pages land. */
#ifndef BW_PLACEMENT_H
#define BW_PLACEMENT_H

#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

#define BW_MOST_NODES 1024

/* What the process was started with. */
typedef struct {
    cpu_set_t cpus;
    int policy;
    unsigned long nodes[BW_MOST_NODES / (CHAR_BIT * sizeof(long)) + 1];
    bool chosen; /* its caller set a memory policy, or a binding narrower than the cpuset */
} bw_placement;

bw_placement bw_inherited_placement(void);
/* Binds the calling thread, and the memory that it touches from now on, to a NUMA node, staying
 * within the inherited CPUs. Node -1 restores what was inherited. Returns NULL, or what was
 * refused. */
const char *bw_bind(const bw_placement *inherited, int node);
/* The node that holds most of these touched pages; -1 when unknown. */
int bw_page_node(const void *memory, uint64_t bytes);

#endif
