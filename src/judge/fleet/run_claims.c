#include "judge/fleet/run_claims.h"

#include "judge/health/checks.h"
#include "model/identity.h"

#define ADD(extent, ...) bw_add_claim(claims, (bw_claim){.kind = __VA_ARGS__}, extent, run)
#define FIND(...) bw_find_claim(claims, (bw_claim){.kind = __VA_ARGS__}, 0)

/* GPUs of one run are never one GPU, even if they give the same UUID or address. */
const char *bw_card_key(bw_arena *arena, const bw_run *run, const bw_device_record *device) {
    if (!device)
        return "";
    const bw_device_record *first = bw_card_of(run, device)->first;
    const char *name = bw_name_of(bw_identity_of(first));
    size_t namesakes = 0;
    BW_EACH (other, run->cards)
        namesakes += other->first < first && bw_is(bw_name_of(bw_identity_of(other->first)), name);
    return bw_format(arena, "%zu/%s", namesakes, name);
}

static const char *address_of(const bw_device_record *device) {
    return device ? bw_place_of(bw_identity_of(device)) : "";
}

const char *bw_pair_key(bw_arena *arena, const bw_device_record *from, const bw_device_record *to) {
    return bw_format(arena, "%s>%s", address_of(from), address_of(to));
}

const char *bw_test_key(bw_arena *arena, const bw_run *run, const bw_result *row) {
    const bw_device_record *device = bw_find_device(run, row->device);
    bw_result any = *row;
    any.bytes = -1;
    if (row->test == BW_TEST_SOAK) /* it chooses its method anew each time */
        any.method = BW_BY_COPY;
    any.peer = row->peer ? address_of(bw_find_device(run, row->peer)) : NULL;
    return bw_format(arena, "%s/%s/%s", bw_card_key(arena, run, device),
                     device ? device->backend : row->device, bw_row_key(arena, &any));
}

/* A soak test may overrun by a moment, and one that failed may have kept no series. */
double bw_test_extent(const bw_run *run, const bw_result *row) {
    if (row->test != BW_TEST_SOAK)
        return (double)row->bytes;
    double asked = row->peer ? NAN : floor(run->soak_seconds);
    if (!row->series.count)
        return bw_known(asked) ? asked : 1;
    double lasted = floor(row->series.items[row->series.count - 1].seconds);
    return bw_known(asked) ? fmin(lasted, asked) : lasted;
}

double bw_soak_seconds(const bw_run *run, const bw_device_record *card) {
    double seconds = 0;
    BW_EACH (row, run->results)
        if (row->test == BW_TEST_SOAK && row->verdict != BW_SKIPPED && bw_involves(run, row, card))
            seconds = fmax(seconds, bw_test_extent(run, row));
    return seconds;
}

bool bw_shows_fault(const bw_run *run, const bw_result *row) {
    const bw_device_record *card = bw_find_device(run, row->device);
    return bw_is_invalid(row) || row->verdict == BW_ERROR ||
           (row->test == BW_TEST_SOAK && card && card->health.state == BW_FAULTY &&
            bw_find_finding(row, BW_UNSTEADY));
}

bool bw_involves(const bw_run *run, const bw_result *row, const bw_device_record *card) {
    BW_EACH (part, row->parts)
        if (bw_row_of_card(run, part, card))
            return true;
    return bw_row_of_card(run, row, card);
}

const bw_device_record *bw_card_numbered(const bw_run *run, int64_t number) {
    BW_EACH (card, run->cards)
        if (card->first->card == number)
            return card->first;
    return NULL;
}

/* Two backends may give one GPU different UUIDs, so only its own backend can tell it from another
 * of its model. */
const bw_run *bw_find_departure(bw_claims *claims, const bw_run *run,
                                const bw_device_record *card) {
    const char *key = bw_card_key(&claims->scratch, run, card), *address = address_of(card);
    if (FIND(BW_GPU_SEEN, key))
        return FIND(BW_GPU_LEFT, key);
    const bw_run *taken = FIND(BW_ADDRESS_TAKEN, address);
    if (!taken)
        return FIND(BW_ADDRESS_HIDDEN, address) ? NULL : FIND(BW_HOST_COUNTED);
    if (!FIND(BW_ADDRESS_TAKEN_BY_MODEL, address, bw_pci_id_of(card)))
        return taken;
    return FIND(BW_ADDRESS_TAKEN_IN_BACKEND, address, card->backend);
}

static void add_tests(bw_claims *claims, const bw_run *run) {
    BW_EACH (row, run->results) {
        const bw_device_record *from = bw_find_device(run, row->device),
                               *to = bw_find_device(run, row->peer);
        const char *key = bw_test_key(&claims->scratch, run, row);
        bool counts = run->complete && !bw_was_spared(run, row->device);
        if (bw_shows_fault(run, row))
            ADD(bw_test_extent(run, row), BW_TEST_FAILED, key, .number = row->verdict);
        else if (counts && bw_usable(row) && row->verified)
            ADD(bw_test_extent(run, row), BW_TEST_PASSED, key);
        if (counts && to && (row->no_direct_path || row->path == BW_THROUGH_HOST))
            ADD(0, BW_P2P_NOT_OFFERED, bw_pair_key(&claims->scratch, from, to));
    }
}

static void add_pairs(bw_claims *claims, const bw_run *run) {
    BW_EACH (path, run->paths) {
        const bw_device_record *from = bw_card_numbered(run, path->from),
                               *to = bw_card_numbered(run, path->to);
        if (path->state == BW_FAULTY)
            ADD(0, BW_P2P_FAILS, bw_pair_key(&claims->scratch, from, to));
        else if (run->complete && from && to && !from->spared.reason && !to->spared.reason)
            ADD(0, BW_P2P_WORKS, bw_pair_key(&claims->scratch, from, to));
    }
}

/* What the GPU reached, for checks that an earlier run was given and this one perhaps was not. */
static void add_measurements(bw_claims *claims, const bw_run *run, const bw_device_record *card,
                             const char *key) {
    const bw_link *link = bw_real_link(card);
    double gb_per_s = NAN, percent = NAN;
    bool peers = false;
    BW_EACH (row, run->results) {
        if (!bw_usable(row) || !bw_row_of_card(run, row, card))
            continue;
        peers |= bw_is_pair_rate(row) && !bw_is_path_check(row);
        if (!bw_is_pinned_copy(row))
            continue;
        gb_per_s = fmin(gb_per_s, row->gb_per_s);
        percent = fmin(percent, 100 * row->gb_per_s / row->limit_gb_per_s);
    }
    ADD(gb_per_s, BW_GPU_BANDWIDTH, key);
    ADD(percent, BW_GPU_PERCENT, key);
    ADD(peers, BW_GPU_PEERS, key);
    ADD((double)link->generation, BW_GPU_GENERATION, key);
    ADD((double)link->width, BW_GPU_WIDTH, key);
}

static void add_gpu(bw_claims *claims, const bw_run *run, const bw_card_record *each) {
    const bw_device_record *card = each->first;
    const char *key = bw_card_key(&claims->scratch, run, card), *address = address_of(card);
    ADD(0, BW_GPU_SEEN, key);
    if (card->health.own_faults)
        ADD(bw_soak_seconds(run, card), BW_GPU_FAULTY, key,
            .number = (int64_t)card->health.own_faults);
    if (!run->complete)
        return;
    ADD(0, BW_ADDRESS_TAKEN, address);
    ADD(0, BW_ADDRESS_TAKEN_BY_MODEL, address, bw_pci_id_of(card));
    BW_EACH (device, each->devices)
        ADD(0, BW_ADDRESS_TAKEN_IN_BACKEND, address, (*device)->backend);
    if (card->spared.reason)
        return;
    add_measurements(claims, run, card, key);
    if (card->health.state >= BW_LIMITED ||
        (!card->health.state && bw_count_verdict(run, BW_UNCHECKED)))
        ADD(bw_soak_seconds(run, card), BW_GPU_PASSED, key);
    BW_EACH (other, run->cards)
        if (run->no_direct_paths)
            ADD(0, BW_P2P_NOT_OFFERED, bw_pair_key(&claims->scratch, card, other->first));
}

static void add_host(bw_claims *claims, const bw_run *run) {
    bool too_few = false;
    BW_EACH (failure, run->failures) {
        ADD(0, BW_CHECK_FAILED,
            bw_card_key(&claims->scratch, run, bw_find_device(run, failure->device)),
            .number = failure->check);
        too_few |= failure->check == BW_CHECK_CARDS;
    }
    BW_EACH (gpu, run->unseen)
        ADD(0, gpu->hidden ? BW_ADDRESS_HIDDEN : BW_ADDRESS_UNSEEN, gpu->pci);
    if (!run->complete || !bw_selects_every_card(run))
        return;
    if (!too_few)
        ADD((double)bw_count_gpus(run), BW_HOST_HAS_GPUS);
    if (run->expected.cards > 0 && bw_count_gpus(run) >= (size_t)run->expected.cards)
        ADD(0, BW_HOST_COUNTED);
}

void bw_add_run_claims(bw_claims *claims, const bw_run *run) {
    BW_EACH (card, run->cards) {
        const bw_run *departure = bw_find_departure(claims, run, card->first);
        if (departure)
            bw_add_claim(
                claims,
                (bw_claim){BW_GPU_LEFT, .subject = bw_card_key(&claims->scratch, run, card->first)},
                0, departure);
    }
    add_tests(claims, run);
    add_pairs(claims, run);
    BW_EACH (card, run->cards)
        add_gpu(claims, run, card);
    add_host(claims, run);
}
