#include "judge/rows/cost.h"

#include "judge/rows/advice.h"
#include "judge/rows/link_facts.h"
#include "judge/rows/verdict.h"
#include "judge/thresholds.h"

static bw_link_facts facts_of(bw_arena *arena, const bw_device_record *card) {
    return bw_find_link_facts(arena, bw_real_link(card), (bw_installation){0});
}

/* The limit of the GPU's full link over that of its present one, which must have been loaded. */
static double link_gain(bw_link_facts link) {
    return bw_pcie_limit(link.card) / bw_pcie_limit(link.now);
}

/* A full link is taken to be used as well as this one is. */
const char *bw_slot_cost(bw_arena *arena, const bw_run *run, const bw_device_record *card) {
    bw_link_facts link = facts_of(arena, card);
    double gb_per_s = NAN, gain = link_gain(link);
    BW_EACH (row, run->results)
        if (bw_is_pinned_copy(row) && row->direction == BW_H2D && bw_usable(row) &&
            bw_is_large(row) && bw_row_of_card(run, row, card))
            gb_per_s = fmax(gb_per_s, row->gb_per_s);
    double seconds = (double)card->memory_bytes / 1e9 / gb_per_s;
    if (!bw_has_cause(&card->health.causes, BW_LINK_BELOW_CAPABILITY) || !(gain > 1) ||
        !(seconds > 0))
        return NULL;
    return bw_format(
        arena,
        "Filling its %s of memory takes %s here, and would take about %s on a full link (%s). Work that stays on the GPU loses nothing. To see what it costs your program, run `bwtest -- PROGRAM`.",
        bw_volume_text(arena, (double)card->memory_bytes), bw_time_text(arena, seconds),
        bw_time_text(arena, seconds / gain),
        bw_pcie_text(arena, link.card.generation, link.card.width));
}

const char *bw_small_bar_cost(bw_arena *arena, const bw_platform *platform) {
    if (platform->bar_bytes <= 0 || platform->bar_bytes > BW_SMALL_BAR_BYTES ||
        platform->largest_bar_bytes <= BW_SMALL_BAR_BYTES)
        return NULL;
    return bw_format(
        arena,
        "The BAR maps only %s of the GPU's memory, and could map %s. Turn on Resizable BAR and Above 4G Decoding in the BIOS. Copies lose nothing, but programs that write the GPU's memory from the CPU, as games and llama.cpp do, need an extra copy for what does not fit.",
        bw_size_text(arena, (uint64_t)platform->bar_bytes),
        bw_size_text(arena, (uint64_t)platform->largest_bar_bytes));
}

/* A wider link helps only where loading keeps up with this one, and then until the host no longer
 * does. */
static const char *loading_text(bw_arena *arena, double gigabytes, double gb_per_s,
                                double link_gb_per_s, double gain) {
    const char *here = bw_time_text(arena, gigabytes / gb_per_s);
    if (!(gain > 1))
        return here;
    return gb_per_s >= BW_KEEPS_UP_SHARE * link_gb_per_s
               ? bw_format(arena, "%s here, and at best %s on a full link,", here,
                           bw_time_text(arena, gigabytes / gb_per_s / gain))
               : bw_format(arena, "%s, here and on a full link,", here);
}

const char *bw_file_cost(bw_arena *arena, const bw_run *run, const bw_rows *rows) {
    const bw_device_record *card = bw_find_device(run, rows->items[0]->device);
    double gigabytes = (double)run->file_bytes / 1e9, link = bw_load_rate(rows, BW_BY_COPY, NULL),
           cached = bw_load_rate(rows, BW_BY_RING, BW_VARIANT_CACHE),
           disk = bw_load_rate(rows, BW_BY_RING, BW_VARIANT_DISK);
    if (!card || run->file_bytes <= 0 || !(cached > 0))
        return NULL;
    double gain = link_gain(facts_of(arena, card));
    return bw_format(arena, "Loading the file's %s takes %s from the page cache.%s",
                     bw_volume_text(arena, (double)run->file_bytes),
                     loading_text(arena, gigabytes, cached, link, gain),
                     disk > 0 ? bw_format(arena, " It takes %s from the disk.",
                                          loading_text(arena, gigabytes, disk, link, gain))
                              : "");
}
