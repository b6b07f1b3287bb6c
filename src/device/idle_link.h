/* A look at a link that opens no GPU. */
#ifndef BW_IDLE_LINK_H
#define BW_IDLE_LINK_H

#include "judge/rows/link_facts.h"
#include "model/request.h"

typedef struct {
    bw_link detected;
    bw_installation installation;
    bool known;            /* to sysfs or to a driver */
    double awake_gb_per_s; /* what it could carry under load, if it may be idling; else NaN */
} bw_idle_link;

bw_idle_link bw_read_idle_link(bw_arena *arena, const bw_request *options,
                               const bw_address *address);

#endif
