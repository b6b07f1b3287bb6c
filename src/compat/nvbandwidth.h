/* nvbandwidth's tests, each as the native rows that answer it. */
#ifndef BW_NVBANDWIDTH_H
#define BW_NVBANDWIDTH_H

#include "compat/compat.h"

typedef enum {
    BW_NV_BY_CARD,  /* a cell for each GPU, from its own row */
    BW_NV_BY_SHARE, /* a cell for each GPU, from its part in one row of all GPUs */
    BW_NV_BY_PAIR,
} bw_nv_layout;

typedef struct {
    const char *key, *title, *description;
    bw_nv_layout layout;
    bw_test test; /* none for a test that is always waived */
    const char *variant;
    bw_method_id method;
    bw_direction direction;
    bw_direction part; /* of a bidirectional row between host and GPU: the one that is shown */
} bw_nv_case;

/* nvbandwidth has since moved device_local_copy, which has both its indices here. The test that
 * took its place comes last. */
enum { BW_NV_OLD_LOCAL_COPY = 34, BW_NV_LOCAL_COPY = 38, BW_NV_CASES = 46 };

typedef struct {
    BW_LIST(bw_nv_case) cases; /* in the order given */
    enum { BW_NV_TEXT, BW_NV_JSON, BW_NV_PERF } format;
    bool verbose, mean, perf_sums;
} bw_nv_request;

extern const bw_tool bw_nvbandwidth;

bw_nv_case bw_nv_case_at(bw_arena *arena, int index);
bool bw_nv_answers(const bw_nv_case *test, const bw_result *row);

typedef BW_LIST(const bw_device_record *) bw_nv_cards;

typedef struct {
    const char *title, *key;
    size_t rows, columns;
    double *cells; /* NaN where there is no usable result */
    double sum, least, most, average;
    bool latency; /* in ns, and not in GB/s */
} bw_nv_matrix;

typedef struct {
    enum { BW_NV_PASSED, BW_NV_WAIVED, BW_NV_FAILED } status;
    BW_LIST(bw_nv_matrix) matrices;
} bw_nv_outcome;

/* In the backend's own order, which is not always that of the addresses. */
bw_nv_cards bw_nv_order_cards(bw_arena *arena, const bw_run *run);
int bw_nv_ordinal(const bw_device_record *card);
/* The rows that answer a test, as its matrices. */
bw_nv_outcome bw_nv_lay_out(bw_arena *arena, const bw_run *run, const bw_nv_case *test, bool mean);

bool bw_write_nvbandwidth(FILE *out, const bw_compat *compat, const bw_request *options,
                          const bw_run *run, bool passed);
void bw_list_nvbandwidth(FILE *out);

#endif
