/* What the user asked for. */
#ifndef BW_REQUEST_H
#define BW_REQUEST_H

#include "model/address.h"
#include "model/record.h"

/* The last is the default: auto, unless the caller has placed the process. */
enum { BW_NUMA_AUTO = -1, BW_NUMA_OFF = -2, BW_NUMA_UNLESS_PLACED = -3 };

#define BW_MAX_SIZES 10000

/* Leaves the rows that it does not keep out of the plan. */
typedef struct {
    bool (*keeps)(const void *context, const bw_result *row); /* NULL keeps all */
    const void *context;
} bw_row_filter;

/* A GPU that a profiled program used. */
typedef struct {
    size_t index; /* in the event buffer of its events */
    const char *backend, *uuid, *name;
    const char *device; /* a guess, until the GPU is selected */
    bw_address address;
    bw_link link; /* if it was looked up without opening the GPU */
    bw_transfer_list transfers;
    bool loads; /* so slowly that the ring's bandwidth is needed */
} bw_used_card;

typedef BW_LIST(bw_used_card) bw_used_cards;

/* What bwtest is to do. Where the options ask for several, the first of these counts. */
typedef enum {
    BW_DO_HELP_ALL,
    BW_DO_HELP,
    BW_DO_VERSION,
    BW_DO_COMPLETE,
    BW_DO_PROFILE,
    BW_DO_JUDGE,
    BW_DO_LINK_OF,
    BW_DO_LIST,
    BW_DO_REPORT,
    BW_DO_SELF_CHECK,
    BW_DO_MEASURE,
} bw_command_id;

/* An empty list, NULL, zero or NaN means "not given". Names are lower case, with "all" expanded. */
typedef struct {
    bw_command_id command;
    bw_word_set asked;  /* BW_BIT of each command that an option names */
    bw_texts arguments; /* as given, with the program's name first */
    bw_texts given;     /* the names of the options among them */
    bw_texts backends, devices;
    bw_word_set tests, memories, accesses, directions;
    bw_texts peer;           /* the values of --peer */
    bw_texts excluded;       /* memory kinds, methods and tests, by name */
    BW_LIST(uint64_t) sizes; /* those of a sweep too */
    const char *mode;
    uint64_t start, end, increment;
    int64_t samples, threads, streams, pieces, numa;
    double timeout_seconds, duration_seconds, deadline_seconds;
    bool spare_busy;
    bool host_clock;
    bw_method_id method; /* the only one to run */
    bw_row_filter row_filter;
    bool only_cards;        /* they are found, and nothing is measured */
    bool shows_excluded;    /* as skipped rows */
    bool direct_peers_only; /* no copy between GPUs goes through the host */
    bool whole_chase;       /* a pointer chase visits every compute unit, whatever `samples` is */

    const char *file;         /* for the load test */
    bw_texts program;         /* to run, with its arguments */
    bw_used_cards used_cards; /* by that program */

    bw_link link; /* its source is set when it was given */
    const char *sysfs;
    bw_address link_of;
    bool link_of_all;
    double judge_gb_per_s;

    const char *format, *trace, *host;
    bw_texts outputs, files;
    const char *baseline;
    double tolerance_percent, min_gb_per_s, min_percent, min_peer_gb_per_s;

    bool check, only_health; /* --check; and it asks for no other rows */
    bool for_npd;            /* --check=npd */
    int64_t expected_cards;
    bw_texts expected_hosts;
    bw_link expected_link;

    bw_texts warnings; /* about words that have no effect */
    const char *complete;
} bw_request;

/* Whether `word` was chosen from a set whose default is `by_default`. */
static inline bool bw_chosen(bw_word_set set, unsigned word, bool by_default) {
    return set ? (set & BW_BIT(word)) != 0 : by_default;
}

#define BW_EXCLUDED(options, kind, word) bw_contains(&(options)->excluded, BW_WORD(kind, word))

static inline bool bw_asks_for(const bw_request *options, bw_command_id command) {
    return options->asked & BW_BIT(command);
}

#endif
