/* The one table of findings. */
#ifndef BW_FINDINGS_H
#define BW_FINDINGS_H

#include "model/vocabulary.h"

typedef enum {
    BW_INVALIDATES = 1,  /* the row's result is false */
    BW_CATCHES = 2,      /* it shows that a measurement was made wrongly */
    BW_OF_LINK = 4,      /* the link gives less than it should */
    BW_OF_CARD = 8,      /* it holds for the GPU, through whichever backend */
    BW_MANY_CAUSES = 16, /* each different message is worth telling */
    BW_FAILURE = 32,     /* it is why an error row has no result, and repeats its reason */
} bw_finding_trait;

/* clang-format off */
/* Root causes stand before their symptoms. The last column holds the findings that one explains. */
#define BW_FINDINGS(X) \
    X(BW_XID, "xid", BW_OF_CARD, 0) \
    X(BW_ECC_ERROR, "ecc-error", BW_OF_CARD, 0) \
    X(BW_CRASHED, "crashed", BW_FAILURE | BW_OF_CARD, 0) \
    X(BW_HUNG, "hung", BW_FAILURE | BW_OF_CARD, 0) \
    X(BW_DEVICE_ERROR, "device-error", BW_FAILURE | BW_OF_CARD, 0) \
    X(BW_CUT_SHORT, "cut-short", BW_OF_CARD, 0) \
    X(BW_EXCEEDS_LINK, "exceeds-link", BW_INVALIDATES | BW_CATCHES, 0) \
    X(BW_NOT_ON_LINK, "not-on-link", BW_INVALIDATES | BW_CATCHES, 0) \
    X(BW_DATA_MISMATCH, "data-mismatch", BW_INVALIDATES | BW_CATCHES, 0) \
    X(BW_DEVICE_BUSY, "device-busy", BW_OF_CARD, BW_LOW_RATE | BW_BIT(BW_NOISY) | \
      BW_BIT(BW_CLOCK_MISMATCH) | BW_BIT(BW_NO_OVERLAP) | BW_BIT(BW_UNSTEADY) | \
      BW_BIT(BW_HOST_BOUND)) \
    X(BW_LINK_ERRORS, "link-errors", BW_OF_LINK | BW_OF_CARD, 0) \
    X(BW_LINK_RETRAINED, "link-retrained", BW_OF_LINK | BW_OF_CARD, BW_BIT(BW_UNSTEADY)) \
    X(BW_LINK_BELOW_CAPABILITY, "link-below-capability", BW_OF_LINK | BW_OF_CARD, 0) \
    X(BW_NVLINK_DOWN, "nvlink-down", BW_OF_CARD, 0) \
    X(BW_CONFIDENTIAL, "confidential", BW_OF_CARD, BW_LOW_RATE) \
    X(BW_REMOTE_NUMA, "remote-numa", BW_OF_CARD, BW_LOW_RATE) \
    X(BW_HOST_BOUND, "host-bound", BW_OF_CARD, BW_LOW_RATE) \
    X(BW_UNSTEADY, "unsteady", BW_OF_LINK | BW_OF_CARD, BW_BIT(BW_NOISY)) \
    X(BW_ODD_PAIR, "odd-pair", BW_MANY_CAUSES, BW_BIT(BW_SLOW)) \
    X(BW_SLOW, "slow", BW_OF_LINK | BW_OF_CARD, 0) \
    X(BW_LOPSIDED, "lopsided", BW_OF_CARD | BW_MANY_CAUSES, 0) \
    X(BW_CLOCK_MISMATCH, "clock-mismatch", BW_CATCHES, 0) \
    X(BW_UNCOUNTED, "uncounted", BW_OF_CARD, 0) \
    X(BW_NOISY, "noisy", 0, 0) \
    X(BW_NO_OVERLAP, "no-overlap", BW_MANY_CAUSES, 0) \
    X(BW_UNCACHED, "uncached", 0, 0) \
    X(BW_SMALL_BAR, "small-bar", BW_OF_CARD, 0)
#define BW_LOW_RATE (BW_BIT(BW_SLOW) | BW_BIT(BW_LOPSIDED))
/* clang-format on */

#define BW_FINDING_ENUMERATOR(id, name, traits, explained) id,
typedef enum {
    BW_NO_FINDING,
    BW_FOREIGN_FINDING,
    BW_FINDINGS(BW_FINDING_ENUMERATOR) BW_FINDING_END
} bw_finding_id;

typedef struct {
    bw_finding_id id;
    const char *message;
    struct {
        const char *id;
    } foreign;
} bw_finding;

extern const bw_vocabulary bw_finding_words;

const char *bw_finding_name(const bw_finding *finding);
bool bw_finding_is(bw_finding_id id, bw_finding_trait trait);

/* Whether one of the findings in `causes` explains this one, which then need not be told. */
bool bw_finding_explained(bw_finding_id id, bw_word_set causes);

#endif
