/* Fills in what a file from an earlier release only implies. */
#ifndef BW_MIGRATE_H
#define BW_MIGRATE_H

#include "model/record.h"

void bw_migrate(bw_arena *arena, bw_run *run);

#endif
