/* The native rows of a run, laid out as nvbandwidth's matrices. */
#include "compat/nvbandwidth.h"
#include "util/statistics.h"

#include <stdlib.h>
#include <string.h>

int bw_nv_ordinal(const bw_device_record *card) {
    return (int)strtol(strrchr(card->id, ':') + 1, NULL, 10);
}

static int by_ordinal(const void *a, const void *b) {
    return bw_nv_ordinal(*(const bw_device_record *const *)a) -
           bw_nv_ordinal(*(const bw_device_record *const *)b);
}

bw_nv_cards bw_nv_order_cards(bw_arena *arena, const bw_run *run) {
    bw_nv_cards cards = {0};
    BW_EACH (device, run->devices)
        BW_PUSH(arena, cards, device);
    if (cards.count)
        qsort(cards.items, cards.count, sizeof(bw_device_record *), by_ordinal);
    return cards;
}

typedef struct {
    const bw_nv_case *test;
    bw_rows rows;
    bool mean;
} source;

/* nvbandwidth's three samples each span many transfers, so they count the host's slow moments,
 * which a median of single transfers passes over. */
static double figure(const source *s, const bw_result *whole, const bw_result *part) {
    double sum = 0, count = (double)part->samples_gb_per_s.count;
    bool latency = bw_is(whole->variant, BW_VARIANT_CHASE);
    if (!bw_usable(whole))
        return NAN;
    BW_EACH (sample, part->samples_gb_per_s)
        sum += latency ? (double)part->bytes / *sample : *sample;
    if (s->mean)
        return sum / count;
    return latency ? part->seconds * 1e9 : bw_median_of_thirds(&part->samples_gb_per_s);
}

static double card_cell(const source *s, const char *card) {
    BW_EACH (row, s->rows) {
        if (!s->test->part && bw_is((*row)->device, card))
            return figure(s, *row, *row);
        BW_EACH (part, (*row)->parts)
            if (part->direction == s->test->part && bw_is(part->device, card))
                return figure(s, *row, part);
    }
    return NAN;
}

static bool joins(const bw_result *row, const char *from, const char *to) {
    return bw_is(row->device, from) && bw_is(row->peer, to);
}

static double pair_cell(const source *s, const char *from, const char *to, bool total) {
    BW_EACH (row, s->rows) {
        if (!(*row)->parts.count && joins(*row, from, to))
            return figure(s, *row, *row);
        BW_EACH (part, (*row)->parts)
            if (joins(part, from, to))
                return figure(s, *row, total ? *row : part);
    }
    return NAN;
}

/* Of a bidirectional test, view 0 is what the row's GPU does, 1 what the column's does, and 2
 * both. */
static bw_nv_matrix fill(bw_arena *arena, const source *s, const bw_nv_cards *cards, int view) {
    bool pairs = s->test->layout == BW_NV_BY_PAIR, row_sends = !s->test->variant == (view != 1);
    bw_nv_matrix m = {
        .rows = pairs ? cards->count : 1, .columns = cards->count, .least = NAN, .most = NAN};
    double count = 0;
    m.cells = bw_alloc(arena, m.rows * m.columns, sizeof *m.cells);
    for (size_t i = 0; i < m.rows * m.columns; i++) {
        const char *row = cards->items[i / m.columns]->id,
                   *column = cards->items[i % m.columns]->id;
        double cell = m.cells[i] =
            pairs ? pair_cell(s, row_sends ? row : column, row_sends ? column : row, view == 2)
                  : card_cell(s, column);
        count += bw_known(cell);
        m.sum += bw_known(cell) ? cell : 0;
        m.least = fmin(m.least, cell);
        m.most = fmax(m.most, cell);
    }
    m.average = m.sum / count;
    return m;
}

bw_nv_outcome bw_nv_lay_out(bw_arena *arena, const bw_run *run, const bw_nv_case *test, bool mean) {
    static const char *const views[][3][2] = {
        {{"Write1 ", "_write1"}, {"Write2 ", "_write2"}, {"Total ", "_total"}},
        {{"Read1 ", "_read1"}, {"Read2 ", "_read2"}, {"Total ", "_total"}}};
    source s = {.test = test, .mean = mean};
    bool waived = !test->test, failed = !run->complete;
    BW_EACH (row, run->results) {
        if (!bw_nv_answers(test, row))
            continue;
        waived |= row->no_direct_path;
        failed |= !row->no_direct_path && !bw_usable(row);
        if (!row->no_direct_path)
            BW_PUSH(arena, s.rows, row);
    }
    bw_nv_outcome outcome = {.status = failed ? BW_NV_FAILED : BW_NV_PASSED};
    if (!s.rows.count)
        return (bw_nv_outcome){.status = waived && !failed ? BW_NV_WAIVED : BW_NV_FAILED};
    bw_nv_cards cards = bw_nv_order_cards(arena, run);
    bool three = test->layout == BW_NV_BY_PAIR && test->direction == BW_BIDIR;
    for (int view = 0; view < (three ? 3 : 1); view++) {
        const char *const *words = views[test->variant != NULL][view];
        bw_nv_matrix m = fill(arena, &s, &cards, view);
        m.latency = bw_is(test->variant, BW_VARIANT_CHASE);
        m.title = bw_format(arena, "%s %s%s", test->title, three ? words[0] : "",
                            m.latency ? "(ns)" : "bandwidth (GB/s)");
        m.key = bw_format(arena, "%s%s", test->key, three ? words[1] : "");
        BW_PUSH(arena, outcome.matrices, m);
    }
    return outcome;
}
