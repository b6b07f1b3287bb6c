/* What a program's GPUs did, and when. It is a pure function of the program's events, which it
 * takes one by one in bounded memory. It knows nothing of advice: it hands each event on as a step,
 * with what was learned about it. */
#ifndef BW_TIMELINE_H
#define BW_TIMELINE_H

#include "program/timeline/event_order.h"
#include "program/timeline/extent.h"
#include "program/timeline/intervals.h"
#include "program/timeline/threads.h"

enum { BW_SMALL_COPIES, BW_MEDIUM_COPIES, BW_LARGE_COPIES, BW_SIZE_CLASSES };

typedef struct {
    double count, bytes, seconds;
    double idle_seconds; /* in which no kernel ran beside them */
} bw_copy_total;

/* A count and a time for each call site. */
typedef struct {
    struct bw_site_total {
        double count, seconds;
    } at[BW_MOST_CALL_SITES];
} bw_site_totals;

static inline void bw_add_at(bw_site_totals *totals, uint16_t call_site, double count,
                             double seconds) {
    totals->at[call_site].count += count;
    totals->at[call_site].seconds += seconds;
}

typedef struct {
    bw_intervals kernels, active; /* the second includes the copies */
    double working_seconds;       /* from its first use to its last, less the long gaps */
    double transfer_seconds;      /* in which a copy ran, and no kernel */
    double blocking_seconds;      /* in which it was active during a call that waited */
    double backlog_seconds;       /* in which it was active for long, without a gap */
    uint32_t kernel_stream;       /* of its latest kernel */
    bw_copy_total copies[BW_D2D + 1][BW_DEVICE_MEMORY + 1][BW_SIZE_CLASSES];
    bw_copy_total back_to_back;     /* small copies that follow another, with no kernel between */
    bw_site_totals host_copies;     /* that are not small, with their idle time */
    bw_site_totals blocking_copies; /* with the time in their calls */
    bw_period period;
    bw_extent site_extents[BW_MOST_CALL_SITES]; /* of their copies and calls */
} bw_gpu_timeline;

/* One copy or call, once all that came before it is on the timeline. */
typedef struct {
    const bw_program_event *event;
    const bw_gpu_timeline *gpu;
    double idle_seconds; /* of the GPU, during a copy or a reallocation */
    bool back_to_back;   /* it is a small copy that follows another */
    bool is_host_copy;   /* it is a copy to or from the host, and is not small */

    bw_thread_slot thread; /* of a call */
    bool waits;            /* it is a synchronization or a blocking copy */
    bool ends_copy;        /* it is the synchronization that makes the copy before it block */

    bool reallocates; /* it allocates the kind of memory that an earlier call has freed */
    uint16_t free_site;
    double free_seconds; /* the part of `idle_seconds` that freeing took */
} bw_step;

typedef void bw_step_reader(void *context, const bw_step *step);

typedef struct bw_timeline_state bw_program_timeline;

bw_program_timeline *bw_new_timeline(bw_arena *arena, bw_step_reader *read, void *context);
/* The timeline is the context. It takes kernels, copies and calls, whose indices must be in range.
 */
bw_event_taker bw_add_to_timeline;
/* NULL if the GPU has not been used. */
const bw_gpu_timeline *bw_timeline_of_gpu(const bw_program_timeline *timeline, size_t card);
/* The time in which a kernel of this process ran, on any GPU. */
double bw_kernel_seconds_of(const bw_program_timeline *timeline, size_t process);

/* The most time that the CPU can have spent waiting for the GPU. */
double bw_cpu_wait_seconds(const bw_gpu_timeline *gpu);
/* These two are between two moments. */
double bw_kernel_seconds(const bw_gpu_timeline *gpu, uint64_t from, uint64_t to);
double bw_inactive_seconds(const bw_gpu_timeline *gpu, uint64_t from, uint64_t to);

#endif
