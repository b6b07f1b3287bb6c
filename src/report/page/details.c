/* What a vendor or a forum asks about a GPU, in words. */
#include "judge/health/xids.h"
#include "report/page/page.h"

#include <inttypes.h>

/* NULL without any item. */
static const char *sentence(bw_arena *arena, const char *opening, const bw_texts *items) {
    return items->count ? bw_format(arena, "%s%s.", opening, bw_join(arena, items, ", ")) : NULL;
}

static void add_named(bw_arena *arena, bw_texts *items, const char *name, const char *value) {
    if (value)
        BW_PUSH(arena, *items, bw_format(arena, "%s %s", name, value));
}

static bw_texts place_of(bw_arena *arena, const bw_board *board) {
    bw_texts items = {0};
    add_named(arena, &items, "slot", board->slot);
    add_named(arena, &items, "module",
              board->module < 0 ? NULL : bw_format(arena, "%" PRId64, board->module));
    add_named(arena, &items, "serial number", board->serial);
    return items;
}

const char *bw_place_text(bw_arena *arena, const bw_device_record *device) {
    bw_texts items = place_of(arena, &device->board);
    return sentence(arena, "Card: ", &items);
}

static const char *board_text(bw_arena *arena, const bw_device_record *device) {
    bw_texts items = place_of(arena, &device->board);
    add_named(arena, &items, "part number", device->board.part_number);
    add_named(arena, &items, "VBIOS", device->board.vbios);
    add_named(arena, &items, "UUID", device->uuid);
    return sentence(arena, "Card: ", &items);
}

const char *bw_counters_text(bw_arena *arena, const bw_device_record *device) {
    bw_texts totals = {0};
    BW_EACH (counter, device->error_counters)
        if (counter->before > 0)
            BW_PUSH(arena, totals, bw_format(arena, "%s %" PRId64, counter->name, counter->before));
    return sentence(
        arena, "Link errors from before this run, which do not count against the GPU: ", &totals);
}

static const char *ecc_text(bw_arena *arena, const bw_device_record *device) {
    bw_texts totals = {0};
    BW_EACH (counter, device->ecc_counters)
        BW_PUSH(arena, totals,
                bw_format(arena, "%s %" PRId64 "%s", counter->name, counter->after,
                          counter->after > counter->before
                              ? bw_format(arena, " (%" PRId64 " in this run)",
                                          counter->after - counter->before)
                              : ""));
    return sentence(arena, "ECC errors: ", &totals);
}

static const char *xids_text(bw_arena *arena, const bw_device_record *device) {
    bw_texts events = {0};
    BW_EACH (event, device->xids)
        BW_PUSH(arena, events,
                bw_format(arena, "%" PRId64 " (%s)", event->xid,
                          bw_or(bw_xid_meaning(event->xid), "which does not point to hardware")));
    return sentence(arena, "Xids during the run: ", &events);
}

static const char *nvlinks_text(bw_arena *arena, const bw_device_record *device) {
    bw_texts down = {0};
    BW_EACH (link, device->nvlinks)
        if (!link->up)
            BW_PUSH(arena, down, bw_format(arena, "%" PRId64, link->index));
    size_t count = device->nvlinks.count;
    return count ? bw_format(arena, "%zu of %zu NVLinks are up.%s", count - down.count, count,
                             down.count < count
                                 ? bw_or(sentence(arena, " These are down: ", &down), "")
                                 : "")
                 : NULL;
}

bw_texts bw_card_details(bw_arena *arena, const bw_device_record *device) {
    const char *all[] = {board_text(arena, device), nvlinks_text(arena, device),
                         xids_text(arena, device), ecc_text(arena, device),
                         bw_counters_text(arena, device)};
    bw_texts details = {0};
    for (size_t i = 0; i < BW_COUNT(all); i++)
        if (all[i])
            BW_PUSH(arena, details, all[i]);
    return details;
}
