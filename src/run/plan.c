#include "run/plan.h"
#include "judge/thresholds.h"
#include "suites/paths.h"
#include "suites/shapes.h"
#include "suites/suites.h"

/* Health asks for the bandwidth to a few percent, and for an answer within a second or so. */
enum { HEALTH_SAMPLES = 7 };

static void plan_tests(bw_plan *plan, const bw_devices *devices, bw_scope scope) {
    const bw_request *options = plan->options;
    for (bw_test test = BW_TEST_BANDWIDTH; test < BW_TEST_END && devices->count; test++)
        if (bw_suite_of(test)->scope == scope && bw_chosen(options->tests, test, false) &&
            !BW_EXCLUDED(options, test, test))
            bw_suite_of(test)->plan(plan, devices);
}

/* A GPU that uses the host's memory has no link to prove, so any copy serves. */
static bw_feature kind_for_health(const bw_device *device) {
    bool shared = device->card->gpu && device->card->monitor.attachment == BW_ATTACH_SHARED;
    if (!shared || device->supported & BW_BIT(BW_MEM_PINNED))
        return BW_MEM_PINNED;
    return device->supported & BW_BIT(BW_MEM_WRITE_COMBINED) ? BW_MEM_WRITE_COMBINED
                                                             : BW_MEM_PAGEABLE;
}

static bool proves_health(const bw_plan *plan, const bw_device *device, bw_direction direction) {
    BW_EACH (job, plan->jobs) {
        const bw_device *other = job->devices.items[0];
        bool stands_in = other == device ||
                         (other->card == device->card && other->supported & BW_BIT(BW_MEM_PINNED));
        if (stands_in && job->row.test == BW_TEST_BANDWIDTH &&
            job->kind == kind_for_health(other) && job->row.method == BW_BY_COPY &&
            job->row.direction == direction && job->row.bytes >= BW_LARGE_BYTES)
            return true;
    }
    return false;
}

static void plan_health(bw_plan *plan, bw_device **device) {
    for (bw_direction direction = BW_H2D; direction <= BW_D2H; direction++) {
        bw_job job = bw_copy_job(plan->options, device, kind_for_health(*device), direction);
        job.spec.samples = job.spec.samples ? job.spec.samples : HEALTH_SAMPLES;
        if (plan->options->only_health && !proves_health(plan, *device, direction))
            bw_plan_sizes(plan, job, UINT64_MAX);
        job.row.bytes = BW_MAX((int64_t)bw_default_bytes(plan->room, *device), BW_LARGE_BYTES);
        if (!proves_health(plan, *device, direction))
            bw_plan_add(plan, job);
    }
}

/* A soak's own bandwidths are of both directions at once, which cannot show that a link is slow. A
 * file goes one way only. */
static bool wants_health(const bw_request *options) {
    bool soaks =
        bw_chosen(options->tests, BW_TEST_SOAK, false) && !BW_EXCLUDED(options, test, BW_TEST_SOAK);
    bool loads = options->file && bw_chosen(options->tests, BW_TEST_LOAD, false) &&
                 !BW_EXCLUDED(options, test, BW_TEST_LOAD);
    return options->check || ((soaks || loads) && !BW_EXCLUDED(options, test, BW_TEST_BANDWIDTH));
}

bw_plan bw_make_plan(bw_arena *arena, const bw_request *options, const bw_machine *machine) {
    bw_plan plan = {.arena = arena, .options = options, .room = bw_host_room("/proc", "/sys")};
    if (options->command == BW_DO_PROFILE) {
        bw_plan_shapes(&plan, &machine->devices);
        return plan;
    }
    BW_EACH (device, machine->devices) {
        if ((*device)->selected && !options->only_health)
            plan_tests(&plan, &(bw_devices){.items = device, .count = 1}, BW_ONE_DEVICE);
        if ((*device)->selected && wants_health(options))
            plan_health(&plan, device);
    }
    BW_EACH (module, machine->modules) {
        bw_devices devices = {0};
        BW_EACH (device, machine->devices)
            if ((*device)->selected && (*device)->module == module &&
                !(devices.count && devices.items[devices.count - 1]->card == (*device)->card))
                BW_PUSH(arena, devices, *device);
        plan_tests(&plan, &devices, BW_ONE_BACKEND);
    }
    bw_devices selected = {0};
    BW_EACH (device, machine->devices)
        if ((*device)->selected)
            BW_PUSH(arena, selected, *device);
    if (options->check)
        bw_plan_path_checks(&plan, &selected);
    plan_tests(&plan, &selected, BW_WHOLE_MACHINE);
    return plan;
}
