#include "stage/helpers.h"

#include "stage/ring.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

enum {
    MOST_HELPERS = 64,
    BYTES_PER_THREAD = 512 << 10,
    /* An upload's last chunks take this long to cross, and then the next copy may need them. */
    SPINNING_NANOSECONDS = 300000,
};

typedef struct {
    pthread_t thread;
    sem_t alarm;
    atomic_bool is_asleep;
} helper;

static struct {
    pthread_mutex_t hiring;
    cpu_set_t cpus; /* those that the helpers may use */
    atomic_uint count, wanted;
    helper all[MOST_HELPERS];
} pool = {.hiring = PTHREAD_MUTEX_INITIALIZER};

uint64_t bw_stage_time(void) {
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_MONOTONIC, &now); /* that clock is always there */
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void bw_relax(void) {
#ifdef __x86_64__
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* Waking a thread takes a while, so each wakes only two more. One that is missed does no harm,
 * since the caller also copies. */
static void wake_two_from(unsigned first) {
    for (unsigned i = first; i < first + 2 && i < pool.wanted; i++)
        if (pool.all[i].is_asleep && atomic_exchange(&pool.all[i].is_asleep, false))
            (void)sem_post(&pool.all[i].alarm); /* its count cannot overflow */
}

void bw_wake_helpers(unsigned count) {
    if (pool.wanted != count)
        pool.wanted = count;
    wake_two_from(0);
}

static void *help(void *argument) {
    helper *self = argument;
    unsigned number = (unsigned)(self - pool.all);
    for (;;) {
        while (sem_wait(&self->alarm) != 0)
            continue;
        for (uint64_t worked_at = bw_stage_time();
             number < pool.wanted && bw_stage_time() - worked_at < SPINNING_NANOSECONDS;) {
            if (!bw_rings_have_work()) {
                bw_relax();
                continue;
            }
            wake_two_from(2 * number + 2);
            bw_help_rings(number);
            worked_at = bw_stage_time();
        }
        self->is_asleep = true;
    }
    return NULL;
}

/* A fault in the program's memory must still reach the program's handler. */
static bool start_helper(helper *h) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    if (sem_init(&h->alarm, 0, 0) != 0 || pthread_sigmask(SIG_SETMASK, &blocked, &before) != 0)
        return false;
    h->is_asleep = true;
    bool started = pthread_create(&h->thread, NULL, help, h) == 0;
    (void)pthread_sigmask(SIG_SETMASK, &before, NULL); /* it has just worked */
    if (started)
        (void)pthread_setname_np(h->thread, "bwtest-stage"); /* a name is only a courtesy */
    return started;
}

/* The caller holds `hiring`. */
static bool follow_affinity(const cpu_set_t *cpus) {
    bool followed = true;
    if (CPU_EQUAL(cpus, &pool.cpus))
        return true;
    for (unsigned i = 0; i < pool.count; i++)
        followed &= pthread_setaffinity_np(pool.all[i].thread, sizeof *cpus, cpus) == 0;
    pool.cpus = followed ? *cpus : (cpu_set_t){0};
    return followed;
}

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

bool bw_hire_helpers(unsigned most_threads, size_t bytes, unsigned *count) {
    cpu_set_t cpus;
    *count = 0;
    if (!most_threads || sched_getaffinity(0, sizeof cpus, &cpus) != 0)
        return false;
    size_t threads = least(least(most_threads, (size_t)CPU_COUNT(&cpus)), bytes / BYTES_PER_THREAD);
    pthread_mutex_lock(&pool.hiring);
    unsigned before = pool.count;
    size_t wanted = follow_affinity(&cpus) ? least(threads - 1, MOST_HELPERS) : 0;
    while (pool.count < wanted && start_helper(&pool.all[pool.count]))
        pool.count++;
    *count = (unsigned)least(wanted, pool.count);
    bool started = pool.count > before;
    pthread_mutex_unlock(&pool.hiring);
    return started;
}
