#include "cli/option_table.h"

#include "cli/hosts.h"
#include "cli/units.h"
#include "suites/suites.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SETTER(name)                                                                               \
    static const char *name(__attribute__((unused)) bw_arena *arena,                               \
                            __attribute__((unused)) const bw_option *option,                       \
                            __attribute__((unused)) const char *value, bw_request *options)
#define MEMBER(type) ((type *)(void *)((char *)options + option->offset))

static bool offered(const bw_vocabulary *words, unsigned word) {
    return words != &bw_test_words || bw_suite_of((bw_test)word)->choice != BW_OWN_OPTION;
}

static void offer(bw_arena *arena, const bw_vocabulary *words, bw_texts *choices) {
    for (unsigned word = BW_FIRST_WORD; word < words->offered_end; word++)
        if (offered(words, word))
            bw_add_once(arena, choices, words->names[word]);
}

bw_texts bw_option_choices(bw_arena *arena, const bw_option *option) {
    bw_texts choices = {0};
    if (option->choices)
        return bw_split(arena, option->choices, ',');
    if (option->words) {
        offer(arena, option->words, &choices);
        BW_PUSH(arena, choices, "all");
    } else if (option->offset == offsetof(bw_request, excluded)) {
        offer(arena, &bw_memory_words, &choices);
        offer(arena, &bw_method_words, &choices);
        offer(arena, &bw_test_words, &choices);
    }
    return choices;
}

const char *bw_choose(bw_arena *arena, const bw_option *option, const char *value,
                      const char **choice) {
    bw_texts choices = bw_option_choices(arena, option);
    BW_EACH (name, choices) {
        *choice = *name;
        if (strcasecmp(*name, value) == 0)
            return NULL;
    }
    const char *all = bw_join(arena, &choices, ", "), *nearest = bw_nearest(&choices, value);
    return nearest ? bw_format(arena, "one of %s; did you mean %s?", all, nearest)
                   : bw_format(arena, "one of %s", all);
}

SETTER(set_flag) {
    *MEMBER(bool) = true;
    return NULL;
}

SETTER(set_text) {
    *MEMBER(const char *) = value;
    return NULL;
}

SETTER(add_text) {
    bw_add_once(arena, MEMBER(bw_texts), value);
    return NULL;
}

SETTER(add_name) {
    char *name = bw_format(arena, "%s", value);
    for (char *c = name; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return add_text(arena, option, name, options);
}

SETTER(set_choice) {
    return bw_choose(arena, option, value, MEMBER(const char *));
}

SETTER(add_choice) {
    const char *choice = NULL, *problem = bw_choose(arena, option, value, &choice);
    return problem ? problem : add_text(arena, option, choice, options);
}

SETTER(add_word) {
    const bw_vocabulary *words = option->words;
    const char *choice = NULL, *problem = bw_choose(arena, option, value, &choice);
    for (unsigned word = BW_FIRST_WORD; !problem && word < words->offered_end; word++) {
        bool in_all = words != &bw_test_words || bw_suite_of((bw_test)word)->choice == BW_IN_ALL;
        if (bw_is(choice, words->names[word]) || (in_all && bw_is(choice, "all")))
            *MEMBER(bw_word_set) |= BW_BIT(word);
    }
    return problem;
}

SETTER(set_count) {
    if (bw_parse_count(value, 1, option->most, MEMBER(int64_t)))
        return NULL;
    return bw_format(arena, "a whole number from 1 to %" PRId64, option->most);
}

SETTER(set_size) {
    return bw_parse_size(value, MEMBER(uint64_t));
}

SETTER(add_size) {
    uint64_t bytes = 0;
    const char *problem = bw_parse_size(value, &bytes);
    BW_EACH (known, options->sizes)
        if (*known == bytes)
            return problem;
    if (options->sizes.count == BW_MAX_SIZES)
        return "at most 10,000 sizes";
    BW_PUSH(arena, options->sizes, bytes);
    return problem;
}

SETTER(set_numa) {
    options->numa = strcasecmp(value, "off") == 0 ? BW_NUMA_OFF : BW_NUMA_AUTO;
    bool word = options->numa == BW_NUMA_OFF || strcasecmp(value, "auto") == 0;
    return word || bw_parse_count(value, 0, 1023, &options->numa) ? NULL
                                                                  : "auto, off or a node's number";
}

SETTER(set_timeout) {
    return bw_parse_seconds(value, &options->timeout_seconds);
}

SETTER(set_duration) {
    return bw_parse_duration(value, MEMBER(double));
}

SETTER(set_sysfs) {
    struct stat status;
    options->sysfs = value;
    return stat(value, &status) == 0 && S_ISDIR(status.st_mode) ? NULL : "a directory that exists";
}

SETTER(set_file) {
    struct stat status;
    /* Workers have descriptors of their own, so a name such as /dev/stdin is resolved here. */
    bool relative = strncmp(value, "/dev/std", 8) == 0 || strncmp(value, "/dev/fd/", 8) == 0 ||
                    strncmp(value, "/proc/self/", 11) == 0;
    options->file = relative ? realpath(value, bw_alloc(arena, PATH_MAX, 1)) : value;
    if (stat(value, &status) != 0 || access(value, R_OK) != 0)
        return bw_format(arena, "a file that can be read (%s)", strerror(errno));
    if (S_ISREG(status.st_mode) && !options->file)
        return "a file that has a name, and has not been deleted";
    return !S_ISREG(status.st_mode) ? "a regular file"
           : status.st_size         ? NULL
                                    : "a file that is not empty";
}

SETTER(set_link) {
    return bw_parse_link(value, &options->link);
}

SETTER(set_address) {
    options->link_of = (bw_address){0};
    options->link_of_all = strcasecmp(value, "all") == 0;
    return options->link_of_all || bw_parse_typed_address(value, &options->link_of)
               ? NULL
               : "a PCI address such as 0000:01:00.0, or all";
}

SETTER(set_expected_link) {
    bool known = !bw_parse_link(value, &options->expected_link) && options->expected_link.width > 0;
    return known ? NULL : "a generation and a width, such as gen5x16";
}

SETTER(set_rate) {
    return bw_parse_rate(value, MEMBER(double));
}

SETTER(set_tolerance) {
    return bw_parse_percent(value, &options->tolerance_percent);
}

SETTER(set_min) {
    options->min_gb_per_s = options->min_percent = NAN;
    if (strchr(value, '%'))
        return bw_parse_percent(value, &options->min_percent);
    const char *problem = bw_parse_rate(value, &options->min_gb_per_s);
    return problem ? bw_format(arena, "%s, or a share of the link such as 80%%", problem) : NULL;
}

SETTER(add_file) {
    BW_PUSH(arena, options->files, value);
    return NULL;
}

SETTER(set_help_all) {
    options->asked |= BW_BIT(BW_DO_HELP_ALL);
    return strcasecmp(value, "all") == 0 ? NULL : "all";
}

SETTER(set_npd) {
    options->for_npd = true;
    return strcasecmp(value, "npd") == 0 ? NULL : "npd";
}

/* It becomes part of a file's name. */
SETTER(set_host) {
    options->host = value;
    return strchr(value, '/') || *value == '.' ? "a name with no slash and no leading dot" : NULL;
}

SETTER(add_hosts) {
    return bw_parse_hosts(arena, value, &options->expected_hosts);
}

#define AT(member) .offset = offsetof(bw_request, member)
#define ASKS(command) .asks = BW_BIT(BW_DO_##command)
/* clang-format off */
static const bw_option native[] = {
    {"backend", "LIST", add_name, AT(backends), .list = true, .heading = "What to measure",
     .help = "backends from --list (default: all that work; Vulkan only for GPUs that no other reaches)"},
    {"device", "LIST", add_name, AT(devices), .list = true,
     .help = "GPU numbers or ids from --list, PCI addresses, UUIDs, or all (default: every GPU)"},
    {"test", "LIST", add_word, AT(tests), .words = &bw_test_words, .list = true,
     .help = "tests to run (default: bandwidth)"},
    {"duration", "TIME", set_duration, AT(duration_seconds),
     .help = "run a soak test for this long (90s, 10m, 8h), and verify every byte"},
    {"file", "FILE", set_file, .help = "measure how fast this file loads onto the GPU"},
    {"memory", "LIST", add_word, AT(memories), .words = &bw_memory_words, .list = true,
     .help = "kinds of host memory (default: the first four)"},
    {"access", "LIST", add_word, AT(accesses), .words = &bw_access_words, .list = true,
     .help = "how the memory is accessed (default: its usual method)"},
    {"direction", "LIST", add_word, AT(directions), .words = &bw_direction_words, .list = true,
     .help = "directions to measure (default: h2d,d2h)"},
    {"htod", NULL, add_word, AT(directions), "h2d", .words = &bw_direction_words, .help = "add h2d"},
    {"dtoh", NULL, add_word, AT(directions), "d2h", .words = &bw_direction_words, .help = "add d2h"},
    {"dtod", NULL, add_word, AT(directions), "d2d", .words = &bw_direction_words, .help = "add d2d"},
    {"peer", "LIST", add_choice, AT(peer), "pairs,one-to-all,all-to-one,latency,push,pull,all",
     .list = true, .help = "what the peer test runs (default: pairs,push)"},
    {"size", "LIST", add_size, .list = true,
     .help = "bytes per transfer: 4096, 64K, 1.5G, 32MB (default: 256MiB)"},
    {"mode", "MODE", set_choice, AT(mode), "quick,range,shmoo",
     .help = "one size, a range, or 4 KiB to 256 MiB with advice"},
    {"start", "SIZE", set_size, AT(start), .help = "the first size of a range"},
    {"end", "SIZE", set_size, AT(end), .help = "the last size of a range"},
    {"increment", "SIZE", set_size, AT(increment), .help = "the step of a range"},
    {"exclude", "LIST", add_choice, AT(excluded), .list = true,
     .help = "never run these; adds to BWTEST_EXCLUDE"},

    {"samples", "N", set_count, AT(samples), .most = 100000, .heading = "How to measure",
     .help = "a fixed count (default: until the median is steady)"},
    {"threads", "N", set_count, AT(threads), .most = 256, .help = "threads for staging, file loading and BAR access"},
    {"streams", "N", set_count, AT(streams), .most = 64,
     .help = "streams and chunks of the overlap test (default: 8)"},
    {"pieces", "N", set_count, AT(pieces), .most = 1 << 20,
     .help = "pieces in the scatter test (default: 4096, or fewer large ones)"},
    {"numa", "NODE", set_numa, .choices = "auto,off",
     .help = "bind to the GPU's NUMA node, to none, or to a numbered one"},
    {"timeout", "SECONDS", set_timeout, .help = "give up on a test that takes longer"},
    {"deadline", "TIME", set_duration, AT(deadline_seconds),
     .help = "end the whole run by then, with its outputs written"},
    {"spare-busy", NULL, set_flag, AT(spare_busy),
     .help = "skip a GPU that another process is using, and only read its counters"},
    {"link", "LINK", set_link, .help = "override the limit: gen4x16, usb4, 450GB/s or none"},
    {"sysfs", "DIR", set_sysfs, .help = "read the topology from DIR, not /sys"},

    {"format", "FORMAT", set_choice, AT(format), "table,json,csv,html,prometheus",
     .heading = "Output and checks", .help = "default: table, or by --output's extension"},
    {"json", NULL, set_choice, AT(format), "json", .help = "short for --format=json"},
    {"csv", NULL, set_choice, AT(format), "csv", .help = "short for --format=csv"},
    {"output", "FILE", add_text, AT(outputs),
     .help = "also write FILE; repeatable; %h is the host, %r the rank, %t the time"},
    {"host", "NAME", set_host, .help = "the host's name in the results and in %h"},
    {"trace", "FILE", set_text, AT(trace), .help = "write the timeline of a program or of the overlap test for Perfetto"},
    {"check", NULL, set_flag, AT(check), .set_optional = set_npd,
     .help = "the health check: exit 4 unless every GPU is healthy or limited; --check=npd answers node-problem-detector"},
    {"expect-cards", "N", set_count, AT(expected_cards), .most = 1024,
     .help = "exit 4 with fewer GPUs"},
    {"expect-hosts", "LIST", add_hosts,
     .help = "with --report: exit 4 if one of gpu[01-16],login2 or of @FILE gave no result"},
    {"expect-link", "LINK", set_expected_link, .help = "exit 4 if a link is below this, such as gen5x16"},
    {"min", "RATE", set_min,
     .help = "exit 4 if a pinned one-way copy is below this, such as 20GB/s or 80% of the link"},
    {"min-peer", "RATE", set_rate, AT(min_peer_gb_per_s),
     .help = "exit 4 if a direct P2P copy is slower than this"},
    {"baseline", "FILE", set_text, AT(baseline), .help = "compare with a saved run, or a directory of them; exit 4 on a drop, or on a program's new blocking copy"},
    {"tolerance", "PERCENT", set_tolerance, .help = "the drop that still passes (default: 5%)"},

    {"list", NULL, NULL, ASKS(LIST), .heading = "Other commands",
     .help = "show GPUs, backends, links and capabilities"},
    {"link-of", "ADDRESS", set_address, ASKS(LINK_OF), .help = "show the path and limit of a PCI device, or of all GPUs"},
    {"judge", "RATE", set_rate, AT(judge_gb_per_s), ASKS(JUDGE),
     .help = "compare another tool's result with --link or --link-of"},
    {"self-check", NULL, NULL, ASKS(SELF_CHECK),
     .help = "make classic benchmarking mistakes on purpose, and show the checks that catch them"},
    {"report", NULL, NULL, ASKS(REPORT), .set_optional = add_file,
     .help = "read saved JSON files instead of measuring"},
    {"complete", "WORD", set_text, AT(complete), ASKS(COMPLETE), .help = "print completions for a shell"},
    {"help", NULL, NULL, ASKS(HELP), .set_optional = set_help_all,
     .help = "show the common commands; --help=all shows this text"},
    {"version", NULL, NULL, ASKS(VERSION), .help = "show the version"},
};
/* clang-format on */

bw_option_list bw_native_options(bw_arena *arena) {
    bw_option_list list = {0};
    for (size_t i = 0; i < BW_COUNT(native); i++)
        BW_PUSH(arena, list, native[i]);
    return list;
}

const bw_option *bw_find_option(const bw_option_list *table, const char *name) {
    BW_EACH (option, *table)
        if (strcasecmp(option->name, name) == 0)
            return option;
    return NULL;
}
