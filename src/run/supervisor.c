#include "run/supervisor.h"

#include "judge/verdict.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

enum { TICK_MILLISECONDS = 50, GRACE_TICKS = 12 };

typedef struct {
    bw_journal *journal;
    int done, signals;
    bool progress;
    size_t step;
    uint64_t ticks, ticks_since_stop; /* counted, so that a suspended process times nothing out */
} watch;

static sigset_t stopping_signals(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    return set;
}

void bw_release_signals(void) {
    sigset_t set = stopping_signals();
    while (sigtimedwait(&set, NULL, &(struct timespec){0}) > 0)
        continue;
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

static void *run(void *argument) {
    const watch *w = argument;
    int done = w->done;
    bw_run_all(w->journal);
    if (eventfd_write(done, 1) != 0)
        abort(); /* a new counter cannot overflow */
    return NULL;
}

/* By default: two minutes, and the row's transfers at a crawl. */
static double allowed_seconds(const bw_journal *journal) {
    const bw_request *options = journal->options;
    if (options->timeout_seconds > 0)
        return journal->current ? options->timeout_seconds : fmax(options->timeout_seconds, 10);
    double bytes = journal->current ? fmax((double)journal->current->bytes, 32e6) : 0;
    return 120 + bytes * fmax((double)options->samples, 5) / 50e6;
}

static void show_progress(const bw_journal *journal) {
    bw_arena scratch = {0};
    fputs("\r\033[K", stderr);
    if (journal && journal->current)
        bw_put_plain(stderr, bw_format(&scratch, "[%zu/%zu] %.60s", journal->run.results.count + 1,
                                       journal->total, bw_row_label(&scratch, journal->current)));
    bw_arena_free(&scratch);
}

static void record_time_out(bw_arena *arena, bw_journal *journal) {
    const char *cause =
        bw_format(arena, "no answer within %g s; the device or its driver may be hung",
                  allowed_seconds(journal));
    if (journal->current) {
        bw_result row = *journal->current;
        bw_withhold(arena, &row, BW_ERROR, bw_format(arena, "timed out: %s", cause));
        BW_PUSH(arena, journal->run.results, row);
        return;
    }
    journal->run.notes.capacity = 0; /* the runner shares this list's spare room */
    BW_PUSH(arena, journal->run.notes,
            bw_format(arena, "%s the drivers timed out: %s.",
                      journal->step ? "Closing" : "Starting", cause));
}

/* Returns false to give up on the runner. The journal then stays locked, which holds it still. */
static bool look_in(bw_arena *arena, watch *w) {
    bw_journal *journal = w->journal;
    pthread_mutex_lock(&journal->lock);
    if (journal->step != w->step) {
        w->step = journal->step;
        w->ticks = 0;
        if (w->progress)
            show_progress(journal);
    }
    if (journal->stop && ++w->ticks_since_stop > GRACE_TICKS)
        return false;
    if ((double)(w->ticks++ * TICK_MILLISECONDS) / 1e3 > allowed_seconds(journal)) {
        record_time_out(arena, journal);
        return false;
    }
    pthread_mutex_unlock(&journal->lock);
    return true;
}

static bool keep_watch(bw_arena *arena, watch *w) {
    for (;;) {
        struct pollfd sources[] = {{.fd = w->done, .events = POLLIN},
                                   {.fd = w->journal->stop ? -1 : w->signals, .events = POLLIN}};
        if (poll(sources, BW_COUNT(sources), TICK_MILLISECONDS) < 0 && errno == EINTR)
            continue;
        if (sources[0].revents)
            return true;
        if (sources[1].revents)
            w->journal->stop = true;
        if (!look_in(arena, w))
            return false;
    }
}

bool bw_supervise(bw_arena *arena, bw_journal *journal) {
    sigset_t set = stopping_signals();
    pthread_t thread;
    watch *w = bw_alloc(arena, 1, sizeof *w); /* the runner may outlive this call */
    *w = (watch){.journal = journal,
                 .done = eventfd(0, EFD_CLOEXEC),
                 .signals = signalfd(-1, &set, SFD_CLOEXEC),
                 .progress = isatty(STDERR_FILENO) && !bw_is(getenv("TERM"), "dumb")};
    int code = w->done < 0 || w->signals < 0 ? errno : pthread_sigmask(SIG_BLOCK, &set, NULL);
    if (code == 0)
        code = pthread_create(&thread, NULL, run, w);
    if (code != 0) {
        BW_PUSH(arena, journal->run.notes,
                bw_format(arena, "The measuring thread could not be started: %s.", strerror(code)));
        return true;
    }
    bool finished = keep_watch(arena, w) && pthread_join(thread, NULL) == 0;
    if (w->progress)
        show_progress(NULL);
    if (finished) {
        close(w->done);
        close(w->signals);
    }
    return finished;
}
