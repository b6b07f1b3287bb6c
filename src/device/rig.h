/* The bench holds what a whole run shares. A rig is one opened device on it, with the queues and
 * buffers that its rows reuse. */
#ifndef BW_RIG_H
#define BW_RIG_H

#include "device/block.h"
#include "device/cards.h"
#include "util/resources.h"
#include "util/team.h"

#include <sched.h>
#include <stdatomic.h>

#define BW_LANES 2 /* one for each direction of a transfer both ways */

typedef struct bw_rig {
    struct bw_bench *bench;
    bw_device *device;
    const bw_backend *api;
    bw_context *context;
    bw_queue *queues[BW_LANES];
    bw_stamps stamps[BW_LANES];
    bw_block on_host[BW_LANES], on_device[BW_LANES];

    int node;                 /* to bind to, or -1 */
    size_t cpus;              /* that its threads may use */
    bw_team *team;            /* fills and checks host memory */
    bw_block scratch, answer; /* small, on the host and on the device */
    double launch_seconds;
    uint64_t migrating_bytes;

    bool kernels_tried;
    bw_status kernels;
    bw_error kernels_error;
    uint64_t compute_bytes, compute_rounds; /* the overlap kernel's calibration */
} bw_rig;

typedef struct bw_bench {
    const bw_options *options;
    bw_arena *arena;  /* lasts as long as the results */
    bw_arena scratch; /* lasts for one row */
    const atomic_bool *stop;
    bw_texts notes;

    cpu_set_t allowed;
    int node; /* that the measuring thread is bound to, or -1 */
    bw_room room;
    uint64_t held_bytes; /* of that room */
    uint64_t seed;

    bw_rig *rigs;
    size_t rig_count;
} bw_bench;

bw_bench bw_make_bench(bw_arena *arena, const bw_options *options, const atomic_bool *stop);
/* Makes the bench's rigs those of these devices, which share a backend. Open ones are kept. After
 * a failure the caller closes them. */
bw_status bw_open_rigs(bw_bench *bench, const bw_devices *devices, bw_error *error);
void bw_close_rigs(bw_bench *bench);
uint64_t bw_new_seed(bw_bench *bench);

/* Binds the measuring thread to the rig's node; a refusal becomes a note. */
void bw_rig_enter(bw_rig *rig);
/* Loads the kernels on first use. */
bw_status bw_rig_kernels(bw_rig *rig, bw_error *error);
bw_status bw_rig_free_bytes(bw_rig *rig, uint64_t *bytes, bw_error *error);
/* Makes a pooled block hold at least `bytes` of a kind. Host blocks of other kinds are released. */
bw_status bw_rig_reserve(bw_rig *rig, bw_block *pooled, bw_feature kind, uint64_t bytes,
                         bw_error *error);
/* Releases the pooled host blocks, or all pooled blocks. */
void bw_rig_shed(bw_rig *rig, bool device_too);

bw_status bw_stamps_create(bw_rig *rig, bw_stamps *stamps, bw_error *error);
/* These accept what was never made. Like all clean-up they cannot fail: a fault becomes a note. */
void bw_stamps_destroy(bw_rig *rig, bw_stamps *stamps);
void bw_queue_retire(bw_rig *rig, bw_queue *queue);
void bw_queue_drain(bw_rig *rig, bw_queue *queue);
void bw_rig_tidy(bw_rig *rig, bw_status status, const bw_error *error);

static inline bw_monitor *bw_rig_monitor(const bw_rig *rig) {
    return &rig->device->card->monitor;
}

#endif
