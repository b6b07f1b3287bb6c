/* Keeps watch over the runner, whose thread a driver may hold for ever: it shows progress, and
 * answers signals and time-outs. */
#ifndef BW_SUPERVISOR_H
#define BW_SUPERVISOR_H

#include "run/runner.h"

/* Fills in the journal, of which the caller sets `options`. SIGINT and SIGTERM stay blocked.
 * Returns false if the runner was left behind: its arena must then be neither used nor freed, and
 * the process must end with _Exit. What the supervisor adds to the run lives in `arena`. */
bool bw_supervise(bw_arena *arena, bw_journal *journal);
/* Lets those signals end the process again. */
void bw_release_signals(void);

#endif
