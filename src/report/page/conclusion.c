/* What a run comes to: its findings, each told once, and the closing sentences. */

#include "judge/health/facts.h"
#include "judge/health/paths.h"
#include "judge/rows/shortfall.h"
#include "report/page/page.h"
#include "util/index.h"

#include <string.h>

typedef struct {
    bw_index keys;
    BW_LIST(size_t) repeats;
} tally;

static void tell_once(bw_page *page, tally *t, const char *subject, const char *key,
                      bw_notice notice) {
    bw_arena *arena = page->arena;
    size_t number = bw_index_add(arena, &t->keys, key);
    if (number < t->repeats.count) {
        t->repeats.items[number]++;
        return;
    }
    if (strncmp(notice.text, subject, strlen(subject)) != 0)
        notice.text = bw_format(arena, "%s: %s", subject, notice.text);
    BW_PUSH(arena, t->repeats, 0);
    BW_PUSH(arena, page->notices, notice);
}

static void tell_reasons(bw_page *page, tally *t, const bw_run *run, bw_verdict verdict) {
    bw_arena *arena = page->arena;
    BW_EACH (row, run->results)
        if (row->verdict == verdict && !(verdict == BW_SKIPPED && bw_is_path_check(row)))
            tell_once(page, t, bw_row_label(arena, row),
                      bw_format(arena, "%s/%.32s", row->device, bw_or(row->reason, "")),
                      (bw_notice){BW_NAME(row, verdict), bw_or(row->reason, "no reason is given"),
                                  verdict == BW_ERROR ? BW_ALARM : BW_NEUTRAL,
                                  verdict == BW_SKIPPED});
}

/* A row counts only its own errors, and a page gives one count: the GPU's, as its health does. */
static const char *link_errors_text(bw_arena *arena, const bw_run *run,
                                    const bw_device_record *card) {
    bw_card_facts facts = bw_find_card_facts(arena, run, card);
    if (!(facts.link_errors > 0 && facts.link_bytes > 0))
        return NULL; /* they were on the other GPU's link */
    return bw_format(
        arena,
        "The PCIe replay and error counters rose by %.0f (%.0f per terabyte). That points to poor signal integrity. %s",
        facts.link_errors, facts.link_errors / facts.link_bytes * 1e12,
        bw_signal_advice(&facts.link));
}

static void tell_finding(bw_page *page, tally *t, const bw_run *run, const bw_result *row,
                         const bw_finding *finding) {
    bw_arena *arena = page->arena;
    const bw_device_record *card =
        bw_finding_is(finding->id, BW_OF_CARD) ? bw_find_device(run, row->device) : NULL;
    const char *owner = card ? bw_card_label(arena, card) : row->device;
    const char *cause =
        bw_finding_is(finding->id, BW_MANY_CAUSES) ? finding->message : bw_finding_name(finding);
    bool errors = card && finding->id == BW_LINK_ERRORS;
    const char *key = bw_format(arena, "%s/%s/%d", owner, cause, row->peer && !errors);
    size_t number;
    if (errors && bw_index_find(&t->keys, key, &number))
        return;
    const char *text = errors ? link_errors_text(arena, run, card) : finding->message;
    bool grave = bw_finding_is(finding->id, BW_INVALIDATES) ||
                 (card && card->health.state == BW_FAULTY &&
                  bw_has_cause(&card->health.causes, finding->id));
    if (text)
        tell_once(
            page, t, card ? owner : bw_row_label(arena, row), key,
            (bw_notice){bw_finding_name(finding), text, grave ? BW_ALARM : BW_WARNING, false});
}

/* The finding of a total is told for each GPU that has it. */
static void tell_findings(bw_page *page, tally *t, const bw_run *run, const bw_result *row,
                          bw_finding_id id) {
    bool told = false;
    BW_EACH (part, row->parts) {
        const bw_finding *finding = bw_find_finding(part, id);
        if (!finding || bw_find_device(run, row->device) || !bw_find_device(run, part->device))
            continue;
        tell_finding(page, t, run, part, finding);
        told = true;
    }
    BW_EACH (finding, row->findings)
        if (finding->id == id && !told)
            tell_finding(page, t, run, row, finding);
}

/* Another process disturbs all of its GPU's rows, though it may be seen in only some. */
static bool explained_by_card(const bw_run *run, const bw_result *row, bw_finding_id id) {
    const bw_device_record *card = bw_find_device(run, row->device);
    if (!card || !bw_finding_explained(id, BW_BIT(BW_DEVICE_BUSY)))
        return false;
    BW_EACH (other, run->results)
        if (bw_find_finding(other, BW_DEVICE_BUSY) && bw_row_of_card(run, other, card))
            return true;
    return false;
}

static void add_notices(bw_page *page, const bw_run *run, const bw_problems *problems) {
    tally t = {0};
    tell_reasons(page, &t, run, BW_ERROR);
    for (bw_finding_id id = BW_FOREIGN_FINDING; id < BW_FINDING_END; id++)
        BW_EACH (row, run->results)
            if (row->findings.count && row->verdict != BW_ERROR && !bw_deliberate(row) &&
                !explained_by_card(run, row, id))
                tell_findings(page, &t, run, row, id);
    tell_reasons(page, &t, run, BW_SKIPPED);
    for (size_t i = 0; i < t.repeats.count; i++) {
        bw_notice *notice = &page->notices.items[i];
        size_t more = t.repeats.items[i];
        if (more)
            notice->text = bw_format(page->arena, "%s (And %zu more test%s.)", notice->text, more,
                                     bw_plural(more));
    }
    BW_EACH (problem, *problems)
        if (problem->failure)
            BW_PUSH(page->arena, page->notices,
                    ((bw_notice){"check failed", problem->text, BW_ALARM, false}));
    BW_EACH (note, run->notes)
        BW_PUSH(page->arena, page->notices, ((bw_notice){"note", *note, BW_NEUTRAL, false}));
}

static const char *count_verdicts(bw_arena *arena, const bw_run *run) {
    static const struct {
        bw_verdict verdict;
        const char *text;
    } words[] = {{BW_INVALID, BW_INVALID_MARK},
                 {BW_ERROR, "failed"},
                 {BW_VALID, "valid"},
                 {BW_UNCHECKED, "unchecked (no known limit)"},
                 {BW_SKIPPED, "skipped"}};
    size_t total = run->results.count;
    bw_texts counts = {0};
    if (total == 0)
        return "Nothing was measured.";
    for (size_t i = 0; i < BW_COUNT(words); i++) {
        size_t count = bw_count_verdict(run, words[i].verdict);
        if (count == total)
            return bw_format(arena, "%zu result%s, %s%s.", total, bw_plural(total),
                             total > 1 ? "all " : "", words[i].text);
        if (count)
            BW_PUSH(arena, counts, bw_format(arena, "%zu %s", count, words[i].text));
    }
    return bw_format(arena, "%zu results: %s.", total, bw_join(arena, &counts, ", "));
}

static const char *count_catches(bw_arena *arena, const bw_run *run) {
    size_t made = 0, caught = 0;
    BW_EACH (row, run->results) {
        made += bw_known(row->gb_per_s);
        caught += bw_has_finding_that(row, BW_CATCHES);
    }
    return bw_format(arena, "The checks caught %zu of %zu deliberate mistakes.", caught, made);
}

void bw_add_conclusion(bw_page *page, const bw_run *run) {
    bw_arena *arena = page->arena;
    bool self_check = run->results.count && bw_deliberate(run->results.items);
    size_t failed = run->failures.count, odd = bw_count_odd_pairs(arena, run);
    const char *sentences[] = {
        run->program.framework ? bw_program_summary(arena, &run->program) : NULL,
        self_check                                      ? count_catches(arena, run)
        : run->program.framework && !run->results.count ? NULL
                                                        : count_verdicts(arena, run),
        run->complete || !run->results.count ? NULL : "The run is incomplete.",
        failed ? bw_format(arena, "%zu check%s failed.", failed, bw_plural(failed)) : NULL,
        !self_check && bw_count_verdict(run, BW_INVALID) ? "Do not use the invalid results." : NULL,
        bw_soak_summary(arena, run),
        self_check ? NULL : bw_health_summary(arena, run),
        odd ? bw_format(arena, "%zu pair%s of GPUs %s slow or indirect.", odd, bw_plural(odd),
                        odd == 1 ? "is" : "are")
            : NULL,
        bw_pinning_summary(arena, run),
        bw_staging_summary(arena, run),
        bw_scatter_summary(arena, run),
    };
    bw_texts present = {0};
    for (size_t i = 0; i < BW_COUNT(sentences); i++)
        if (sentences[i])
            BW_PUSH(arena, present, sentences[i]);
    page->summary = bw_join(arena, &present, " ");
    bw_problems problems = bw_problems_of_run(arena, run);
    add_notices(page, run, &problems);
    page->tone = odd || !run->complete ? BW_WARNING : BW_NEUTRAL;
    BW_EACH (problem, problems)
        if (problem->failure || problem->row)
            page->tone = BW_ALARM;
    BW_EACH (card, page->cards)
        page->tone = BW_MAX(page->tone, card->tone);
}
