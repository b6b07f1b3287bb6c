/* How long a worker may take over an order, and what it means when it takes longer. */
#ifndef BW_TIMEOUTS_H
#define BW_TIMEOUTS_H

#include "run/message.h"

/* A limit of 0 is none. */
typedef struct {
    double allowed_seconds;            /* for the whole order */
    bool lasting;                      /* it may take longer, while it makes progress */
    double stall_seconds;              /* without progress, after which it has hung */
    double aside_seconds;              /* without progress, after which other GPUs go first */
    double busy_seconds, idle_seconds; /* since the order; since the last progress */
} bw_timeouts;

/* `job` is that of an order to measure. A new worker also has to start its drivers. */
bw_timeouts bw_timeouts_for(const bw_request *options, bw_message_kind kind, const bw_job *job,
                            bool new_worker);
/* Hung; cut-short for a worker that is only slow; or, without an id, none. */
bw_finding bw_overdue(bw_arena *arena, const bw_timeouts *timeouts, bool past_deadline);
/* How long to wait for something that usually gets `seconds`, so that the deadline is kept. */
double bw_within_deadline(const bw_request *options, double seconds);
/* When to stop measuring, so that the outputs are written by the deadline; 0 without one. */
double bw_alarm_seconds(const bw_request *options);

#endif
