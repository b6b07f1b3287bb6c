/* What the link and the card say about a flow, beside its times and its data. */
#ifndef BW_EVIDENCE_H
#define BW_EVIDENCE_H

#include "sampling/flow.h"

/* Call these before a prepared flow's warm-up, and after its check. */
void bw_open_evidence(bw_flow *flow);
bw_status bw_close_evidence(bw_flow *flow, bw_error *error);

/* Takes in the link errors and other processes since the last look. */
void bw_update_evidence(bw_flow *flow);
/* Sets the link and the limit, at their best in this row. */
void bw_add_link_evidence(bw_arena *arena, const bw_open_device *opened, bw_evidence *evidence);

#define BW_RETRAIN_SECONDS 1.0 /* an idle link can take 160 ms or more to wake */

/* Reads the links that the flow loads. */
void bw_poll_links(const bw_flow *flow);
/* Whether they are as fast as they will get. With `giving_up`, later rows wait for no more. */
bool bw_links_awake(const bw_flow *flow, bool giving_up);
/* Drops the errors so far, since a link that changes speed may count some. */
void bw_forget_link_errors(const bw_flow *flow);
/* The link of an open device's card in this row. It lasts until the row ends. */
const bw_link *bw_row_link(const bw_open_device *opened);

#endif
