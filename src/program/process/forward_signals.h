/* bwtest stands between the program and whoever started it. This passes signals on, and stops when
 * the program stops, so that neither side can tell. */
#ifndef BW_FORWARD_SIGNALS_H
#define BW_FORWARD_SIGNALS_H

#include <signal.h>
#include <stdbool.h>

typedef struct {
    sigset_t given_mask; /* these two are as this process got them */
    struct sigaction given_on_child;
    sigset_t awaited;
    pid_t monitor;
    int socket;   /* to the monitor, or -1 */
    int terminal; /* or -1 */
} bw_signal_forwarder;

/* Holds signals back from now on. False, with errno set, if that was refused. */
bool bw_open_forwarder(bw_signal_forwarder *forwarder);
/* For the new process: it gets its signals as this one did, and dies with it. */
bool bw_inherit_signals(const bw_signal_forwarder *forwarder);
/* Waits so long at most. True, with waitpid's status, once the program has ended. */
bool bw_forward_signals(bw_signal_forwarder *forwarder, pid_t program, double seconds, int *status);
void bw_close_forwarder(bw_signal_forwarder *forwarder, pid_t program);

/* As a shell gives it. */
int bw_shell_status(int status);
/* Ends this process by the signal that ended the program, if one did. */
void bw_end_like(int status);

#endif
