/* Picks a command. The locale is never set, so numbers read and print the same everywhere. */
#include "cli/legacy.h"
#include "cli/option_table.h"
#include "commands/commands.h"
#include "commands/results.h"
#include "config.h"
#include "report/formats/compat.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static bw_exit describe_self(bw_arena *arena, const bw_request *options) {
    (void)arena;
    if (options->help)
        (options->compat && options->compat->has_cases ? bw_print_nvbandwidth_help
                                                       : bw_print_help)(stdout);
    else if (options->nv.list)
        bw_list_nvbandwidth(stdout);
    else if (options->version)
        puts(PACKAGE_STRING);
    else
        bw_print_completions(stdout, options->complete);
    return bw_finish_stdout(true) ? BW_EXIT_OK : BW_EXIT_FAILED;
}

static bw_program_command *pick(const bw_request *options) {
    if (options->help || options->version || options->complete || options->nv.list)
        return describe_self;
    if (bw_asks_about_link(options))
        return bw_link_command;
    return options->list     ? bw_list_command
           : options->report ? bw_report_command
                             : bw_measure_command;
}

/* With one of them closed, the next file to be opened would get its text. */
static bool occupy_standard_descriptors(void) {
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0 && open("/dev/null", O_RDONLY) != descriptor)
            return false;
    return true;
}

int main(int argc, char **argv) {
    /* A closed pipe or a file size limit is then an error that can be reported. */
    if (argc < 1 || !occupy_standard_descriptors() || signal(SIGPIPE, SIG_IGN) == SIG_ERR ||
        signal(SIGXFSZ, SIG_IGN) == SIG_ERR)
        return BW_EXIT_FAILED;
    bw_arena arena = {0};
    bw_texts arguments = {0};
    bw_request options;
    for (int i = 0; i < argc; i++)
        BW_PUSH(&arena, arguments, argv[i]);
    const char *problem = bw_parse_options(&arena, &arguments, getenv("BWTEST_EXCLUDE"), &options);
    BW_EACH (warning, options.warnings)
        bw_complain("warning: %s", *warning);
    bw_exit status = problem ? bw_usage_error(problem) : pick(&options)(&arena, &options);
    /* Some callers of the other tools look for this word, and not at the status. */
    if (options.compat && status != BW_EXIT_OK)
        bw_complain("error: %s has failed", options.compat->name);
    if (options.compat && options.compat->has_cases && status != BW_EXIT_OK)
        status = BW_EXIT_FAILED;
    bw_arena_free(&arena);
    return (int)status;
}
