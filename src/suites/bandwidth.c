/* The bandwidth test: which method serves each memory kind and access. */
#include "suites/job.h"

typedef struct {
    const char *memory, *access;
    const bw_method *method;
    bw_feature kind;
    bool usual; /* it runs when no access is named */
} cell;

static const cell cells[] = {
    {"pageable", "direct", &bw_copy_method, BW_MEM_PAGEABLE, true},
    {"pageable", "mapped", &bw_map_method, BW_MEM_PAGEABLE, false},
    {"pageable", "mapped", &bw_fault_method, BW_MEM_PAGEABLE, false},
    {"pageable", "staged", &bw_staged_method, BW_MEM_PAGEABLE, false},
    {"pinned", "direct", &bw_copy_method, BW_MEM_PINNED, true},
    {"pinned", "mapped", &bw_kernel_method, BW_MEM_MAPPED, false},
    {"pinned", "mapped", &bw_map_method, BW_MEM_PINNED, false},
    {"mapped", "direct", &bw_copy_method, BW_MEM_MAPPED, false},
    {"mapped", "mapped", &bw_kernel_method, BW_MEM_MAPPED, true},
    {"managed", "direct", &bw_prefetch_method, BW_MEM_MANAGED, true},
    {"managed", "mapped", &bw_fault_method, BW_MEM_MANAGED, true},
    {"managed", "mapped", &bw_svm_method, BW_MEM_SVM, true},
    {"registered", "direct", &bw_copy_method, BW_MEM_REGISTERED, true},
    {"registered", "mapped", &bw_kernel_method, BW_MEM_REGISTERED, false},
    {"write-combined", "direct", &bw_copy_method, BW_MEM_WRITE_COMBINED, true},
    {"write-combined", "mapped", &bw_kernel_method, BW_MEM_WRITE_COMBINED, false},
    {"device", "direct", &bw_copy_method, BW_MEM_DEVICE, true},
    {"device", "mapped", &bw_kernel_method, BW_MEM_DEVICE, false},
};

static bool cell_chosen(const bw_options *options, const cell *c) {
    bool common = c->kind != BW_MEM_REGISTERED && c->kind != BW_MEM_WRITE_COMBINED;
    if (c->kind == BW_MEM_DEVICE)
        return options->method ? c->usual : bw_chosen(&options->accesses, c->access, c->usual);
    return bw_chosen(&options->memories, c->memory, common) &&
           bw_chosen(&options->accesses, c->access, c->usual) &&
           (!options->method || bw_is(options->method, c->method->name));
}

static bool direction_chosen(const bw_options *options, const cell *c, const char *direction) {
    bool bare = options->memories.count == 0 && options->accesses.count == 0;
    if (c->kind == BW_MEM_DEVICE || bw_is(direction, "d2d"))
        return c->kind == BW_MEM_DEVICE && bw_is(direction, "d2d") &&
               bw_chosen(&options->directions, direction, bare);
    return bw_chosen(&options->directions, direction,
                     !bw_is(direction, "bidir") || (bare && c->kind == BW_MEM_PINNED));
}

void bw_plan_bandwidth(bw_plan *plan, const bw_devices *devices) {
    static const char *const directions[] = {"h2d", "d2h", "bidir", "d2d"};
    const bw_options *options = plan->bench->options;
    for (const cell *c = cells; c < cells + BW_COUNT(cells); c++) {
        for (size_t i = 0; i < BW_COUNT(directions); i++) {
            if (!cell_chosen(options, c) || !direction_chosen(options, c, directions[i]))
                continue;
            bw_job job = bw_new_job("bandwidth", devices, 0);
            job.row.memory = c->memory;
            job.row.access = c->access;
            job.row.direction = directions[i];
            job.kind = c->kind;
            job.method = c->method;
            if (c->kind == BW_MEM_PAGEABLE && c->method == &bw_fault_method)
                job.needs = BW_BIT(BW_OP_PAGEABLE_ACCESS);
            bw_plan_sizes(plan, job, UINT64_MAX);
        }
    }
}
