/* nvbandwidth's command line, as a choice of native rows. */
#include "compat/nvbandwidth.h"
#include "config.h"
#include "util/system.h"

#include <getopt.h>
#include <string.h>

enum { WORD = 1, LOOP_COUNT = 256, VERSION_OPTION, PAIR, PERF_SUMS, IDLE, NATIVE };

static const struct option long_options[] = {
    {"testcase", required_argument, NULL, 't'},
    {"testcasePrefixes", required_argument, NULL, 'p'},
    {"bufferSize", required_argument, NULL, 'b'},
    {"testSamples", required_argument, NULL, 'i'},
    {"useMean", no_argument, NULL, 'm'},
    {"list", no_argument, NULL, 'l'},
    {"json", no_argument, NULL, 'j'},
    {"verbose", no_argument, NULL, 'v'},
    {"skipVerification", no_argument, NULL, 's'},
    {"disableAffinity", no_argument, NULL, 'd'},
    {"help", no_argument, NULL, 'h'},
    {"loopCount", required_argument, NULL, LOOP_COUNT},
    {"format", required_argument, NULL, 'F'},
    {"version", no_argument, NULL, VERSION_OPTION},
    {"useHugePages", no_argument, NULL, 'H'},
    {"pair", required_argument, NULL, PAIR},
    {"targetNumPairs", required_argument, NULL, 'P'},
    {"perfFormatter", no_argument, NULL, PERF_SUMS},
    {"disablePerformanceCache", no_argument, NULL, IDLE},
    {"disableNvlinkSMScheduling", no_argument, NULL, IDLE},
    {"force-le-variant", no_argument, NULL, IDLE},
    {"force-raw-pointer", no_argument, NULL, IDLE},
    {"force-nvml-fabric-info-fallback", no_argument, NULL, IDLE},
    {"compat", required_argument, NULL, NATIVE},
    {"backend", required_argument, NULL, NATIVE},
    {"device", required_argument, NULL, NATIVE},
    {"exclude", required_argument, NULL, NATIVE},
    {"link", required_argument, NULL, NATIVE},
    {"min", required_argument, NULL, NATIVE},
    {"min-peer", required_argument, NULL, NATIVE},
    {"numa", required_argument, NULL, NATIVE},
    {"output", required_argument, NULL, NATIVE},
    {"sysfs", required_argument, NULL, NATIVE},
    {"timeout", required_argument, NULL, NATIVE},
    {0},
};

static void print_help(FILE *out) {
    fputs("Usage: nvbandwidth [OPTION]...\n"
          "This is bwtest, standing in for nvbandwidth; 'man bwtest' lists the differences.\n\n"
          "  -t, --testcase NAME...            tests by name or index (default: all)\n"
          "  -p, --testcasePrefixes PREFIX...  tests by the start of their names\n"
          "  -b, --bufferSize MIB              the size of a transfer (default: 512)\n"
          "  -i, --testSamples N               samples (default: until the median is steady)\n"
          "  -m, --useMean                     the mean of the samples, not their median\n"
          "  -d, --disableAffinity             no binding to the card's NUMA node\n"
          "      --pair UUID UUID              only these two cards\n"
          "  -F, --format FORMAT               text, json or perf\n"
          "  -j, --json                        print JSON\n"
          "  -v, --verbose                     add the least, greatest and average cell to JSON\n"
          "  -l, --list                        list the tests\n"
          "      --version                     show the version\n"
          "  -h, --help                        show this text\n",
          out);
}

static void print_version(FILE *out) {
    fputs("nvbandwidth Version: " PACKAGE_STRING "\n", out);
}

typedef struct {
    bw_compat *compat;
    bw_texts native, names, prefixes, pair;
    bw_texts *taking; /* the list that a plain word continues */
    int64_t mebibytes;
    const char *backend, *format;
    bool json;
} reading;

static const char *no_effect(bw_arena *arena, bw_request *options, const char *warning) {
    bw_add_once(arena, &options->warnings, warning);
    return NULL;
}

static const char *take(bw_arena *arena, int letter, const char *name, reading *r,
                        bw_request *options) {
    bw_nv_request *nv = r->compat->choices;
    int64_t count;
    if (letter != WORD)
        r->taking = letter == 't'    ? &r->names
                    : letter == 'p'  ? &r->prefixes
                    : letter == PAIR ? &r->pair
                                     : NULL;
    if (r->taking) {
        BW_PUSH(arena, *r->taking, optarg);
        return NULL;
    }
    nv->mean |= letter == 'm';
    nv->perf_sums |= letter == PERF_SUMS;
    r->json |= letter == 'j';
    r->format = letter == 'F' ? optarg : r->format;
    nv->verbose |= letter == 'v';
    if (letter == 'h' || (letter == 'l' && !r->compat->print))
        r->compat->print = letter == 'h' ? print_help : bw_list_nvbandwidth;
    if (letter == VERSION_OPTION && !r->compat->print)
        r->compat->print = print_version;
    if (letter == 'd')
        BW_PUSH(arena, r->native, "--numa=off");
    if (letter == 'i' && !bw_parse_count(optarg, 1, 100000, &options->samples))
        return "--testSamples takes a whole number from 1 to 100000";
    if (letter == 'b' && !bw_parse_count(optarg, 1, 1 << 30, &r->mebibytes))
        return "--bufferSize takes a whole number of MiB";
    if (letter == LOOP_COUNT)
        return bw_parse_count(optarg, 1, INT32_MAX, &count)
                   ? no_effect(arena, options, "--loopCount has no effect: the size sets the batch")
                   : "--loopCount takes a whole number";
    if (letter == 's')
        return no_effect(arena, options, "--skipVerification has no effect: every byte is checked");
    if (letter == 'H')
        return no_effect(arena, options,
                         "--useHugePages has no effect: the driver allocates pinned memory");
    if (letter == 'P')
        return bw_is(optarg, "-1") || bw_parse_count(optarg, 0, INT32_MAX, &count)
                   ? no_effect(arena, options, "--targetNumPairs has no effect on one node")
                   : "--targetNumPairs takes a whole number, or -1";
    if (letter == IDLE)
        return no_effect(arena, options, bw_format(arena, "--%s has no effect", name));
    if (letter == WORD)
        return no_effect(arena, options,
                         bw_format(arena, "'%s' is not an option, and is ignored", optarg));
    if (letter == NATIVE && bw_is(name, "backend"))
        r->backend = optarg;
    else if (letter == NATIVE)
        BW_PUSH(arena, r->native, bw_format(arena, "--%s=%s", name, optarg));
    return NULL;
}

static const char *read_options(bw_arena *arena, const bw_texts *arguments, reading *r,
                                bw_request *options) {
    char *const *words = (char *const *)arguments->items;
    opterr = optind = 0;
    for (int letter, index = 0;
         (letter = getopt_long((int)arguments->count, words, "-:t:p:b:i:F:P:mljvsdhH", long_options,
                               &index)) != -1;) {
        if (letter == ':')
            return bw_format(arena, "%s needs a value", words[optind - 1]);
        if (letter == '?')
            return bw_format(arena, "unknown option '%s'; --help lists the options",
                             optopt > WORD && optopt < LOOP_COUNT ? bw_format(arena, "-%c", optopt)
                                                                  : words[optind - 1]);
        const char *problem = take(arena, letter, long_options[index].name, r, options);
        if (problem)
            return problem;
    }
    return (size_t)optind < arguments->count
               ? bw_format(arena, "unexpected argument '%s'", words[optind])
               : NULL;
}

static const char *choose(bw_arena *arena, const char *word, bool prefix, bw_nv_request *nv) {
    size_t before = nv->cases.count;
    for (int i = 0; i < BW_NV_CASES; i++) {
        bw_nv_case test = bw_nv_case_at(arena, i);
        bool named = prefix ? strncmp(test.key, word, strlen(word)) == 0 : bw_is(test.key, word);
        if ((named && i != BW_NV_LOCAL_COPY) || (!prefix && bw_is(bw_format(arena, "%d", i), word)))
            BW_PUSH(arena, nv->cases, test);
    }
    return nv->cases.count > before
               ? NULL
               : bw_format(arena, "there is no test '%s'; --list shows the tests", word);
}

static const char *choose_format(const reading *r, bw_nv_request *nv) {
    nv->format = r->json || bw_is(r->format, "json") ? BW_NV_JSON
                 : bw_is(r->format, "perf")          ? BW_NV_PERF
                                                     : BW_NV_TEXT;
    if (bw_is(r->format, "text"))
        return NULL;
    if (!bw_is(r->format, "json") && !bw_is(r->format, "perf"))
        return "--format takes text, json or perf";
    return r->json ? "give --json or --format, and not both" : NULL;
}

static const char *choose_pair(bw_arena *arena, reading *r) {
    if (!r->pair.count)
        return NULL;
    if (r->pair.count != 2 || strcasecmp(r->pair.items[0], r->pair.items[1]) == 0)
        return "--pair takes the UUIDs of two different GPUs";
    BW_PUSH(arena, r->native, bw_format(arena, "--device=%s", bw_join(arena, &r->pair, ",")));
    return NULL;
}

static bool answers_a_test(const void *choices, const bw_result *row) {
    const bw_nv_request *nv = choices;
    BW_EACH (test, nv->cases)
        if (bw_nv_answers(test, row))
            return true;
    return false;
}

static const char *translate(bw_arena *arena, bw_compat *compat, bw_texts *arguments,
                             bw_request *options) {
    bw_nv_request *nv = compat->choices = bw_alloc(arena, 1, sizeof *nv);
    reading r = {.compat = compat, .mebibytes = 512, .backend = "cuda", .format = "text"};
    BW_PUSH(arena, r.native, arguments->items[0]);
    const char *problem = read_options(arena, arguments, &r, options);
    problem = bw_or(problem, bw_or(choose_format(&r, nv), choose_pair(arena, &r)));
    if (bw_contains(&r.names, bw_format(arena, "%d", BW_NV_OLD_LOCAL_COPY)))
        BW_PUSH(
            arena, options->warnings,
            "test 34 is device_local_copy, as in nvbandwidth 0.8; later versions number it 38, so give its name");
    if (!problem && r.names.count && r.prefixes.count)
        problem = "give --testcase or --testcasePrefixes, and not both";
    if (strchr(r.backend, ',') || strcasecmp(r.backend, "all") == 0)
        problem = "--backend takes one backend with --compat";
    if (!r.names.count && !r.prefixes.count)
        BW_PUSH(arena, r.prefixes, "");
    BW_EACH (word, *(r.names.count ? &r.names : &r.prefixes))
        if (!problem)
            problem = choose(arena, *word, !r.names.count, nv);

    /* All that the cases could need is asked for, and the plan keeps the rows that answer one. */
    options->row_filter = (bw_row_filter){answers_a_test, nv};
    options->direct_peers_only = options->whole_chase = true;
    BW_EACH (test, nv->cases)
        options->tests |= test->test ? BW_BIT(test->test) : 0;
    options->only_cards = !options->tests;
    options->memories = BW_BIT(BW_PINNED) | BW_BIT(BW_MAPPED);
    options->accesses = BW_BIT(BW_ACCESS_DIRECT) | BW_BIT(BW_ACCESS_MAPPED);
    options->directions = BW_BIT(BW_H2D) | BW_BIT(BW_D2H) | BW_BIT(BW_BIDIR) | BW_BIT(BW_D2D);
    BW_PUSH(arena, options->peer, "all");
    BW_PUSH(arena, options->sizes, (uint64_t)r.mebibytes * BW_MIB);
    BW_PUSH(arena, r.native, bw_format(arena, "--backend=%s", r.backend));
    *arguments = r.native;
    return problem;
}

static bool is_whole(const bw_compat *compat, const bw_run *run) {
    const bw_nv_request *nv = compat->choices;
    bw_arena arena = {0};
    bool whole = true;
    BW_EACH (test, nv->cases)
        whole &= bw_nv_lay_out(&arena, run, test, false).status != BW_NV_FAILED;
    bw_arena_free(&arena);
    return whole;
}

const bw_tool bw_nvbandwidth = {.name = "nvbandwidth",
                                .fails_with_1 = true,
                                .translate = translate,
                                .is_whole = is_whole,
                                .write = bw_write_nvbandwidth};
