/* An endless stream of chunks that cross the link both ways, with every byte checked.
 *
 * The card fills a chunk with a new pattern, sends it to the host, takes it back and checks it.
 * Each step starts every stage on a different chunk, so both directions stay loaded, and the CPU
 * touches none of the data. Without kernels, the host fills and checks. */
#ifndef BW_ROUND_TRIP_H
#define BW_ROUND_TRIP_H

#include "device/open_device.h"

enum {
    BW_STEPS_AHEAD = 3, /* queued at a time, so that a late thread leaves no gap */
    BW_TRIP_STAGES = 5,
    BW_TRIP_CHUNKS = BW_STEPS_AHEAD * BW_TRIP_STAGES,
    BW_TRIP_QUEUES = 3,
};

typedef struct {
    bool happened;
    bw_direction direction; /* where it can be told */
    int64_t offset, wrong_bits;
    uint64_t difference; /* in the first wrong word */
} bw_wrong_chunk;

/* Set the first two, and leave the rest zeroed. */
typedef struct {
    bw_open_device *opened;
    uint64_t bytes; /* of a chunk; a multiple of 8 */

    uint64_t uploaded_bytes, downloaded_bytes, checked_bytes; /* so far */

    bool on_card; /* kernels fill and check */
    struct bw_trip_chunk {
        bw_allocation out, back, answer;
        uint64_t seed;
    } chunks[BW_TRIP_CHUNKS];
    bw_allocation host;
    bw_queue *queues[BW_TRIP_QUEUES];
    struct bw_trip_step {
        bw_stamps stamps[BW_TRIP_QUEUES];
        bool used[BW_TRIP_QUEUES];
    } steps[BW_STEPS_AHEAD];
    uint64_t step, last_chunk;
    double finished_at, step_seconds;
} bw_round_trip;

/* The caller closes it, also after a failure. */
bw_status bw_open_round_trip(bw_round_trip *trip, bw_error *error);
/* Waits for the oldest step, says in *wrong whether it brought a wrong chunk, and queues another.
 */
bw_status bw_step_round_trip(bw_round_trip *trip, bw_wrong_chunk *wrong, bw_error *error);
/* Starts no more chunks. It takes BW_TRIP_CHUNKS more steps to check those under way. */
void bw_wind_down_round_trip(bw_round_trip *trip);
void bw_close_round_trip(bw_round_trip *trip);

#endif
