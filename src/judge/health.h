/* What a run says about its links. Pure functions. */
#ifndef BW_HEALTH_H
#define BW_HEALTH_H

#include "model/record.h"

typedef enum {
    BW_LINKS_UNPROVEN,
    BW_LINKS_FALSE,
    BW_LINKS_TROUBLED,
    BW_LINKS_ABSENT,
    BW_LINK_HEALTHY,
    BW_LINKS_HEALTHY
} bw_link_health;

bw_link_health bw_judge_links(const bw_run *run);

#endif
