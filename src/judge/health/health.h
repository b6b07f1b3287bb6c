/* A verdict is about a result; health is about a GPU. It is a pure function of the record. */
#ifndef BW_HEALTH_H
#define BW_HEALTH_H

#include "model/record.h"

/* Gives every device its GPU's health, and the run its paths and its own health. */
void bw_judge_health(bw_arena *arena, bw_run *run);

#endif
