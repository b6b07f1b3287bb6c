#include "judge/health/bandwidth.h"

#include "judge/thresholds.h"

static bool over_half(const bw_card_facts *card, double gb_per_s) {
    return gb_per_s > BW_HEALTHY_SHARE * card->limit_gb_per_s;
}

static const bw_direction_facts *opposite(const bw_card_facts *card,
                                          const bw_direction_facts *direction) {
    return direction == &card->up ? &card->down : &card->up;
}

double bw_share_of(const bw_card_facts *card, const bw_direction_facts *direction) {
    double copy = direction->fastest_copy_gb_per_s;
    bool by_copy = copy > 0 && over_half(card, copy) == over_half(card, direction->best_gb_per_s);
    return (by_copy ? copy : direction->best_gb_per_s) / card->limit_gb_per_s;
}

bool bw_link_is_verified(const bw_card_facts *card) {
    return over_half(card, fmax(fmax(card->up.best_gb_per_s, card->up.cached_gb_per_s),
                                fmax(card->down.best_gb_per_s, card->down.cached_gb_per_s)));
}

static bool meets_minimum(const bw_card_facts *card, const bw_direction_facts *direction) {
    return (card->certainty != BW_VISIBLE_LIMIT || card->link.c2c) && card->min_gb_per_s > 0 &&
           direction->slowest_copy_gb_per_s >= card->min_gb_per_s;
}

bool bw_meets_minimum(const bw_card_facts *card) {
    return meets_minimum(card, &card->up) && meets_minimum(card, &card->down);
}

/* The cache helps only one direction on many hosts, and the memory holds back both. */
static bool is_host_bound(const bw_card_facts *card, const bw_direction_facts *direction) {
    const bw_direction_facts *other = opposite(card, direction);
    return direction->host_bound ||
           (other->host_bound &&
            direction->best_gb_per_s >= BW_MEMORY_LEAST_RATIO * other->best_gb_per_s);
}

bw_finding_id bw_known_bottleneck(const bw_card_facts *card, const bw_direction_facts *direction) {
    if (card->confidential)
        return BW_CONFIDENTIAL;
    if (card->link.tunnel && direction->best_gb_per_s >= BW_TUNNEL_LEAST_GB_PER_S)
        return BW_LINK_BELOW_CAPABILITY;
    if (card->remote_memory && bw_share_of(card, direction) >= BW_BOTTLENECK_SHARE)
        return BW_REMOTE_NUMA;
    return is_host_bound(card, direction) ? BW_HOST_BOUND : BW_NO_FINDING;
}

/* On NVLink-C2C the host's memory sets the bandwidth of downloads, so one direction suffices. */
static bool passes(const bw_card_facts *card, const bw_direction_facts *direction) {
    if (card->link.absent || (card->link.c2c && card->certainty == BW_NO_LIMIT))
        return true;
    return over_half(card, direction->best_gb_per_s) || meets_minimum(card, direction) ||
           (card->link.c2c && over_half(card, opposite(card, direction)->best_gb_per_s));
}

bw_grade bw_grade_of(const bw_card_facts *card, const bw_direction_facts *direction) {
    if (direction->best_gb_per_s > 0 && passes(card, direction))
        return BW_PASSES;
    if (!(direction->fastest_copy_gb_per_s > 0) || card->certainty == BW_NO_LIMIT)
        return BW_UNMEASURED;
    if (bw_known_bottleneck(card, direction))
        return BW_BOTTLENECKED;
    if (!direction->fair)
        return BW_DISTURBED;
    return direction->best_gb_per_s < BW_FAULTY_SHARE * card->limit_gb_per_s ? BW_UNDER_A_THIRD
                                                                             : BW_UNDER_HALF;
}
