/* A host's runs are read from the newest to the oldest. Each first meets what the later ones have
 * shown, and then adds its own. A fault ends by evidence against it, or gives way to a later one of
 * its kind, which only stronger evidence would clear. */
#include "judge/fleet/open_faults.h"

#include "judge/health/checks.h"
#include "judge/thresholds.h"
#include "model/identity.h"
#include "util/index.h"

#include <inttypes.h>
#include <string.h>

/* What the later runs have shown: for each claim, the largest size, length or rate that it holds
 * for. */
typedef struct {
    bw_arena arena, scratch; /* the second is for one run */
    bw_index claims;
    bw_reals extents;
    bool believed; /* the time of the run at hand; without that, nothing ends its faults */
} evidence;

#define CLAIM(e, ...) bw_format(&(e)->scratch, __VA_ARGS__)

static void show(evidence *e, const char *claim, double extent) {
    size_t number;
    if (!bw_index_find(&e->claims, claim, &number)) {
        number = bw_index_add(&e->arena, &e->claims, bw_format(&e->arena, "%s", claim));
        BW_PUSH(&e->arena, e->extents, extent);
    }
    e->extents.items[number] = fmax(e->extents.items[number], extent);
}

static double extent_of(const evidence *e, const char *claim) {
    size_t number;
    return e->extents.items && bw_index_find(&e->claims, claim, &number) ? e->extents.items[number]
                                                                         : NAN;
}

static bool is_shown(const evidence *e, const char *claim, double extent) {
    return e->believed && extent_of(e, claim) >= extent;
}

double bw_believed_seconds(const bw_run *run, double now) {
    double seconds = bw_run_seconds(run);
    return seconds >= BW_EARLIEST_SECONDS && (now == 0 || seconds <= now + BW_MOST_AHEAD_SECONDS)
               ? seconds
               : 0;
}

/* Cards of one run are never one card, even if they give the same UUID or address. */
const char *bw_card_key(bw_arena *arena, const bw_run *run, const bw_device_record *device) {
    const bw_device_record *first = bw_card_of(run, device)->first;
    const char *name = bw_name_of(bw_identity_of(first));
    size_t namesakes = 0;
    BW_EACH (other, run->cards)
        namesakes += other->first < first && bw_is(bw_name_of(bw_identity_of(other->first)), name);
    return bw_format(arena, "%zu/%s", namesakes, name);
}

static const char *key_of(evidence *e, const bw_run *run, const bw_device_record *device) {
    return device ? bw_card_key(&e->scratch, run, device) : "";
}

static const char *place_of(const bw_device_record *device) {
    return device ? bw_place_of(bw_identity_of(device)) : "";
}

static const bw_device_record *numbered(const bw_run *run, int64_t number) {
    BW_EACH (card, run->cards)
        if (card->first->card == number)
            return card->first;
    return NULL;
}

/* Equal for the rows that measure the same on one card, at any size. */
static const char *row_key(evidence *e, const bw_run *run, const bw_result *row) {
    const bw_device_record *device = bw_find_device(run, row->device);
    bw_result any = *row;
    any.bytes = -1;
    any.peer = row->peer ? place_of(bw_find_device(run, row->peer)) : NULL;
    return CLAIM(e, "%s/%s/%s", key_of(e, run, device), device ? device->backend : row->device,
                 bw_row_key(&e->scratch, &any));
}

static const char *path_key(evidence *e, const bw_device_record *from, const bw_device_record *to) {
    return CLAIM(e, "%s>%s", place_of(from), place_of(to));
}

/* A soak's length, or any other row's size. */
static double row_extent(const bw_result *row) {
    if (row->test != BW_TEST_SOAK)
        return (double)row->bytes;
    return row->series.count ? floor(row->series.items[row->series.count - 1].seconds) : 0;
}

static bool involves(const bw_run *run, const bw_result *row, const bw_device_record *card) {
    BW_EACH (part, row->parts)
        if (bw_row_of_card(run, part, card))
            return true;
    return bw_row_of_card(run, row, card);
}

static bool is_fault(const bw_run *run, const bw_result *row) {
    const bw_device_record *card = bw_find_device(run, row->device);
    return bw_is_invalid(row) || row->verdict == BW_ERROR ||
           (row->test == BW_TEST_SOAK && card && card->health.state == BW_FAULTY &&
            bw_find_finding(row, BW_UNSTEADY));
}

static void show_rows(evidence *e, const bw_run *run) {
    BW_EACH (row, run->results) {
        const bw_device_record *from = bw_find_device(run, row->device),
                               *to = bw_find_device(run, row->peer);
        const char *key = row_key(e, run, row);
        bool counts = run->complete && !bw_was_spared(run, row->device);
        if (is_fault(run, row))
            show(e, CLAIM(e, "failed %d %s", row->verdict, key), row_extent(row));
        else if (counts && bw_usable(row) && row->verified)
            show(e, CLAIM(e, "passed %s", key), row_extent(row));
        if (counts && to && (row->no_direct_path || row->path == BW_THROUGH_HOST))
            show(e, CLAIM(e, "unoffered %s", path_key(e, from, to)), 0);
    }
    BW_EACH (path, run->paths) {
        const bw_device_record *from = numbered(run, path->from), *to = numbered(run, path->to);
        if (path->state == BW_FAULTY ||
            (run->complete && from && to && !from->spared.reason && !to->spared.reason))
            show(e,
                 CLAIM(e, "%s %s", path->state == BW_FAULTY ? "broken" : "sound",
                       path_key(e, from, to)),
                 0);
    }
}

static bool fails(const bw_run *run, bw_check_kind check, const bw_device_record *card) {
    BW_EACH (failure, run->failures)
        if (failure->check == check &&
            (!card || bw_same_card(bw_find_device(run, failure->device), card)))
            return true;
    return false;
}

/* What the card reached, for checks that an earlier run was given and this one perhaps was not. */
static void show_figures(evidence *e, const bw_run *run, const bw_device_record *card,
                         const char *key) {
    const bw_link *link = bw_real_link(card);
    double rate = NAN, percent = NAN;
    bool peers = false;
    BW_EACH (row, run->results) {
        if (!bw_usable(row) || !bw_row_of_card(run, row, card))
            continue;
        peers |= bw_is_pair_rate(row) && !bw_is_path_check(row);
        rate = bw_is_pinned_copy(row) ? fmin(rate, row->gb_per_s) : rate;
        percent = bw_is_pinned_copy(row) ? fmin(percent, 100 * row->gb_per_s / row->limit_gb_per_s)
                                         : percent;
    }
    show(e, CLAIM(e, "rate %s", key), rate);
    show(e, CLAIM(e, "percent %s", key), percent);
    show(e, CLAIM(e, "peers %s", key), peers);
    show(e, CLAIM(e, "generation %s", key), (double)link->generation);
    show(e, CLAIM(e, "width %s", key), (double)link->width);
}

static bool is_claimed(const evidence *e, const char *claim) {
    return extent_of(e, claim) >= 0;
}

/* Two backends may give one card different UUIDs, so only its own can tell it from another of its
 * model. */
static bool has_successor(evidence *e, const bw_device_record *card) {
    const char *place = place_of(card);
    return is_claimed(e, CLAIM(e, "taken %s through %s", place, card->backend)) ||
           (is_claimed(e, CLAIM(e, "taken %s", place)) &&
            !is_claimed(e, CLAIM(e, "taken %s by %s", place, bw_pci_id_of(card))));
}

/* Since it was last seen, another card has its place, or the host has as many as it should without
 * it. */
static bool has_left(evidence *e, const bw_run *run, const bw_device_record *card) {
    const char *key = key_of(e, run, card), *place = place_of(card);
    if (is_claimed(e, CLAIM(e, "seen %s", key)))
        return is_claimed(e, CLAIM(e, "left %s", key));
    if (is_claimed(e, CLAIM(e, "taken %s", place)))
        return has_successor(e, card);
    return is_claimed(e, "counted") && !is_claimed(e, CLAIM(e, "hidden %s", place));
}

static void show_place(evidence *e, const bw_card_record *card) {
    const char *place = place_of(card->first);
    show(e, CLAIM(e, "taken %s", place), 0);
    show(e, CLAIM(e, "taken %s by %s", place, bw_pci_id_of(card->first)), 0);
    BW_EACH (device, card->devices)
        show(e, CLAIM(e, "taken %s through %s", place, (*device)->backend), 0);
}

static void show_run(evidence *e, const bw_run *run) {
    bool counted = run->complete && run->expected.cards > 0 &&
                   bw_count_gpus(run) >= (size_t)run->expected.cards;
    BW_EACH (card, run->cards)
        if (has_left(e, run, card->first))
            show(e, CLAIM(e, "left %s", key_of(e, run, card->first)), 0);
    show_rows(e, run);
    BW_EACH (each, run->cards) {
        const bw_device_record *card = each->first;
        const char *key = key_of(e, run, card);
        show(e, CLAIM(e, "seen %s", key), 0);
        if (run->complete)
            show_place(e, each);
        if (card->health.own_faults)
            show(e, CLAIM(e, "faulty %" PRIx64 " %s", card->health.own_faults, key), 0);
        if (!run->complete || card->spared.reason)
            continue;
        show_figures(e, run, card, key);
        if (card->health.state >= BW_LIMITED ||
            (!card->health.state && bw_count_verdict(run, BW_UNCHECKED)))
            show(e, CLAIM(e, "checked %s", key), 0);
        BW_EACH (other, run->cards)
            if (run->no_direct_paths)
                show(e, CLAIM(e, "unoffered %s", path_key(e, card, other->first)), 0);
    }
    BW_EACH (failure, run->failures)
        show(e,
             CLAIM(e, "fails %d %s", failure->check,
                   key_of(e, run, bw_find_device(run, failure->device))),
             0);
    BW_EACH (gpu, run->unseen)
        show(e, CLAIM(e, "%s %s", gpu->hidden ? "hidden" : "unseen", gpu->pci), 0);
    if (run->complete && bw_selects_every_card(run) && !fails(run, BW_CHECK_CARDS, NULL))
        show(e, "cards", (double)bw_count_gpus(run));
    if (counted && bw_selects_every_card(run))
        show(e, "counted", 0);
}

static bool is_replaced(evidence *e, const bw_run *run, const bw_device_record *card) {
    return card && e->believed && has_left(e, run, card);
}

static bool was_checked(evidence *e, const bw_run *run, const bw_device_record *card) {
    return is_shown(e, CLAIM(e, "checked %s", key_of(e, run, card)), 0);
}

/* Where the other rules do not allow a path to be missing, the later run has it as broken. */
static bool path_is_open(evidence *e, const bw_run *run, const bw_device_record *from,
                         const bw_device_record *to) {
    const char *key = path_key(e, from, to);
    return !is_shown(e, CLAIM(e, "sound %s", key), 0) &&
           !is_shown(e, CLAIM(e, "broken %s", key), 0) &&
           !is_shown(e, CLAIM(e, "unoffered %s", key), 0) && !is_replaced(e, run, from) &&
           !is_replaced(e, run, to);
}

static bool row_stays(evidence *e, const bw_run *run, const bw_result *row) {
    const bw_device_record *card = bw_find_device(run, row->device),
                           *peer = bw_find_device(run, row->peer);
    const char *key = row_key(e, run, row);
    if (!is_fault(run, row))
        return !is_claimed(e, CLAIM(e, "repeated %" PRId64 " %s", row->bytes, key));
    if (is_shown(e, CLAIM(e, "passed %s", key), row_extent(row)) ||
        is_shown(e, CLAIM(e, "failed %d %s", row->verdict, key), row_extent(row)) ||
        is_replaced(e, run, card) || is_replaced(e, run, peer))
        return false;
    if (peer &&
        (row->test != BW_TEST_SOAK ||
         is_shown(e, CLAIM(e, "unoffered %s", path_key(e, card, peer)), 0)) &&
        row->path != BW_THROUGH_HOST)
        return path_is_open(e, run, card, peer);
    /* No run repeats a trial, and a row that bwtest could not make is no fault of the card. */
    bool of_row = bw_is_invalid(row) ||
                  (bw_failure_of(row) && !bw_is(row->variant, BW_VARIANT_TRIAL)) ||
                  row->verdict != BW_ERROR;
    return of_row || !(card ? was_checked(e, run, card) : is_shown(e, "cards", 1));
}

static bool failure_is_open(evidence *e, const bw_remains *r, const bw_failure *failure) {
    const bw_run *run = r->run;
    const bw_expectations *expected = &run->expected;
    const bw_device_record *card = bw_find_device(run, failure->device);
    const char *key = key_of(e, run, card);
    BW_EACH (gpu, run->unseen)
        if (bw_is(gpu->pci, failure->unseen))
            return r->unseen[gpu - run->unseen.items];
    if (failure->check == BW_CHECK_HEALTH)
        return card && r->cards[bw_card_of(run, card) - run->cards.items];
    if (is_shown(e, CLAIM(e, "fails %d %s", failure->check, key), 0) || is_replaced(e, run, card))
        return false;
    if (!card)
        return failure->check == BW_CHECK_CARDS && !is_shown(e, "counted", 0) &&
               !is_shown(e, "cards", fmax((double)expected->cards, (double)bw_count_gpus(run) + 1));
    if (failure->check == BW_CHECK_MIN)
        return !is_shown(e, CLAIM(e, "%s %s", expected->min_percent > 0 ? "percent" : "rate", key),
                         fmax(fmax(expected->min_percent, expected->min_gb_per_s), 0));
    if (failure->check == BW_CHECK_LINK)
        return !is_shown(e, CLAIM(e, "generation %s", key), (double)expected->generation) ||
               !is_shown(e, CLAIM(e, "width %s", key), (double)expected->width);
    return !is_shown(e, CLAIM(e, "peers %s", key), failure->check == BW_CHECK_MIN_PEER);
}

static void judge_card(evidence *e, bw_remains *r, size_t number) {
    const bw_run *run = r->run;
    const bw_device_record *card = run->cards.items[number].first;
    const bw_health *health = &card->health;
    bool is_open = false, has_any = false;
    BW_EACH (row, run->results) {
        if (!is_fault(run, row) ||
            !(involves(run, row, card) || bw_same_card(bw_find_device(run, row->peer), card)))
            continue;
        has_any = true;
        is_open |= r->rows[row - run->results.items];
    }
    r->needed[number] = is_open;
    BW_EACH (path, run->paths) {
        if (path->state != BW_FAULTY || (path->from != card->card && path->to != card->card))
            continue;
        has_any = true;
        is_open |= r->paths[path - run->paths.items];
    }
    if (health->own_faults || !has_any)
        is_open |=
            !was_checked(e, run, card) && !is_replaced(e, run, card) &&
            !is_shown(
                e, CLAIM(e, "faulty %" PRIx64 " %s", health->own_faults, key_of(e, run, card)), 0);
    r->cards[number] = is_open && health->state == BW_FAULTY;
    r->needed[number] |= r->cards[number];
}

static void judge_run(bw_arena *arena, evidence *e, bw_remains *r) {
    const bw_run *run = r->run;
    e->believed = r->seconds > 0;
    r->rows = bw_alloc(arena,
                       run->results.count + run->paths.count + run->failures.count +
                           run->unseen.count + 2 * run->cards.count,
                       sizeof(bool));
    r->paths = r->rows + run->results.count;
    r->failures = r->paths + run->paths.count;
    r->unseen = r->failures + run->failures.count;
    r->cards = r->unseen + run->unseen.count;
    r->needed = r->cards + run->cards.count;
    BW_EACH (row, run->results)
        r->rows[row - run->results.items] = row_stays(e, run, row);
    BW_EACH (path, run->paths)
        r->paths[path - run->paths.items] =
            path->state == BW_FAULTY &&
            path_is_open(e, run, numbered(run, path->from), numbered(run, path->to));
    BW_EACH (gpu, run->unseen)
        r->unseen[gpu - run->unseen.items] =
            bw_is_missing(run, gpu) && !is_shown(e, CLAIM(e, "taken %s", gpu->pci), 0) &&
            !is_shown(e, CLAIM(e, "unseen %s", gpu->pci), 0) && !is_shown(e, "counted", 0);
    for (size_t i = 0; i < run->cards.count; i++)
        judge_card(e, r, i);
    BW_EACH (failure, run->failures) {
        const bw_card_record *card = bw_card_of(run, bw_find_device(run, failure->device));
        bool is_open = r->failures[failure - run->failures.items] = failure_is_open(e, r, failure);
        if (card)
            r->needed[card - run->cards.items] |= is_open;
    }
}

/* Runs of one second are no evidence against each other, though a row that both have counts once.
 */
void bw_find_open_faults(bw_arena *arena, bw_remains *const *runs, size_t count) {
    evidence e = {0};
    for (size_t shown = count; count > 0; count--) {
        for (; runs[shown - 1]->seconds > runs[count - 1]->seconds; shown--) {
            show_run(&e, runs[shown - 1]->run);
            bw_arena_free(&e.scratch);
        }
        const bw_run *run = runs[count - 1]->run;
        judge_run(arena, &e, runs[count - 1]);
        BW_EACH (row, run->results)
            if (row->verdict != BW_SKIPPED)
                show(&e, CLAIM(&e, "repeated %" PRId64 " %s", row->bytes, row_key(&e, run, row)),
                     0);
        bw_arena_free(&e.scratch);
    }
    bw_arena_free(&e.arena);
}

static const char *saved_command(bw_arena *arena, const bw_run *run) {
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_=,.:/%+@";
    const char *text = "bwtest";
    for (size_t i = 1; i < run->command.count; i++) {
        const char *word = run->command.items[i], *quote = word[strspn(word, plain)] ? "'" : "";
        bw_texts pieces = bw_split(arena, word, '\'');
        text = bw_format(arena, "%s %s%s%s", text, quote, bw_join(arena, &pieces, "'\\''"), quote);
    }
    return text;
}

const char *bw_way_out(bw_arena *arena, const bw_run *run, const bw_device_record *card) {
    bool own_command = false;
    BW_EACH (row, run->results)
        own_command |= is_fault(run, row) && (!card || involves(run, row, card));
    BW_EACH (failure, run->failures)
        own_command |= failure->check != BW_CHECK_HEALTH &&
                       bw_same_card(bw_find_device(run, failure->device), card);
    const char *end =
        card && card->gone
            ? "the card is replaced, 'bwtest --check --expect-cards=N' passes without it"
            : bw_format(arena, "'%s' passes",
                        own_command && run->command.count ? saved_command(arena, run)
                                                          : "bwtest --check");
    return bw_format(arena, "This stands until %s, or %s is moved away.", end,
                     bw_or(run->file, "its file"));
}
