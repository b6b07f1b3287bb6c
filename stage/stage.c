#include "stage/stage.h"

#include "stage/choice.h"
#include "stage/helpers.h"
#include "stage/ring.h"
#include "watch/shared_file.h"

#include <errno.h>
#include <pthread.h>

enum {
    /* Behind other work, the driver reads the first 2 MiB of an asynchronous upload at once, and
     * the rest when its turn comes. So it gets a little more than that, and thereby does both. */
    HEAD_BYTES = 3 << 20,
    /* To start this much later is what any thread may do. */
    PATIENCE_NANOSECONDS = 60000,
    /* Other threads' chunks take this long to cross, and would hold up the driver too. */
    SHARED_PATIENCE_NANOSECONDS = 2000000,
};

/* The driver's calls pass no argument of ours. */
static struct {
    pthread_once_t once;
    bw_staging_totals *totals; /* NULL if bwtest cannot be reached */
    atomic_bool may_stage;
} self = {.once = PTHREAD_ONCE_INIT};

static void stop_in_child(void) {
    self.may_stage = false;
}

__attribute__((constructor)) static void prepare_for_forks(void) {
    self.may_stage = pthread_atfork(NULL, NULL, stop_in_child) == 0;
}

static void map_totals(void) {
    self.totals = bw_map_shared_file(BW_STAGING_VARIABLE, sizeof *self.totals);
}

static bw_staging_totals *open_totals(void) {
    return pthread_once(&self.once, map_totals) == 0 ? self.totals : NULL;
}

void bw_note_driver(void) {
    int saved = errno;
    if (open_totals())
        self.totals->found_driver = true;
    errno = saved;
}

static int let_driver_copy(const bw_copy_call *call, size_t from, size_t to) {
    return call->synchronous
               ? call->synchronous(call->to + from, call->from + from, to - from)
               : call->asynchronous(call->to + from, call->from + from, to - from, call->stream);
}

/* What is known of one call while it is dealt with. */
typedef struct {
    const bw_copy_call *call;
    const bw_driver *driver;
    bw_staged_copy copy;
    bw_ring *ring, *partner;
    size_t done_bytes; /* from its start */
} attempt;

/* Memory that is not mapped at all is for the driver to fail on. */
static bool is_pageable(const bw_driver *driver, char *host, size_t bytes) {
    bw_pointer_facts first, last;
    cu_word start = (cu_word)host;
    size_t lead = start % (size_t)sysconf(_SC_PAGESIZE);
    return host && start + bytes > start && bw_ask_about_pointer(driver, start, &first) &&
           !first.type && bw_ask_about_pointer(driver, start + bytes - 1, &last) && !last.type &&
           msync(host - lead, lead + bytes, MS_ASYNC) == 0;
}

static bool is_on_device(const bw_driver *driver, cu_word start, size_t bytes, int device) {
    bw_pointer_facts first, last;
    return bw_ask_about_pointer(driver, start, &first) && first.type == CU_DEVICE_MEMORY &&
           !first.is_managed && first.device == device && start - first.start <= first.bytes &&
           bytes <= first.bytes - (start - first.start) &&
           bw_ask_about_pointer(driver, start + bytes - 1, &last) && last.type == CU_DEVICE_MEMORY;
}

/* Whatever is wrong with a call, the driver must be the one to find it. */
static bw_staging_outcome examine(attempt *a) {
    const bw_copy_call *call = a->call;
    const bw_driver *driver = a->driver;
    cu_word context = 0, streams_context = 0;
    int device = -1, capture = 0;
    if (driver->get_context(&context) != CU_OK || !context ||
        driver->get_device(&device) != CU_OK ||
        driver->get_context_id(context, &a->copy.context_id) != CU_OK)
        return BW_CALL_FAILED;
    bool uploads = call->direction == BW_EITHER_WAY
                       ? is_on_device(driver, call->to, call->bytes, device)
                       : call->direction == BW_UPWARD;
    cu_word host = uploads ? call->from : call->to;
    a->copy.uploads = uploads;
    a->copy.host = (char *)host; // NOLINT(performance-no-int-to-ptr)
    a->copy.device = uploads ? call->to : call->from;
    a->copy.stream = call->stream;
    if (!is_pageable(driver, a->copy.host, call->bytes) ||
        !is_on_device(driver, a->copy.device, call->bytes, device))
        return BW_NOT_PAGEABLE;
    if (driver->is_capturing(call->stream, &capture) != CU_OK || capture)
        return BW_IN_CAPTURE;
    if (driver->get_stream_context(call->stream, &streams_context) != CU_OK ||
        streams_context != context)
        return BW_NOT_PAGEABLE;
    return bw_gains_from_staging(driver, device) ? BW_STAGED : BW_UNSUPPORTED_GPU;
}

/* An event also waits for the default stream where a copy would, which a query of the stream does
 * not. If the driver returns from the head while that work still runs, it reads more at once than
 * is known of it, and keeps the copy. */
static bw_staging_outcome wait_for_earlier_work(attempt *a) {
    const bw_driver *driver = a->driver;
    cu_word event = bw_spare_event(a->ring);
    int state = driver->record_event(event, a->call->stream);
    if (state == CU_OK && (a->call->synchronous || !a->copy.uploads))
        return driver->synchronize_event(event) == CU_OK ? BW_STAGED : BW_CALL_FAILED;
    if (state != CU_OK)
        return BW_CALL_FAILED;
    uint64_t patience =
        bw_has_busy_neighbour(a->ring) ? SHARED_PATIENCE_NANOSECONDS : PATIENCE_NANOSECONDS;
    for (uint64_t end = bw_stage_time() + patience;
         (state = driver->query_event(event)) == CU_NOT_READY && bw_stage_time() < end;)
        bw_relax();
    if (state == CU_NOT_READY) {
        if (a->call->bytes < HEAD_BYTES + BW_LEAST_STAGED_BYTES)
            return BW_BEHIND_OTHER_WORK;
        if (let_driver_copy(a->call, 0, HEAD_BYTES) != CU_OK)
            return BW_CALL_FAILED;
        a->done_bytes = HEAD_BYTES;
        state = driver->query_event(event);
    }
    if (state == CU_NOT_READY)
        return BW_BEHIND_OTHER_WORK;
    return state == CU_OK ? BW_STAGED : BW_CALL_FAILED;
}

/* The stream has no earlier work by now, so the time is the copy's own. */
static bool time_driver(attempt *a, size_t bytes) {
    bw_timing timing = bw_begin_timing(false, a->copy.uploads, a->call->bytes);
    bool copied = let_driver_copy(a->call, a->done_bytes, a->done_bytes + bytes) == CU_OK;
    bw_end_timing(&timing, copied ? bytes : 0, self.totals);
    a->done_bytes += copied ? bytes : 0;
    return copied;
}

static bw_staging_outcome make_copy(attempt *a, size_t driver_bytes) {
    size_t left = a->call->bytes - a->done_bytes;
    if (driver_bytes && !time_driver(a, driver_bytes < left ? driver_bytes : left))
        return BW_CALL_FAILED;
    if (a->done_bytes == a->call->bytes)
        return BW_DRIVER_IS_FASTER;
    a->copy.host += a->done_bytes;
    a->copy.device += a->done_bytes;
    a->copy.bytes = a->call->bytes - a->done_bytes;
    bw_timing timing = bw_begin_timing(true, a->copy.uploads, a->call->bytes);
    bool copied = bw_copy_through_ring(a->driver, a->ring, a->partner, &a->copy);
    bw_end_timing(&timing, copied ? a->copy.bytes : 0, self.totals);
    a->done_bytes += copied ? a->copy.bytes : 0;
    return copied ? BW_STAGED : BW_CALL_FAILED;
}

static bw_staging_outcome try_to_stage(attempt *a) {
    bw_staging_outcome outcome = examine(a);
    if (outcome != BW_STAGED)
        return outcome;
    uint64_t began = bw_stage_time();
    bool is_new = false, has_new_partner = false;
    if ((outcome = bw_take_ring(a->driver, a->copy.context_id, &a->ring, &is_new)) != BW_STAGED)
        return outcome;
    is_new |= bw_hire_helpers(self.totals->most_threads, a->call->bytes, &a->copy.helpers);
    if (!a->copy.uploads && a->copy.helpers && !bw_has_busy_neighbour(a->ring))
        (void)bw_take_ring(a->driver, a->copy.context_id, &a->partner,
                           &has_new_partner); /* it can do without */
    if (is_new || has_new_partner)
        self.totals->set_up_nanoseconds += bw_stage_time() - began;
    if ((outcome = wait_for_earlier_work(a)) == BW_STAGED)
        outcome = make_copy(a, bw_bytes_for_driver(a->copy.uploads, a->call->bytes));
    if (a->partner)
        bw_give_ring_back(a->partner);
    bw_give_ring_back(a->ring);
    return outcome;
}

/* The calls made here are relaxed, so that they cannot break another thread's capture. A thread
 * that is cancelled must not leave helpers writing to its memory. */
int bw_stage(const bw_copy_call *call) {
    int saved = errno, mode = CU_RELAXED_CAPTURE, cancels = 0;
    attempt a = {call, .driver = self.may_stage && open_totals() ? bw_find_driver() : NULL};
    bw_staging_outcome outcome = self.may_stage ? BW_UNSUPPORTED_GPU : BW_IN_FORKED_CHILD;
    if (a.driver && pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancels) == 0) {
        outcome = BW_CALL_FAILED;
        if (a.driver->exchange_capture_mode(&mode) == CU_OK) {
            outcome = try_to_stage(&a);
            (void)a.driver->exchange_capture_mode(&mode); /* it has just worked */
        }
        (void)pthread_setcancelstate(cancels, &cancels); /* so has this */
    }
    if (self.totals)
        self.totals->copies[outcome]++;
    errno = saved;
    return a.done_bytes < call->bytes ? let_driver_copy(call, a.done_bytes, call->bytes) : CU_OK;
}
