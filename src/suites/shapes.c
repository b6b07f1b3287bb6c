#include "suites/shapes.h"

#include "suites/host.h"
#include "suites/load.h"
#include "util/system.h"

/* The answer should come within two seconds, and needs the bandwidths only to some percent. */
#define MOST_BYTES (32 * BW_MIB)
#define RING_BYTES (256 * BW_MIB)
enum { SAMPLES = 3 };

static void add_once(bw_plan *plan, bw_job job, uint64_t bytes) {
    uint64_t fitting = bw_default_bytes(plan->room, job.devices.items[0]);
    job.row.bytes = (int64_t)BW_MIN(bytes, fitting);
    job.spec.samples = job.spec.samples ? job.spec.samples : SAMPLES;
    BW_EACH (other, plan->jobs)
        if (bw_is(other->row.device, job.row.device) && other->row.test == job.row.test &&
            other->row.memory == job.row.memory && other->row.direction == job.row.direction &&
            other->row.bytes == job.row.bytes)
            return;
    bw_plan_add(plan, job);
}

static void plan_shape(bw_plan *plan, bw_device **device, const bw_transfers *made) {
    uint64_t bytes = BW_MIN(BW_MAX((uint64_t)(made->bytes / made->count), 1), MOST_BYTES);
    bw_job pinned = bw_copy_job(plan->options, device, BW_MEM_PINNED, made->direction),
           pageable = bw_copy_job(plan->options, device, BW_MEM_PAGEABLE, made->direction),
           untouched = pageable;
    untouched.row.memory = BW_UNTOUCHED;
    untouched.method = &bw_untouched_method;
    add_once(plan, pinned, MOST_BYTES);
    add_once(plan, pinned, bytes);
    if (made->memory != BW_PAGEABLE || !made->from_bytes)
        return;
    add_once(plan, pageable, bytes);
    if (made->direction == BW_D2H)
        add_once(plan, untouched, bytes);
    add_once(plan, bw_allocation_job(plan->options, device, BW_MEM_PINNED), MOST_BYTES);
}

static bool same_model(const bw_device *a, const bw_device *b) {
    return a->module == b->module && bw_is(a->info.name, b->info.name);
}

void bw_plan_shapes(bw_plan *plan, const bw_devices *devices) {
    BW_EACH (device, *devices) {
        bw_device **first = devices->items;
        while (first < device && !((*first)->selected && same_model(*first, *device)))
            first++;
        BW_EACH (used, plan->options->used_cards) {
            if (!(*device)->selected || !bw_is(used->device, (*device)->id))
                continue;
            BW_EACH (made, used->transfers)
                if (made->direction != BW_D2D)
                    plan_shape(plan, first, made);
            if (used->loads)
                add_once(plan, bw_ring_job(plan->options, first), RING_BYTES);
        }
    }
}
