#include "util/signals.h"

#include <signal.h>
#include <time.h>

static sigset_t stopping_signals(void) {
    sigset_t set;
    struct sigaction hangup;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* as under nohup */
        sigaddset(&set, SIGHUP);
    return set;
}

bool bw_hold_signals(void) {
    sigset_t set = stopping_signals();
    return pthread_sigmask(SIG_BLOCK, &set, NULL) == 0;
}

bool bw_signal_pending(void) {
    sigset_t set = stopping_signals(), pending, both;
    return sigpending(&pending) == 0 && sigandset(&both, &set, &pending) == 0 &&
           !sigisemptyset(&both);
}

void bw_release_signals(void) {
    sigset_t set = stopping_signals();
    while (sigtimedwait(&set, NULL, &(struct timespec){0}) > 0)
        continue;
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}
