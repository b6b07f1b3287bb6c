#include "judge/checks.h"

/* A card is recognised by its UUID, else by its place on the same host, else by its id alone. */
enum { BY_UUID, BY_HOST, BY_ID, WAYS };

static const char *identity(bw_arena *arena, const bw_run *run, const bw_result *row, int way) {
    const bw_device_record *device = bw_find_device(run, row->device);
    const char *key = bw_row_key(arena, row);
    if (way == BY_UUID)
        return device && device->uuid
                   ? bw_format(arena, "u/%s/%s/%s", device->backend, device->uuid, key)
                   : NULL;
    return bw_format(arena, "%d/%s/%s/%s", way, way == BY_HOST ? bw_or(run->host, "") : "",
                     row->device, key);
}

bw_baseline bw_index_baseline(bw_arena *arena, const bw_report *earlier) {
    bw_baseline baseline = {0};
    BW_EACH (run, earlier->runs) {
        BW_EACH (row, run->results) {
            for (int way = 0; way < WAYS && bw_usable(row); way++) {
                const char *key = identity(arena, run, row, way);
                if (key && bw_index_add(arena, &baseline.keys, key) == baseline.rows.count)
                    BW_PUSH(arena, baseline.rows, row);
            }
        }
    }
    return baseline;
}

static const bw_result *find_earlier(const bw_baseline *baseline, const bw_run *run,
                                     const bw_result *row) {
    bw_arena scratch = {0};
    const bw_result *found = NULL;
    for (int way = 0; way < WAYS && !found; way++) {
        const char *key = identity(&scratch, run, row, way);
        size_t number;
        if (key && bw_index_find(&baseline->keys, key, &number))
            found = baseline->rows.items[number];
    }
    bw_arena_free(&scratch);
    return found;
}

static void fail(bw_arena *arena, bw_run *run, const bw_result *row, const char *why) {
    BW_PUSH(arena, run->failed_checks, bw_format(arena, "%s: %s", bw_row_label(arena, row), why));
}

/* A check that could not be made never passes. */
static void require_all(bw_arena *arena, bw_run *run, const bw_texts *checked, const char *why) {
    BW_EACH (device, run->devices)
        if (!bw_contains(checked, device->id))
            BW_PUSH(arena, run->failed_checks, bw_format(arena, "%s: %s", device->id, why));
    if (run->devices.count == 0)
        BW_PUSH(arena, run->failed_checks, why);
}

void bw_check_baseline(bw_arena *arena, bw_run *run, const bw_baseline *baseline,
                       double tolerance_percent) {
    bw_texts checked = {0};
    size_t unmatched = 0;
    BW_EACH (row, run->results) {
        const bw_result *earlier = find_earlier(baseline, run, row);
        row->baseline_gb_per_s = row->change_percent = NAN;
        unmatched += !earlier && bw_usable(row);
        if (!earlier)
            continue;
        bw_add_once(arena, &checked, row->device);
        if (!bw_usable(row)) {
            fail(arena, run, row, "it has no usable figure to compare with the baseline");
            continue;
        }
        row->baseline_gb_per_s = earlier->gb_per_s;
        row->change_percent = 100 * (row->gb_per_s / earlier->gb_per_s - 1);
        double noise = fmax(row->spread_percent, 0) + fmax(earlier->spread_percent, 0);
        if (-row->change_percent > fmax(tolerance_percent, noise))
            fail(arena, run, row,
                 bw_format(arena, "%s GB/s is %.1f%% below the baseline's %s",
                           bw_rate_text(arena, row->gb_per_s), -row->change_percent,
                           bw_rate_text(arena, earlier->gb_per_s)));
    }
    require_all(arena, run, &checked, "no row is in the baseline, so nothing could be compared");
    if (unmatched && checked.count)
        bw_add_once(arena, &run->notes,
                    bw_format(arena, "The baseline lacks %zu row%s of this run.", unmatched,
                              bw_plural(unmatched)));
}

void bw_check_presence(bw_arena *arena, bw_run *run, const bw_report *earlier) {
    BW_EACH (before, earlier->runs)
        BW_EACH (device, before->devices)
            if (bw_is(before->host, run->host) && bw_is(device->type, "gpu") &&
                !bw_find_device(run, device->id))
                bw_add_once(arena, &run->failed_checks,
                            bw_format(arena, "%s: it is in the baseline, and is gone", device->id));
}

void bw_check_minimum(bw_arena *arena, bw_run *run, double gb_per_s, double percent) {
    bw_texts checked = {0};
    BW_EACH (row, run->results) {
        if (!bw_is_pinned_copy(row))
            continue;
        double least = bw_known(percent) ? row->limit_gb_per_s * percent / 100 : gb_per_s;
        bw_add_once(arena, &checked, row->device);
        if (!bw_usable(row))
            fail(arena, run, row, "it has no usable figure to hold against --min");
        else if (!bw_known(least))
            fail(arena, run, row, "no link limit is known, so give --min as a rate");
        else if (row->gb_per_s < least)
            fail(arena, run, row,
                 bw_format(arena, "%s GB/s is below the minimum of %s",
                           bw_rate_text(arena, row->gb_per_s), bw_rate_text(arena, least)));
    }
    require_all(arena, run, &checked, "no pinned one-way copy ran, so --min could not be checked");
}

bw_exit bw_exit_status(const bw_report *report) {
    bool failed = report->unreadable.count > 0, below = false;
    BW_EACH (run, report->runs) {
        bool measured = false;
        BW_EACH (row, run->results) {
            if (bw_is_false(row))
                return BW_EXIT_INVALID;
            failed |= row->verdict == BW_ERROR;
            measured |= bw_known(row->gb_per_s);
        }
        failed |= !measured || !run->complete;
        below |= run->failed_checks.count > 0;
    }
    return failed ? BW_EXIT_FAILED : below ? BW_EXIT_THRESHOLD : BW_EXIT_OK;
}
