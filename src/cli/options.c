#include "cli/options.h"

#include "cli/scope.h"
#include "judge/thresholds.h"
#include "link/sysfs.h"
#include "util/system.h"

#include <inttypes.h>
#include <string.h>

static const char *accepted(bw_arena *arena, const bw_option *option) {
    bw_texts choices = bw_option_choices(arena, option);
    return choices.count ? bw_join(arena, &choices, ",") : option->value;
}

static const char *bad_value(bw_arena *arena, const char *label, const char *value,
                             const char *expected) {
    return bw_format(arena, "%s: bad value '%s'; expected %s", label, value, expected);
}

/* `label` is how the user spelt the option. */
static const char *apply(bw_arena *arena, const bw_option *option, const char *label,
                         const char *value, bw_request *options) {
    bw_texts pieces = {0};
    if (option->list)
        pieces = bw_split(arena, value, ',');
    else
        BW_PUSH(arena, pieces, value);
    BW_EACH (piece, pieces) {
        if (option->value && !**piece)
            return bw_format(arena, "%s has an empty value; expected %s", label,
                             accepted(arena, option));
        const char *expected = option->set ? option->set(arena, option, *piece, options) : NULL;
        if (expected)
            return bad_value(arena, label, *piece, expected);
    }
    return NULL;
}

static const char *unknown_option(bw_arena *arena, const bw_option_list *table, const char *word,
                                  const char *name) {
    bw_texts names = {0};
    BW_EACH (option, *table)
        BW_PUSH(arena, names, option->name);
    const char *nearest = bw_nearest(&names, name);
    return nearest ? bw_format(arena, "unknown option '%s'; did you mean --%s?", word, nearest)
                   : bw_format(arena, "unknown option '%s'; --help lists the options", word);
}

/* Reads the option at *at, and its value, which may be the next argument. */
static const char *take_option(bw_arena *arena, const bw_option_list *table,
                               const bw_texts *arguments, size_t *at, bw_request *options) {
    const char *word = arguments->items[*at], *start = word + (word[1] == '-' ? 2 : 1);
    const char *equals = strchr(start, '='), *value = equals ? equals + 1 : NULL;
    const char *name = bw_format(arena, "%.*s", (int)strcspn(start, "="), start);
    const bw_option *option = bw_find_option(table, bw_is(word, "-h") ? "help" : name);
    if (!option)
        return unknown_option(arena, table, word, name);
    const char *label = bw_format(arena, "--%s", option->name);
    bw_add_once(arena, &options->given, option->name);
    options->asked |= option->asks;
    if (value && !option->value) {
        if (!option->set_optional || !*value)
            return bw_format(arena, "%s takes no value", label);
        const char *expected = option->set_optional(arena, option, value, options);
        if (expected)
            return bad_value(arena, label, value, expected);
    }
    if (!option->value)
        return apply(arena, option, label, option->choices, options);
    if (!value && *at + 1 < arguments->count && arguments->items[*at + 1][0] != '-')
        value = arguments->items[++*at];
    if (!value)
        return bw_format(arena, "%s needs a value: %s=%s", label, label, accepted(arena, option));
    return apply(arena, option, label, value, options);
}

static const char *expand_range(bw_arena *arena, bw_request *options) {
    if (!options->start || !options->end || !options->increment)
        return "--mode=range needs --start, --end and --increment";
    if (options->start > options->end)
        return "--start is larger than --end";
    uint64_t count = (options->end - options->start) / options->increment + 1;
    if (count > BW_MAX_SIZES)
        return bw_format(arena,
                         "the range holds %" PRIu64
                         " sizes, and at most 10,000 are accepted; raise --increment",
                         count);
    for (uint64_t i = 0; i < count; i++)
        BW_PUSH(arena, options->sizes, options->start + i * options->increment);
    return NULL;
}

static const char *expand_sizes(bw_arena *arena, bw_request *options) {
    bool bounds = options->start || options->end || options->increment;
    options->mode = bw_or(options->mode, bounds ? "range" : "quick");
    if (bounds && !bw_is(options->mode, "range"))
        return "--start, --end and --increment need --mode=range";
    if (options->sizes.count && !bw_is(options->mode, "quick"))
        return bw_format(arena, "--size cannot be combined with --mode=%s", options->mode);
    if (bw_is(options->mode, "range"))
        return expand_range(arena, options);
    if (bw_is(options->mode, "shmoo")) {
        for (uint64_t bytes = 4 * BW_KIB; bytes < 256 * BW_MIB; bytes *= 2) {
            BW_PUSH(arena, options->sizes, bytes);
            BW_PUSH(arena, options->sizes, bytes + bytes / 2);
        }
        BW_PUSH(arena, options->sizes, 256 * BW_MIB);
    }
    return NULL;
}

static bool node_exists(bw_arena *arena, const bw_request *options, bw_texts *names) {
    bw_nodes nodes = bw_sysfs_nodes(arena, options->sysfs);
    BW_EACH (node, nodes)
        BW_PUSH(arena, *names, bw_format(arena, "%d", *node));
    return bw_contains(names, bw_format(arena, "%" PRId64, options->numa));
}

static const char *check_combination(bw_arena *arena, const bw_request *options) {
    bw_texts nodes = {0};
    bool judge = bw_asks_for(options, BW_DO_JUDGE),
         link_job = judge || bw_asks_for(options, BW_DO_LINK_OF),
         list = bw_asks_for(options, BW_DO_LIST), report = bw_asks_for(options, BW_DO_REPORT),
         self_check = bw_asks_for(options, BW_DO_SELF_CHECK);
    bool checks = options->check || options->expected_cards || options->expected_link.source ||
                  options->baseline || bw_known(options->min_peer_gb_per_s) ||
                  bw_known(fmax(options->min_gb_per_s, options->min_percent));
    if (options->files.count && !report)
        return bw_format(
            arena,
            "unexpected argument '%s'; saved results are read with --report, and a program to profile follows --",
            options->files.items[0]);
    if (report && !options->files.count)
        return "--report needs at least one file";
    if (list + report + self_check + link_job > 1)
        return "choose one of --list, --report, --self-check and --link-of or --judge";
    if (judge && !options->link.source && !options->link_of.text[0])
        return "--judge needs --link, or --link-of with one address";
    if (options->expected_hosts.count && !report)
        return "--expect-hosts needs --report";
    if (options->for_npd && options->format && !options->outputs.count)
        return "--check=npd prints one line, so --format needs --output";
    if (options->check && self_check)
        return "--check cannot be combined with --self-check";
    if (self_check && (options->tests || options->duration_seconds > 0 || options->peer.count ||
                       bw_known(options->min_peer_gb_per_s)))
        return "--self-check cannot be combined with --test, --duration or --peer";
    if (report && options->link.source)
        return "--link cannot be combined with --report: saved verdicts are kept; try --judge";
    if (bw_known(options->tolerance_percent) && !options->baseline && !report)
        return "--tolerance needs --baseline or --report";
    if (options->trace && !report && options->command != BW_DO_PROFILE &&
        !bw_chosen(options->tests, BW_TEST_OVERLAP, false))
        return "--trace needs --test=overlap, or a program to profile";
    if (options->numa >= 0 && !node_exists(arena, options, &nodes))
        return bw_format(arena,
                         "--numa: there is no node %" PRId64 " with memory; the nodes are %s",
                         options->numa, bw_join(arena, &nodes, ", "));
    if (!list && !link_job)
        return NULL;
    if (checks || options->outputs.count || options->trace)
        return "--list, --link-of and --judge take no --output and no checks";
    if (options->format && !bw_is(options->format, "table") && !bw_is(options->format, "json"))
        return "--list, --link-of and --judge print a table or JSON only";
    return NULL;
}

bw_request bw_default_request(const bw_texts *given) {
    return (bw_request){.command = BW_DO_MEASURE,
                        .arguments = *given,
                        .numa = BW_NUMA_UNLESS_PLACED,
                        .sysfs = "/sys",
                        .link = bw_blank_link(BW_LINK_UNKNOWN),
                        .judge_gb_per_s = NAN,
                        .tolerance_percent = NAN,
                        .min_gb_per_s = NAN,
                        .min_percent = NAN,
                        .min_peer_gb_per_s = NAN};
}

const char *bw_read_options(bw_arena *arena, const bw_option_list *table, const bw_texts *arguments,
                            bw_request *options) {
    const char *problem = NULL;
    bool only_files = false;
    /* It reads on after a problem, since --check decides how that is told. */
    for (size_t at = 1; at < arguments->count; at++) {
        const char *word = arguments->items[at];
        if (only_files && !bw_asks_for(options, BW_DO_REPORT))
            BW_PUSH(arena, options->program, word);
        else if (only_files || word[0] != '-' || !word[1])
            BW_PUSH(arena, options->files, word);
        else if (bw_is(word, "--"))
            only_files = true;
        else
            problem = bw_or(problem, take_option(arena, table, arguments, &at, options));
    }
    options->asked |= options->program.count ? BW_BIT(BW_DO_PROFILE) : 0;
    options->command = (bw_command_id)__builtin_ctzll(options->asked | BW_BIT(BW_DO_MEASURE));
    return problem;
}

const char *bw_complete_request(bw_arena *arena, const char *exclude, bw_request *options) {
    bw_option_list table = bw_native_options(arena);
    const char *problem = NULL;
    if (exclude && *exclude)
        problem =
            apply(arena, bw_find_option(&table, "exclude"), "BWTEST_EXCLUDE", exclude, options);
    if (!problem)
        problem = check_combination(arena, options);
    bool peers = options->command != BW_DO_REPORT &&
                 (options->peer.count || bw_known(options->min_peer_gb_per_s));
    if (peers && !options->tests && bw_known(fmax(options->min_gb_per_s, options->min_percent)))
        options->tests = BW_BIT(BW_TEST_BANDWIDTH);
    options->tests |= peers ? BW_BIT(BW_TEST_PEER) : 0;
    options->tests |= options->file && !options->tests ? BW_BIT(BW_TEST_LOAD) : 0;
    if (options->duration_seconds > 0)
        options->tests |= BW_BIT(BW_TEST_SOAK);
    else
        options->duration_seconds = 60;
    options->only_health =
        options->check &&
        !(options->tests | options->memories | options->accesses | options->directions) &&
        !options->mode && !options->start;
    if (!options->tests)
        options->tests =
            BW_BIT(options->command == BW_DO_SELF_CHECK ? BW_TEST_SELF_CHECK : BW_TEST_BANDWIDTH);
    if (!bw_known(options->tolerance_percent))
        options->tolerance_percent = BW_DEFAULT_TOLERANCE_PERCENT;
    if (!problem)
        problem = bw_check_scope(arena, options);
    return problem ? problem : expand_sizes(arena, options);
}
