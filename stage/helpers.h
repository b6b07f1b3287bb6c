/* Threads that help to fill and empty the rings. They call nothing of the driver's, take no
 * asynchronous signal, and sleep soon after their last work. */
#ifndef BW_STAGE_HELPERS_H
#define BW_STAGE_HELPERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Gives the number that are worth waking for a copy, within the caller's CPUs and `most_threads`,
 * which counts the caller. Returns whether it had to start any. */
bool bw_hire_helpers(unsigned most_threads, size_t bytes, unsigned *count);
/* Makes sure that so many look for work. */
void bw_wake_helpers(unsigned count);

/* A monotonic time, in nanoseconds. */
uint64_t bw_stage_time(void);
/* For each turn of a loop that spins. */
void bw_relax(void);

#endif
