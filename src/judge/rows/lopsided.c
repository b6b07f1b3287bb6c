#include "judge/rows/lopsided.h"

#include "judge/rows/verdict.h"
#include "judge/thresholds.h"

const bw_direction_facts *bw_weak_side(const bw_card_facts *card) {
    double up = card->up.fastest_copy_gb_per_s, down = card->down.fastest_copy_gb_per_s;
    if (card->link.c2c || card->link.absent) /* there, the directions differ by design */
        return NULL;
    if (fmin(up, down) == 0 || fmin(up, down) >= BW_LOPSIDED_RATIO * fmax(up, down))
        return NULL;
    return up < down ? &card->up : &card->down;
}

bool bw_is_weak_bidirectionally(const bw_card_facts *card) {
    double slower = fmin(card->up.fastest_copy_gb_per_s, card->down.fastest_copy_gb_per_s);
    return card->bidirectional_gb_per_s > 0 &&
           card->bidirectional_gb_per_s < BW_BIDIRECTIONAL_RATIO * slower;
}

static void mark(bw_arena *arena, bw_run *run, const bw_result *row, const char *message) {
    bw_result *own = &run->results.items[row - run->results.items];
    bw_add_finding(arena, own, BW_LOPSIDED, "%s", message);
    bw_order_findings(own);
}

void bw_mark_lopsided(bw_arena *arena, bw_run *run) {
    BW_EACH (card, run->cards) {
        if (!bw_is_gpu(card->first))
            continue;
        bw_card_facts facts = bw_find_card_facts(arena, run, card->first);
        const bw_direction_facts *weak = bw_weak_side(&facts);
        bool up = weak == &facts.up;
        if (weak)
            mark(
                arena, run, facts.copies[up ? BW_H2D : BW_D2H],
                bw_format(
                    arena,
                    "%s reach %s GB/s, and the other direction reaches %s GB/s. Both directions have the same lanes, so the host is the likely limit: %s.",
                    up ? "Uploads" : "Downloads", bw_rate_text(arena, weak->fastest_copy_gb_per_s),
                    bw_rate_text(arena, (up ? facts.down : facts.up).fastest_copy_gb_per_s),
                    up ? "its memory's read latency" : "its memory's write bandwidth"));
        if (bw_is_weak_bidirectionally(&facts))
            mark(
                arena, run, facts.copies[BW_BIDIR],
                "Bidirectional bandwidth is lower than that of one direction alone, though each direction has its own lanes. The host's memory or PCIe root complex is the likely limit. Do not overlap uploads with downloads on this machine.");
    }
}
