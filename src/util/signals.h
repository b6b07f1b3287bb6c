/* The signals that ask a run to stop: SIGINT, SIGTERM and, unless it is ignored, SIGHUP. */
#ifndef BW_SIGNALS_H
#define BW_SIGNALS_H

#include <stdbool.h>

/* From now on they wait to be noticed, in child processes too. False if that was refused. */
bool bw_hold_signals(void);
/* Whether one has come while they were held. */
bool bw_signal_pending(void);
/* Forgets those that have come, and lets later ones end the process. */
void bw_release_signals(void);

#endif
