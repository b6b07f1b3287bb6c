/* Where threads run and where pages land. */
#ifndef BW_PLACEMENT_H
#define BW_PLACEMENT_H

#include <sched.h>
#include <stdint.h>

/* Binds the calling thread, and the memory that it touches from now on, to a NUMA node, staying
 * within `allowed`. Node -1 frees it again. Returns NULL, or why it was refused. */
const char *bw_bind(const cpu_set_t *allowed, int node);
/* The node that holds most of these touched pages; -1 when unknown. */
int bw_page_node(const void *memory, uint64_t bytes);

#endif
