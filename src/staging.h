/* What the processes of a program whose copies are staged tell bwtest, in memory that they share
 * with it. */
#ifndef BWTEST_STAGING_H
#define BWTEST_STAGING_H

#include <stdatomic.h>
#include <stdint.h>

/* Names the file to map. */
#define BW_STAGING_VARIABLE "BWTEST_STAGING"

/* The driver copies less than this as fast as threads can be woken. */
enum { BW_LEAST_STAGED_BYTES = 2 << 20 };

/* Why a large copy was left to the driver. */
typedef enum {
    BW_STAGED,
    BW_NOT_PAGEABLE, /* or it is not between host memory and the context's own GPU */
    BW_IN_CAPTURE,
    BW_IN_FORKED_CHILD,
    BW_UNSUPPORTED_GPU,
    BW_SET_UP_FAILED,
    BW_NO_FREE_RING,
    BW_BEHIND_OTHER_WORK,
    BW_DRIVER_IS_FASTER,
    BW_CALL_FAILED,
    BW_STAGING_OUTCOMES
} bw_staging_outcome;

typedef struct {
    uint32_t most_threads; /* bwtest sets this; it counts the one that calls */
    _Atomic uint32_t found_driver;
    _Atomic uint64_t copies[BW_STAGING_OUTCOMES];
    _Atomic uint64_t bytes, nanoseconds; /* of the staged ones */
    _Atomic uint64_t set_up_nanoseconds;
    _Atomic int64_t driver_nanoseconds; /* that those bytes would have taken */
} bw_staging_totals;

#endif
