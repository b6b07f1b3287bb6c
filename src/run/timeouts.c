#include "run/timeouts.h"

#include "util/signals.h"

/* Once its time is up, a worker has hung if it has made no progress for so long. */
#define STALL_SECONDS 5.0

static double driver_seconds(const bw_request *options) {
    return options->timeout_seconds > 0 ? fmax(options->timeout_seconds, 10) : 120;
}

/* By default: two minutes, and the row's transfers at a crawl. A soak is timed from its last
 * progress. */
static double job_seconds(const bw_request *options, const bw_job *job) {
    const bw_result *row = &job->row;
    if (options->timeout_seconds > 0)
        return fmax(options->timeout_seconds, job->spec.seconds > 0 ? 3 : 0);
    if (job->spec.seconds > 0)
        return 30 + (double)row->bytes / 5e6;
    return 120 + fmax((double)row->bytes, 32e6) * fmax((double)job->spec.samples, 5) / 50e6;
}

bw_timeouts bw_timeouts_for(const bw_request *options, bw_message_kind kind, const bw_job *job,
                            bool new_worker) {
    bw_timeouts timeouts = {.allowed_seconds = driver_seconds(options)};
    if (kind == BW_MEASURE)
        timeouts = (bw_timeouts){.allowed_seconds = job_seconds(options, job),
                                 .lasting = job->spec.seconds > 0,
                                 .stall_seconds = job->stall_seconds};
    if (kind == BW_MEASURE && new_worker)
        timeouts.busy_seconds = timeouts.idle_seconds = -driver_seconds(options);
    if (!(options->deadline_seconds > 0))
        return timeouts;
    /* Most of the time that is left belongs to the other GPUs, once the drivers have started. */
    double left = bw_seconds_to_alarm(),
           stall = fmax(left * (kind == BW_START ? 2 : 1) / 3, STALL_SECONDS);
    timeouts.stall_seconds =
        timeouts.stall_seconds > 0 ? fmin(timeouts.stall_seconds, stall) : stall;
    if (kind == BW_MEASURE && job->devices.count == 1 && !job->round)
        timeouts.aside_seconds = fmax(left / 30, 1);
    return timeouts;
}

bw_finding bw_overdue(bw_arena *arena, const bw_timeouts *timeouts, bool past_deadline) {
    double late = timeouts->busy_seconds - timeouts->allowed_seconds;
    bool stalled =
        (timeouts->stall_seconds > 0 && timeouts->idle_seconds > timeouts->stall_seconds) ||
        (past_deadline && timeouts->idle_seconds >= STALL_SECONDS);
    double quiet_seconds = timeouts->lasting ? timeouts->allowed_seconds
                                             : fmin(timeouts->allowed_seconds, STALL_SECONDS);
    bool silent = late > 0 && timeouts->idle_seconds > quiet_seconds;
    if (stalled || silent)
        return (bw_finding){
            .id = BW_HUNG,
            .message = bw_format(
                arena, "timed out: no answer within %g s; the device or its driver may be hung",
                silent ? timeouts->allowed_seconds : floor(timeouts->idle_seconds))};
    if (!timeouts->lasting && late > 0 && timeouts->idle_seconds >= 0 &&
        timeouts->idle_seconds < late)
        return (bw_finding){
            .id = BW_CUT_SHORT,
            .message = bw_format(
                arena, "timed out: it was still making progress after %g s; raise --timeout",
                timeouts->allowed_seconds)};
    return (bw_finding){0};
}

double bw_within_deadline(const bw_request *options, double seconds) {
    return options->deadline_seconds > 0 ? fmin(seconds, bw_seconds_to_alarm() / 10) : seconds;
}

double bw_alarm_seconds(const bw_request *options) {
    return options->deadline_seconds - fmin(options->deadline_seconds / 4, 0.5);
}
