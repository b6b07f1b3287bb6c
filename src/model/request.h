/* What the user asked for. */
#ifndef BW_REQUEST_H
#define BW_REQUEST_H

#include "model/address.h"
#include "model/nvbandwidth.h"

/* The last is the default: auto, unless the caller has placed the process. */
enum { BW_NUMA_AUTO = -1, BW_NUMA_OFF = -2, BW_NUMA_UNLESS_PLACED = -3 };

#define BW_MAX_SIZES 10000

/* How an older tool, which bwtest can stand in for, behaves. */
typedef struct {
    const char *name, *backend, *memory;
    const char *tag; /* its name in its output */
    bool has_cases;  /* it is nvbandwidth, to which nothing below applies */
    bool has_access; /* it takes access=, and names it in its output */
    uint64_t quick_bytes;
    uint64_t shmoo[7][3]; /* first, last, step */
    const char *unit, *bytes_word, *passed, *failed;
    double unit_bytes, timed_unit_bytes; /* the second is what its CSV takes a unit for */
} bw_legacy_tool;

/* An empty list, NULL, zero or NaN means "not given". Names are lower case, with "all" expanded. */
typedef struct {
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
    double timeout_seconds, duration_seconds;
    bool host_clock;
    bw_method_id method; /* the only one to run */

    bw_link link; /* its source is set when it was given */
    const char *sysfs;
    bw_address link_of;
    bool link_of_all;
    double judge_gb_per_s;

    const char *format, *trace;
    bw_texts outputs, files;
    const char *baseline;
    double tolerance_percent, min_gb_per_s, min_percent, min_peer_gb_per_s;

    bool check, only_health; /* --check; and it asks for no other rows */
    int64_t expected_cards;
    bw_link expected_link;

    const bw_legacy_tool *compat;
    bw_nv_request nv;
    bw_texts warnings; /* about words that have no effect */
    const char *complete;
    bool list, report, self_check, help, version;
} bw_request;

/* Whether `word` was chosen from a set whose default is `by_default`. */
static inline bool bw_chosen(bw_word_set set, unsigned word, bool by_default) {
    return set ? (set & BW_BIT(word)) != 0 : by_default;
}

#define BW_EXCLUDED(options, kind, word) bw_contains(&(options)->excluded, BW_WORD(kind, word))

static inline bool bw_asks_about_link(const bw_request *options) {
    return options->link_of.text[0] || options->link_of_all || bw_known(options->judge_gb_per_s);
}

#endif
