#include "program/transfers.h"

#include <stdlib.h>

bw_transfer_list bw_list_transfers(bw_arena *arena, const bw_gpu_timeline *gpu,
                                   const char *device) {
    static const int64_t from_bytes[] = {0, BW_SMALL_COPY_BYTES, BW_LARGE_COPY_BYTES};
    bw_transfer_list list = {0};
    for (bw_direction direction = BW_H2D; direction <= BW_D2D; direction++) {
        for (bw_memory memory = BW_PAGEABLE; memory <= BW_DEVICE_MEMORY; memory++) {
            for (size_t size = 0; size < BW_SIZE_CLASSES; size++) {
                const bw_copy_total *total = &gpu->copies[direction][memory][size];
                if (total->count > 0)
                    BW_PUSH(
                        arena, list,
                        ((bw_transfers){device, direction, memory, .from_bytes = from_bytes[size],
                                        .count = (int64_t)fmin(total->count, 0x1p59),
                                        .bytes = (int64_t)fmin(total->bytes, 0x1p59),
                                        .seconds = total->seconds}));
            }
        }
    }
    return list;
}

static int slowest_first(const void *left, const void *right) {
    const bw_transfers *a = left, *b = right;
    return (a->seconds < b->seconds) - (a->seconds > b->seconds);
}

/* What the bytes need in large pinned copies; NaN if those were not measured. */
static double link_seconds(const bw_run *run, const bw_device_record *device,
                           const bw_transfer_list *list) {
    double seconds = 0;
    BW_EACH (made, *list) {
        if (made->direction == BW_D2D)
            continue;
        double speed = bw_measured_pinned_speed(run, device, made->direction, (double)BW_GIB);
        if (!bw_known(speed))
            return NAN;
        seconds += fmin((double)made->bytes / speed, made->seconds);
    }
    return seconds;
}

void bw_add_transfers(bw_arena *arena, const bw_profiled_gpus *gpus, const bw_site_source *sites,
                      bw_run *run) {
    bw_program *program = &run->program;
    BW_LIST(const bw_site_totals *) blocking = {0};
    double busiest = NAN;
    BW_EACH (gpu, *gpus) {
        bw_transfer_list list = bw_list_transfers(arena, gpu->timeline, gpu->device.id);
        if (list.count)
            busiest = fmax(busiest, link_seconds(run, &gpu->device, &list));
        BW_EACH (made, list)
            BW_PUSH(arena, program->transfers, *made);
        BW_PUSH(arena, blocking, &gpu->timeline->blocking_copies);
    }
    program->blocking_sites = bw_list_sites(arena, sites, blocking.items, blocking.count);
    program->link_busy_percent =
        busiest > program->active_seconds ? 100 : 100 * busiest / program->active_seconds;
    if (program->transfers.items)
        qsort(program->transfers.items, program->transfers.count, sizeof(bw_transfers),
              slowest_first);
}
