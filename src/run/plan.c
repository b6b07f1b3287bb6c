#include "run/plan.h"
#include "suites/suites.h"

static void plan_tests(bw_plan *plan, const bw_devices *devices, bool across_cards) {
    const bw_request *options = plan->options;
    for (bw_test test = BW_TEST_BANDWIDTH; test < BW_TEST_END && devices->count; test++)
        if (bw_suite_of(test)->across_cards == across_cards &&
            bw_chosen(options->tests, test, false) && !BW_EXCLUDED(options, test, test))
            bw_suite_of(test)->plan(plan, devices);
}

bw_plan bw_make_plan(bw_arena *arena, const bw_request *options, const bw_machine *machine) {
    bw_plan plan = {.arena = arena, .options = options, .room = bw_host_room("/proc", "/sys")};
    BW_EACH (device, machine->devices)
        if ((*device)->selected)
            plan_tests(&plan, &(bw_devices){.items = device, .count = 1}, false);
    BW_EACH (module, machine->modules) {
        bw_devices devices = {0};
        BW_EACH (device, machine->devices)
            if ((*device)->selected && (*device)->module == module)
                BW_PUSH(arena, devices, *device);
        plan_tests(&plan, &devices, true);
    }
    return plan;
}
