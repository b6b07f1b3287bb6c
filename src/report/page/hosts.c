/* The hosts of a fleet: a square for each GPU, and one entry for each host that has a warning. */

#include "report/page/page.h"
#include "util/index.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Outliers of one host that have the same cause. */
typedef struct {
    const char *key;
    BW_LIST(const bw_problem *) outliers;
} cause;

typedef struct {
    bw_host_entry entry;
    BW_LIST(cause) causes;
    size_t rank; /* among the entries, from 1; or 0 */
} host;

typedef struct {
    bw_arena *arena;
    bw_index names;
    BW_LIST(host) hosts;
    size_t entries;
} fleet;

static host *host_named(fleet *f, const char *name) {
    size_t number = bw_index_add(f->arena, &f->names, name);
    if (number >= f->hosts.count)
        BW_PUSH(f->arena, f->hosts, (host){.entry.name = name});
    return &f->hosts.items[number];
}

static host *host_of(fleet *f, const bw_run *run) {
    return host_named(f, bw_or(run->host, bw_run_name(f->arena, run)));
}

static void file_outlier(fleet *f, const bw_problem *outlier) {
    host *h = host_of(f, outlier->run);
    const char *key = outlier->row && outlier->change_percent < 0
                          ? bw_row_name(f->arena, outlier->row)
                          : outlier->text;
    cause *same = NULL;
    BW_EACH (known, h->causes)
        if (bw_is(known->key, key) && known->outliers.items[0]->run == outlier->run)
            same = known;
    if (!same) {
        BW_PUSH(f->arena, h->causes, (cause){.key = key});
        same = &h->causes.items[h->causes.count - 1];
    }
    BW_PUSH(f->arena, same->outliers, outlier);
    h->rank = h->rank ? h->rank : ++f->entries;
    h->entry.tone = BW_MAX(h->entry.tone, outlier->grave ? BW_ALARM : BW_WARNING);
}

static const char *subject_of(bw_arena *arena, const cause *c) {
    bw_texts labels = {0};
    BW_EACH (outlier, c->outliers)
        if ((*outlier)->card || (*outlier)->pci)
            BW_PUSH(arena, labels,
                    (*outlier)->card ? bw_card_label(arena, (*outlier)->card)
                                     : bw_format(arena, "GPU %s", (*outlier)->pci));
    return labels.count ? bw_format(arena, "%s: ", bw_join(arena, &labels, ", ")) : "";
}

/* The worst GPU speaks for those that share its cause. */
static const char *paragraph(bw_arena *arena, const cause *c) {
    const bw_problem *worst = c->outliers.items[0];
    const bw_run *run = worst->run;
    const bw_device_record *card = worst->card;
    bw_texts sentences = {0};
    BW_PUSH(arena, sentences,
            bw_format(arena, "%s%s (%s%s%.10s).", subject_of(arena, c),
                      bw_outlier_text(arena, worst),
                      bw_path_text(arena, bw_or(run->file, "this run")), run->time ? ", " : "",
                      bw_or(run->time, "")));
    if (worst->cause)
        BW_PUSH(arena, sentences, worst->cause);
    if (card && card->health.advice && card->health.state < BW_HEALTHY)
        BW_PUSH(arena, sentences, card->health.advice);
    return bw_join(arena, &sentences, " ");
}

static bool stands_out(const host *h, const bw_device_record *card) {
    BW_EACH (c, h->causes)
        BW_EACH (outlier, c->outliers)
            if ((*outlier)->card == card)
                return true;
    return false;
}

static void add_cells(fleet *f, const bw_run *run) {
    bw_arena *arena = f->arena;
    host *h = host_of(f, run);
    BW_EACH (each, run->cards) {
        const bw_device_record *card = each->first;
        if (card->health.state && !card->past)
            BW_PUSH(arena, h->entry.cells,
                    ((bw_grid_cell){bw_format(arena, "%" PRId64, BW_MAX(card->card, 0)),
                                    bw_format(arena, "%s %s", bw_card_label(arena, card),
                                              BW_NAME(&card->health, state)),
                                    card->health.state, stands_out(h, card)}));
    }
}

static int by_label(const void *a, const void *b) {
    return strverscmp(((const bw_grid_cell *)a)->label, ((const bw_grid_cell *)b)->label);
}

static int by_name(const void *a, const void *b) {
    return strverscmp(((const host *)a)->entry.name, ((const host *)b)->entry.name);
}

void bw_add_hosts(bw_page *page, const bw_cluster *cluster) {
    bw_arena *arena = page->arena;
    fleet f = {.arena = arena};
    bw_problems outliers = bw_outliers_among(cluster->problems);
    BW_EACH (repair, cluster->repairs.open) {
        bw_host_entry *entry = &host_named(&f, repair->host)->entry;
        entry->tone = BW_ALARM;
        if (!entry->first_fault)
            entry->first_fault = (size_t)(repair - cluster->repairs.open.items) + 1;
        if (repair->kind == BW_MISSING_CARD)
            BW_PUSH(arena, entry->cells,
                    ((bw_grid_cell){"?", bw_format(arena, "GPU %s missing", bw_or(repair->pci, "")),
                                    BW_NO_STATE, false}));
    }
    BW_EACH (outlier, outliers)
        if (!outlier->implied)
            file_outlier(&f, outlier);
    BW_EACH (run, cluster->present.report.runs)
        add_cells(&f, run);
    if (!f.hosts.items)
        return;
    qsort(f.hosts.items, f.hosts.count, sizeof(host), by_name);
    BW_EACH (h, f.hosts) {
        BW_EACH (c, h->causes)
            BW_PUSH(arena, h->entry.causes, paragraph(arena, c));
        if (h->entry.cells.items)
            qsort(h->entry.cells.items, h->entry.cells.count, sizeof(bw_grid_cell), by_label);
        BW_PUSH(arena, page->hosts, h->entry);
        page->tone = BW_MAX(page->tone, h->entry.tone);
    }
    page->entries.items = bw_alloc(arena, f.entries, sizeof(bw_host_entry *));
    page->entries.count = page->entries.capacity = f.entries;
    BW_EACH (h, f.hosts)
        if (h->rank)
            page->entries.items[h->rank - 1] = &page->hosts.items[h - f.hosts.items];
}
