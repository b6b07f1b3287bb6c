/* Each host's runs are read from the oldest to the newest. A fault that a later run repeats stays
 * one entry, and so keeps the time at which it was first seen. */
#include "judge/fleet/repairs.h"

#include "judge/fleet/retest.h"
#include "judge/fleet/run_claims.h"
#include "judge/health/checks.h"
#include "judge/thresholds.h"
#include "util/index.h"

#include <stdlib.h>
#include <string.h>

static const bw_brief missing_gpu = {"GPU missing", "power-cycle, then reseat"};

typedef struct {
    bw_repair repair;
    bw_fate fate;
    size_t least_gpus; /* that its retest has to find */
} entry;

/* Of one host. */
typedef struct {
    bw_arena *arena, scratch;
    const bw_run *run; /* at hand */
    bw_index keys, addresses;
    BW_LIST(entry) entries;
    BW_LIST(const bw_device_record *) last_seen; /* at each address */
} host_faults;

static bw_repair about(const bw_device_record *card, bw_problem_kind kind, bw_brief brief,
                       const char *detail) {
    bw_repair repair = {kind, .card = -1, .brief = brief, .detail = detail};
    if (!card)
        return repair;
    repair.card = card->card;
    repair.pci = card->pci;
    repair.slot = card->board.slot;
    repair.serial = card->board.serial;
    repair.uuid = card->uuid;
    return repair;
}

static void add_files(bw_arena *arena, const bw_run *run, bw_texts *files) {
    if (run->file)
        bw_add_once(arena, files, run->file);
    BW_EACH (file, run->other_files)
        bw_add_once(arena, files, *file);
}

static size_t count_all_gpus(const bw_run *run) {
    size_t count = bw_count_gpus(run);
    BW_EACH (gpu, run->unseen)
        count += bw_is_missing(run, gpu);
    return bw_selects_every_card(run) ? count : 0;
}

/* `key` is equal for the same fault in different runs. */
static void note(host_faults *h, const char *key, bw_repair repair, bw_fate fate, size_t gpus) {
    if (fate.how == BW_NO_FAULT)
        return;
    size_t number = bw_index_add(&h->scratch, &h->keys, key);
    if (number >= h->entries.count)
        BW_PUSH(&h->scratch, h->entries, (entry){.fate.how = BW_NO_FAULT});
    entry *known = &h->entries.items[number];
    bool goes_on = known->fate.how == BW_REPEATED || bw_is_open(known->fate) ||
                   (known->fate.how != BW_NO_FAULT && known->fate.by == fate.by);
    if (bw_is_open(known->fate)) { /* this run was too short to speak for the earlier one */
        if (bw_is_open(fate))
            add_files(h->arena, h->run, &known->repair.files);
        return;
    }
    repair.run = h->run;
    repair.first_seen = goes_on ? known->repair.first_seen : h->run->time;
    if (goes_on)
        repair.files = known->repair.files;
    add_files(h->arena, h->run, &repair.files);
    *known = (entry){repair, fate, BW_MAX(gpus, count_all_gpus(h->run))};
}

static void note_gpu(host_faults *h, const bw_device_record *card, bw_fate fate) {
    const bw_health *health = &card->health;
    if (health->state != BW_FAULTY)
        return;
    bw_repair repair = about(card, BW_FAULTY_CARD, health->brief, health->reason);
    repair.advice = health->advice;
    note(h,
         bw_format(&h->scratch, "gpu/%d/%s", health->causes.count ? health->causes.items[0] : 0,
                   bw_card_key(&h->scratch, h->run, card)),
         repair, fate, 0);
}

static const bw_device_record *last_seen_at(const host_faults *h, const char *pci) {
    size_t number;
    return h->last_seen.items && bw_index_find(&h->addresses, pci, &number)
               ? h->last_seen.items[number]
               : NULL;
}

static void note_missing(host_faults *h, const bw_unseen *gpu, bw_fate fate, size_t gpus) {
    bw_repair repair = about(last_seen_at(h, gpu->pci), BW_MISSING_CARD, missing_gpu, gpu->reason);
    if (gpu->present || h->run->could_not_ask) {
        repair.kind = BW_NOT_PROVEN;
        repair.brief = (bw_brief){"GPU not tested", "fix the cause, then retest"};
    }
    repair.pci = gpu->pci;
    repair.slot = bw_or(gpu->slot, repair.slot);
    note(h, bw_format(&h->scratch, "missing/%s", gpu->pci), repair, fate, gpus);
}

static bool lists_address(const bw_run *run, const char *pci) {
    BW_EACH (device, run->devices)
        if (bw_is(device->pci, pci))
            return true;
    BW_EACH (gpu, run->unseen)
        if (bw_is(gpu->pci, pci))
            return true;
    return false;
}

/* A GPU that has left the PCI bus is known only from earlier runs. */
static void note_too_few(host_faults *h, const bw_failure *failure, bw_fate fate) {
    size_t listed = count_all_gpus(h->run), absent = 0;
    BW_EACH (card, h->last_seen)
        absent += !lists_address(h->run, (*card)->pci);
    BW_EACH (card, h->last_seen)
        if (listed && !lists_address(h->run, (*card)->pci))
            note_missing(h, &(bw_unseen){(*card)->pci, .reason = failure->message}, fate,
                         bw_count_gpus(h->run) + 1);
    if (listed && (absent || listed > bw_count_gpus(h->run)))
        return;
    bw_repair repair = about(NULL, BW_MISSING_CARD, missing_gpu, failure->message);
    if (h->run->could_not_ask)
        repair =
            about(NULL, BW_NOT_PROVEN, (bw_brief){"GPUs not tested", "fix the cause, then retest"},
                  failure->message);
    note(h, "count", repair, fate, bw_count_gpus(h->run) + 1);
}

static bw_brief brief_of_check(bw_arena *arena, const bw_failure *failure) {
    return (bw_brief){bw_format(arena, "fails --%s", BW_NAME(failure, check)),
                      "check the link, then retest"};
}

static void note_failure(host_faults *h, const bw_failure *failure, bw_fate fate) {
    const bw_device_record *card = bw_find_device(h->run, failure->device);
    if (failure->check == BW_CHECK_CARDS)
        note_too_few(h, failure, fate);
    else if (card && card->health.state != BW_FAULTY && failure->check != BW_CHECK_HEALTH)
        note(h,
             bw_format(&h->scratch, "check/%d/%s", failure->check,
                       bw_card_key(&h->scratch, h->run, card)),
             about(card, BW_FAILED_CHECK, brief_of_check(h->arena, failure), failure->message),
             fate, 0);
}

static void note_run(host_faults *h, const bw_remains *remains) {
    const bw_run *run = h->run = remains->run;
    BW_EACH (card, run->cards)
        note_gpu(h, card->first, remains->cards[card - run->cards.items]);
    BW_EACH (gpu, run->unseen)
        note_missing(h, gpu, remains->unseen[gpu - run->unseen.items], 0);
    BW_EACH (failure, run->failures)
        note_failure(h, failure, remains->failures[failure - run->failures.items]);
    BW_EACH (card, run->cards) {
        if (!card->first->pci)
            continue;
        size_t number = bw_index_add(&h->scratch, &h->addresses, card->first->pci);
        if (number >= h->last_seen.count)
            BW_PUSH(&h->scratch, h->last_seen, NULL);
        h->last_seen.items[number] = card->first;
    }
}

static const char *outcome_of(const bw_repair *repair, bw_fate fate) {
    bool same_gpu = false, same_address = false;
    BW_EACH (device, fate.by->devices) {
        same_gpu |= bw_is(device->uuid, repair->uuid);
        same_address |= bw_is(device->pci, repair->pci);
    }
    if (repair->pci && !same_address && !(repair->uuid && same_gpu))
        return "removed";
    bool replaced = repair->uuid ? !same_gpu : fate.how == BW_REPLACED;
    return replaced ? "replaced" : "passed";
}

static void add_host(bw_arena *arena, const bw_report *report, const bw_host_runs *runs,
                     bw_repair_list *list) {
    host_faults h = {.arena = arena};
    double recent = runs->items[runs->count - 1]->seconds - BW_CLEARED_SECONDS;
    BW_EACH (remains, *runs)
        note_run(&h, *remains);
    BW_EACH (e, h.entries) {
        bw_repair repair = e->repair;
        bool cleared = e->fate.how == BW_PASSED || e->fate.how == BW_REPLACED;
        if (!bw_is_open(e->fate) && !(cleared && bw_run_seconds(e->fate.by) >= recent))
            continue;
        repair.host = bw_or(repair.run->host, bw_run_name(arena, repair.run));
        repair.retest = bw_retest_command(arena, report, repair.run, e->least_gpus);
        repair.cleared_by = e->fate.by;
        repair.outcome = cleared ? outcome_of(&repair, e->fate) : NULL;
        bw_repairs *repairs = cleared ? &list->cleared : &list->open;
        BW_PUSH(arena, *repairs, repair);
    }
    bw_arena_free(&h.scratch);
}

bool bw_repair_covers(const bw_repair *repair, const bw_run *whole_run, const bw_problem *problem) {
    const char *pci = problem->failure ? problem->failure->unseen : problem->pci;
    if (repair->run != whole_run)
        return false;
    if (problem->card)
        return repair->card == problem->card->card && bw_is(repair->pci, problem->card->pci);
    return !pci || bw_is(pci, repair->pci);
}

/* What fails the report, and is no fault that evidence clears: it describes the newest run. */
static bw_repair describe_problem(bw_arena *arena, const bw_problem *problem) {
    bw_brief brief = {"not verified", "fix the cause, then retest"};
    if (problem->kind == BW_MISSING_HOST)
        brief = (bw_brief){"no result", "check the host, then test it"};
    else if (problem->kind == BW_MISSING_CARD)
        brief = missing_gpu;
    else if (problem->kind == BW_FAILED_CHECK)
        brief = brief_of_check(arena, problem->failure);
    else if (problem->row)
        brief.problem = problem->status == BW_EXIT_INVALID ? "invalid result" : "test failed";
    bw_repair repair = about(problem->card, problem->kind, brief, problem->text);
    repair.host = problem->host;
    if (problem->card && problem->card->health.state == BW_UNPROVEN) {
        repair.advice = problem->card->health.advice;
        repair.detail = problem->row ? problem->text : problem->card->health.reason;
    }
    return repair;
}

static bool is_listed(const bw_repairs *repairs, const bw_run *whole, const bw_problem *problem) {
    BW_EACH (repair, *repairs)
        if (bw_repair_covers(repair, whole, problem))
            return true;
    return false;
}

static int worst_first(const void *left, const void *right) {
    const bw_repair *a = left, *b = right;
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    int order = strverscmp(a->host, b->host);
    order = order ? order : strcmp(bw_or(a->pci, ""), bw_or(b->pci, ""));
    return order ? order : strcmp(a->brief.problem, b->brief.problem);
}

static void sort(bw_repairs *repairs) {
    if (repairs->items)
        qsort(repairs->items, repairs->count, sizeof *repairs->items, worst_first);
}

bw_repair_list bw_list_repairs(bw_arena *arena, const bw_present *present,
                               const bw_problems *problems) {
    const bw_report *report = &present->report;
    bw_repair_list list = {0};
    BW_EACH (runs, present->hosts)
        add_host(arena, report, runs, &list);
    BW_EACH (problem, *problems) {
        const bw_run *whole =
            problem->run ? present->pasts.items[problem->run - report->runs.items].whole : NULL;
        if (problem->kind == BW_OWN_TROUBLE || problem->kind == BW_FAULTY_CARD ||
            (whole && is_listed(&list.open, whole, problem)))
            continue;
        bw_repair repair = describe_problem(arena, problem);
        if (whole) {
            repair.run = whole;
            repair.host = bw_or(whole->host, repair.host);
            repair.first_seen = whole->time;
            repair.retest = bw_retest_command(arena, report, whole, count_all_gpus(whole));
            add_files(arena, whole, &repair.files);
        }
        BW_PUSH(arena, list.open, repair);
    }
    sort(&list.open);
    sort(&list.cleared);
    return list;
}
