#include "run/supervisor.h"

#include "run/worker.h"
#include "run/worker_failure.h"
#include "util/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

/* Time is counted in ticks, so that a suspended process times nothing out. */
#define TICK_SECONDS 0.05
/* For a worker to give up its job after a signal, and for the kernel to clear away a killed one. */
#define GRACE_SECONDS 2.0
#define DEADLINE_GRACE_SECONDS 0.1

static void *share_memory(size_t bytes) {
    void *shared = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return shared == MAP_FAILED ? NULL : shared;
}

static void nap(void) {
    (void)nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL); /* early is fine */
}

bool bw_open_supervisor(bw_supervisor *s) {
    struct timespec tick = {.tv_nsec = (long)(TICK_SECONDS * 1e9)};
    s->stop = share_memory(sizeof *s->stop);
    s->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (s->stop && s->timer >= 0 &&
        timerfd_settime(s->timer, 0, &(struct itimerspec){tick, tick}, NULL) == 0 &&
        signal(SIGCHLD, SIG_DFL) != SIG_ERR && bw_hold_signals() &&
        bw_set_alarm(bw_alarm_seconds(s->options)))
        return true;
    BW_PUSH(s->arena, *s->notes,
            bw_format(s->arena, "No worker could be started: %s.", strerror(errno)));
    return false;
}

static void shut(int *descriptor) {
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

/* The worker keeps none of the caller's pipes, whose readers would wait for it too. */
static _Noreturn void become_worker(bw_supervisor *s, const bw_worker *worker, pid_t parent,
                                    int socket, int chatter) {
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent ||
        dup2(chatter, STDOUT_FILENO) < 0 || dup2(chatter, STDERR_FILENO) < 0 ||
        (nothing >= 0 && dup2(nothing, STDIN_FILENO) < 0))
        _Exit(EXIT_FAILURE);
    shut(&nothing);
    shut(&chatter);
    shut(&s->timer);
    BW_EACH (other, s->workers) {
        shut(&(*other)->socket);
        shut(&(*other)->chatter);
    }
    bw_serve(socket, s->options, *worker->module, s->stop, worker->progress);
    exit(EXIT_SUCCESS);
}

static void spawn(bw_supervisor *s, bw_worker *worker) {
    int sockets[2] = {-1, -1}, chatter[2] = {-1, -1};
    pid_t parent = getpid(), pid = -1;
    worker->progress = share_memory(sizeof *worker->progress);
    bool ready = worker->progress &&
                 socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) == 0 &&
                 pipe2(chatter, O_CLOEXEC) == 0 && fcntl(chatter[0], F_SETFL, O_NONBLOCK) == 0;
    worker->socket = sockets[0];
    worker->chatter = chatter[0];
    (void)fflush(NULL); /* lest the worker print it again; a failure shows at the last flush */
    if (ready && (pid = fork()) == 0)
        become_worker(s, worker, parent, sockets[1], chatter[1]);
    worker->refusal = pid < 0 ? errno : 0;
    worker->pid = BW_MAX(pid, 0);
    shut(&sockets[1]);
    shut(&chatter[1]);
}

bw_worker *bw_idle_worker(bw_supervisor *s, bw_module *module) {
    BW_EACH (worker, s->workers)
        if ((*worker)->module == module && !(*worker)->busy && !(*worker)->gone)
            return *worker;
    bw_worker *worker = bw_alloc(s->arena, 1, sizeof *worker);
    worker->module = module;
    BW_PUSH(s->arena, s->workers, worker);
    spawn(s, worker);
    return worker;
}

void bw_give_order(bw_supervisor *s, bw_worker *worker, const bw_message *order) {
    worker->busy = true;
    worker->holding = order->head.kind == BW_MEASURE;
    worker->timeouts =
        bw_timeouts_for(s->options, order->head.kind, &order->head.job, !worker->started);
    worker->started = true;
    (void)bw_send(worker->socket, order); /* a worker that is gone shows in bw_await_news */
}

/* Says whether there may be more. */
static bool pass_on_chatter(bw_worker *worker) {
    char text[4096];
    ssize_t got = worker->chatter < 0 ? -1 : read(worker->chatter, text, sizeof text);
    if (got == 0)
        shut(&worker->chatter);
    return got > 0 && fwrite(text, 1, (size_t)got, stderr) > 0;
}

/* False if it has not ended in time. *status is that of waitpid. */
static bool reap(bw_worker *worker, double seconds, int *status) {
    for (int waited = 0; worker->pid && waited <= seconds * 1e3; waited++) {
        if (waitpid(worker->pid, status, WNOHANG) != 0)
            worker->pid = 0;
        else if (!pass_on_chatter(worker))
            nap();
    }
    while (!worker->pid && pass_on_chatter(worker))
        continue;
    return !worker->pid;
}

void bw_dismiss(bw_worker *worker) {
    worker->gone = true;
    worker->busy = worker->holding = worker->aside = false;
    shut(&worker->socket);
    bw_arena_free(&worker->inbox.arena);
}

/* One that is not given its full time may merely be slow to go. */
static int kill_and_reap(bw_supervisor *s, bw_worker *worker) {
    int status = 0;
    double seconds = bw_within_deadline(s->options, GRACE_SECONDS);
    if (worker->pid && (kill(worker->pid, SIGKILL) != 0 || !reap(worker, seconds, &status))) {
        if (seconds >= GRACE_SECONDS)
            BW_PUSH(
                s->arena, *s->notes,
                bw_format(
                    s->arena,
                    "The %s worker, process %d, cannot be killed: its driver holds it. The GPU probably needs a reset.",
                    worker->module->name, (int)worker->pid));
        worker->pid = 0;
        status = SIGKILL;
    }
    bw_dismiss(worker);
    shut(&worker->chatter);
    return status;
}

void bw_kill_worker(bw_supervisor *s, bw_worker *worker) {
    (void)kill_and_reap(s, worker);
}

static bw_news ended(bw_supervisor *s, bw_worker *worker) {
    const char *name = worker->module->name;
    int status = kill_and_reap(s, worker);
    if (!worker->refusal)
        return (bw_news){.worker = worker, .loss = bw_blame_ending(s->arena, name, status)};
    return (bw_news){.worker = worker,
                     .loss = {.id = BW_CUT_SHORT,
                              .message = bw_format(s->arena, "no %s worker could be started: %s",
                                                   name, strerror(worker->refusal))}};
}

static bool is_stopped(const bw_worker *worker) {
    siginfo_t news = {0};
    return worker->pid &&
           waitid(P_PID, (id_t)worker->pid, &news, WSTOPPED | WNOHANG | WNOWAIT) == 0 &&
           news.si_pid;
}

static void count_tick(bw_supervisor *s) {
    uint64_t expirations;
    if (!*s->stop && bw_signal_pending()) {
        *s->stop = true;
        s->stopped_at = s->seconds;
        s->past_deadline = s->options->deadline_seconds > 0 && !(bw_seconds_to_alarm() > 0);
    }
    if (read(s->timer, &expirations, sizeof expirations) <= 0)
        return;
    s->seconds += TICK_SECONDS;
    BW_EACH (each, s->workers) {
        bw_worker *worker = *each;
        if (!worker->busy || !worker->progress || is_stopped(worker))
            continue;
        unsigned progress = *worker->progress;
        bw_timeouts *clock = &worker->timeouts;
        clock->busy_seconds += TICK_SECONDS;
        clock->idle_seconds =
            progress == worker->seen_progress ? clock->idle_seconds + TICK_SECONDS : 0;
        worker->seen_progress = progress;
    }
}

static bool is_awaited(const bw_worker *worker) {
    return worker->busy && !worker->aside;
}

/* Waits for a tick at most. Where poll fails, it only pauses, since no read here blocks. */
static void await_input(bw_supervisor *s, struct pollfd *sources) {
    nfds_t count = 0;
    BW_EACH (worker, s->workers) {
        if (is_awaited(*worker))
            sources[count++] = (struct pollfd){.fd = (*worker)->socket, .events = POLLIN};
        if ((*worker)->chatter >= 0)
            sources[count++] = (struct pollfd){.fd = (*worker)->chatter, .events = POLLIN};
    }
    sources[count++] = (struct pollfd){.fd = s->timer, .events = POLLIN};
    if (poll(sources, count, -1) < 0)
        nap();
}

/* The result's worker is NULL if there is no news. */
static bw_news hear(bw_supervisor *s, bw_worker *worker, bw_arena *arena) {
    bw_news news = {.worker = worker};
    bw_timeouts *timeouts = &worker->timeouts;
    bw_receipt receipt =
        worker->refusal ? BW_CLOSED
                        : bw_receive(worker->socket, false, &worker->inbox, arena, &news.message);
    if (receipt == BW_CLOSED)
        return ended(s, worker);
    if (receipt == BW_RECEIVED) {
        worker->busy = news.message.head.kind == BW_INTERIM;
        return news;
    }
    news.loss = bw_overdue(s->arena, timeouts, s->past_deadline);
    if (news.loss.id) {
        bw_kill_worker(s, worker);
        return news;
    }
    if (!(timeouts->aside_seconds > 0 && timeouts->idle_seconds > timeouts->aside_seconds))
        return (bw_news){0};
    timeouts->aside_seconds = 0;
    worker->aside = true;
    return news;
}

static bool any_awaited(const bw_supervisor *s) {
    BW_EACH (worker, s->workers)
        if (is_awaited(*worker))
            return true;
    return false;
}

static bool timed_out(const bw_supervisor *s) {
    return *s->stop &&
           s->seconds > s->stopped_at + (s->past_deadline ? DEADLINE_GRACE_SECONDS : GRACE_SECONDS);
}

bw_news bw_await_news(bw_supervisor *s, bw_arena *arena) {
    bw_arena scratch = {0};
    struct pollfd *sources = bw_alloc(&scratch, 2 * s->workers.count + 1, sizeof *sources);
    bw_news news = {0};
    for (bool last = false; !news.worker && !last && any_awaited(s);) {
        last = timed_out(s);
        if (!last)
            await_input(s, sources);
        count_tick(s);
        BW_EACH (worker, s->workers) {
            (void)pass_on_chatter(*worker);
            if (!news.worker && is_awaited(*worker))
                news = hear(s, *worker, arena);
        }
    }
    bw_arena_free(&scratch);
    BW_EACH (note, news.message.run.notes)
        if (!bw_contains(s->notes, *note))
            BW_PUSH(s->arena, *s->notes, bw_format(s->arena, "%s", *note));
    return news;
}

static void note_closing(bw_supervisor *s, const bw_worker *worker, const char *what) {
    BW_PUSH(
        s->arena, *s->notes,
        bw_format(s->arena, "While the %s drivers were closing: %s.", worker->module->name, what));
}

void bw_let_go(bw_supervisor *s, bw_worker *worker) {
    if (!worker->holding || worker->busy)
        return;
    bw_give_order(s, worker, &(bw_message){.head.kind = BW_LET_GO});
    bw_news news = bw_await_news(s, s->arena);
    if (news.loss.id)
        note_closing(s, worker, news.loss.message);
}

void bw_close_supervisor(bw_supervisor *s) {
    BW_EACH (worker, s->workers)
        if ((*worker)->busy)
            bw_kill_worker(s, *worker);
    BW_EACH (worker, s->workers) {
        bw_let_go(s, *worker);
        if ((*worker)->busy)
            bw_kill_worker(s, *worker);
        bw_dismiss(*worker);
    }
    BW_EACH (worker, s->workers) {
        int status = 0;
        if (!reap(*worker, bw_within_deadline(s->options, GRACE_SECONDS * (*s->stop ? 1 : 5)),
                  &status))
            bw_kill_worker(s, *worker);
        else if (status != 0)
            note_closing(s, *worker,
                         bw_format(s->arena, "the worker %s", bw_ending_text(s->arena, status)));
        shut(&(*worker)->chatter);
        if ((*worker)->progress)
            (void)munmap((*worker)->progress, sizeof *(*worker)->progress);
    }
    shut(&s->timer);
    if (s->stop)
        (void)munmap(s->stop, sizeof *s->stop);
    s->stop = NULL;
}
