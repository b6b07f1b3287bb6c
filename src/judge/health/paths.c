#include "judge/health/paths.h"

#include "judge/health/path_rules.h"
#include "judge/rows/verdict.h"

#include <inttypes.h>

static bool is_faulty(const bw_device_record *card) {
    return card->health.state == BW_FAULTY;
}

void bw_judge_paths(bw_arena *arena, bw_run *run) {
    bw_arena scratch = {0};
    bw_paths all = bw_find_path_facts(&scratch, run);
    run->paths.count = 0;
    BW_EACH (path, all) {
        bw_path_health health = bw_apply_path_rules(arena, &all, path);
        bool of_a_card = is_faulty(path->from) || is_faulty(path->to);
        health.advice = of_a_card ? NULL : health.advice;
        if (health.state && !(path->failure && of_a_card))
            BW_PUSH(arena, run->paths, health);
    }
    bw_arena_free(&scratch);
}

/* The other GPUs with which this one has a path in that state, or a worse one. */
static size_t count_bad_partners(const bw_run *run, int64_t card, bw_state state) {
    size_t count = 0;
    BW_EACH (each, run->cards) {
        const bw_device_record *other = each->first;
        bool bad = false;
        BW_EACH (path, run->paths)
            bad |= path->state <= state && ((path->from == card && path->to == other->card) ||
                                            (path->to == card && path->from == other->card));
        count += bad;
    }
    return count;
}

static bool is_to_blame(const bw_run *run, const bw_path_health *path,
                        const bw_device_record *card) {
    int64_t other = path->from == card->card ? path->to : path->from;
    if (path->state == BW_HEALTHY || (path->from != card->card && path->to != card->card))
        return false;
    BW_EACH (device, run->devices)
        if (device->card == other && is_faulty(device))
            return false;
    if (path->culprit)
        return bw_same_card(path->culprit, card);
    return count_bad_partners(run, card->card, path->state) >=
           count_bad_partners(run, other, path->state);
}

const bw_path_health *bw_path_blamed_on(const bw_run *run, const bw_device_record *card) {
    const bw_path_health *worst = NULL;
    BW_EACH (path, run->paths)
        if ((!worst || path->state < worst->state) && is_to_blame(run, path, card))
            worst = path;
    return worst;
}

static bool same_cards(const bw_result *a, const bw_result *b) {
    return (bw_is(a->device, b->device) && bw_is(a->peer, b->peer)) ||
           (bw_is(a->device, b->peer) && bw_is(a->peer, b->device));
}

void bw_mark_odd_pairs(bw_arena *arena, bw_run *run) {
    bw_paths pairs = bw_find_pair_facts(arena, run);
    BW_EACH (pair, pairs) {
        const char *oddity = bw_oddity_of(arena, &pairs, pair);
        BW_EACH (row, run->results) {
            /* What holds a pair back one way is also why it is slow in both directions. */
            bool follows = row->direction == BW_BIDIR && same_cards(row, pair->row) &&
                           bw_find_finding(row, BW_SLOW);
            if (!oddity || (row != pair->row && !follows))
                continue;
            bw_add_finding(arena, row, BW_ODD_PAIR, "%s", oddity);
            bw_order_findings(row);
        }
    }
}

size_t bw_count_odd_pairs(bw_arena *arena, const bw_run *run) {
    bw_texts names = {0};
    BW_EACH (row, run->results) {
        const bw_device_record *from = bw_find_device(run, row->device),
                               *to = bw_find_device(run, row->peer);
        if (from && to && bw_find_finding(row, BW_ODD_PAIR))
            bw_add_once(arena, &names,
                        bw_format(arena, "%" PRId64 " %" PRId64, BW_MIN(from->card, to->card),
                                  BW_MAX(from->card, to->card)));
    }
    return names.count;
}
