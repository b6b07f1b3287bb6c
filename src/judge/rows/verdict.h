/* From the evidence of a row to its result, verdict and findings. Pure functions. */
#ifndef BW_VERDICT_H
#define BW_VERDICT_H

#include "judge/rows/link_facts.h"

typedef struct {
    bw_reals host_seconds;   /* one for each sample */
    bw_reals device_seconds; /* as many, or none where the host's clock is the right one */
    double launch_seconds;   /* what the smallest command takes, with its wait */
    double stamped_share;    /* of the host's span that the device's must cover */
    uint64_t bytes;          /* credited to each sample */
    uint64_t transfers;      /* in each sample */

    int64_t first_bad_offset; /* -1: every byte arrived */
    bool not_on_link;
    double off_card_gb_per_s; /* how fast the GPU fills its buffer, if no faster than the link;
                                 else 0 */
    double link_bytes_ratio;

    double limit_gb_per_s; /* NaN where none is known or applies */
    const char *limit_name;
    const bw_link *link;          /* the GPU's, if the bytes cross it; else NULL */
    const bw_link *detected_link; /* the same, unless --link has replaced it */
    const bw_platform *platform;  /* or NULL */
    bool is_part;                 /* of a row whose flows ran at once */
    bool one_copy_engine;
    uint64_t link_errors;
    bw_installation site;
    int other_processes, graphics_processes;
    int card_numa_node, page_numa_node;
} bw_evidence;

/* Evidence with no samples, no limit and nothing amiss. */
bw_evidence bw_no_evidence(void);

/* NULL, or what is wrong with the device's timestamps. */
const char *bw_clock_fault(const bw_evidence *evidence);
/* Fills in the row's results, verdict and findings. Its parts must be judged first. */
void bw_judge(bw_arena *arena, bw_result *row, const bw_evidence *evidence);
/* Leaves the row without a number. `verdict` is BW_SKIPPED or BW_ERROR. */
void bw_withhold(bw_arena *arena, bw_result *row, bw_verdict verdict, const char *reason);
/* Makes it an error row, with the cause as its reason and its finding. */
void bw_fail_row(bw_arena *arena, bw_result *row, bw_finding cause);
/* Judges a result whose data cannot be checked: invalid, plausible or unchecked. For a link that
 * may be idling, `awake_gb_per_s` is what it could carry under load; otherwise NaN. */
bw_verdict bw_judge_bandwidth(double gb_per_s, const bw_link *link, double awake_gb_per_s);

__attribute__((format(printf, 4, 5))) void
bw_add_finding(bw_arena *arena, bw_result *row, bw_finding_id id, const char *format, ...);
/* Adds the findings that say why a result may be low. They leave the verdict alone. */
void bw_diagnose(bw_arena *arena, bw_result *row, const bw_evidence *evidence);
/* Whether a transfer's fixed cost is small beside it. Each direction of a soak counts as one. */
bool bw_is_large(const bw_result *row);
/* Whether it is a large transfer that a healthy link carries faster. */
bool bw_is_low(const bw_result *row);
/* Whether it is a large one-way pinned copy that did not pass half of its limit. */
bool bw_is_under_half(const bw_result *row);
/* Whether its result would count against its GPU, and so deserves another try. */
bool bw_worth_retrying(const bw_result *row, double min_gb_per_s, double min_percent);
/* Whether the host's memory was shown to explain a copy's low bandwidth. */
bool bw_is_host_bound(const bw_result *row);
/* Adds that as a finding, if so. */
void bw_mark_host_bound(bw_arena *arena, bw_result *row);
/* Puts root causes first, and drops the findings that they explain. */
void bw_order_findings(bw_result *row);
/* Adds what follows from the run's earlier rows: speed-ups, break-even points and their findings.
 */
void bw_relate(bw_arena *arena, const bw_run *run, bw_result *row);

/* Records what a kernel reached where the pinned copy of this row was low. */
void bw_note_kernel(bw_arena *arena, bw_result *row, double gb_per_s);

#endif
