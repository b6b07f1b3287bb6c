#include "watch/cuda/graphs.h"

#include "watch/record.h"

static const bw_cupti *_Atomic recording_whole;

void bw_record_graphs_whole(const bw_cupti *cupti, void *subscriber) {
    if (cupti->enable_callback(1, subscriber, CUPTI_RESOURCES, CUPTI_GRAPH_NODE_CREATED) ==
            CUPTI_OK &&
        cupti->enable(CUPTI_KIND_GRAPH) == CUPTI_OK)
        recording_whole = cupti;
}

void bw_record_graphs_by_node(void) {
    const bw_cupti *cupti = atomic_exchange(&recording_whole, NULL);
    if (cupti && cupti->disable(CUPTI_KIND_GRAPH) != CUPTI_OK)
        bw_report_problem("the copies inside CUDA graphs were not seen");
}

bool bw_graphs_are_whole(void) {
    return recording_whole;
}
