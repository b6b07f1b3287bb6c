/* A run's record, reduced to typed facts about one GPU. The rules of health read nothing else. */
#ifndef BW_FACTS_H
#define BW_FACTS_H

#include "judge/rows/link_facts.h"

/* Of the large, verified transfers in one direction. A bandwidth is 0 where there was no such
 * transfer.
 */
typedef struct {
    const char *name;     /* "uploads" or "downloads" */
    double best_gb_per_s; /* of any kind, whatever else was running */
    double fastest_copy_gb_per_s, slowest_copy_gb_per_s; /* pinned, one way, on this GPU alone */
    bool fair;              /* one such copy had no compute process beside it */
    double cached_gb_per_s; /* a low copy, again from the CPU's cache */
    bool host_bound;        /* the host's memory was shown to explain its bandwidth */
    bw_test best_copy_test; /* if the best was a pinned copy */
} bw_direction_facts;

/* Something that went wrong. */
typedef struct {
    bw_finding_id cause; /* none if it did not happen */
    const char *row;     /* the name of the row that shows it */
} bw_incident;

/* Why a transfer that health needs was not made. The GPU is not to blame. */
typedef struct {
    const char *reason;  /* NULL if there was none */
    bw_finding_id cause; /* if it has one */
    bool unsupported;    /* by the runtime */
} bw_obstacle;

typedef struct {
    int up;
    int sibling_up;             /* the most of any identical GPU */
    bool expected;              /* the board has NVSwitch, and nothing turns this GPU's links off */
    int built_with, per_bridge; /* 0 where the model does not tell */
    double bytes, replays, recoveries;
    bw_fabric_state fabric;
} bw_nvlink_facts;

typedef struct {
    bw_link_facts link;     /* as it really is */
    double limit_gb_per_s;  /* that its bandwidths are compared with */
    bw_certainty certainty; /* of that, before any transfer has proved it */
    double min_gb_per_s;    /* 0 without --min */

    bw_incident corruption, failure, invalid_result;
    bw_xid xid;         /* the first that points to hardware; else zeroed */
    bw_xid passing_xid; /* likewise, of one that needs no recovery */
    double uncorrected_ecc_errors;
    bw_nvlink_facts nvlinks;
    const char *spared;         /* why --spare-busy left it alone, or NULL */
    const bw_path_health *path; /* the worst that it is to blame for, or NULL */
    bool loaded;                /* its link to the host was awake */
    double link_bytes, link_errors;
    bool retrained, unsteady, busy, graphics, confidential, remote_memory;
    double
        kept_share; /* of its best bandwidth, over the last seconds of an unsteady soak; else 1 */

    bw_direction_facts up, down;
    double neighbour_share; /* if it is slow: what the best other GPU reaches of its own link */
    double bidirectional_gb_per_s; /* the fastest large pinned copy in both directions, if that is
                                      low; else
                                      0 */
    bw_obstacle no_copy;           /* kept a pinned copy from being made */
    bw_obstacle cut_short;         /* ended its jobs early */

    /* The rows of the fastest copies, by direction, for findings to be attached to. */
    const bw_result *copies[BW_BIDIR + 1];
} bw_card_facts;

bw_card_facts bw_find_card_facts(bw_arena *arena, const bw_run *run, const bw_device_record *card);

/* Whether a link that bwtest did not load may be saving power, so that its state shows nothing. */
bool bw_may_idle(const bw_link *link);

#endif
