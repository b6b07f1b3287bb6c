/* The ways to move bytes that several tests use. */
#ifndef BW_METHODS_H
#define BW_METHODS_H

#include "sampling/flow.h"

extern const bw_method bw_copy_method, bw_kernel_method, bw_map_method, bw_staged_method,
    bw_prefetch_method, bw_fault_method, bw_svm_method, bw_untouched_method, bw_chase_method,
    bw_through_host_method, bw_round_trip_method, bw_bar_write_method, bw_bar_read_method;

/* Steps that several methods share. */
bw_status bw_no_wait(bw_flow *flow, bw_error *error);
bw_status bw_move_by_copy(bw_flow *flow, const bw_command *command, bw_error *error);
bw_status bw_move_by_kernel(bw_flow *flow, const bw_command *command, bw_error *error);

#endif
