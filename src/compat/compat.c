#include "compat/compat.h"

#include "cli/options.h"
#include "compat/bandwidth_test.h"
#include "compat/nvbandwidth.h"
#include "report/output.h"
#include "report/page/page.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

static const bw_tool *const tools[] = {&bw_nvbandwidth, &bw_bandwidth_test, &bw_bandwidth_test_demo,
                                       &bw_ocl_bandwidth_test};

static const bw_tool *find_tool(const char *name) {
    for (size_t i = 0; i < BW_COUNT(tools); i++)
        if (strcasecmp(tools[i]->name, name) == 0)
            return tools[i];
    return NULL;
}

/* The path that was executed shows the link's directory even when PATH has found it. */
static const bw_tool *tool_of_link(const char *program) {
    char directory[PATH_MAX], real[PATH_MAX];
    const char *executed = (const char *)getauxval(AT_EXECFN); // NOLINT(performance-no-int-to-ptr)
    const char *path = bw_or(executed, program), *name = basename(program);
    snprintf(directory, sizeof directory, "%.*s.", (int)(basename(path) - path), path);
    bool demo = realpath(directory, real) && bw_is(basename(real), "demo_suite");
    return find_tool(demo && bw_is(name, "bandwidthTest") ? "bandwidthTest-demo" : name);
}

static const bw_tool *requested_tool(const bw_texts *arguments) {
    const bw_tool *tool = NULL;
    for (size_t i = 0; i < arguments->count; i++) {
        const char *word = arguments->items[i], *name = word + strspn(word, "-");
        if (bw_is(word, "--"))
            break;
        if (i == 0)
            tool = tool_of_link(word);
        else if (name != word && strncasecmp(name, "compat=", 7) == 0)
            tool = find_tool(name + 7);
        else if (name != word && strcasecmp(name, "compat") == 0 && i + 1 < arguments->count)
            tool = find_tool(arguments->items[i + 1]);
    }
    return tool;
}

/* The option has had its effect by the time that it is read. */
static const char *check_name(bw_arena *arena, const bw_option *option, const char *value,
                              bw_request *options) {
    (void)options;
    return bw_choose(arena, option, value, &value);
}

bw_option_list bw_all_options(bw_arena *arena) {
    bw_option_list table = bw_native_options(arena);
    bw_texts names = {0};
    for (size_t i = 0; i < BW_COUNT(tools); i++)
        BW_PUSH(arena, names, tools[i]->name);
    BW_PUSH(arena, table,
            ((bw_option){"compat", "TOOL", check_name, .choices = bw_join(arena, &names, ","),
                         .help = "take another tool's options and print its output"}));
    return table;
}

const char *bw_parse_command_line(bw_arena *arena, const bw_texts *given, const char *exclude,
                                  bw_request *options, bw_compat *compat) {
    const bw_tool *tool = requested_tool(given);
    bw_option_list table = bw_all_options(arena);
    bw_texts arguments = *given;
    *compat = (bw_compat){.tool = tool};
    *options = bw_default_request(given);
    const char *problem = tool ? tool->translate(arena, compat, &arguments, options) : NULL;
    if (!problem)
        problem = bw_read_options(arena, &table, &arguments, options);
    if (problem || compat->print || options->command <= BW_DO_COMPLETE)
        return problem;
    if (!tool)
        return bw_complete_request(arena, exclude, options);

    BW_EACH (word, options->program) /* to these tools, it is a stray word like any other */
        BW_PUSH(arena, options->files, *word);
    options->program.count = 0;
    options->command = BW_DO_MEASURE;
    if (options->asked & ~BW_BIT(BW_DO_PROFILE) || options->check)
        return "--compat cannot be combined with --check, --list, --report, --self-check, --link-of or --judge";
    /* These tools' callers expect every result, and mean only the GPUs by "all". */
    options->shows_excluded = true;
    if (bw_contains(&options->devices, "all"))
        options->devices.count = 0;
    if (tool->adjust)
        tool->adjust(arena, compat, options);
    return bw_complete_request(arena, exclude, options);
}

const char *bw_harmless_text(bw_arena *arena, const bw_compat *compat, const char *text) {
    static const char word[] = "error", other[] = "fault";
    char *copy = bw_format(arena, "%s", text);
    for (char *at; compat->tool && compat->tool->word_is_verdict && (at = strcasestr(copy, word));)
        memcpy(at, other, sizeof other - 1);
    return copy;
}

static void tell_findings(const bw_compat *compat, const bw_run *run, bool passed) {
    bw_arena arena = {0};
    bw_page page = {.arena = &arena};
    bw_add_conclusion(&page, run);
    BW_EACH (notice, page.notices) {
        const char *text = bw_format(&arena, "%s: %s", notice->label, notice->text);
        if (!passed || !notice->of_skipped_row)
            bw_complain("%s", passed ? bw_harmless_text(&arena, compat, text) : text);
    }
    bw_arena_free(&arena);
}

bw_exit bw_deliver_as_tool(const bw_compat *compat, const bw_request *options, const bw_run *run,
                           bool written) {
    bool passed = written && run->complete && !run->failures.count &&
                  !bw_count_verdict(run, BW_ERROR) && compat->tool->is_whole(compat, run);
    passed &= bw_finish_stdout(compat->tool->write(stdout, compat, options, run, passed));
    tell_findings(compat, run, passed);
    return passed ? BW_EXIT_OK : BW_EXIT_FAILED;
}

bw_exit bw_exit_as_tool(const bw_compat *compat, bw_exit status) {
    if (!compat->tool || status == BW_EXIT_OK)
        return status;
    /* Some callers look for this word, and not at the status. */
    bw_complain("error: %s has failed", compat->tool->name);
    return compat->tool->fails_with_1 ? BW_EXIT_FAILED : status;
}
