/* The jobs that bwtest does. Each prints its answer and returns the exit status. */
#ifndef BW_COMMANDS_H
#define BW_COMMANDS_H

#include "model/exit_status.h"
#include "model/request.h"

typedef bw_exit bw_program_command(bw_arena *arena, const bw_request *options);

/* The default; --report; --list; and --link-of with --judge, which need no backend. */
bw_program_command bw_measure_command, bw_report_command, bw_list_command, bw_link_command;

#endif
