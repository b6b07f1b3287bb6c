/* Where and when a run is made. */
#ifndef BW_ORIGIN_H
#define BW_ORIGIN_H

#include "model/request.h"

/* An empty run with the host, the launcher's rank, the time, the command line and the system. */
bw_run bw_new_run(bw_arena *arena, const bw_request *options);

#endif
