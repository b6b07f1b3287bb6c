/* A signal does not say whether it was sent to one process or to its group, which the program is in
 * too. So a monitor sits in that group: what it has got as well is not passed on. */
#include "program/process/forward_signals.h"

#include "util/arena.h"
#include "util/resources.h"
#include "util/system.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A scheduler signals a job's processes one after the other. */
#define GROUP_NANOSECONDS 20000000
#define STOPPED_POLL_MILLISECONDS 100

/* It asks whether a signal has come. With `stopped`, it says that bwtest stops along with that. */
typedef struct {
    int number;
    pid_t stopped;
} question;

static bool is_stopped(pid_t pid) {
    char directory[32], text[512];
    const char *end = snprintf(directory, sizeof directory, "/proc/%d", (int)pid) > 0 &&
                              bw_read_text(directory, "stat", text, sizeof text)
                          ? strrchr(text, ')')
                          : NULL;
    return !end || strncasecmp(end, ") t", 3) == 0;
}

/* If the program alone is continued or killed, the monitor wakes bwtest. */
static _Noreturn void monitor_group(int socket) {
    question asked = {0};
    (void)prctl(PR_SET_NAME, "signal-witness"); /* so that killall bwtest passes it over */
    bw_arena arena = {0};
    bw_descriptors files = bw_open_descriptors(&arena);
    BW_EACH (file, files)
        if (*file != socket)
            close(*file);
    bw_arena_free(&arena);
    for (;;) {
        if (poll(&(struct pollfd){socket, POLLIN, 0}, 1,
                 asked.stopped ? STOPPED_POLL_MILLISECONDS : -1) <= 0) {
            if (asked.stopped && !is_stopped(asked.stopped))
                (void)kill(getppid(), SIGCONT); /* it tries again */
            continue;
        }
        if (read(socket, &asked, sizeof asked) != sizeof asked)
            _exit(0);
        sigset_t one;
        sigemptyset(&one);
        bool came = asked.number && sigaddset(&one, asked.number) == 0 &&
                    sigtimedwait(&one, NULL, &(struct timespec){.tv_nsec = GROUP_NANOSECONDS}) > 0;
        if (write(socket, &came, sizeof came) < 0)
            _exit(0);
    }
}

/* Without a monitor, every signal is passed on. */
static bool ask(const bw_signal_forwarder *forwarder, question asked) {
    bool came = false;
    return forwarder->socket >= 0 &&
           send(forwarder->socket, &asked, sizeof asked, MSG_NOSIGNAL) > 0 &&
           poll(&(struct pollfd){forwarder->socket, POLLIN, 0}, 1, 1000) > 0 &&
           read(forwarder->socket, &came, sizeof came) > 0 && came;
}

bool bw_open_forwarder(bw_signal_forwarder *forwarder) {
    static const int own[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    int ends[2];
    sigfillset(&forwarder->awaited);
    for (size_t i = 0; i < BW_COUNT(own); i++)
        sigdelset(&forwarder->awaited, own[i]);
    if (sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL},
                  &forwarder->given_on_child) != 0 ||
        sigprocmask(SIG_BLOCK, &forwarder->awaited, &forwarder->given_mask) != 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    forwarder->monitor = fork();
    if (forwarder->monitor == 0)
        monitor_group(ends[1]);
    close(ends[1]);
    forwarder->terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    forwarder->socket = forwarder->monitor > 0 ? ends[0] : -1;
    if (forwarder->monitor < 0)
        close(ends[0]);
    return true;
}

bool bw_inherit_signals(const bw_signal_forwarder *forwarder) {
    return prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
           sigaction(SIGCHLD, &forwarder->given_on_child, NULL) == 0 &&
           sigprocmask(SIG_SETMASK, &forwarder->given_mask, NULL) == 0;
}

/* A shell tells why a job has stopped, so it is the same signal. If a step fails, bwtest runs on.
 */
static void stop_like(const bw_signal_forwarder *forwarder, pid_t program, int number) {
    sigset_t one, pending;
    sigemptyset(&one);
    sigaddset(&one, number);
    if (sigtimedwait(&one, NULL, &(struct timespec){0}) > 0)
        (void)ask(forwarder, (question){.number = number});
    if (sigpending(&pending) != 0 || (sigismember(&pending, SIGCONT) && !is_stopped(program)))
        return;
    (void)ask(forwarder, (question){.stopped = program});
    if (raise(number) == 0 && sigprocmask(SIG_UNBLOCK, &one, NULL) == 0)
        (void)sigprocmask(SIG_BLOCK, &one, NULL);
    (void)ask(forwarder, (question){0});
}

/* A shell makes its command the leader of a group, and `timeout` and others ask for that again.
 * Alone, that changes nothing. Here it takes the program out of the job, which must then follow. */
static bool has_left_job(pid_t program) {
    return getpgrp() == getpid() && getpgid(program) == program;
}

static bool pass_terminal(const bw_signal_forwarder *forwarder, pid_t from, pid_t to) {
    return forwarder->terminal >= 0 && tcgetpgrp(forwarder->terminal) == from &&
           tcsetpgrp(forwarder->terminal, to) == 0;
}

/* Those that have already touched the terminal were stopped for it. */
static bool follow_program(const bw_signal_forwarder *forwarder, pid_t program) {
    return forwarder->terminal >= 0 && has_left_job(program) &&
           pass_terminal(forwarder, getpgrp(), program) && kill(-program, SIGCONT) == 0;
}

static void forward(const bw_signal_forwarder *forwarder, pid_t program, const siginfo_t *info) {
    bool from_inside =
        info->si_code <= 0 && (info->si_pid == forwarder->monitor || info->si_pid == getpid());
    if (info->si_signo == SIGCHLD || from_inside)
        return;
    bool to_group = ask(forwarder, (question){.number = info->si_signo});
    bool has_it = to_group && getpgid(program) == getpgrp();
    pid_t target = to_group && has_left_job(program) ? -program : program;
    if (!has_it && (info->si_code > 0 || info->si_pid != program))
        (void)kill(target, info->si_signo); /* it may have ended just now */
}

bool bw_forward_signals(bw_signal_forwarder *forwarder, pid_t program, double seconds,
                        int *status) {
    siginfo_t info;
    bool came = sigtimedwait(&forwarder->awaited, &info,
                             &(struct timespec){.tv_nsec = (long)(seconds * 1e9)}) > 0;
    (void)follow_program(forwarder, program); /* it has mostly not left */
    if (came)
        forward(forwarder, program, &info);
    pid_t changed = waitpid(program, status, WNOHANG | WUNTRACED);
    if (changed > 0 && WIFSTOPPED(*status)) {
        if (!follow_program(forwarder, program))
            stop_like(forwarder, program, WSTOPSIG(*status));
        return false;
    }
    return changed != 0;
}

void bw_close_forwarder(bw_signal_forwarder *forwarder, pid_t program) {
    (void)pass_terminal(forwarder, program, getpgrp()); /* it has mostly stayed here */
    if (forwarder->terminal >= 0)
        close(forwarder->terminal);
    if (forwarder->monitor > 0 && close(forwarder->socket) == 0 &&
        kill(forwarder->monitor, SIGKILL) == 0)
        (void)waitpid(forwarder->monitor, NULL, 0); /* init would reap it too */
    while (sigtimedwait(&forwarder->awaited, NULL, &(struct timespec){0}) > 0)
        continue; /* those were meant for the program */
    (void)sigprocmask(SIG_SETMASK, &forwarder->given_mask, NULL); /* that cannot fail */
}

int bw_shell_status(int status) {
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

/* A shell stops its script only if the command itself died of Ctrl-C. If any step fails, the caller
 * exits with the shell's number instead. */
void bw_end_like(int status) {
    if (WIFSIGNALED(status) && prctl(PR_SET_DUMPABLE, 0) == 0 &&
        (WTERMSIG(status) == SIGKILL || signal(WTERMSIG(status), SIG_DFL) != SIG_ERR))
        (void)raise(WTERMSIG(status));
}
