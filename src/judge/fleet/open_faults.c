/* A host's runs are read from the newest to the oldest. Each first meets what the later ones have
 * shown, and then adds its own claims. A fault ends by evidence against it, or gives way to a later
 * one of its kind, which only equally strong evidence would clear. */
#include "judge/fleet/open_faults.h"

#include "judge/fleet/run_claims.h"
#include "judge/health/checks.h"
#include "judge/thresholds.h"

typedef struct {
    bw_claims later;
    bw_remains *remains; /* of the run at hand */
    const bw_run *run;
} review;

static const bw_fate still_open = {BW_STILL_OPEN, NULL}, no_fault = {BW_NO_FAULT, NULL};

double bw_believed_seconds(const bw_run *run, double now) {
    double seconds = bw_run_seconds(run);
    return seconds >= BW_EARLIEST_SECONDS && (now == 0 || seconds <= now + BW_MOST_AHEAD_SECONDS)
               ? seconds
               : 0;
}

/* If a run's time is not believed, no other run is known to be later. */
static bw_fate ended_by(const review *r, bw_ending how, const bw_run *later) {
    return later && r->remains->seconds > 0 ? (bw_fate){how, later} : still_open;
}

#define ENDS(r, how, extent, ...)                                                                  \
    ended_by(r, how, bw_find_claim(&(r)->later, (bw_claim){.kind = __VA_ARGS__}, extent))

static bw_fate either(bw_fate first, bw_fate second) {
    return bw_is_open(first) ? second : first;
}

/* Of a fault that has two parts. It ends with the later of them. */
static bw_fate both(bw_fate a, bw_fate b) {
    if (a.how == BW_NO_FAULT || bw_is_open(b))
        return b;
    if (b.how == BW_NO_FAULT || bw_is_open(a))
        return a;
    if (a.how != b.how)
        return a.how > b.how ? a : b;
    return bw_run_seconds(a.by) > bw_run_seconds(b.by) ? a : b;
}

static const char *key_of(review *r, const bw_device_record *card) {
    return bw_card_key(&r->later.scratch, r->run, card);
}

static bw_fate replaced(review *r, const bw_device_record *card) {
    return card ? ended_by(r, BW_REPLACED, bw_find_departure(&r->later, r->run, card)) : still_open;
}

/* Where the other rules do not allow peer access to be missing, the later run has it as failing. */
static bw_fate fate_of_pair(review *r, const bw_device_record *from, const bw_device_record *to) {
    const char *key = bw_pair_key(&r->later.scratch, from, to);
    bw_fate fate = ENDS(r, BW_PASSED, 0, BW_P2P_WORKS, key);
    fate = either(fate, ENDS(r, BW_REPEATED, 0, BW_P2P_FAILS, key));
    fate = either(fate, ENDS(r, BW_PASSED, 0, BW_P2P_NOT_OFFERED, key));
    return either(fate, either(replaced(r, from), replaced(r, to)));
}

static bw_fate fate_of_row(review *r, const bw_result *row) {
    const bw_device_record *card = bw_find_device(r->run, row->device),
                           *peer = bw_find_device(r->run, row->peer);
    const char *key = bw_test_key(&r->later.scratch, r->run, row);
    if (!bw_shows_fault(r->run, row)) {
        const bw_run *repeat =
            bw_find_claim(&r->later, (bw_claim){BW_TEST_RAN, key, .number = row->bytes}, 0);
        return repeat ? (bw_fate){BW_REPEATED, repeat} : still_open;
    }
    double extent = bw_test_extent(r->run, row);
    bw_fate fate = ENDS(r, BW_PASSED, extent, BW_TEST_PASSED, key);
    fate = either(fate, ENDS(r, BW_REPEATED, extent, BW_TEST_FAILED, key, .number = row->verdict));
    fate = either(fate, either(replaced(r, card), replaced(r, peer)));
    if (!bw_is_open(fate))
        return fate;
    if (peer && row->path != BW_THROUGH_HOST) {
        const char *pair = bw_pair_key(&r->later.scratch, card, peer);
        if (row->test != BW_TEST_SOAK ||
            !bw_is_open(ENDS(r, BW_PASSED, 0, BW_P2P_NOT_OFFERED, pair)))
            return fate_of_pair(r, card, peer);
    }
    /* No run repeats a trial, and a test that bwtest could not run is no fault of the GPU. */
    if (row->verdict != BW_ERROR || (bw_failure_of(row) && !bw_is(row->variant, BW_VARIANT_TRIAL)))
        return still_open;
    return card ? ENDS(r, BW_PASSED, 0, BW_GPU_PASSED, key_of(r, card))
                : ENDS(r, BW_PASSED, 1, BW_HOST_HAS_GPUS);
}

static bw_fate fate_of_unseen(review *r, const bw_unseen *gpu) {
    if (!bw_is_missing(r->run, gpu))
        return no_fault;
    bw_fate fate = ENDS(r, BW_PASSED, 0, BW_ADDRESS_TAKEN, gpu->pci);
    fate = either(fate, ENDS(r, BW_REPLACED, 0, BW_HOST_COUNTED));
    return either(fate, ENDS(r, BW_REPEATED, 0, BW_ADDRESS_UNSEEN, gpu->pci));
}

/* Of the faults that belong to the GPU itself, and to no one test or pair. A quick check rarely
 * shows what only a soak test brought out, so it cannot clear that. */
static bw_fate fate_of_own_faults(review *r, const bw_device_record *card) {
    static const bw_word_set rare =
        BW_BIT(BW_LINK_ERRORS) | BW_BIT(BW_XID) | BW_BIT(BW_ECC_ERROR) | BW_BIT(BW_LINK_RETRAINED);
    const char *key = key_of(r, card);
    bw_word_set faults = card->health.own_faults;
    double soak = faults & rare ? bw_soak_seconds(r->run, card) : 0;
    bw_fate fate = either(ENDS(r, BW_PASSED, soak, BW_GPU_PASSED, key), replaced(r, card));
    return either(fate, ENDS(r, BW_REPEATED, soak, BW_GPU_FAULTY, key, .number = (int64_t)faults));
}

static void judge_card(review *r, size_t number) {
    const bw_run *run = r->run;
    const bw_device_record *card = run->cards.items[number].first;
    bw_remains *remains = r->remains;
    bw_fate fate = no_fault;
    BW_EACH (row, run->results)
        if (bw_shows_fault(run, row) &&
            (bw_involves(run, row, card) || bw_same_card(bw_find_device(run, row->peer), card)))
            fate = both(fate, remains->rows[row - run->results.items]);
    remains->needed[number] = bw_is_open(fate);
    remains->cards[number] = no_fault;
    if (card->health.state != BW_FAULTY)
        return;
    BW_EACH (path, run->paths)
        if (path->from == card->card || path->to == card->card)
            fate = both(fate, remains->paths[path - run->paths.items]);
    if (card->health.own_faults || fate.how == BW_NO_FAULT)
        fate = both(fate, fate_of_own_faults(r, card));
    remains->cards[number] = fate;
    remains->needed[number] |= bw_is_open(fate);
}

/* Whether a later run meets what the failed check asked for, even if it was not asked again. */
static bw_fate fate_of_expectation(review *r, bw_check_kind check, const bw_device_record *card) {
    const bw_expectations *expected = &r->run->expected;
    const char *key = key_of(r, card);
    if (!card && check != BW_CHECK_CARDS)
        return no_fault;
    if (!card) {
        double least = fmax((double)expected->cards, (double)bw_count_gpus(r->run) + 1);
        return either(ENDS(r, BW_PASSED, least, BW_HOST_HAS_GPUS),
                      ENDS(r, BW_PASSED, 0, BW_HOST_COUNTED));
    }
    if (check == BW_CHECK_MIN && expected->min_percent > 0)
        return ENDS(r, BW_PASSED, expected->min_percent, BW_GPU_PERCENT, key);
    if (check == BW_CHECK_MIN)
        return ENDS(r, BW_PASSED, fmax(expected->min_gb_per_s, 0), BW_GPU_BANDWIDTH, key);
    if (check == BW_CHECK_LINK)
        return both(ENDS(r, BW_PASSED, (double)expected->generation, BW_GPU_GENERATION, key),
                    ENDS(r, BW_PASSED, (double)expected->width, BW_GPU_WIDTH, key));
    return ENDS(r, BW_PASSED, check == BW_CHECK_MIN_PEER, BW_GPU_PEERS, key);
}

static bw_fate fate_of_failure(review *r, const bw_failure *failure) {
    const bw_run *run = r->run;
    const bw_device_record *card = bw_find_device(run, failure->device);
    BW_EACH (gpu, run->unseen)
        if (bw_is(gpu->pci, failure->unseen))
            return r->remains->unseen[gpu - run->unseen.items];
    if (failure->check == BW_CHECK_HEALTH)
        return card ? r->remains->cards[bw_card_of(run, card) - run->cards.items] : no_fault;
    bw_fate fate =
        ENDS(r, BW_REPEATED, 0, BW_CHECK_FAILED, key_of(r, card), .number = failure->check);
    return either(fate, either(fate_of_expectation(r, failure->check, card), replaced(r, card)));
}

static void judge_run(bw_arena *arena, review *r) {
    const bw_run *run = r->run;
    bw_remains *remains = r->remains;
    remains->rows = bw_alloc(arena,
                             run->results.count + run->paths.count + run->failures.count +
                                 run->unseen.count + run->cards.count,
                             sizeof(bw_fate));
    remains->paths = remains->rows + run->results.count;
    remains->failures = remains->paths + run->paths.count;
    remains->unseen = remains->failures + run->failures.count;
    remains->cards = remains->unseen + run->unseen.count;
    remains->needed = bw_alloc(arena, run->cards.count, sizeof(bool));
    BW_EACH (row, run->results)
        remains->rows[row - run->results.items] = fate_of_row(r, row);
    BW_EACH (path, run->paths)
        remains->paths[path - run->paths.items] =
            path->state == BW_FAULTY ? fate_of_pair(r, bw_card_numbered(run, path->from),
                                                    bw_card_numbered(run, path->to))
                                     : no_fault;
    BW_EACH (gpu, run->unseen)
        remains->unseen[gpu - run->unseen.items] = fate_of_unseen(r, gpu);
    for (size_t i = 0; i < run->cards.count; i++)
        judge_card(r, i);
    BW_EACH (failure, run->failures) {
        const bw_card_record *card = bw_card_of(run, bw_find_device(run, failure->device));
        bw_fate fate = remains->failures[failure - run->failures.items] =
            fate_of_failure(r, failure);
        if (card)
            remains->needed[card - run->cards.items] |= bw_is_open(fate);
    }
}

/* Runs of one second are no evidence against each other, though a result that both have counts
 * once. */
void bw_find_open_faults(bw_arena *arena, bw_remains *const *runs, size_t count) {
    review r = {0};
    for (size_t added = count; count > 0; count--) {
        r.remains = runs[count - 1];
        r.run = r.remains->run;
        for (; runs[added - 1]->seconds > r.remains->seconds; added--) {
            bw_add_run_claims(&r.later, runs[added - 1]->run);
            bw_arena_free(&r.later.scratch);
        }
        judge_run(arena, &r);
        BW_EACH (row, r.run->results)
            if (row->verdict != BW_SKIPPED)
                bw_add_claim(&r.later,
                             (bw_claim){BW_TEST_RAN, bw_test_key(&r.later.scratch, r.run, row),
                                        .number = row->bytes},
                             0, r.run);
        bw_arena_free(&r.later.scratch);
    }
    bw_free_claims(&r.later);
}
