#include "judge/health/checks.h"

#include "judge/health/facts.h"

void bw_begin_check(bw_run *run, bw_check_kind check) {
    size_t kept = 0;
    BW_EACH (failure, run->failures)
        if (failure->check != check)
            run->failures.items[kept++] = *failure;
    run->failures.count = kept;
}

void bw_fail_check(bw_arena *arena, bw_run *run, bw_failure failure) {
    BW_EACH (known, run->failures)
        if (bw_is(known->message, failure.message))
            return;
    BW_PUSH(arena, run->failures, failure);
}

static void fail_card(bw_arena *arena, bw_run *run, bw_check_kind check,
                      const bw_device_record *card, const char *why) {
    bw_fail_check(
        arena, run,
        (bw_failure){check, card->id,
                     .message = bw_format(arena, "%s: %s", bw_card_label(arena, card), why)});
}

void bw_fail_row_check(bw_arena *arena, bw_run *run, bw_check_kind check, const bw_result *row,
                       const char *why) {
    if (why && !bw_was_spared(run, row->device))
        bw_fail_check(
            arena, run,
            (bw_failure){check, row->device,
                         .message = bw_format(arena, "%s: %s", bw_row_label(arena, row), why)});
}

void bw_require_every_card(bw_arena *arena, bw_run *run, bw_check_kind check,
                           const bw_texts *checked, const char *why) {
    BW_EACH (card, run->cards) {
        bool covered = card->first->spared.reason;
        BW_EACH (device, card->devices)
            covered |= bw_contains(checked, (*device)->id);
        if (!covered)
            fail_card(arena, run, check, card->first, why);
    }
    if (!run->cards.count)
        bw_fail_check(arena, run, (bw_failure){check, .message = why});
}

bool bw_selects_every_card(const bw_run *run) {
    return !run->program.framework &&
           (!run->selection.count || bw_contains(&run->selection, "all"));
}

size_t bw_count_gpus(const bw_run *run) {
    size_t count = 0;
    BW_EACH (card, run->cards)
        count += bw_is_gpu(card->first);
    return count;
}

size_t bw_count_spared(const bw_run *run) {
    size_t count = 0;
    BW_EACH (card, run->cards)
        count += card->first->spared.reason != NULL;
    return count;
}

bool bw_is_missing(const bw_run *run, const bw_unseen *gpu) {
    return !gpu->hidden && bw_selects_every_card(run);
}

/* NULL if the row's result is usable, and reaches `least`. */
static const char *miss_of(bw_arena *arena, const bw_result *row, double least,
                           const char *option) {
    if (!bw_usable(row))
        return bw_format(arena, "it has no usable result to compare with %s", option);
    if (!bw_known(least))
        return "no link limit is known, so give --min as a rate";
    return row->gb_per_s < least
               ? bw_format(arena, "%s GB/s is below the minimum of %s GB/s",
                           bw_rate_text(arena, row->gb_per_s), bw_rate_text(arena, least))
               : NULL;
}

static void hold_to_minimum(bw_arena *arena, bw_run *run, const bw_result *row, double gb_per_s,
                            double percent) {
    double least = bw_known(percent) ? row->limit_gb_per_s * percent / 100 : gb_per_s;
    bw_fail_row_check(arena, run, BW_CHECK_MIN, row, miss_of(arena, row, least, "--min"));
}

static bool is_joint_pinned_copy(const bw_result *row) {
    return row->test == BW_TEST_CONCURRENT && bw_is(row->variant, BW_VARIANT_TOGETHER) &&
           row->memory == BW_PINNED && row->direction != BW_BIDIR;
}

void bw_check_minimum(bw_arena *arena, bw_run *run, double gb_per_s, double percent) {
    bw_texts checked = {0};
    bw_begin_check(run, BW_CHECK_MIN);
    BW_EACH (row, run->results) {
        if (bw_is_pinned_copy(row))
            bw_add_once(arena, &checked, row->device);
        if (bw_is_pinned_copy(row) || (is_joint_pinned_copy(row) && !row->parts.count))
            hold_to_minimum(arena, run, row, gb_per_s, percent);
        BW_EACH (share, row->parts) {
            if (!is_joint_pinned_copy(row) || share->path)
                continue;
            bw_add_once(arena, &checked, share->device);
            hold_to_minimum(arena, run, share, gb_per_s, percent);
        }
    }
    bw_require_every_card(arena, run, BW_CHECK_MIN, &checked,
                          "no pinned one-way copy ran, so --min could not be checked");
}

void bw_check_peer_minimum(bw_arena *arena, bw_run *run, double gb_per_s) {
    bw_texts checked = {0};
    bw_begin_check(run, BW_CHECK_MIN_PEER);
    BW_EACH (row, run->results) {
        bool indirect = row->path == BW_THROUGH_HOST;
        if (!bw_is_pair_rate(row) || bw_is_path_check(row) || row->verdict == BW_SKIPPED ||
            (indirect && !bw_find_finding(row, BW_ODD_PAIR)))
            continue;
        bw_add_once(arena, &checked, row->device);
        bw_fail_row_check(arena, run, BW_CHECK_MIN_PEER, row,
                          indirect && bw_usable(row)
                              ? "it has no peer access, though comparable pairs do"
                              : miss_of(arena, row, gb_per_s, "--min-peer"));
    }
    if (!bw_count_spared(run)) /* or that may be the only peer of another */
        bw_require_every_card(arena, run, BW_CHECK_MIN_PEER, &checked,
                              "no direct P2P copy ran, so --min-peer could not be checked");
}

void bw_check_card_count(bw_arena *arena, bw_run *run, size_t least) {
    size_t count = bw_selects_every_card(run) ? bw_count_gpus(run) : (size_t)run->listed_gpus;
    bw_begin_check(run, BW_CHECK_CARDS);
    if ((bw_selects_every_card(run) || run->listed_gpus >= 0) && count < least)
        bw_fail_check(arena, run,
                      (bw_failure){BW_CHECK_CARDS,
                                   .message = bw_format(arena, "%zu GPU%s found, and %zu expected",
                                                        count, bw_plural(count), least)});
}

void bw_check_links(bw_arena *arena, bw_run *run) {
    const bw_expectations *expected = &run->expected;
    bw_begin_check(run, BW_CHECK_LINK);
    BW_EACH (card, run->devices) {
        const bw_link *link = bw_real_link(card);
        bool known = link->width > 0 && link->source != BW_FROM_OPTION;
        if (!bw_is_gpu(card) || (card->spared.reason && bw_may_idle(link)) ||
            (known && link->generation >= expected->generation && link->width >= expected->width))
            continue;
        fail_card(arena, run, BW_CHECK_LINK, card,
                  bw_format(arena, "its link is %s, and %s is expected",
                            known ? bw_pcie_text(arena, link->generation, link->width) : "unknown",
                            bw_pcie_text(arena, expected->generation, expected->width)));
    }
    if (!bw_count_gpus(run))
        bw_fail_check(
            arena, run,
            (bw_failure){BW_CHECK_LINK, .message = "there is no GPU whose link could be checked"});
}

static const char *no_gpu_text(bw_arena *arena, const bw_run *run) {
    if (run->program.framework)
        return "this is the profile of a program, and no GPU was tested";
    BW_EACH (backend, run->backends)
        if (!backend->usable && backend->module && backend->message)
            return bw_format(arena, "no GPU was found; %s: %s", backend->name, backend->message);
    return "no GPU was found";
}

void bw_check_health(bw_arena *arena, bw_run *run) {
    bw_begin_check(run, BW_CHECK_HEALTH);
    for (bw_state state = BW_FAULTY; state <= BW_UNPROVEN; state++)
        BW_EACH (card, run->devices)
            if (card->health.state == state && (state == BW_FAULTY || !card->spared.reason))
                bw_fail_check(arena, run,
                              (bw_failure){BW_CHECK_HEALTH, card->id,
                                           .message = bw_format(
                                               arena, "%s %s: %s", bw_card_label(arena, card),
                                               BW_WORD(state, state), card->health.reason)});
    BW_EACH (gpu, run->unseen)
        if (bw_is_missing(run, gpu))
            bw_fail_check(arena, run,
                          (bw_failure){BW_CHECK_HEALTH, .unseen = gpu->pci,
                                       .message = bw_format(arena, "GPU %s unseen: %s", gpu->pci,
                                                            gpu->reason)});
    if (!bw_count_gpus(run))
        bw_fail_check(arena, run,
                      (bw_failure){BW_CHECK_HEALTH, .message = no_gpu_text(arena, run)});
}
