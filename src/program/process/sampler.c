#include "program/process/sampler.h"

#include "program/process/event_buffer.h"
#include "program/process/remote_python.h"
#include "program/timeline/intervals.h"
#include "util/resources.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define INTERVAL_SECONDS 1e-3
#define NO_THREAD_SECONDS 5e-3
#define LONGEST_INTERVAL_SECONDS 0.1
/* The most of a CPU that sampling takes: of a spare one, and of the program's only one. */
#define SPARE_CPU_SHARE 0.25
#define ONLY_CPU_SHARE 0.02

typedef struct {
    int32_t id; /* 0 while it is unused */
    int stat_file;
    uint32_t stack; /* the latest */
} sampled_thread;

struct bw_sampler {
    bw_event_buffer *shared;
    bw_remote_python *python;
    double cpu_share;
    uint64_t last_cost;
    int refusal;
    sampled_thread threads[BW_MOST_SAMPLED_THREADS];
};

bw_sampler *bw_new_sampler(bw_arena *arena, bw_event_buffer *shared, bw_stacks *stacks) {
    bw_sampler *sampler = bw_alloc(arena, 1, sizeof *sampler);
    sampler->shared = shared;
    sampler->python = bw_new_remote_python(arena, stacks);
    sampler->cpu_share = bw_usable_cpus("/proc", "/sys") > 1 ? SPARE_CPU_SHARE : ONLY_CPU_SHARE;
    return sampler;
}

static void forget(sampled_thread *thread) {
    if (thread->id && thread->stat_file >= 0)
        close(thread->stat_file);
    *thread = (sampled_thread){0};
}

/* The letter that procfs gives, or 0 if the thread is gone. */
static char read_state(sampled_thread *thread, int32_t pid, int32_t id) {
    char text[128];
    if (thread->id != id) {
        forget(thread);
        thread->id = id;
        thread->stat_file = snprintf(text, sizeof text, "/proc/%d/task/%d/stat", pid, id) > 0
                                ? open(text, O_RDONLY | O_CLOEXEC)
                                : -1;
    }
    ssize_t bytes = pread(thread->stat_file, text, sizeof text - 1, 0);
    text[BW_MAX(bytes, 0)] = '\0';
    const char *name_end = strrchr(text, ')');
    if (!name_end || !name_end[1] || name_end[2] == 'Z')
        return '\0';
    return name_end[2];
}

static void read_stack(bw_sampler *sampler, sampled_thread *thread, size_t process,
                       uint64_t thread_state) {
    bw_python_build build = sampler->shared->processes[process].python;
    uint32_t stack = 0;
    int code = build.layout && thread_state
                   ? bw_read_remote_stack(sampler->python, thread->id, build, thread_state, &stack)
                   : 0;
    if (code == EAGAIN || code == ESRCH)
        return;
    thread->stack = stack;
    if (code)
        sampler->refusal = code;
    if (code || stack)
        sampler->shared->processes[process].is_sampled = !code;
}

/* False if the entry has no thread. */
static bool sample_thread(bw_sampler *sampler, size_t index, bw_program_event *sample) {
    bw_shared_thread *entry = &sampler->shared->threads[index];
    sampled_thread *thread = &sampler->threads[index];
    int32_t id = entry->id;
    if (id <= 0)
        return false;
    size_t process = entry->process % BW_MOST_PROCESSES;
    bool was_waiting = entry->waiting;
    char state = read_state(thread, sampler->shared->processes[process].pid, id);
    if (!state) {
        forget(thread);
        (void)atomic_compare_exchange_strong(&entry->id, &id, 0); /* or it has a new thread */
        return false;
    }
    read_stack(sampler, thread, process, entry->python_state);
    sample->process = (uint16_t)process;
    sample->thread = (uint32_t)id;
    sample->stack = thread->stack;
    sample->blocks = state != 'R' || was_waiting;
    return true;
}

/* Being descheduled in one round must not delay the next, so it takes two slow ones. */
double bw_sample_threads(bw_sampler *sampler, bw_order *order) {
    uint64_t began = bw_event_time();
    bw_program_event sample = {.kind = BW_SAMPLE, .start = began, .end = began};
    bool any = false;
    for (size_t i = 0; i < BW_MOST_SAMPLED_THREADS; i++) {
        if (!sample_thread(sampler, i, &sample))
            continue;
        bw_add_to_order(order, &sample);
        any = true;
    }
    uint64_t cost = bw_event_time() - began;
    double pause = bw_seconds_of(BW_MIN(cost, sampler->last_cost)) / sampler->cpu_share;
    sampler->last_cost = cost;
    return any ? fmin(fmax(pause, INTERVAL_SECONDS), LONGEST_INTERVAL_SECONDS) : NO_THREAD_SECONDS;
}

int bw_sampling_refusal(const bw_sampler *sampler) {
    return sampler->refusal;
}

void bw_close_sampler(bw_sampler *sampler) {
    for (size_t i = 0; i < BW_MOST_SAMPLED_THREADS; i++)
        forget(&sampler->threads[i]);
}
