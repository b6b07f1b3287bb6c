/* The numa test: a pinned copy between each node's memory and each GPU. */
#include "link/sysfs.h"
#include "suites/suites.h"

static bw_status run(bw_process *process, const bw_job *job, bw_result *row, bw_error *error) {
    bw_open_device *opened = &process->open[job->first];
    int usual = opened->node;
    bw_release_pooled(opened, false);
    opened->node = job->detail;
    bw_status status = bw_run_transfer(process, job, row, error);
    bw_release_pooled(opened, false);
    opened->node = usual;
    return status;
}

static void plan_rows(bw_plan *plan, const bw_devices *devices) {
    bw_nodes nodes = bw_sysfs_nodes(plan->arena, plan->options->sysfs);
    BW_EACH (node, nodes) {
        for (bw_direction way = BW_H2D; way <= BW_D2H; way++) {
            bw_job job = bw_copy_job(plan->options, devices->items, BW_MEM_PINNED, way);
            job.row.test = BW_TEST_NUMA;
            job.row.variant = bw_format(plan->arena, BW_VARIANT_NODE "%d", *node);
            job.detail = nodes.count > 1 ? *node : -1;
            job.run = run;
            if (bw_chosen(plan->options->directions, way, true))
                bw_plan_sizes(plan, job, UINT64_MAX);
        }
    }
}

const bw_suite bw_numa_suite = {.plan = plan_rows};
