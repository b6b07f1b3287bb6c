/* A program's idle time, as its record lists it. */
#ifndef BW_IDLE_LIST_H
#define BW_IDLE_LIST_H

#include "program/process/call_sites.h"
#include "program/timeline/idle.h"

/* Fills in the idle time of the process that has the most that recurs, and returns its index. */
size_t bw_list_idle_time(bw_arena *arena, bw_idle *idle, bw_site_finder *sites,
                         bw_program *program);
/* "train.py:94, in Trainer.training_step", or NULL. */
const char *bw_stack_text(bw_arena *arena, bw_site_finder *sites, uint32_t stack);

#endif
