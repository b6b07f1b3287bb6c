/* What each kind of a backend's buffers is like. */
#ifndef BW_MEMORY_H
#define BW_MEMORY_H

#include "model/vocabulary.h"

typedef enum {
    BW_ON_CARD = 1,       /* it lies in the GPU's memory */
    BW_OWN_PAGES = 2,     /* bwtest allocates it, and the backend only wraps it */
    BW_STAYS_MAPPED = 4,  /* the CPU may use it while commands do */
    BW_MIGRATES = 8,      /* its pages move to the GPU */
    BW_SLOW_TO_READ = 16, /* for the CPU, so a kernel checks it */
} bw_memory_trait;

bool bw_kind_is(bw_feature kind, bw_memory_trait trait);
/* The word that the record has for it. */
bw_memory bw_memory_of(bw_feature kind);

#endif
