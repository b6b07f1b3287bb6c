#include "program/advice/site_list.h"

#include "program/advice/kind.h"
#include "util/index.h"

#include <inttypes.h>
#include <stdlib.h>

static int costliest_first(const void *left, const void *right) {
    const bw_program_site *a = left, *b = right;
    if (a->seconds != b->seconds)
        return a->seconds > b->seconds ? -1 : 1;
    return (a->count < b->count) - (a->count > b->count);
}

void bw_add_idle_time(bw_arena *arena, bw_estimate *estimate, const bw_idle_entry *entry,
                      double seconds) {
    bw_program_site *line = NULL;
    estimate->seconds += seconds;
    if (!entry->site.file)
        return;
    BW_EACH (known, estimate->lines)
        if (known->line == entry->site.line && known->offset == entry->site.offset &&
            bw_is(known->file, entry->site.file))
            line = known;
    if (!line) {
        BW_PUSH(arena, estimate->lines, entry->site);
        line = &estimate->lines.items[estimate->lines.count - 1];
        line->seconds = 0;
        line->count = 0;
    }
    line->seconds += seconds;
    line->count += entry->count;
    qsort(estimate->lines.items, estimate->lines.count, sizeof *line, costliest_first);
}

bw_site_list bw_list_sites(bw_arena *arena, const bw_site_source *source,
                           const bw_site_totals *const *tables, size_t count) {
    bw_site_list sites = {0};
    bw_index keys = {0};
    for (size_t table = 0; table < count; table++) {
        for (size_t call_site = 1; call_site < BW_MOST_CALL_SITES; call_site++) {
            struct bw_site_total total = tables[table]->at[call_site];
            const bw_program_site *site =
                total.count > 0 ? source->find(source->context, call_site) : NULL;
            if (!site)
                continue;
            size_t number =
                bw_index_add(arena, &keys,
                             bw_format(arena, "%" PRId64 "/%" PRId64 "/%s/%s", site->line,
                                       site->offset, bw_or(site->function, ""), site->file));
            if (number >= sites.count)
                BW_PUSH(arena, sites, *site);
            if (total.count > (double)sites.items[number].count)
                sites.items[number].library = site->library;
            sites.items[number].count += (int64_t)total.count;
            sites.items[number].seconds += total.seconds;
        }
    }
    if (sites.items)
        qsort(sites.items, sites.count, sizeof *sites.items, costliest_first);
    return sites;
}
