#include "program/advice/link_speeds.h"

#include "judge/rows/link_facts.h"
#include "judge/thresholds.h"

static double measured(const bw_run *run, const bw_device_record *card, bw_test test,
                       bw_memory memory, bw_direction direction, double bytes) {
    const bw_result *nearest = NULL;
    BW_EACH (row, run->results) {
        const bw_device_record *device = bw_find_device(run, row->device);
        if (device && bw_usable(row) && row->test == test && row->memory == memory &&
            row->direction == direction && bw_is(device->name, card->name) &&
            bw_is(device->backend, card->backend) &&
            (!nearest ||
             fabs(log((double)row->bytes / bytes)) < fabs(log((double)nearest->bytes / bytes))))
            nearest = row;
    }
    return nearest ? nearest->gb_per_s * 1e9 : NAN;
}

double bw_measured_pinned_speed(const bw_run *run, const bw_device_record *device,
                                bw_direction direction, double bytes) {
    return measured(run, device, BW_TEST_BANDWIDTH, BW_PINNED, direction, bytes);
}

static double usual_bytes(const bw_gpu_timeline *gpu, bw_direction direction, size_t size) {
    const bw_copy_total *total = &gpu->copies[direction][BW_PAGEABLE][size];
    if (total->count == 0)
        total = &gpu->copies[direction][BW_PINNED][size];
    return total->bytes > 0 ? total->bytes / total->count : (double)BW_GIB;
}

bw_link_speeds bw_find_link_speeds(const bw_run *run, const bw_device_record *device,
                                   const bw_gpu_timeline *gpu) {
    const bw_link *link = bw_real_link(device);
    bool any_result = run->results.count;
    double estimate = BW_ESTIMATED_SHARE * device->link.limit_gb_per_s * 1e9;
    bw_link_speeds speeds = {.pinning =
                                 measured(run, device, BW_TEST_HOST, BW_PINNED, BW_NO_DIRECTION, 1),
                             .ring = BW_KEEPS_UP_SHARE * estimate,
                             .link_share = NAN,
                             .link = link};
    if (any_result) {
        speeds.ring = measured(run, device, BW_TEST_LOAD, BW_PINNED, BW_H2D, 1);
        bw_arena scratch = {0};
        speeds.link_share =
            link->limit_gb_per_s /
            bw_pcie_limit(bw_find_link_facts(&scratch, link, (bw_installation){0}).card);
        bw_arena_free(&scratch);
    }
    for (bw_direction direction = BW_H2D; direction <= BW_D2H; direction++) {
        for (size_t size = 0; size < BW_SIZE_CLASSES; size++) {
            double bytes = usual_bytes(gpu, direction, size);
            speeds.copies[direction][size] = (struct bw_copy_speeds){
                any_result ? bw_measured_pinned_speed(run, device, direction, bytes) : estimate,
                measured(run, device, BW_TEST_BANDWIDTH, BW_PAGEABLE, direction, bytes),
                measured(run, device, BW_TEST_BANDWIDTH, BW_UNTOUCHED, direction, bytes)};
        }
    }
    return speeds;
}

double bw_top_speed(const bw_link_speeds *speeds) {
    return fmax(speeds->copies[BW_H2D][BW_LARGE_COPIES].pinned,
                speeds->copies[BW_D2H][BW_LARGE_COPIES].pinned);
}

double bw_pinning_saves(const bw_gpu_timeline *gpu, const bw_link_speeds *speeds,
                        bw_direction direction, bool new_pages) {
    double seconds = 0;
    for (size_t size = BW_MEDIUM_COPIES; size < BW_SIZE_CLASSES; size++) {
        const bw_copy_total *total = &gpu->copies[direction][BW_PAGEABLE][size];
        const struct bw_copy_speeds *speed = &speeds->copies[direction][size];
        if (total->seconds <= 0)
            continue;
        double actual = total->bytes / total->seconds;
        bool untouched = speed->pageable > BW_PINNING_GAIN * speed->untouched &&
                         actual < sqrt(speed->pageable * speed->untouched);
        double usual = untouched ? speed->untouched : speed->pageable;
        if (!bw_known(usual))
            usual = actual;
        if (untouched != new_pages || !bw_known(speed->pinned) ||
            speed->pinned <= BW_PINNING_GAIN * usual)
            continue;
        double pinning_once =
            bw_known(speeds->pinning) ? total->bytes / total->count / speeds->pinning : 0;
        seconds += fmax(total->idle_seconds * (1 - actual / speed->pinned) - pinning_once, 0);
    }
    return seconds;
}

double bw_full_speed_seconds(const bw_gpu_timeline *gpu, const bw_link_speeds *speeds) {
    double seconds = 0;
    for (bw_direction direction = BW_H2D; direction <= BW_D2H; direction++) {
        for (size_t size = BW_MEDIUM_COPIES; size < BW_SIZE_CLASSES; size++) {
            double least = BW_FULL_RATE_SHARE * speeds->copies[direction][size].pinned;
            for (bw_memory memory = BW_PAGEABLE; memory <= BW_DEVICE_MEMORY; memory++) {
                const bw_copy_total *total = &gpu->copies[direction][memory][size];
                if (total->seconds > 0 && total->bytes / total->seconds >= least)
                    seconds += total->idle_seconds;
            }
        }
    }
    return seconds;
}
