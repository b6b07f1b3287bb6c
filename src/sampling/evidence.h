/* What the link and the GPU say about a flow, beside its times and its data. */
#ifndef BW_EVIDENCE_H
#define BW_EVIDENCE_H

#include "sampling/flow.h"

#define BW_RETRAIN_SECONDS 1.0 /* an idle link can take 160 ms or more to wake */

/* Call this before a prepared flow's warm-up. */
void bw_open_evidence(bw_flow *flow);
/* Brings the evidence up to date: the links and their limit, their errors, and other processes.
 * What it points to lasts as long as `arena`. */
void bw_update_evidence(bw_arena *arena, bw_flow *flow);
/* Call this after the last check. It may make a copy, to try the GPU's byte counters. */
bw_status bw_close_evidence(bw_flow *flow, bw_error *error);

/* Adds bytes to the traffic of the links that the flow loads. Any thread may call it. */
void bw_count_traffic(const bw_flow *flow, uint64_t bytes);
/* Reads those links. */
void bw_poll_links(const bw_flow *flow);
/* Whether they are as fast as they will get. With `giving_up`, later rows wait for no more. */
bool bw_links_awake(const bw_flow *flow, bool giving_up);
/* Drops their traffic so far, since a link that changes speed may count some errors. */
void bw_forget_traffic(const bw_flow *flow);
/* The link of an open device's GPU, at its best in this row, or else that of --link. */
const bw_link *bw_row_link(bw_arena *arena, const bw_open_device *opened);

#endif
