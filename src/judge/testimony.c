#include "judge/testimony.h"

#include "judge/verdict.h"

static void keep_faster(const bw_result **kept, const bw_result *row) {
    if (!*kept || row->gb_per_s > (*kept)->gb_per_s)
        *kept = row;
}

static void take_rate(bw_testimony *t, const bw_result *row, bool whole) {
    if (!bw_usable(row) || !row->verified || !bw_crosses_link(row) || !bw_is_large(row))
        return;
    if (row->direction == BW_BIDIR) {
        if (row->test == BW_TEST_BANDWIDTH && row->memory == BW_PINNED && row->method == BW_BY_COPY)
            keep_faster(&t->two_way, row);
        return;
    }
    bw_direction_testimony *way = row->direction == BW_H2D ? &t->up : &t->down;
    keep_faster(&way->best, row);
    if (!whole || !bw_is_pinned_copy(row))
        return;
    keep_faster(&way->fastest_copy, row);
    if (!way->slowest_copy || row->gb_per_s < way->slowest_copy->gb_per_s)
        way->slowest_copy = row;
}

static void take_soak(bw_testimony *t, const bw_result *row) {
    double level = 0;
    t->bytes += (double)BW_MAX(row->checked_bytes, 0);
    t->link_errors += (double)BW_MAX(row->link_errors, 0);
    t->corrupt = row->wrong_transfers > 0 ? row : t->corrupt;
    BW_EACH (point, row->series)
        level = fmax(level, point->gb_per_s);
    if (bw_find_finding(row, BW_UNSTEADY))
        t->kept_share = row->series.items[row->series.count - 1].gb_per_s / level;
}

static void take_row(bw_testimony *t, const bw_result *row, bool whole) {
    take_rate(t, row, whole);
    BW_EACH (finding, row->findings)
        t->findings |= BW_BIT(finding->id);
    if (bw_is_pinned_copy(row) && row->verdict == BW_SKIPPED)
        t->no_pinned = row;
    if (bw_failure_of(row) && !t->failed)
        t->failed = row;
    if (row->series.count)
        take_soak(t, row);
    if (row->parts.count || !bw_known(row->gb_per_s))
        return;
    if (row->verdict == BW_INVALID)
        *(row->verified && !bw_find_finding(row, BW_DATA_MISMATCH) ? &t->false_figure
                                                                   : &t->corrupt) = row;
    t->link_errors += (double)BW_MAX(row->link_errors, 0);
    if (!bw_crosses_link(row))
        return;
    t->loaded = true;
    t->bytes += (double)BW_MAX(row->bytes, 1) * (double)BW_MAX(row->batch, 1) *
                (double)BW_MAX(row->samples_gb_per_s.count, 1);
}

static void take_pairs(bw_testimony *t, const bw_run *run, const bw_device_record *card,
                       bool sent) {
    const bw_result *spoilt = NULL;
    bool any_sound = false;
    BW_EACH (whole, run->results) {
        if (whole->test != BW_TEST_PEER || !bw_known(whole->gb_per_s))
            continue;
        for (size_t i = 0; i < BW_MAX(whole->parts.count, 1); i++) {
            const bw_result *row = whole->parts.count ? &whole->parts.items[i] : whole;
            if (!bw_same_card(bw_find_device(run, sent ? row->device : row->peer), card))
                continue;
            if (whole->verdict == BW_INVALID)
                t->false_figure = whole;
            any_sound |= row->verified;
            spoilt = row->verified ? spoilt : row;
        }
    }
    if (spoilt && !any_sound)
        t->corrupt = spoilt;
}

bw_testimony bw_gather_testimony(const bw_run *run, const bw_device_record *card) {
    bw_testimony t = {.kept_share = 1};
    BW_EACH (row, run->results) {
        if (bw_deliberate(row) || (row->test == BW_TEST_PEER && row->verdict != BW_ERROR))
            continue;
        if (bw_row_of_card(run, row, card))
            take_row(&t, row, true);
        BW_EACH (part, row->parts)
            if (bw_row_of_card(run, part, card))
                take_row(&t, part, false);
    }
    take_pairs(&t, run, card, true);
    take_pairs(&t, run, card, false);
    return t;
}
