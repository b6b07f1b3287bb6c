/* The soak: every GPU loaded in both directions for a long time, with every byte checked. */
#include "suites/paths.h"
#include "suites/suites.h"

/* Large enough for a copy's fixed cost to vanish, and small enough to keep thirty on the GPU. */
#define CHUNK_BYTES (32 * BW_MIB)

static void plan_rows(bw_plan *plan, const bw_devices *devices) {
    const bw_request *options = plan->options;
    BW_EACH (device, *devices) {
        bw_job job = bw_copy_job(plan->options, device, BW_MEM_PINNED, BW_BIDIR);
        const bw_job *last = plan->jobs.count ? &plan->jobs.items[plan->jobs.count - 1] : NULL;
        /* Beside other tests, a size is meant for them. */
        bool sized = options->sizes.count && options->tests == BW_BIT(BW_TEST_SOAK);
        job.row.test = BW_TEST_SOAK;
        job.row.bytes =
            (int64_t)(sized ? options->sizes.items[0]
                            : BW_MIN(CHUNK_BYTES, bw_default_bytes(plan->room, *device) / 8));
        job.method = &bw_round_trip_method;
        job.spec.seconds = options->duration_seconds;
        job.round = 1;
        if (!last || !last->round || last->devices.items[0]->card != (*device)->card)
            bw_plan_add(plan, job);
    }
    if (options->peer.count)
        bw_plan_path_soak(plan, devices, 2);
}

const bw_suite bw_soak_suite = {
    .choice = BW_ONLY_BY_NAME, .scope = BW_WHOLE_MACHINE, .plan = plan_rows};
