/* GPUs that sysfs shows and no backend does. */
#ifndef BW_UNSEEN_H
#define BW_UNSEEN_H

#include "device/cards.h"

/* Adds each to the run, with the reason and what to do. */
void bw_find_unseen(bw_arena *arena, const bw_request *options, const bw_machine *machine,
                    bw_run *run);

#endif
