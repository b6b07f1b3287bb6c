/* What a run's rows say about one card, gathered for judging its health. */
#ifndef BW_TESTIMONY_H
#define BW_TESTIMONY_H

#include "model/record.h"

typedef struct {
    const bw_result *best;                        /* the fastest large transfer of any kind */
    const bw_result *fastest_copy, *slowest_copy; /* among the large pinned ones */
} bw_direction_testimony;

typedef struct {
    bw_word_set findings;
    const bw_result *corrupt;      /* a row whose wrong bytes are this card's doing */
    const bw_result *failed;       /* one that it crashed, hung or failed on */
    const bw_result *false_figure; /* any other that is invalid */
    bool loaded;                   /* something crossed its link */
    double bytes, link_errors;
    double kept_share; /* of its best rate, at the end of an unsteady soak */
    bw_direction_testimony up, down;
    const bw_result *two_way;   /* the fastest large pinned copy both ways */
    const bw_result *no_pinned; /* a pinned copy that was skipped */
} bw_testimony;

bw_testimony bw_gather_testimony(const bw_run *run, const bw_device_record *card);

#endif
