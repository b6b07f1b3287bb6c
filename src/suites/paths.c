#include "suites/paths.h"

#include "suites/peer.h"
#include "util/system.h"

/* This takes a millisecond over PCIe, and still reaches most of NVLink's bandwidth. */
#define CHECK_BYTES (32 * BW_MIB)
enum { CHECK_SAMPLES = 3, CHECK_STALL_SECONDS = 10 };

/* Those of the first backend that can copy between GPUs. MIG slices have no paths. */
static bw_devices with_paths(bw_arena *arena, const bw_devices *devices) {
    bw_devices found = {0};
    BW_EACH (device, *devices)
        if ((*device)->supported & BW_BIT(BW_OP_PEER) && (*device)->card->gpu &&
            !(*device)->record.platform.mig &&
            (!found.count || found.items[0]->module == (*device)->module))
            BW_PUSH(arena, found, *device);
    return found;
}

static bw_job path_job(const bw_plan *plan, bw_devices devices, size_t from, size_t to,
                       uint64_t bytes) {
    bw_job job = bw_pair_job(plan->options, &devices, from, to);
    BW_EACH (device, devices) {
        uint64_t fitting = bw_default_bytes(plan->room, *device);
        bytes = BW_MIN(bytes, fitting);
    }
    job.row.bytes = (int64_t)bytes;
    job.spec.sweep_sizes = job.spec.sweep_largest_bytes = 0;
    job.optional = true;
    return job;
}

static bool is_planned(const bw_plan *plan) {
    BW_EACH (job, plan->jobs)
        if (bw_is_pair_rate(&job->row) && job->devices.items[0]->supported & BW_BIT(BW_OP_PEER))
            return true;
    return false;
}

/* In each turn, every GPU sends once and receives once, so a run that is cut short has still tried
 * them all. */
void bw_plan_path_checks(bw_plan *plan, const bw_devices *devices) {
    bw_devices cards = with_paths(plan->arena, devices);
    if (cards.count < 2 || is_planned(plan) || BW_EXCLUDED(plan->options, test, BW_TEST_PEER))
        return;
    for (size_t turn = 1; turn < cards.count; turn++) {
        for (size_t from = 0; from < cards.count; from++) {
            bw_job job = path_job(plan, cards, from, (from + turn) % cards.count, CHECK_BYTES);
            job.row.variant = BW_VARIANT_CHECK;
            job.spec.samples = CHECK_SAMPLES;
            job.stall_seconds = CHECK_STALL_SECONDS;
            bw_plan_add(plan, job);
        }
    }
    BW_EACH (job, plan->jobs)
        job->keeps_contexts = true;
}

/* As in a tournament: one seat stays, and the others turn round it, so that every GPU has one
 * partner in each round. With an odd count, one seat is empty. */
void bw_plan_path_soak(bw_plan *plan, const bw_devices *devices, int first_round) {
    bw_devices cards = with_paths(plan->arena, devices);
    if (cards.count < 2 || BW_EXCLUDED(plan->options, test, BW_TEST_PEER))
        return;
    size_t rounds = bw_round_up(cards.count, 2) - 1;
    for (size_t round = 0; round < rounds; round++) {
        for (size_t table = 0; table <= rounds / 2; table++) {
            size_t a = (round + table) % rounds,
                   b = table ? (round + rounds - table) % rounds : rounds;
            if (b >= cards.count)
                continue;
            bw_devices pair = {0};
            BW_PUSH(plan->arena, pair, cards.items[BW_MIN(a, b)]);
            BW_PUSH(plan->arena, pair, cards.items[BW_MAX(a, b)]);
            bw_job job = path_job(plan, pair, 0, 1, UINT64_MAX);
            job.row.test = BW_TEST_SOAK;
            job.row.direction = BW_BIDIR;
            job.spec.host_clock = true;
            job.spec.seconds = ceil(plan->options->duration_seconds / (double)rounds);
            job.round = first_round + (int)round;
            bw_plan_add(plan, job);
        }
    }
}
