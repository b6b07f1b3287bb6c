/* What the link and the card say about a leg, beside its times and its data. */
#ifndef BW_EVIDENCE_H
#define BW_EVIDENCE_H

#include "sampling/leg.h"

/* Call these before a prepared leg's warm-up, and after its check. */
void bw_open_evidence(bw_leg *leg);
bw_status bw_close_evidence(bw_leg *leg, bw_error *error);

/* Reads the links that the leg loads. */
void bw_poll_links(const bw_leg *leg);
/* Whether they are as fast as they will get. With `giving_up`, later rows wait for no more. */
bool bw_links_awake(const bw_leg *leg, bool giving_up);
/* The link of a rig's card in this row. It lasts until the row ends. */
const bw_link *bw_row_link(const bw_rig *rig);

#endif
