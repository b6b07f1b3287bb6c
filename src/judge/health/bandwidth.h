/* What a GPU's bandwidths prove about its link, and what explains a low one. Pure functions. */
#ifndef BW_BANDWIDTH_H
#define BW_BANDWIDTH_H

#include "judge/health/facts.h"

typedef enum {
    BW_UNMEASURED,   /* by a transfer that could tell */
    BW_PASSES,       /* half of the limit, or whatever stands in for that */
    BW_BOTTLENECKED, /* it is under half, and something other than the link explains that */
    BW_DISTURBED,    /* it is under half, beside a compute process */
    BW_UNDER_HALF,
    BW_UNDER_A_THIRD,
} bw_grade;

bw_grade bw_grade_of(const bw_card_facts *card, const bw_direction_facts *direction);
/* Why a direction is excused: confidential, remote-numa, host-bound, or for a tunnel
 * link-below-capability. */
bw_finding_id bw_known_bottleneck(const bw_card_facts *card, const bw_direction_facts *direction);
/* Whether some transfer passed half of the limit, which proves the whole path's width and speed. */
bool bw_link_is_verified(const bw_card_facts *card);
/* The share of the limit that a direction is judged by: its pinned copy's, unless only another
 * transfer passes half. NaN without a limit. */
double bw_share_of(const bw_card_facts *card, const bw_direction_facts *direction);
/* Whether both directions meet --min, where that counts as proof. */
bool bw_meets_minimum(const bw_card_facts *card);

#endif
