#include "program/staged.h"

#include "util/mapping.h"
#include "util/resources.h"

#include <errno.h>
#include <string.h>

/* More threads than this add nothing to a PCIe 5.0 x16 link. */
enum { USUAL_THREADS = 14 };

bw_staged_run bw_begin_staging(bw_arena *arena, int64_t threads) {
    int descriptor;
    bw_staging_totals *totals = bw_share_memory("bwtest-staging", sizeof *totals, &descriptor);
    if (!totals)
        return (bw_staged_run){
            .refusal = bw_format(arena, "no memory could be shared with it: %s", strerror(errno))};
    size_t cpus = bw_usable_cpus("/proc", "/sys"),
           most = threads > 0 ? (size_t)threads : USUAL_THREADS;
    totals->most_threads = (uint32_t)BW_MIN(most, cpus);
    bw_variables variables = bw_staging_variables(arena, descriptor);
    return (bw_staged_run){totals, variables.count ? NULL : "stage.so is not installed", variables};
}

/* The reason that most of its copies share. A pinned copy is no reason while others are pageable.
 */
static const char *why_nothing_was_staged(const bw_staging_totals *totals) {
    static const char *const reasons[BW_STAGING_OUTCOMES] = {
        [BW_NOT_PAGEABLE] = "its large copies were not between pageable memory and a GPU",
        [BW_IN_CAPTURE] = "its large copies were captured in CUDA graphs",
        [BW_IN_FORKED_CHILD] =
            "its large copies were made in forked children; start them with the 'spawn' method",
        [BW_UNSUPPORTED_GPU] =
            "this GPU shares the CPU's memory or cannot register any, or its driver is older than CUDA 12",
        [BW_SET_UP_FAILED] = "the driver could not pin memory for it",
        [BW_NO_FREE_RING] = "the pinned buffers were in use",
        [BW_BEHIND_OTHER_WORK] =
            "its uploads were queued behind other work, where the driver keeps them",
        [BW_DRIVER_IS_FASTER] = "the driver's own copies were timed first, or were as fast",
        [BW_CALL_FAILED] = "a call of the driver failed"};
    bw_staging_outcome chief = BW_IN_CAPTURE;
    for (bw_staging_outcome other = chief; other < BW_STAGING_OUTCOMES; other++)
        chief = totals->copies[other] > totals->copies[chief] ? other : chief;
    if (totals->copies[chief])
        return reasons[chief];
    if (totals->copies[BW_NOT_PAGEABLE])
        return reasons[BW_NOT_PAGEABLE];
    return totals->found_driver ? "it made no contiguous copy of 2 MiB or more"
                                : "it did not use NVIDIA's CUDA driver";
}

void bw_describe_staging(const bw_staged_run *staged, bw_program *program) {
    const bw_staging_totals *totals = staged->totals;
    bw_staging *staging = &program->staging;
    *staging = (bw_staging){.outcome = staged->refusal};
    if (staged->refusal)
        return;
    if (totals->found_driver)
        program->framework = BW_PLAIN_CUDA;
    staging->copies = (int64_t)(totals->copies[BW_STAGED] & INT64_MAX >> 8);
    staging->outcome = staging->copies ? "staged" : why_nothing_was_staged(totals);
    if (!staging->copies)
        return;
    staging->bytes = (int64_t)(totals->bytes & INT64_MAX >> 4);
    staging->seconds = (double)totals->nanoseconds * 1e-9;
    staging->driver_seconds = (double)totals->driver_nanoseconds * 1e-9;
    staging->seconds_saved =
        staging->driver_seconds - staging->seconds - (double)totals->set_up_nanoseconds * 1e-9;
}
