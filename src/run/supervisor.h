/* Keeps the worker processes: starts them, hears them, times them out and ends them. It loads no
 * vendor library, so nothing that a driver does can take it down or hold it up. */
#ifndef BW_SUPERVISOR_H
#define BW_SUPERVISOR_H

#include "run/timeouts.h"

#include <sys/types.h>

typedef struct {
    bw_module *module;
    bool busy;    /* with an order */
    bool holding; /* it may have devices open */
    bool aside;   /* it is busy, and nobody waits for it until this is cleared */
    bool gone;    /* it takes no more orders */

    pid_t pid;           /* 0 once it has been reaped */
    int socket, chatter; /* the second carries what its drivers print; -1 once closed */
    bw_inbox inbox;
    int refusal; /* the errno that kept it from being started */
    bool started;
    atomic_uint *progress; /* shared with it */
    unsigned seen_progress;
    bw_timeouts timeouts;
} bw_worker;

typedef struct {
    bw_arena *arena;
    const bw_request *options;
    bw_texts *notes;
    atomic_bool *stop;  /* shared with the workers; set by a signal */
    bool past_deadline; /* that is why it was set */
    double seconds;     /* since it was opened, not counting any time that it was suspended */
    BW_LIST(bw_worker *) workers;

    int timer;
    double stopped_at;
} bw_supervisor;

typedef struct {
    bw_worker *worker;  /* NULL when none is busy, or when a signal has ended the wait */
    bw_finding loss;    /* if it has an id, the worker is gone: it crashed, hung or was cut short */
    bw_message message; /* with neither this nor a loss, the worker has been set aside */
} bw_news;

/* Holds the stopping signals from now on. False, with a note, if the system refuses something. */
bool bw_open_supervisor(bw_supervisor *supervisor);
/* Ends every worker. It waits for none that cannot be killed. */
void bw_close_supervisor(bw_supervisor *supervisor);

/* An idle worker of the module, started if need be. A failure to start shows at its first order. */
bw_worker *bw_idle_worker(bw_supervisor *supervisor, bw_module *module);
void bw_give_order(bw_supervisor *supervisor, bw_worker *worker, const bw_message *order);
/* Waits for the next answer or loss. The message's contents go into `arena`. */
bw_news bw_await_news(bw_supervisor *supervisor, bw_arena *arena);
/* Has an idle worker close its devices, and waits for that. No other may be busy, unless it is
 * aside. */
void bw_let_go(bw_supervisor *supervisor, bw_worker *worker);
/* Tells an idle worker that holds nothing to end, without waiting. */
void bw_dismiss(bw_worker *worker);
/* Ends one whose runtime cannot be trusted to. */
void bw_kill_worker(bw_supervisor *supervisor, bw_worker *worker);

#endif
