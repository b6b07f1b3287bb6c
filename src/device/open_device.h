/* An open device, with the queues and buffers that its rows reuse, and what all open devices of
 * one process share. */
#ifndef BW_OPEN_DEVICE_H
#define BW_OPEN_DEVICE_H

#include "device/allocation.h"
#include "device/device.h"
#include "device/load_file.h"
#include "device/placement.h"
#include "util/resources.h"
#include "util/thread_pool.h"

#include <sched.h>
#include <stdatomic.h>

#define BW_MOST_POOL_THREADS 12
#define BW_QUEUES 2 /* one for each direction of a bidirectional transfer */

/* The rounds at which the compute kernel takes as long as a copy, for a job of one size. */
typedef struct {
    uint64_t bytes, rounds;
} bw_calibration;

typedef struct bw_open_device {
    struct bw_process *process;
    bw_device *device;
    const bw_backend *api;
    bw_context *context;
    bw_queue *queues[BW_QUEUES];
    bw_stamps stamps[BW_QUEUES];
    bw_allocation on_host[BW_QUEUES], on_device[BW_QUEUES];

    int node;                      /* to bind to, or -1 */
    size_t cpus;                   /* that its threads may use */
    bw_thread_pool *pool;          /* fills and checks host memory */
    bw_allocation scratch, answer; /* small, on the host and on the device */
    double launch_seconds;
    uint64_t migrating_bytes;

    bool kernels_tried;
    bw_status kernels;
    bw_error kernels_error;
    bw_arena arena; /* lasts until it is closed */
    BW_LIST(bw_calibration) calibrations;
} bw_open_device;

typedef struct bw_process {
    const bw_request *options;
    bw_arena *arena;  /* lasts as long as the results */
    bw_arena scratch; /* lasts for one row */
    const atomic_bool *stop;
    atomic_uint *progress; /* the supervisor sees it rise */
    bw_texts notes;
    /* Hands over a long row as it is so far, without waiting. */
    void (*share_interim)(void *listener, const bw_result *row);
    void *listener;

    bw_placement placement;
    int node; /* that the measuring thread is bound to, or -1 */
    bw_room room;
    uint64_t held_bytes; /* of that room */
    uint64_t seed;
    bw_load_file file; /* kept from row to row */

    bw_open_device *open;
    size_t open_count;
    bw_device *kept; /* the first of the devices that are not open, and whose contexts are kept */
} bw_process;

bw_process bw_this_process(bw_arena *arena, const bw_request *options, const atomic_bool *stop,
                           atomic_uint *progress);
/* Makes the process's open devices those of these devices, which share a backend. With
 * `keeps_contexts`, the others' contexts stay for a later job, since each takes long to make. After
 * a failure the caller closes them. */
bw_status bw_open_devices(bw_process *process, const bw_devices *devices, bool keeps_contexts,
                          bw_error *error);
/* Whether this process has a context on the device. */
bool bw_holds(const bw_process *process, const bw_device *device);
void bw_close_devices(bw_process *process);
uint64_t bw_new_seed(bw_process *process);

/* Binds the measuring thread to the device's node; a refusal becomes a note. */
void bw_bind_near(bw_open_device *opened);
/* Loads the kernels on first use. */
bw_status bw_need_kernels(bw_open_device *opened, bw_error *error);
bw_status bw_device_free_bytes(bw_open_device *opened, uint64_t *bytes, bw_error *error);
/* Makes a pooled allocation hold at least `bytes` of a kind. Host allocations of other kinds are
 * released. */
bw_status bw_reserve_pooled(bw_open_device *opened, bw_allocation *pooled, bw_feature kind,
                            uint64_t bytes, bw_error *error);
/* Releases the pooled host allocations, or all pooled allocations. */
void bw_release_pooled(bw_open_device *opened, bool device_too);

bw_status bw_stamps_create(bw_open_device *opened, bw_stamps *stamps, bw_error *error);
/* Blocks until the device has reached the mark, whether or not it gives timestamps. */
bw_status bw_mark_wait(const bw_open_device *opened, bw_mark *mark, bw_error *error);

/* These accept what was never made. Like all clean-up they cannot fail: a fault becomes a note. */
void bw_stamps_destroy(bw_open_device *opened, bw_stamps *stamps);
void bw_queue_retire(bw_open_device *opened, bw_queue *queue);
void bw_queue_drain(bw_open_device *opened, bw_queue *queue);
void bw_note_cleanup(bw_open_device *opened, bw_status status, const bw_error *error);

/* Tells the supervisor that the device has answered, so that slow work is not taken for a hang. */
static inline void bw_note_progress(const bw_process *process) {
    ++*process->progress;
}

static inline bw_monitor *bw_monitor_of(const bw_open_device *opened) {
    return &opened->device->card->monitor;
}

#endif
