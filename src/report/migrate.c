#include "report/migrate.h"

#include "judge/health/checks.h"

#include <stdlib.h>
#include <string.h>

/* Older releases said these things in words only, and their words are fixed. */

static bool starts_with(const char *message, const char *label) {
    size_t length = strlen(label);
    return strncmp(message, label, length) == 0 && message[length] && strchr(" :", message[length]);
}

static const char *old_label(bw_arena *arena, const bw_device_record *device) {
    const char *label =
        device->card < 0 ? device->id : bw_format(arena, "Card %lld", (long long)device->card);
    return device->pci ? bw_format(arena, "%s (%s)", label, device->pci) : label;
}

/* The message starts with the label of its GPU or row. A GPU that is gone has left its label to
 * another. */
static void infer_subject(bw_arena *arena, const bw_run *run, bw_failure *failure) {
    BW_EACH (device, run->devices)
        if (!failure->device && failure->check != BW_CHECK_PRESENCE &&
            (starts_with(failure->message, device->id) ||
             starts_with(failure->message, old_label(arena, device))))
            failure->device = device->id;
    BW_EACH (gpu, run->unseen)
        if (!failure->device && failure->check == BW_CHECK_HEALTH &&
            strstr(failure->message, gpu->pci))
            failure->unseen = gpu->pci;
}

static void infer_failures(bw_arena *arena, bw_run *run) {
    bool has_kinds = run->failed_check_kinds.count == run->failed_checks.count;
    for (size_t i = run->failures.count; i < run->failed_checks.count; i++) {
        const char *message = run->failed_checks.items[i],
                   *kind = has_kinds ? run->failed_check_kinds.items[i] : NULL;
        bw_failure failure = {kind ? (bw_check_kind)bw_find_word(&bw_check_words, kind)
                              : strstr(message, "is gone")  ? BW_CHECK_PRESENCE
                              : strstr(message, "baseline") ? BW_CHECK_BASELINE
                                                            : BW_CHECK_MIN,
                              .message = message, .foreign.check = kind};
        infer_subject(arena, run, &failure);
        BW_PUSH(arena, run->failures, failure);
    }
}

/* The values that the saved command gave an option. */
static bw_texts values_of(bw_arena *arena, const bw_run *run, const char *option) {
    bw_texts values = {0};
    size_t length = strlen(option);
    BW_EACH (word, run->command) {
        const char *name = *word + strspn(*word, "-");
        if (name == *word || strncasecmp(name, option, length) != 0)
            continue;
        if (name[length] == '=')
            BW_PUSH(arena, values, name + length + 1);
        else if (!name[length] && word + 1 < run->command.items + run->command.count)
            BW_PUSH(arena, values, word[1]);
    }
    return values;
}

static void infer_sizes(bw_arena *arena, bw_run *run) {
    if (!run->sizes_chosen_by)
        run->sizes_chosen_by = values_of(arena, run, "size").count ||
                                       values_of(arena, run, "mode").count ||
                                       values_of(arena, run, "start").count
                                   ? BW_BY_USER
                                   : BW_BY_DEFAULT;
}

static void infer_expected_cards(bw_arena *arena, bw_run *run) {
    bw_texts values =
        run->expected.cards < 0 ? values_of(arena, run, "expect-cards") : (bw_texts){0};
    BW_EACH (value, values)
        if (!bw_parse_count(*value, 1, INT32_MAX, &run->expected.cards))
            run->expected.cards = -1;
}

/* Older releases counted only the selected GPUs. */
static void drop_count_of_selection(bw_run *run) {
    if (!bw_selects_every_card(run) && run->listed_gpus < 0)
        bw_begin_check(run, BW_CHECK_CARDS);
}

static void infer_missing_paths(bw_run *run) {
    BW_EACH (row, run->results)
        row->no_direct_path |=
            row->verdict == BW_SKIPPED &&
            strstr(bw_or(row->reason, ""), "it needs two cards with a direct path");
}

static void infer_link_errors(bw_result *row) {
    const bw_finding *finding = bw_find_finding(row, BW_LINK_ERRORS);
    const char *count = finding ? strstr(finding->message, "rose by ") : NULL;
    if (count && row->link_errors < 0)
        row->link_errors = strtol(count + strlen("rose by "), NULL, 10) & INT32_MAX;
    BW_EACH (part, row->parts)
        infer_link_errors(part);
}

/* A size that did not fit, or a GPU that another process held, is no failure of the GPU. */
static void infer_failure(bw_result *row) {
    const char *reason = bw_or(row->reason, "");
    if (row->verdict != BW_ERROR || row->findings.count)
        return;
    if (strncmp(reason, "timed out", 9) == 0)
        row->implied_failure = BW_HUNG;
    else if (strstr(reason, " failed") && !strstr(reason, "of memory") &&
             !strstr(reason, "available") && !strstr(reason, "mmap"))
        row->implied_failure = BW_DEVICE_ERROR;
}

/* Before release 1.2, only the run said that it was incomplete. Without a failure to explain that,
 * it was stopped, and no GPU is known to have finished. */
static void infer_unfinished(bw_run *run) {
    if (run->complete || bw_count_verdict(run, BW_ERROR) ||
        strverscmp(bw_or(run->version, ""), "1.2") >= 0)
        return;
    BW_EACH (device, run->devices)
        device->unfinished = "the run was cut short";
}

void bw_migrate(bw_arena *arena, bw_run *run) {
    infer_failures(arena, run);
    infer_sizes(arena, run);
    infer_missing_paths(run);
    infer_expected_cards(arena, run);
    infer_unfinished(run);
    if (run->program.command.count && !run->program.framework)
        run->program.framework = BW_NO_CARD_USED;
    drop_count_of_selection(run);
    if (run->system.kernel)
        return; /* every later release has it */
    if (!run->selection.count)
        run->selection = values_of(arena, run, "device");
    BW_EACH (row, run->results) {
        infer_link_errors(row);
        infer_failure(row);
    }
}
