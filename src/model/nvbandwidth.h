/* nvbandwidth's tests, each as the native rows that answer it. */
#ifndef BW_NVBANDWIDTH_H
#define BW_NVBANDWIDTH_H

#include "model/record.h"

typedef enum {
    BW_NV_BY_CARD,  /* a cell for each card, from its own row */
    BW_NV_BY_SHARE, /* a cell for each card, from its part in one row of all cards */
    BW_NV_BY_PAIR,
} bw_nv_layout;

typedef struct {
    const char *key, *title, *description;
    bw_nv_layout layout;
    bw_test test;
    const char *variant;
    bw_method_id method;
    bw_direction direction;
    bw_direction part; /* of a row both ways between host and card: the one that is shown */
} bw_nv_case;

enum { BW_NV_CASES = 35 };

typedef struct {
    BW_LIST(bw_nv_case) cases; /* in the order given */
    bool json, verbose, mean, list;
} bw_nv_request;

bw_nv_case bw_nv_case_at(bw_arena *arena, int index);
bool bw_nv_answers(const bw_nv_case *test, const bw_result *row);

#endif
