/* The answer of --check. Its lines are never wrapped, so that a script can take any of them. */

#include "judge/health/checks.h"
#include "judge/health/problems.h"
#include "judge/rows/cost.h"
#include "report/formats/formats.h"
#include "report/page/page.h"
#include "util/index.h"

#include <string.h>

/* node-problem-detector keeps 80 bytes, and one of them is the newline. */
enum { REASON_BYTES = 100, NPD_BYTES = 79 };

typedef struct {
    bw_arena *arena;
    bool many; /* hosts have to be named */
    bw_cluster cluster;
    bw_problems problems;
    BW_LIST(const bw_problem *) outliers; /* that are not among the problems */
} answer;

static answer find_answer(bw_arena *arena, const bw_report *report) {
    answer a = {arena, report->runs.count > 1 || report->missing_hosts.count,
                .cluster = bw_survey(arena, report)};
    a.problems = bw_main_problems(a.cluster.problems);
    bw_problems outliers = bw_outliers_among(a.cluster.problems);
    BW_EACH (outlier, outliers)
        if (a.many && !outlier->implied)
            BW_PUSH(arena, a.outliers, outlier);
    return a;
}

static void put_line(FILE *out, const char *text) {
    bw_put_plain(out, text);
    fputc('\n', out);
}

static void put_sentences(FILE *out, bw_arena *arena, const char *text) {
    bw_texts sentences = bw_sentences(arena, text);
    BW_EACH (sentence, sentences)
        put_line(out, bw_format(arena, "  %s", *sentence));
}

static const char *with_host(const answer *a, const bw_problem *problem, const char *text) {
    return a->many && problem->host ? bw_format(a->arena, "%s: %s", problem->host, text) : text;
}

static const char *with_cause(bw_arena *arena, const char *text, const char *cause) {
    return cause ? bw_format(arena, "%s. %s", text, cause) : text;
}

/* Cuts `text`, between words if it has any, so that it fits together with `end`. */
static const char *fit(bw_arena *arena, const char *text, const char *end, size_t bytes) {
    text = bw_utf8(arena, text);
    size_t room = bytes - strlen(end), kept = room - 3;
    if (strlen(text) <= room)
        return bw_format(arena, "%s%s", text, end);
    const char *space = memrchr(text, ' ', kept + 1);
    if (space && (size_t)(space - text) > kept / 2)
        kept = (size_t)(space - text) - (strchr(",;:", space[-1]) != NULL);
    while ((text[kept] & 0xC0) == 0x80)
        kept--;
    return bw_format(arena, "%.*s...%s", (int)kept, text, end);
}

/* As many of the names as fit, and at least one. */
static const char *name_some(bw_arena *arena, const char *start, const bw_texts *names) {
    const char *text = bw_format(arena, "%s%s", start, names->items[0]);
    for (size_t named = 1; named < names->count; named++) {
        const char *more = bw_format(arena, " and %zu more", names->count - named),
                   *longer = bw_format(arena, "%s, %s", text, names->items[named]);
        if (strlen(longer) + (named + 1 < names->count ? strlen(more) : 0) > REASON_BYTES)
            return bw_format(arena, "%s%s", text, more);
        text = longer;
    }
    return text;
}

typedef struct {
    bw_index seen;
    bw_texts failing, with_causes, outlying;
} hosts;

static bool is_new_host(bw_arena *arena, hosts *h, const char *name) {
    size_t count = h->seen.count;
    return bw_index_add(arena, &h->seen, name) == count;
}

static hosts list_hosts(const answer *a) {
    static const char *const causes[] = {[BW_FAULTY_CARD] = "faulty",
                                         [BW_MISSING_CARD] = "GPU missing",
                                         [BW_MISSING_HOST] = "no result",
                                         [BW_FAILED_CHECK] = "check failed",
                                         [BW_NOT_PROVEN] = "unproven"};
    hosts h = {0};
    BW_EACH (problem, a->problems) {
        const char *name = problem->run ? bw_or(problem->run->host, problem->host) : problem->host;
        if (!name || !is_new_host(a->arena, &h, name))
            continue;
        BW_PUSH(a->arena, h.failing, name);
        BW_PUSH(a->arena, h.with_causes,
                bw_format(a->arena, "%s (%s)", name, causes[problem->kind]));
    }
    BW_EACH (outlier, a->outliers) {
        const char *name = bw_or((*outlier)->run->host, bw_run_name(a->arena, (*outlier)->run));
        if (is_new_host(a->arena, &h, name))
            BW_PUSH(a->arena, h.outlying, name);
    }
    return h;
}

static const char *passing_text(const answer *a) {
    size_t spared = 0;
    bool untried = false;
    BW_EACH (run, a->cluster.present.report.runs) {
        BW_EACH (card, run->cards) {
            spared += card->first->spared.reason && !card->first->past;
            untried |= run->untried_paths.count && !card->first->past;
        }
    }
    return bw_format(a->arena, "OK: %s%s", bw_states_text(a->arena, a->cluster.states),
                     spared    ? bw_format(a->arena, " (%zu in use)", spared)
                     : untried ? "; P2P not tested"
                               : "");
}

/* The names come before their causes, and those that fail before those that only stand out. */
static const char *last_line(const answer *a, size_t bytes) {
    bw_arena *arena = a->arena;
    hosts h = list_hosts(a);
    const char *others = h.outlying.count
                             ? bw_format(arena, "; warnings: %s", bw_join(arena, &h.outlying, ", "))
                             : "";
    const char *text;
    if (!a->problems.count) {
        text = passing_text(a);
    } else if (h.failing.count > 1) {
        const char *start = bw_format(arena, "FAIL: %zu hosts: ", h.failing.count);
        text = bw_format(arena, "%s%s", start, bw_join(arena, &h.with_causes, ", "));
        text = strlen(text) + strlen(others) <= bytes ? text : name_some(arena, start, &h.failing);
    } else {
        const bw_problem *worst = a->problems.items;
        size_t more = a->problems.count - 1;
        text = fit(arena, bw_format(arena, "FAIL: %s", with_host(a, worst, worst->text)),
                   more ? bw_format(arena, " (and %zu more)", more) : "",
                   bytes - BW_MIN(strlen(others), bytes / 3));
    }
    const char *all = h.outlying.count
                          ? name_some(arena, bw_format(arena, "%s; warnings: ", text), &h.outlying)
                          : text;
    return fit(arena, strlen(all) <= bytes ? all : text, "", bytes);
}

/* The repair list of a saved run has already given the advice for its faults. */
static void put_cards(FILE *out, bw_arena *arena, const bw_run *run) {
    bw_card_lines lines = bw_list_cards(arena, run);
    BW_EACH (line, lines) {
        put_line(out, bw_format(arena, "%s %s: %s", line->label, line->state, line->reason));
        if (!run->file || line->tone != BW_ALARM)
            put_sentences(out, arena, line->advice);
        put_sentences(out, arena, line->place);
        put_sentences(out, arena, line->more);
    }
    BW_EACH (card, run->cards) {
        const char *cost = bw_small_bar_cost(arena, &card->first->platform);
        if (cost)
            put_line(out,
                     bw_format(arena, "%s small-bar: %s", bw_card_label(arena, card->first), cost));
    }
    bw_texts untried = {0};
    BW_EACH (card, run->untried_paths)
        BW_PUSH(arena, untried, bw_format(arena, "%lld", (long long)*card));
    if (untried.count)
        put_line(out, bw_format(arena, "P2P was not tested for GPU%s %s.", bw_plural(untried.count),
                                bw_join(arena, &untried, ", ")));
    BW_EACH (note, run->notes)
        put_line(out, *note);
}

static void put_fleet(FILE *out, const answer *a) {
    bw_arena *arena = a->arena;
    BW_EACH (problem, a->problems)
        if (problem->kind == BW_OWN_TROUBLE)
            put_line(out, problem->text);
    BW_EACH (each, a->outliers) {
        const bw_problem *outlier = *each;
        const char *card = outlier->card ? bw_card_label(arena, outlier->card) : outlier->pci;
        put_line(out,
                 bw_format(arena, "%s: %s%soutlier: %s", bw_run_name(arena, outlier->run),
                           bw_or(card, ""), card ? " " : "",
                           with_cause(arena, bw_outlier_text(arena, outlier), outlier->cause)));
    }
    size_t cards = 0;
    for (bw_state state = BW_FAULTY; state <= BW_HEALTHY; state++)
        cards += a->cluster.states[state];
    if (a->problems.count && cards)
        put_line(out, bw_states_text(arena, a->cluster.states));
}

bool bw_write_check(FILE *out, const bw_report *report) {
    bw_arena arena = {0};
    answer a = find_answer(&arena, report);
    bw_repair_page repairs = bw_describe_repairs(&arena, &a.cluster.repairs);
    if (a.many || (report->runs.count && report->runs.items->file))
        bw_put_repairs(out, &arena, &repairs);
    if (a.many)
        put_fleet(out, &a);
    else if (report->runs.count)
        put_cards(out, &arena, report->runs.items);
    BW_EACH (file, report->unreadable)
        if (!a.many && a.problems.count > 1)
            put_line(out, *file);
    put_line(out, last_line(&a, REASON_BYTES));
    bw_arena_free(&arena);
    return true;
}

static bool write_last_line(FILE *out, const bw_report *report, size_t bytes) {
    bw_arena arena = {0};
    answer a = find_answer(&arena, report);
    if (bytes == NPD_BYTES &&
        a.cluster.present.hosts.count <= 1) { /* a node's condition is about that node */
        a.many = report->missing_hosts.count;
        a.outliers.count = 0;
    }
    put_line(out, last_line(&a, bytes));
    bw_arena_free(&arena);
    return true;
}

bool bw_write_table_and_check(FILE *out, const bw_report *report) {
    return bw_write_table(out, report) && write_last_line(out, report, REASON_BYTES);
}

bool bw_write_npd(FILE *out, const bw_report *report) {
    return write_last_line(out, report, NPD_BYTES);
}
