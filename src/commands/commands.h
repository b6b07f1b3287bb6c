/* The jobs that bwtest does. Each prints its answer and returns the exit status. */
#ifndef BW_COMMANDS_H
#define BW_COMMANDS_H

#include "compat/compat.h"

/* The default. */
bw_exit bw_measure_command(bw_arena *arena, const bw_request *options, const bw_compat *compat);
bw_exit bw_report_command(bw_arena *arena, const bw_request *options);
/* Returns the program's exit status, or ends by the signal that ended it. */
int bw_profile_command(bw_arena *arena, const bw_request *given);
bw_exit bw_list_command(bw_arena *arena, const bw_request *options);
/* --link-of and --judge, which need no backend. */
bw_exit bw_link_command(bw_arena *arena, const bw_request *options);

#endif
