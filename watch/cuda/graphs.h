/* Chooses how CUDA graphs are recorded. A record for each node slows a graph of tiny kernels
 * down, so each launch gets one record, as long as that hides no transfer and no wait. */
#ifndef BW_CUDA_GRAPHS_H
#define BW_CUDA_GRAPHS_H

#include "watch/cuda/cupti.h"

/* Where CUPTI cannot do that, they are still recorded by node. */
void bw_record_graphs_whole(const bw_cupti *cupti, void *subscriber);
/* It holds for the rest of the process, and for the graphs that exist already. It may crash
 * CUPTI 13.0 to change back, or to change after a graph with an upload has been recorded whole. */
void bw_record_graphs_by_node(void);
bool bw_graphs_are_whole(void);

#endif
