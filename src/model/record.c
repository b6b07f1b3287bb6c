#include "model/record.h"

#include "model/fields.h"
#include "model/identity.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

bw_result bw_blank_result(void) {
    bw_result row;
    bw_blank(&bw_result_shape, &row);
    return row;
}

bw_link bw_blank_link(bw_link_kind kind) {
    bw_link link;
    bw_blank(&bw_link_shape, &link);
    link.kind = kind;
    return link;
}

/* A link also recovers whenever it changes speed or wakes, and software's probing makes unsupported
 * requests. */
bool bw_counts_faults(const char *name) {
    return !bw_is(name, "recoveries") && !bw_is(name, "unsupported-requests");
}

bool bw_deliberate(const bw_result *row) {
    return row->test == BW_TEST_SELF_CHECK;
}

bool bw_is_invalid(const bw_result *row) {
    return row->verdict == BW_INVALID && !bw_deliberate(row);
}

bool bw_usable(const bw_result *row) {
    return (row->verdict == BW_VALID || row->verdict == BW_UNCHECKED) && row->gb_per_s > 0 &&
           !bw_deliberate(row);
}

bool bw_is_pinned_copy(const bw_result *row) {
    return row->test == BW_TEST_BANDWIDTH && row->memory == BW_PINNED &&
           row->method == BW_BY_COPY && !row->variant &&
           (row->direction == BW_H2D || row->direction == BW_D2H);
}

bool bw_is_pair_rate(const bw_result *row) {
    return row->test == BW_TEST_PEER && row->peer && row->direction == BW_D2D &&
           !bw_is(row->variant, BW_VARIANT_CHASE);
}

bool bw_is_path_check(const bw_result *row) {
    return row->test == BW_TEST_PEER && bw_is(row->variant, BW_VARIANT_CHECK);
}

bw_device_record *bw_find_device(const bw_run *run, const char *id) {
    BW_EACH (device, run->devices)
        if (bw_is(device->id, id))
            return device;
    return NULL;
}

const bw_finding *bw_find_finding(const bw_result *row, bw_finding_id id) {
    BW_EACH (finding, row->findings)
        if (finding->id == id)
            return finding;
    return NULL;
}

bool bw_has_cause(const bw_causes *causes, bw_finding_id id) {
    BW_EACH (cause, *causes)
        if (*cause == id)
            return true;
    return false;
}

bw_finding_id bw_failure_of(const bw_result *row) {
    BW_EACH (finding, row->findings)
        if (bw_finding_is(finding->id, BW_FAILURE))
            return finding->id;
    return row->implied_failure;
}

bool bw_has_finding_that(const bw_result *row, bw_finding_trait trait) {
    BW_EACH (finding, row->findings)
        if (bw_finding_is(finding->id, trait))
            return true;
    return false;
}

size_t bw_count_verdict(const bw_run *run, bw_verdict verdict) {
    size_t count = 0;
    BW_EACH (row, run->results)
        count += row->verdict == verdict;
    return count;
}

const char *bw_row_name(bw_arena *arena, const bw_result *row) {
    const char *words[] = {row->test == BW_TEST_BANDWIDTH ? NULL : BW_NAME(row, test),
                           BW_NAME(row, memory),
                           BW_NAME(row, method),
                           BW_NAME(row, direction),
                           row->variant,
                           row->peer ? "to" : NULL,
                           row->peer};
    bw_texts present = {0};
    for (size_t i = 0; i < BW_COUNT(words); i++)
        if (words[i])
            BW_PUSH(arena, present, words[i]);
    return bw_join(arena, &present, " ");
}

const char *bw_row_label(bw_arena *arena, const bw_result *row) {
    return bw_format(arena, "%s %s%s%s", row->device, bw_row_name(arena, row),
                     row->bytes > 0 ? ", " : "",
                     row->bytes > 0 ? bw_size_text(arena, (uint64_t)row->bytes) : "");
}

const char *bw_link_name(bw_arena *arena, const bw_link *link) {
    if (link->generation < 1 || link->width < 1)
        return NULL;
    return bw_format(arena, "PCIe %" PRId64 ".0 x%" PRId64, link->generation, link->width);
}

const char *bw_row_key(bw_arena *arena, const bw_result *row) {
    return bw_format(arena, "%s/%s/%s/%s/%s/%s/%" PRId64 "/%" PRId64 "/%" PRId64,
                     BW_NAME(row, test), bw_or(BW_NAME(row, memory), ""),
                     bw_or(BW_NAME(row, method), ""), bw_or(BW_NAME(row, direction), ""),
                     bw_or(row->variant, ""), bw_or(row->peer, ""), row->bytes, row->streams,
                     row->pieces);
}

const char *bw_series_key(bw_arena *arena, const bw_result *row) {
    bw_result any_size = *row;
    any_size.bytes = -1;
    return bw_format(arena, "%s/%s", row->device, bw_row_key(arena, &any_size));
}

double bw_run_seconds(const bw_run *run) {
    struct tm started = {0};
    const char *rest = run->time ? strptime(run->time, "%Y-%m-%dT%H:%M:%S", &started) : NULL;
    if (rest && *rest == '.')
        rest += 1 + strspn(rest + 1, "0123456789");
    rest = rest ? strptime(rest, "%z", &started) : NULL;
    double offset = (double)started.tm_gmtoff;
    return rest && !*rest ? (double)timegm(&started) - offset : NAN;
}

const char *bw_run_key(bw_arena *arena, const bw_run *run, bool with_results) {
    bw_arena scratch = {0};
    bw_texts parts = {0};
    BW_PUSH(&scratch, parts, bw_run_name(&scratch, run));
    BW_PUSH(&scratch, parts, bw_or(run->time, ""));
    BW_PUSH(&scratch, parts, bw_join(&scratch, &run->command, " "));
    BW_EACH (device, run->devices)
        BW_PUSH(&scratch, parts, bw_name_of(bw_identity_of(device)));
    BW_EACH (row, run->results)
        if (with_results)
            BW_PUSH(&scratch, parts, bw_format(&scratch, "%d:%.6g", row->verdict, row->gb_per_s));
    const char *key = bw_join(arena, &parts, "/");
    bw_arena_free(&scratch);
    return key;
}

int bw_compare_runs(const bw_run *a, const bw_run *b) {
    int order = strverscmp(bw_or(a->host, ""), bw_or(b->host, ""));
    order = order ? order : (a->rank > b->rank) - (a->rank < b->rank);
    order = order ? order : strcmp(bw_or(b->time, ""), bw_or(a->time, ""));
    order = order ? order : strverscmp(bw_or(a->file, ""), bw_or(b->file, ""));
    return order ? order : (a > b) - (a < b);
}

const char *bw_run_name(bw_arena *arena, const bw_run *run) {
    const char *host = bw_or(run->host, bw_or(run->file, "unknown host"));
    return run->rank < 0 ? host : bw_format(arena, "%s rank %" PRId64, host, run->rank);
}

bool bw_crosses_link(const bw_result *row) {
    return !row->peer && row->direction >= BW_H2D && row->direction <= BW_BIDIR;
}

bool bw_is_gpu(const bw_device_record *device) {
    return device->type != BW_CPU && device->type != BW_OTHER_DEVICE;
}

bool bw_same_card(const bw_device_record *a, const bw_device_record *b) {
    return a == b || (a && b && a->card >= 0 && a->card == b->card);
}

bw_card_record *bw_card_of(const bw_run *run, const bw_device_record *device) {
    BW_EACH (card, run->cards)
        if (bw_same_card(card->first, device))
            return card;
    return NULL;
}

void bw_group_cards(bw_arena *arena, bw_run *run) {
    run->cards.count = run->cards.capacity = 0;
    BW_EACH (device, run->devices) {
        if (!bw_card_of(run, device))
            BW_PUSH(arena, run->cards, ((bw_card_record){.first = device}));
        bw_card_record *card = bw_card_of(run, device);
        BW_PUSH(arena, card->devices, device);
    }
}

bool bw_row_of_card(const bw_run *run, const bw_result *row, const bw_device_record *card) {
    return bw_same_card(bw_find_device(run, row->device), card);
}

bool bw_was_spared(const bw_run *run, const char *id) {
    const bw_device_record *device = bw_find_device(run, id);
    return device && device->spared.reason;
}

const bw_link *bw_real_link(const bw_device_record *device) {
    return device->detected_link.kind ? &device->detected_link : &device->link;
}

const char *bw_card_label(bw_arena *arena, const bw_device_record *device) {
    const char *label =
        device->card < 0 ? device->id : bw_format(arena, "GPU %" PRId64, device->card);
    return device->pci ? bw_format(arena, "%s (%s)", label, device->pci) : label;
}

const char *bw_pcie_text(bw_arena *arena, int64_t generation, int64_t width) {
    return bw_format(arena, "Gen%" PRId64 " x%" PRId64, generation, width);
}
