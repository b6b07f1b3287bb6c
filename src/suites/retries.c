#include "suites/retries.h"

#include "judge/thresholds.h"
#include "sampling/sampler.h"

enum { CACHED_SAMPLES = 15, MEMORY_READS = 3 };

/* It uses the same few pages again and again. */
static const bw_method cached_copy = {
    .id = BW_BY_COPY, .unbatched = true, .dma = true, .move = bw_move_by_copy};

static bw_status try_from_cache(bw_open_device *opened, const bw_job *job, bw_result *row,
                                bw_error *error) {
    bw_result cached = job->row;
    bw_flow flow = bw_job_flow(job, opened, row->direction);
    flow.spec.method = &cached_copy;
    flow.spec.bytes = BW_CACHED_BYTES;
    flow.spec.samples = CACHED_SAMPLES;
    cached.bytes = (int64_t)flow.spec.bytes;
    BW_TRY(bw_measure(&flow, 1, &cached, error));
    if (!cached.verified)
        *row = cached; /* corrupted data matter more than a bandwidth */
    else if (bw_usable(&cached))
        row->cached_gb_per_s = cached.gb_per_s;
    return BW_OK;
}

/* A copy engine may be too slow for the link, as with RADV. */
static bw_status try_by_kernel(bw_open_device *opened, const bw_job *job, bw_result *row,
                               bw_error *error) {
    bw_job by_kernel = *job;
    bw_result found = job->row;
    by_kernel.kind = BW_MEM_MAPPED;
    by_kernel.method = &bw_kernel_method;
    found.method = BW_BY_KERNEL;
    bw_flow flow = bw_job_flow(&by_kernel, opened, row->direction);
    bw_status status = bw_measure(&flow, 1, &found, error);
    if (status == BW_UNSUPPORTED || status == BW_NO_MEMORY)
        return BW_OK;
    BW_TRY(status);
    if (bw_known(found.gb_per_s) && (!found.verified || found.link_errors > 0))
        *row = found; /* these matter more than a bandwidth */
    else if (bw_usable(&found))
        bw_note_kernel(opened->process->arena, row, found.gb_per_s);
    return BW_OK;
}

static void read_piece(void *memory, uint64_t offset, uint64_t bytes) {
    bw_read_all((const char *)memory + offset, bytes);
}

/* NaN where the CPUs at hand could not show what the memory carries. */
static double read_host_memory(bw_open_device *opened) {
    const bw_allocation *host = &opened->on_host[0];
    double best = NAN;
    if (opened->cpus < BW_MEMORY_LEAST_THREADS || bw_monitor_of(opened)->run.guest)
        return NAN;
    for (int i = 0; i < MEMORY_READS; i++) {
        double began = bw_now();
        bw_pool_share(opened->pool, host->bytes, read_piece, host->pointer);
        best = fmax(best, (double)host->bytes / (bw_now() - began) / 1e9);
    }
    return best;
}

bw_status bw_run_until_sure(bw_process *process, const bw_job *job, bw_result *row,
                            bw_error *error) {
    bw_open_device *opened = &process->open[job->first];
    /* On NVLink-C2C, only uploads come near the limit. */
    bool may_lag =
        bw_monitor_of(opened)->attachment == BW_ATTACH_NVLINK && row->direction != BW_H2D;
    bw_reals earlier = {0};
    for (int tries = 1;; tries++) {
        BW_TRY(job->run(process, job, row, error));
        if (job->spec.may_use_kernel && !may_lag && bw_is_pinned_copy(row) && bw_is_low(row) &&
            row->link_errors <= 0)
            BW_TRY(try_by_kernel(opened, job, row, error));
        row->earlier_gb_per_s = earlier;
        if (tries == BW_TRIES || !bw_worth_retrying(row, job->min_gb_per_s, job->min_percent) ||
            (may_lag && !bw_known(fmax(job->min_gb_per_s, job->min_percent))))
            break;
        BW_PUSH(process->arena, earlier, row->gb_per_s);
        *row = job->row;
        bw_sleep(BW_PAUSE_SECONDS);
    }
    if (may_lag || !bw_is_under_half(row) || row->link_errors > 0)
        return BW_OK;
    row->host_memory_gb_per_s = read_host_memory(opened);
    BW_TRY(try_from_cache(opened, job, row, error));
    bw_mark_host_bound(process->arena, row);
    return BW_OK;
}
