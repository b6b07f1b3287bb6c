#include "run/plan.h"

static const struct {
    const char *name;
    bool several_devices;
    void (*plan)(bw_plan *, const bw_devices *);
} tests[] = {
    {"bandwidth", false, bw_plan_bandwidth},
    {"latency", false, bw_plan_latency},
    {"overlap", false, bw_plan_overlap},
    {"host", false, bw_plan_host},
    {"self-check", false, bw_plan_self_check},
    {"concurrent", true, bw_plan_concurrent},
    {"peer", true, bw_plan_peer},
};

static void plan_tests(bw_plan *plan, const bw_devices *devices, bool several_devices) {
    const bw_options *options = plan->bench->options;
    const char *by_default = options->self_check ? "self-check" : "bandwidth";
    for (size_t i = 0; i < BW_COUNT(tests) && devices->count; i++)
        if (tests[i].several_devices == several_devices &&
            bw_chosen(&options->tests, tests[i].name, bw_is(tests[i].name, by_default)) &&
            !bw_contains(&options->excluded, tests[i].name))
            tests[i].plan(plan, devices);
}

bw_plan bw_make_plan(bw_bench *bench, const bw_machine *machine) {
    bw_plan plan = {.bench = bench};
    BW_EACH (device, machine->devices)
        if ((*device)->selected)
            plan_tests(&plan, &(bw_devices){.items = device, .count = 1}, false);
    BW_EACH (module, machine->modules) {
        bw_devices devices = {0};
        BW_EACH (device, machine->devices)
            if ((*device)->selected && (*device)->module == module)
                BW_PUSH(bench->arena, devices, *device);
        plan_tests(&plan, &devices, true);
    }
    return plan;
}
