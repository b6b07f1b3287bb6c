/* The load test: from a file to the GPU, beside a pinned copy of the same size. */
#include "suites/load.h"

#include "methods/load.h"
#include "suites/suites.h"
#include "util/system.h"

#include <sys/resource.h>

/* More of a file shows nothing new, and takes long by the slow ways. */
#define MOST_FILE_BYTES (2 * BW_GIB)

/* That this process has read so far, as the kernel counts them. */
static uint64_t bytes_from_disks(void) {
    struct rusage usage;
    return getrusage(RUSAGE_SELF, &usage) == 0 ? (uint64_t)usage.ru_inblock * 512 : 0;
}

static bw_status run(bw_process *process, const bw_job *job, bw_result *row, bw_error *error) {
    BW_TRY(bw_open_load_file(&process->file, process->options->file, (uint64_t)row->bytes, error));
    if (process->options->command != BW_DO_PROFILE) /* there, the report would wait for the disk */
        BW_TRY(bw_settle_load_file(&process->file, error));
    if (job->spec.from_disk && process->file.direct < 0)
        return BW_FAIL(error, BW_UNSUPPORTED, "the file system has no direct I/O, or no disk");
    uint64_t before = bytes_from_disks();
    BW_TRY(bw_run_transfer(process, job, row, error));
    double asked = (double)row->bytes * (double)row->samples_gb_per_s.count;
    if (job->spec.from_disk && row->verified && 2 * (double)(bytes_from_disks() - before) < asked)
        return BW_FAIL(
            error, BW_UNSUPPORTED,
            "the file system served direct I/O from memory, so this would not measure the disk");
    return BW_OK;
}

/* A user's file is loaded whole, as far as it fits. */
static uint64_t file_bytes(const bw_plan *plan, const bw_device *device) {
    struct stat status;
    uint64_t usual = bw_default_bytes(plan->room, device);
    if (!plan->options->file || stat(plan->options->file, &status) != 0 || status.st_size < 1)
        return usual;
    uint64_t room =
        BW_MIN(BW_MIN(device->info.memory_bytes, device->room_bytes), plan->room.bytes) / 4;
    uint64_t most = BW_MAX(BW_MIN(BW_MIN(room, device->info.max_buffer_bytes), MOST_FILE_BYTES) /
                               BW_MIB * BW_MIB,
                           usual);
    return BW_MIN((uint64_t)status.st_size, most);
}

static bw_job load_job(const bw_request *options, bw_device **device, const bw_method *method,
                       const char *variant) {
    bool pinned = method == &bw_ring_method || !variant;
    bw_job job = bw_copy_job(options, device, pinned ? BW_MEM_PINNED : BW_MEM_PAGEABLE, BW_H2D);
    job.row.test = BW_TEST_LOAD;
    job.row.variant = variant;
    job.method = method;
    job.spec.from_disk = bw_is(variant, BW_VARIANT_DISK);
    job.run = variant ? run : job.run;
    return job;
}

bw_job bw_ring_job(const bw_request *options, bw_device **device) {
    return load_job(options, device, &bw_ring_method, BW_VARIANT_CACHE);
}

static void plan_rows(bw_plan *plan, const bw_devices *devices) {
    static const struct {
        const bw_method *method;
        const char *variant;
    } ways[] = {{&bw_read_method, BW_VARIANT_CACHE}, {&bw_mmap_method, BW_VARIANT_CACHE},
                {&bw_ring_method, BW_VARIANT_CACHE}, {&bw_read_method, BW_VARIANT_DISK},
                {&bw_ring_method, BW_VARIANT_DISK},  {&bw_copy_method, NULL}};
    for (size_t i = 0; i < BW_COUNT(ways); i++) {
        bw_job job = load_job(plan->options, devices->items, ways[i].method, ways[i].variant);
        job.row.bytes = (int64_t)file_bytes(plan, devices->items[0]);
        if (!plan->options->sizes.count)
            bw_plan_add(plan, job);
        else
            bw_plan_sizes_up_to(plan, job,
                                plan->options->file && !bw_is(plan->options->mode, "quick")
                                    ? (uint64_t)job.row.bytes
                                    : UINT64_MAX);
    }
}

const bw_suite bw_load_suite = {.choice = BW_ONLY_BY_NAME, .plan = plan_rows};
