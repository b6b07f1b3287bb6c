/* What the user asked for. */
#ifndef BW_OPTIONS_H
#define BW_OPTIONS_H

#include "link/pcie.h"
#include "report/record.h"

enum { BW_EXIT_OK, BW_EXIT_FAILED, BW_EXIT_USAGE, BW_EXIT_INVALID, BW_EXIT_THRESHOLD };
enum { BW_NUMA_AUTO = -1, BW_NUMA_OFF = -2 };

#define BW_MAX_SIZES 10000

/* An empty list, NULL, zero or NaN means "not given". Names are lower case, with "all" expanded. */
typedef struct {
    bw_texts backends, devices, tests, memories, accesses, directions, excluded;
    BW_LIST(uint64_t) sizes; /* those of a sweep too */
    const char *mode;
    uint64_t start, end, increment;
    int64_t samples, threads, streams, numa;
    double timeout_seconds;
    bool host_clock;
    const char *method; /* the only one to run */

    bw_link link; /* its source is set when it was given */
    const char *sysfs;
    bw_address link_of;
    double judge_gb_per_s;

    const char *format, *trace;
    bw_texts outputs, files;
    const char *baseline;
    double tolerance_percent, min_gb_per_s, min_percent;

    const struct bw_legacy_tool *compat;
    const char *complete;
    bool list, report, self_check, help, version;
} bw_options;

/* Reads the arguments, with the program's name first, and BWTEST_EXCLUDE's value, which may be
 * NULL. Returns NULL, or one line on what is wrong. */
const char *bw_parse_options(bw_arena *arena, const bw_texts *given, const char *exclude,
                             bw_options *options);

/* Whether `name` was chosen from a list whose default is `by_default`. */
static inline bool bw_chosen(const bw_texts *list, const char *name, bool by_default) {
    return list->count ? bw_contains(list, name) : by_default;
}

#endif
