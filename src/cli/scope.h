/* Which job and which tests each option bears on, so that none is silently ignored. */
#ifndef BW_SCOPE_H
#define BW_SCOPE_H

#include "model/request.h"

/* Warns of each given option that can have no effect. Returns NULL, or one line on an option whose
 * neglect would give a wrong answer. */
const char *bw_check_scope(bw_arena *arena, bw_request *options);

#endif
