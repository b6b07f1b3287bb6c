#include "judge/fleet/history.h"

#include "judge/fleet/open_faults.h"
#include "judge/fleet/run_claims.h"
#include "judge/health/checks.h"
#include "judge/thresholds.h"
#include "util/index.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const bw_run *newest, *newest_whole; /* of all its runs; of those that chose every GPU */
    size_t most_gpus;
    bw_host_runs runs;
} host;

typedef struct {
    bw_remains remains;
    size_t host;
    const bw_run *newest_of_rank; /* that chose every GPU; kept in the first run of each rank */
    size_t first_of_rank;         /* that run's number */
    struct card_notes {
        const bw_card_history *history;
        bool current; /* this run gives its state */
        bool counts;  /* some run of this host does */
        bool gone;
    } * cards;
} run_notes;

typedef struct {
    bw_arena *arena;
    const bw_report *report;
    run_notes *runs;
    BW_LIST(host) hosts;
} archive;

static run_notes *notes_of(const archive *a, const bw_run *run) {
    return &a->runs[run - a->report->runs.items];
}

/* So that the order of the files decides nothing. */
static int by_content(const bw_run *a, const bw_run *b) {
    bw_arena scratch = {0};
    int order = strcmp(bw_run_key(&scratch, a, true), bw_run_key(&scratch, b, true));
    bw_arena_free(&scratch);
    return order ? order : strcmp(bw_or(a->file, ""), bw_or(b->file, ""));
}

static int earliest_first(const void *left, const void *right) {
    const bw_remains *a = *(bw_remains *const *)left, *b = *(bw_remains *const *)right;
    if (a->seconds != b->seconds)
        return a->seconds < b->seconds ? -1 : 1;
    return by_content(a->run, b->run);
}

static void keep_newer(const archive *a, const bw_run **kept, const bw_run *run) {
    const bw_remains *new = &notes_of(a, run)->remains,
                     *old = *kept ? &notes_of(a, *kept)->remains : NULL;
    if (!old || earliest_first(&new, &old) > 0)
        *kept = run;
}

/* A run that names no host is a host of its own. */
static void note_hosts(archive *a) {
    bw_index names = {0}, ranks = {0};
    BW_LIST(size_t) firsts = {0};
    for (size_t i = 0; i < a->report->runs.count; i++) {
        const bw_run *run = &a->report->runs.items[i];
        run_notes *notes = &a->runs[i];
        notes->remains =
            (bw_remains){.run = run, .seconds = bw_believed_seconds(run, a->report->now)};
        notes->cards = bw_alloc(a->arena, run->cards.count, sizeof *notes->cards);
        notes->host =
            bw_index_add(a->arena, &names, run->host ? run->host : bw_format(a->arena, "/%zu", i));
        if (notes->host >= a->hosts.count)
            BW_PUSH(a->arena, a->hosts, (host){0});
        size_t rank = bw_index_add(
            a->arena, &ranks, bw_format(a->arena, "%zu/%lld", notes->host, (long long)run->rank));
        if (rank >= firsts.count)
            BW_PUSH(a->arena, firsts, i);
        notes->first_of_rank = firsts.items[rank];
        host *own = &a->hosts.items[notes->host];
        BW_PUSH(a->arena, own->runs, &notes->remains);
        keep_newer(a, &own->newest, run);
        if (!bw_selects_every_card(run))
            continue;
        keep_newer(a, &own->newest_whole, run);
        keep_newer(a, &a->runs[notes->first_of_rank].newest_of_rank, run);
        own->most_gpus = BW_MAX(own->most_gpus, bw_count_gpus(run));
    }
}

static int oldest_first(const void *left, const void *right) {
    const bw_sighting *a = left, *b = right;
    if (a->seconds != b->seconds)
        return a->seconds < b->seconds ? -1 : 1;
    if (a->card->health.state != b->card->health.state) /* in a tie, the worse counts as newer */
        return a->card->health.state > b->card->health.state ? -1 : 1;
    if (a->run == b->run)
        return (a->card > b->card) - (a->card < b->card);
    if (bw_is(a->run->host, b->run->host))
        return by_content(a->run, b->run);
    return strcmp(bw_or(a->run->host, ""), bw_or(b->run->host, ""));
}

typedef BW_LIST(bw_card_history) histories;

/* Sorts the sightings by the GPU's UUID, or else by its place. With `on_one_host`, a UUID on two
 * hosts is two GPUs. */
static void sort_into(archive *a, const bw_card_history *all, bool on_one_host, histories *found) {
    bw_index keys = {0};
    size_t start = found->count;
    BW_EACH (seen, *all) {
        size_t where = seen->card->uuid && !on_one_host ? SIZE_MAX : notes_of(a, seen->run)->host;
        const char *key =
            bw_format(a->arena, "%zx/%s", where, bw_card_key(a->arena, seen->run, seen->card));
        size_t number = start + bw_index_add(a->arena, &keys, key);
        if (number >= found->count)
            BW_PUSH(a->arena, *found, (bw_card_history){0});
        BW_PUSH(a->arena, found->items[number], *seen);
    }
}

/* Cloned VMs and some runtimes give many GPUs one UUID. */
static bool is_in_two_places(const archive *a, const bw_card_history *history) {
    for (size_t i = 1; i < history->count; i++) {
        const bw_sighting *then = &history->items[i - 1], *now = then + 1;
        if (notes_of(a, then->run)->host != notes_of(a, now->run)->host &&
            now->seconds - then->seconds <= BW_SAME_JOB_SECONDS)
            return true;
    }
    return false;
}

static histories find_histories(archive *a) {
    bw_card_history all = {0};
    histories by_uuid = {0}, found = {0};
    BW_EACH (run, a->report->runs)
        BW_EACH (card, run->cards)
            BW_PUSH(a->arena, all,
                    ((bw_sighting){run, card->first, notes_of(a, run)->remains.seconds}));
    if (all.items)
        qsort(all.items, all.count, sizeof *all.items, oldest_first);
    sort_into(a, &all, false, &by_uuid);
    BW_EACH (history, by_uuid) {
        if (is_in_two_places(a, history))
            sort_into(a, history, true, &found);
        else
            BW_PUSH(a->arena, found, *history);
    }
    return found;
}

/* A run that spared the GPU, or did not try to prove it, says nothing new about its state. */
static bool was_tested(const bw_sighting *seen) {
    bw_word_set directions = 0;
    bool tried = false;
    BW_EACH (row, seen->run->results) {
        if (row->verdict == BW_SKIPPED || !bw_row_of_card(seen->run, row, seen->card))
            continue;
        directions |=
            bw_is_pinned_copy(row) && row->bytes >= BW_LARGE_BYTES ? BW_BIT(row->direction) : 0;
        tried |= !bw_usable(row) || !seen->card->health.state;
    }
    if (seen->card->health.state != BW_UNPROVEN)
        return tried || seen->card->health.state;
    return !seen->card->spared.reason && (tried || directions == (BW_BIT(BW_H2D) | BW_BIT(BW_D2H)));
}

static bool is_of_later_job(const archive *a, const bw_run *run, const bw_run *than) {
    return run && notes_of(a, run)->remains.seconds >
                      notes_of(a, than)->remains.seconds + BW_SAME_JOB_SECONDS;
}

/* Whether its host has been looked at since, and has it no more. */
static bool is_gone(const archive *a, const bw_card_history *history, const bw_sighting *seen) {
    const bw_run *whole = a->hosts.items[notes_of(a, seen->run)->host].newest_whole;
    if (!is_of_later_job(a, whole, seen->run))
        return false;
    BW_EACH (gpu, whole->unseen)
        if (gpu->hidden && bw_is(gpu->pci, seen->card->pci))
            return false;
    for (const bw_sighting *later = seen; later < history->items + history->count; later++)
        if (notes_of(a, later->run)->host == notes_of(a, whole)->host &&
            !is_of_later_job(a, whole, later->run))
            return false;
    return true;
}

static size_t number_of(const bw_run *run, const bw_device_record *device) {
    return (size_t)(bw_card_of(run, device) - run->cards.items);
}

/* How much a run has to say about a GPU's state, from the least to the most. */
typedef enum { CLEARED_FAULT, NOT_TESTED, TESTED, OPEN_FAULT } weight;

static weight weight_of(const archive *a, const bw_sighting *seen) {
    if (seen->card->health.state != BW_FAULTY)
        return was_tested(seen) ? TESTED : NOT_TESTED;
    bw_fate fate = notes_of(a, seen->run)->remains.cards[number_of(seen->run, seen->card)];
    return bw_is_open(fate) ? OPEN_FAULT : CLEARED_FAULT;
}

static struct card_notes *card_notes_of(const archive *a, const bw_sighting *seen) {
    return &notes_of(a, seen->run)->cards[number_of(seen->run, seen->card)];
}

/* A GPU that has left its host still counts there while a fault of it is open, since the slot may
 * be to blame. */
static bool counts_on_host(const archive *a, const bw_sighting *seen, bool is_newest) {
    if (weight_of(a, seen) == OPEN_FAULT)
        return true;
    if (weight_of(a, seen) == CLEARED_FAULT || card_notes_of(a, seen)->gone)
        return false;
    return is_newest || seen->card->health.state == BW_UNPROVEN;
}

/* Chooses the run that gives a GPU its state on each host. `chosen` has room for each host, and is
 * left empty. */
static void choose_current(const archive *a, const bw_card_history *history,
                           const bw_sighting **chosen) {
    const bw_sighting *newest = NULL;
    BW_EACH (seen, *history) {
        const bw_sighting **kept = &chosen[notes_of(a, seen->run)->host];
        if (!*kept || weight_of(a, seen) >= weight_of(a, *kept))
            newest = *kept = seen;
    }
    BW_EACH (seen, *history) {
        if (chosen[notes_of(a, seen->run)->host] != seen)
            continue;
        card_notes_of(a, seen)->gone = is_gone(a, history, seen);
        card_notes_of(a, seen)->counts = counts_on_host(a, seen, seen == newest);
    }
    BW_EACH (seen, *history) {
        const bw_sighting *kept = chosen[notes_of(a, seen->run)->host];
        struct card_notes *card = card_notes_of(a, seen);
        *card = *card_notes_of(a, kept);
        card->history = history;
        card->current = card->counts && kept == seen;
    }
    BW_EACH (seen, *history)
        chosen[notes_of(a, seen->run)->host] = NULL;
}

static bool describes_host(const archive *a, const bw_run *run) {
    const run_notes *notes = notes_of(a, run);
    const bw_run *whole = a->hosts.items[notes->host].newest_whole,
                 *of_rank = a->runs[notes->first_of_rank].newest_of_rank;
    if (notes->remains.seconds == 0)
        return true;
    if (is_of_later_job(a, whole, run) ||
        (of_rank && notes_of(a, of_rank)->remains.seconds > notes->remains.seconds))
        return false;
    bool any = !run->cards.count && (bw_selects_every_card(run) || !whole);
    for (size_t i = 0; i < run->cards.count; i++)
        any |= notes->cards[i].current;
    return any || (bw_selects_every_card(run) &&
                   (run == of_rank || run->failures.count || !run->complete));
}

static bool keeps_row(const run_notes *notes, const bw_result *row) {
    const bw_run *run = notes->remains.run;
    const bw_device_record *device = bw_find_device(run, row->device);
    size_t card = device ? number_of(run, device) : 0;
    return bw_is_open(notes->remains.rows[row - run->results.items]) &&
           (!device || notes->cards[card].counts || notes->remains.needed[card]);
}

/* Whether a GPU is unproven is for its current run to say. */
static bool keeps_failure(const run_notes *notes, const bw_failure *failure, bool describes) {
    const bw_run *run = notes->remains.run;
    const bw_device_record *device = bw_find_device(run, failure->device);
    if (bw_is_open(notes->remains.failures[failure - run->failures.items]))
        return true;
    if (device)
        return failure->check == BW_CHECK_HEALTH && device->health.state != BW_FAULTY &&
               notes->cards[number_of(run, device)].current;
    return describes && !failure->unseen && failure->check != BW_CHECK_CARDS;
}

static void keep_devices(bw_arena *arena, const run_notes *notes, bw_run *left, bw_past *past) {
    const bw_run *run = notes->remains.run;
    BW_EACH (device, run->devices) {
        size_t number = number_of(run, device);
        const struct card_notes *card = &notes->cards[number];
        bw_device_record kept = *device;
        bool needed = card->current || notes->remains.needed[number];
        BW_EACH (row, left->results)
            needed |= bw_is(row->device, device->id) || bw_is(row->peer, device->id);
        kept.past = !card->current;
        kept.gone = card->gone;
        if (kept.past && !bw_is_open(notes->remains.cards[number]))
            kept.health = (bw_health){0};
        past->cards[left->devices.count] = card->history;
        if (needed)
            BW_PUSH(arena, left->devices, kept);
    }
    bw_group_cards(arena, left);
}

static bool is_current(const run_notes *notes, int64_t number) {
    for (size_t i = 0; i < notes->remains.run->cards.count; i++)
        if (notes->remains.run->cards.items[i].first->card == number)
            return notes->cards[i].current;
    return false;
}

#define EMPTY(list) ((list).count = (list).capacity = 0)

static bw_run without_outdated(const archive *a, const bw_run *run, bw_past *past) {
    const run_notes *notes = notes_of(a, run);
    bw_run left = *run;
    EMPTY(left.devices), EMPTY(left.results), EMPTY(left.paths), EMPTY(left.failures),
        EMPTY(left.unseen);
    left.complete |= !past->describes_host;
    size_t leading = 0; /* rows are large, so a run that keeps them all shares them */
    while (leading < run->results.count && keeps_row(notes, &run->results.items[leading]))
        leading++;
    left.results.count = left.results.capacity = leading;
    for (size_t i = leading; i < run->results.count; i++)
        if (keeps_row(notes, &run->results.items[i]))
            BW_PUSH(a->arena, left.results, run->results.items[i]);
    BW_EACH (path, run->paths)
        if (path->state == BW_FAULTY ? bw_is_open(notes->remains.paths[path - run->paths.items])
                                     : is_current(notes, path->from) && is_current(notes, path->to))
            BW_PUSH(a->arena, left.paths, *path);
    BW_EACH (failure, run->failures)
        if (keeps_failure(notes, failure, past->describes_host))
            BW_PUSH(a->arena, left.failures, *failure);
    BW_EACH (gpu, run->unseen)
        if (bw_is_missing(run, gpu) ? bw_is_open(notes->remains.unseen[gpu - run->unseen.items])
                                    : past->describes_host)
            BW_PUSH(a->arena, left.unseen, *gpu);
    keep_devices(a->arena, notes, &left, past);
    left.reduced = !past->describes_host || left.results.count < run->results.count ||
                   bw_count_spared(&left) < bw_count_spared(run);
    return left;
}

bw_present bw_find_present(bw_arena *arena, const bw_report *report) {
    archive a = {arena, report, .runs = bw_alloc(arena, report->runs.count, sizeof *a.runs)};
    bw_present present = {.report = *report};
    EMPTY(present.report.runs);
    note_hosts(&a);
    BW_EACH (own, a.hosts) {
        qsort((void *)own->runs.items, own->runs.count, sizeof(bw_remains *), earliest_first);
        bw_find_open_faults(arena, own->runs.items, own->runs.count);
        BW_PUSH(arena, present.hosts, own->runs);
    }
    histories cards = find_histories(&a);
    const bw_sighting **chosen = bw_alloc(arena, a.hosts.count, sizeof(void *));
    BW_EACH (history, cards)
        choose_current(&a, history, chosen);
    BW_EACH (run, report->runs) {
        const host *own = &a.hosts.items[notes_of(&a, run)->host];
        bw_past past = {run, bw_alloc(arena, run->devices.count, sizeof(void *)),
                        describes_host(&a, run), run == own->newest, own->most_gpus};
        bw_run left = without_outdated(&a, run, &past);
        if (!(left.devices.count || left.results.count || left.failures.count ||
              left.unseen.count || past.describes_host || run->program.framework))
            continue;
        BW_PUSH(arena, present.report.runs, left);
        BW_PUSH(arena, present.pasts, past);
    }
    return present;
}
