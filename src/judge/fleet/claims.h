/* What the later runs of a host have shown, as a set of typed claims. */
#ifndef BW_CLAIMS_H
#define BW_CLAIMS_H

#include "model/record.h"
#include "util/index.h"

/* A claim's subject is a GPU's key, an address, a test's key or the two addresses of a pair. */
typedef enum {
    BW_TEST_RAN,    /* `number` is its size */
    BW_TEST_PASSED, /* at a size, or for a length */
    BW_TEST_FAILED, /* likewise; `number` is its verdict */
    BW_P2P_WORKS,
    BW_P2P_FAILS,
    BW_P2P_NOT_OFFERED,
    BW_GPU_SEEN,
    BW_GPU_LEFT,      /* its host, before it was seen again */
    BW_GPU_PASSED,    /* a complete check, with a soak test of this length */
    BW_GPU_FAULTY,    /* likewise; `number` is the set of causes */
    BW_GPU_BANDWIDTH, /* of its slowest pinned copy, in GB/s */
    BW_GPU_PERCENT,   /* the same, as a share of the link */
    BW_GPU_PEERS,     /* 1 if a full P2P test ran */
    BW_GPU_GENERATION,
    BW_GPU_WIDTH,
    BW_ADDRESS_TAKEN,            /* by some GPU */
    BW_ADDRESS_TAKEN_BY_MODEL,   /* `detail` is its PCI id */
    BW_ADDRESS_TAKEN_IN_BACKEND, /* `detail` is the backend */
    BW_ADDRESS_HIDDEN,
    BW_ADDRESS_UNSEEN,
    BW_CHECK_FAILED,  /* `number` is the kind of check */
    BW_HOST_HAS_GPUS, /* so many */
    BW_HOST_COUNTED,  /* it passed its own --expect-cards */
} bw_claim_kind;

typedef struct {
    bw_claim_kind kind;
    const char *subject, *detail; /* either may be NULL */
    int64_t number;
} bw_claim;

typedef struct {
    double extent; /* the size, length or value up to which the claim holds */
    const bw_run *run;
} bw_witness;

typedef BW_LIST(bw_witness) bw_witnesses;

/* It starts zeroed. */
typedef struct {
    bw_arena arena, scratch; /* the second may be freed between calls */
    bw_index keys;
    BW_LIST(bw_witnesses) witnesses;
} bw_claims;

/* Runs must be added from the newest to the oldest. An unknown extent adds nothing. */
void bw_add_claim(bw_claims *claims, bw_claim claim, double extent, const bw_run *run);
/* The oldest run that shows the claim to this extent or more; NULL if none does. */
const bw_run *bw_find_claim(bw_claims *claims, bw_claim claim, double extent);
void bw_free_claims(bw_claims *claims);

#endif
