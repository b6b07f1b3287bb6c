#include "judge/fleet/baseline.h"

#include "judge/fleet/slower.h"
#include "judge/thresholds.h"
#include "model/identity.h"

#include <stdlib.h>

/* A GPU is the one with its UUID, or else the one in its place on its host. Another host's GPU
 * is a model for the one at the same address, or else with the same id. */
enum { BY_UUID_ON_HOST, BY_UUID, BY_PLACE, BY_ADDRESS, BY_ID, WAYS };

static const char *identity(bw_arena *arena, const bw_run *run, const bw_result *row, int way) {
    static const bw_device_record several = {0};
    const bw_device_record *found = bw_find_device(run, row->device),
                           *device = found ? found : &several;
    const char *place = bw_or(device->pci, row->device);
    const char *name = way <= BY_UUID ? device->uuid : way == BY_ID ? row->device : place;
    if (!name)
        return NULL;
    return bw_format(arena, "%d/%s/%s/%d/%s/%s", way,
                     way == BY_PLACE || way == BY_UUID_ON_HOST ? bw_or(run->host, "") : "",
                     bw_or(device->backend, ""), bw_is_gpu(device), name, bw_row_key(arena, row));
}

static const char *host_key(bw_arena *arena, const bw_run *run) {
    return bw_format(arena, "host/%s/%lld", bw_or(run->host, ""), (long long)run->rank);
}

/* In a history, no GPU is a model for another. */
static int ways_end(const bw_baseline *baseline) {
    return baseline->is_history ? BY_ADDRESS : WAYS;
}

static void file_under(bw_arena *arena, bw_baseline *baseline, const char *key, bw_earlier entry) {
    size_t number;
    if (!bw_index_find(&baseline->keys, key, &number))
        number = bw_index_add(arena, &baseline->keys, bw_format(arena, "%s", key));
    if (number >= baseline->lists.count)
        BW_PUSH(arena, baseline->lists, (bw_earlier_list){0});
    BW_PUSH(arena, baseline->lists.items[number], entry);
}

static int oldest_first(const void *left, const void *right) {
    const bw_earlier *a = left, *b = right;
    return a->seconds != b->seconds ? (a->seconds < b->seconds ? -1 : 1)
                                    : (a->run > b->run) - (a->run < b->run);
}

bw_baseline bw_index_baseline(bw_arena *arena, const bw_report *earlier, bool is_history) {
    bw_baseline baseline = {.is_history = is_history};
    BW_EACH (run, earlier->runs) {
        bw_arena scratch = {0};
        double seconds = fmax(bw_run_seconds(run), 0);
        file_under(arena, &baseline, host_key(&scratch, run), (bw_earlier){run, NULL, seconds});
        BW_EACH (row, run->results) {
            for (int way = 0; way < ways_end(&baseline) && bw_usable(row) && !bw_is_path_check(row);
                 way++) {
                const char *key = identity(&scratch, run, row, way);
                if (key)
                    file_under(arena, &baseline, key, (bw_earlier){run, row, seconds});
            }
        }
        bw_arena_free(&scratch);
    }
    BW_EACH (list, baseline.lists)
        if (is_history)
            qsort(list->items, list->count, sizeof *list->items, oldest_first);
    return baseline;
}

/* Of a history, only the newest entries from before the run. */
static bw_earlier_list look_up(bw_arena *scratch, const bw_baseline *baseline, const char *key,
                               const bw_run *run) {
    size_t number;
    bw_earlier_list found = {0};
    if (!key || !baseline->lists.items || !bw_index_find(&baseline->keys, key, &number))
        return found;
    const bw_earlier_list *list = &baseline->lists.items[number];
    if (!baseline->is_history)
        return *list;
    double seconds = fmax(bw_run_seconds(run), 0);
    size_t end = 0;
    for (size_t above = list->count; end < above;) {
        size_t middle = (end + above) / 2;
        if (list->items[middle].seconds <= seconds)
            end = middle + 1;
        else
            above = middle;
    }
    for (; end > 0 && found.count < BW_BASELINE_RUNS; end--) {
        const bw_earlier *entry = &list->items[end - 1];
        if (entry->seconds < seconds ||
            !bw_is(bw_run_key(scratch, entry->run, true), bw_run_key(scratch, run, true)))
            BW_PUSH(scratch, found, *entry);
    }
    return found;
}

static int slowest_first(const void *left, const void *right) {
    double a = ((const bw_earlier *)left)->row->gb_per_s,
           b = ((const bw_earlier *)right)->row->gb_per_s;
    return (a > b) - (a < b);
}

/* Its row is NULL if there is none. */
static bw_earlier find_earlier(const bw_baseline *baseline, const bw_run *run,
                               const bw_result *row) {
    bw_arena scratch = {0};
    bw_earlier found = {0};
    for (int way = 0; way < ways_end(baseline) && !found.row; way++) {
        bw_earlier_list list = look_up(&scratch, baseline, identity(&scratch, run, row, way), run);
        if (!list.count || (way > BY_PLACE && bw_is(list.items[0].run->host, run->host)))
            continue;
        if (baseline->is_history)
            qsort(list.items, list.count, sizeof *list.items, slowest_first);
        found = list.items[baseline->is_history ? list.count / 2 : 0];
    }
    bw_arena_free(&scratch);
    return found;
}

static void note_other_model(bw_arena *arena, bw_run *run, const bw_result *row,
                             const bw_earlier *earlier) {
    const bw_device_record *now = bw_find_device(run, row->device),
                           *then = bw_find_device(earlier->run, earlier->row->device);
    if (now && then && !bw_is(now->name, then->name))
        bw_add_once(arena, &run->notes,
                    bw_format(arena, "The baseline is of another model: %s, and this is %s.",
                              then->name, now->name));
}

static void compare(bw_arena *arena, bw_run *run, bw_result *row, const bw_result *earlier,
                    double tolerance_percent) {
    if (!bw_usable(row)) {
        bw_fail_row_check(arena, run, BW_CHECK_BASELINE, row,
                          "it has no usable result to compare with the baseline");
        return;
    }
    row->baseline_gb_per_s = earlier->gb_per_s;
    row->change_percent = 100 * (row->gb_per_s / earlier->gb_per_s - 1);
    double noise = fmax(row->spread_percent, 0) + fmax(earlier->spread_percent, 0);
    if (bw_percent_slower(row->gb_per_s, earlier->gb_per_s, noise, tolerance_percent) > 0)
        bw_fail_row_check(arena, run, BW_CHECK_BASELINE, row,
                          bw_format(arena, "%s GB/s is %.1f%% below the baseline's %s GB/s",
                                    bw_rate_text(arena, row->gb_per_s), -row->change_percent,
                                    bw_rate_text(arena, earlier->gb_per_s)));
}

/* Slices of one GPU share its address, so there only their UUIDs tell. */
static bool shares_address(const bw_run *run, const bw_device_record *card) {
    BW_EACH (other, run->devices)
        if (!bw_same_card(other, card) && bw_is(other->pci, card->pci))
            return true;
    return false;
}

/* The GPU itself, or another in its place. */
static bool is_same(const bw_run *before, const bw_device_record *then,
                    const bw_device_record *now) {
    bw_identity a = bw_identity_of(then), b = bw_identity_of(now);
    return bw_is_gpu(now) && (a.pci && shares_address(before, then)
                                  ? a.uuid && bw_is(a.uuid, b.uuid)
                                  : bw_same_identity(a, b) || (a.pci && bw_same_place(a, b)));
}

static bool was_asked_for(const bw_run *run, const char *backend) {
    BW_EACH (record, run->backends)
        if (bw_is(record->name, backend))
            return true;
    return run->backends.count == 0;
}

static void check_presence(bw_arena *arena, bw_run *run, const bw_run *before) {
    BW_EACH (then, before->devices) {
        bool there = false, through_backend = false;
        BW_EACH (now, run->devices) {
            there |= is_same(before, then, now);
            through_backend |= is_same(before, then, now) && bw_is(now->backend, then->backend);
        }
        if (bw_is_gpu(then) && !through_backend && was_asked_for(run, then->backend))
            bw_fail_check(arena, run,
                          (bw_failure){BW_CHECK_PRESENCE,
                                       .message = bw_format(
                                           arena, "%s: it is in the baseline, and is gone%s%s",
                                           bw_card_label(arena, then), there ? " from " : "",
                                           there ? then->backend : "")});
    }
}

/* Of a history, the newest of the runs with the most GPUs counts. */
static void check_host(bw_arena *arena, bw_run *run, const bw_baseline *baseline) {
    bw_arena scratch = {0};
    bw_earlier_list runs = look_up(&scratch, baseline, host_key(&scratch, run), run);
    const bw_run *fullest = NULL;
    if (runs.count) /* a baseline that does not know this host cannot overrule a saved failure */
        bw_begin_check(run, BW_CHECK_PRESENCE);
    BW_EACH (before, runs) {
        if (!baseline->is_history)
            check_presence(arena, run, before->run);
        else if (!fullest || bw_count_gpus(before->run) > bw_count_gpus(fullest))
            fullest = before->run;
    }
    if (fullest)
        check_presence(arena, run, fullest);
    bw_arena_free(&scratch);
}

void bw_check_baseline(bw_arena *arena, bw_run *run, const bw_baseline *baseline,
                       double tolerance_percent) {
    bw_texts checked = {0};
    size_t unmatched = 0;
    bw_begin_check(run, BW_CHECK_BASELINE);
    BW_EACH (row, run->results) {
        bw_earlier earlier = find_earlier(baseline, run, row);
        row->baseline_gb_per_s = row->change_percent = NAN;
        unmatched += !earlier.row && bw_usable(row) && !bw_is_path_check(row);
        if (!earlier.row)
            continue;
        bw_add_once(arena, &checked, row->device);
        note_other_model(arena, run, row, &earlier);
        compare(arena, run, row, earlier.row, tolerance_percent);
    }
    bw_require_every_card(
        arena, run, BW_CHECK_BASELINE, &checked,
        baseline->is_history
            ? "the baseline has no earlier run of it, so nothing could be compared"
            : "none of its tests is in the baseline, so nothing could be compared");
    if (unmatched && checked.count)
        bw_add_once(arena, &run->notes,
                    bw_format(arena, "The baseline lacks %zu test%s of this run.", unmatched,
                              bw_plural(unmatched)));
    if (bw_selects_every_card(run))
        check_host(arena, run, baseline);
}
