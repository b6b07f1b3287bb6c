#include "cli/scope.h"

enum {
    MEASURE = 1 << BW_DO_MEASURE | 1 << BW_DO_SELF_CHECK,
    LIST = 1 << BW_DO_LIST,
    LINK_OF = 1 << BW_DO_LINK_OF,
    JUDGE = 1 << BW_DO_JUDGE,
};

#define TEST(name) BW_BIT(BW_TEST_##name)
#define ANY UINT64_MAX

/* Options that are not here serve every job, or check_combination rules on them. */
static const struct {
    const char *names;
    unsigned jobs;
    bool selects; /* with --report, it would be taken for a filter */
    bw_word_set tests;
} scopes[] = {
    {"backend,device", MEASURE | LIST, true, ANY},
    {"test,duration,peer,exclude", MEASURE, true, ANY},
    {"memory", MEASURE, true,
     TEST(BANDWIDTH) | TEST(LATENCY) | TEST(OVERLAP) | TEST(HOST) | TEST(CONCURRENT)},
    {"access", MEASURE, true, TEST(BANDWIDTH) | TEST(SCATTER) | TEST(PEER)},
    {"direction,htod,dtoh,dtod", MEASURE | JUDGE, true,
     ~(TEST(OVERLAP) | TEST(HOST) | TEST(LOAD) | TEST(SELF_CHECK) | TEST(SOAK))},
    {"size,mode,start,end,increment", MEASURE, true, ANY},
    {"samples", MEASURE, false, ~TEST(SOAK)},
    {"threads", MEASURE, false, TEST(BANDWIDTH) | TEST(LOAD)},
    {"file", MEASURE, true, TEST(LOAD)},
    {"streams", MEASURE, false, TEST(OVERLAP)},
    {"pieces", MEASURE, false, TEST(SCATTER)},
    {"numa", MEASURE, false, ~TEST(NUMA)},
    {"timeout,deadline", MEASURE | LIST, false, ANY},
    {"spare-busy", MEASURE, false, ANY},
    {"host", MEASURE | LIST, true, ANY},
    {"sysfs", MEASURE | LIST | LINK_OF | JUDGE, false, ANY},
};

static const char *check_judge(const bw_request *options) {
    bw_word_set ways = options->directions;
    if (ways & BW_BIT(BW_D2D))
        return "--judge: a copy on the device does not cross the link, so it has no limit";
    return ways & BW_BIT(BW_BIDIR) && ways != BW_BIT(BW_BIDIR)
               ? "--judge: give one direction, or bidir for the total of both"
               : NULL;
}

static void warn(bw_arena *arena, bw_request *options, const char *name, const char *where) {
    if (bw_contains(&options->given, name))
        bw_add_once(arena, &options->warnings,
                    bw_format(arena, "--%s has no effect %s", name, where));
}

/* The program's transfers choose what is measured. */
static const char *check_program(bw_arena *arena, const bw_request *options) {
    bool stages = options->accesses == BW_BIT(BW_ACCESS_STAGED);
    bw_texts allowed = bw_split(
        arena,
        stages
            ? "output,format,json,csv,host,exclude,sysfs,access,threads"
            : "output,format,json,csv,host,exclude,numa,samples,timeout,deadline,link,sysfs,trace,baseline",
        ',');
    if (options->accesses && !stages)
        return "a program can be run only with --access=staged, or be profiled without --access";
    BW_EACH (name, options->given)
        if (!bw_contains(&allowed, *name))
            return bw_format(arena, "--%s cannot be combined with %s", *name,
                             stages
                                 ? "staging a program's copies, which profiles and measures nothing"
                                 : "a program to profile");
    return NULL;
}

const char *bw_check_scope(bw_arena *arena, bw_request *options) {
    static const char *const with[] = {[BW_DO_JUDGE] = "with --judge",
                                       [BW_DO_LINK_OF] = "with --link-of",
                                       [BW_DO_LIST] = "with --list",
                                       [BW_DO_REPORT] = "with --report",
                                       [BW_DO_MEASURE] = NULL};
    bw_command_id job = options->command;
    bool measures = MEASURE & BW_BIT(job);
    if (job == BW_DO_PROFILE)
        return check_program(arena, options);
    for (size_t i = 0; i < BW_COUNT(scopes); i++) {
        bw_texts names = bw_split(arena, scopes[i].names, ',');
        BW_EACH (name, names) {
            if (job == BW_DO_REPORT && scopes[i].selects && bw_contains(&options->given, *name))
                return bw_format(
                    arena, "--%s cannot be combined with --report, which shows saved results whole",
                    *name);
            if (!(scopes[i].jobs & BW_BIT(job)))
                warn(arena, options, *name, with[job]);
            else if (measures && !(scopes[i].tests & options->tests))
                warn(arena, options, *name, "on the tests that are chosen");
        }
    }
    if (measures && !bw_chosen(options->accesses, BW_ACCESS_STAGED, false) &&
        !bw_chosen(options->memories, BW_BAR, false) &&
        (options->tests & (TEST(BANDWIDTH) | TEST(LOAD))) == TEST(BANDWIDTH))
        warn(arena, options, "threads", "without --access=staged or --memory=bar");
    if (measures && options->tests & TEST(SOAK) && options->deadline_seconds > 0 &&
        options->deadline_seconds <= options->duration_seconds)
        BW_PUSH(arena, options->warnings, "--deadline will cut the soak test short");
    if (options->link_of_all)
        warn(arena, options, "link", "with --link-of=all");
    return job == BW_DO_JUDGE ? check_judge(options) : NULL;
}
