#include "watch/threads.h"

#include "watch/python.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    CPU_READING_NANOSECONDS = 100000, /* a reading is a system call, so they are this far apart */
    SHORT_CALL_NANOSECONDS = 5000,    /* one that waits for a GPU takes longer */
    /* Launches have their call sites read this far apart, and so always after a long gap. */
    LAUNCH_READING_NANOSECONDS = 250000,
    FIRST_LAUNCHES = 256,
};

static _Thread_local struct {
    uint32_t id;
    bw_shared_thread *entry; /* NULL if there was no room */
    uint64_t read_at, launch_read_at, launches;
    int64_t asleep, asleep_at_return; /* the real time less its CPU time */
    uint16_t launch_site;
} thread;

static void forget_in_child(void) {
    memset(&thread, 0, sizeof thread);
}

static void prepare_for_forks(void) {
    if (pthread_atfork(NULL, NULL, forget_in_child) != 0)
        bw_report_problem("the threads of forked children cannot be told apart");
}

static bw_shared_thread *take_entry(bw_event_buffer *shared) {
    for (size_t i = 0; i < BW_MOST_SAMPLED_THREADS; i++) {
        bw_shared_thread *entry = &shared->threads[i];
        int32_t unused = 0;
        if (!atomic_compare_exchange_strong(&entry->id, &unused, -1))
            continue;
        entry->process = bw_this_process();
        entry->waiting = 0;
        entry->python_state = bw_python_thread_state();
        entry->id = (int32_t)thread.id;
        return entry;
    }
    return NULL;
}

static void enter_new_thread(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static atomic_uint described; /* the process whose interpreter is known, plus 1 */
    bw_event_buffer *shared = bw_open_event_buffer();
    uint16_t process = bw_this_process();
    int saved = errno;
    (void)pthread_once(&once, prepare_for_forks); /* that cannot fail */
    if (atomic_exchange(&described, process + 1U) != process + 1U)
        shared->processes[process].python = bw_this_python();
    thread.id = (uint32_t)syscall(SYS_gettid);
    thread.entry = take_entry(shared);
    uint64_t now = bw_real_time(), ran = bw_read_clock(CLOCK_THREAD_CPUTIME_ID);
    thread.asleep_at_return = (int64_t)(now - ran);
    bw_record((bw_program_event){.kind = BW_THREAD_RAN,
                                 .start = now - ran,
                                 .end = now,
                                 .thread = thread.id,
                                 .call_site = bw_this_call_site(false)});
    errno = saved;
}

/* A thread of a library gets a new state each time that it calls into Python. */
void bw_enter_thread(void) {
    if (!thread.id)
        enter_new_thread();
    else if (thread.entry)
        atomic_store_explicit(&thread.entry->python_state, bw_python_thread_state(),
                              memory_order_relaxed);
}

void bw_set_waiting(bool waiting) {
    if (thread.entry && (waiting || thread.entry->waiting))
        thread.entry->waiting += waiting ? 1 : UINT32_MAX;
}

static int64_t time_asleep(uint64_t now) {
    if (now - thread.read_at >= CPU_READING_NANOSECONDS) {
        thread.read_at = now;
        thread.asleep = (int64_t)(now - bw_read_clock(CLOCK_THREAD_CPUTIME_ID));
    }
    return thread.asleep;
}

bw_call bw_begin_call(void) {
    bw_enter_thread();
    uint64_t now = bw_real_time();
    return (bw_call){now, time_asleep(now) - thread.asleep_at_return};
}

bw_program_event bw_end_call(bw_call call, bw_program_event event) {
    int saved = errno;
    bool is_guess = false;
    event.start = call.start;
    event.end = bw_real_time();
    event.asleep = call.asleep;
    event.thread = thread.id;
    thread.asleep_at_return = time_asleep(event.end);
    if (event.kind == BW_COPY_CALL && !event.blocks &&
        event.end - event.start < SHORT_CALL_NANOSECONDS)
        event.call_site = bw_likely_call_site(&is_guess);
    else
        event.call_site = bw_this_call_site(true);
    event.site_is_guess = is_guess;
    bw_record(event);
    errno = saved;
    return event;
}

bw_program_event bw_note_launch(bool needs_site) {
    uint64_t now = bw_real_time();
    if (needs_site || now - thread.launch_read_at >= LAUNCH_READING_NANOSECONDS ||
        thread.launches++ < FIRST_LAUNCHES) {
        int saved = errno;
        bw_enter_thread();
        bool is_sampled = bw_open_event_buffer()->processes[bw_this_process()].is_sampled;
        thread.launch_site =
            is_sampled && thread.entry && !needs_site ? 0 : bw_this_call_site(needs_site);
        thread.launch_read_at = now;
        errno = saved;
    }
    return (bw_program_event){.kind = BW_KERNEL_RAN,
                              .queued_at = now,
                              .launcher = thread.id,
                              .call_site = thread.launch_site};
}
