/* The native rows of a run, laid out as nvbandwidth's matrices. */
#ifndef BW_MATRICES_H
#define BW_MATRICES_H

#include "model/nvbandwidth.h"

typedef BW_LIST(const bw_device_record *) bw_nv_cards;

typedef struct {
    const char *title, *key;
    size_t rows, columns;
    double *cells; /* NaN where there is no usable figure */
    double sum, least, most, average;
} bw_nv_matrix;

typedef struct {
    enum { BW_NV_PASSED, BW_NV_WAIVED, BW_NV_FAILED } status;
    BW_LIST(bw_nv_matrix) matrices;
} bw_nv_outcome;

/* In the backend's own order, which is not always that of the addresses. */
bw_nv_cards bw_nv_order_cards(bw_arena *arena, const bw_run *run);
int bw_nv_ordinal(const bw_device_record *card);
bw_nv_outcome bw_nv_lay_out(bw_arena *arena, const bw_run *run, const bw_nv_case *test, bool mean);

#endif
