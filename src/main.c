/* Picks a command. The locale is never set, so numbers read and print the same everywhere. */
#include "commands/commands.h"
#include "commands/results.h"
#include "config.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* The exit statuses that node-problem-detector reads. */
enum { NPD_PROBLEM = 1, NPD_UNKNOWN = 2 };

static bw_exit describe_program(bw_arena *arena, const bw_request *options,
                                const bw_compat *compat) {
    bw_option_list table = bw_all_options(arena);
    if (compat->print)
        compat->print(stdout);
    else if (options->command == BW_DO_HELP_ALL || (options->command == BW_DO_HELP && compat->tool))
        bw_print_all_options(stdout, &table);
    else if (options->command == BW_DO_HELP)
        bw_print_help(stdout);
    else if (options->command == BW_DO_VERSION)
        puts(PACKAGE_STRING);
    else
        bw_print_completions(stdout, &table, options->complete);
    return bw_finish_stdout(true) ? BW_EXIT_OK : BW_EXIT_FAILED;
}

static bw_exit run_command(bw_arena *arena, const bw_request *options, const bw_compat *compat) {
    if (compat->print || options->command <= BW_DO_COMPLETE)
        return describe_program(arena, options, compat);
    switch (options->command) {
    case BW_DO_JUDGE:
    case BW_DO_LINK_OF:
        return bw_link_command(arena, options);
    case BW_DO_LIST:
        return bw_list_command(arena, options);
    case BW_DO_REPORT:
        return bw_report_command(arena, options);
    default:
        return bw_measure_command(arena, options, compat);
    }
}

/* With one of them closed, the next file to be opened would get its text. */
static bool occupy_standard_descriptors(void) {
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0 && open("/dev/null", O_RDONLY | O_CLOEXEC) != descriptor)
            return false;
    return true;
}

static void do_nothing(int number) {
    (void)number;
}

/* Unlike SIG_IGN, a handler is not passed on to a profiled program. */
static bool survive(int number) {
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 &&
           (action.sa_handler == SIG_IGN ||
            sigaction(number, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART},
                      NULL) == 0);
}

int main(int argc, char **argv) {
    /* A closed pipe or a file size limit is then an error that can be reported. */
    if (argc < 1 || !occupy_standard_descriptors() || !survive(SIGPIPE) || !survive(SIGXFSZ))
        return BW_EXIT_FAILED;
    bw_arena arena = {0};
    bw_texts arguments = {0};
    bw_request options;
    bw_compat compat;
    for (int i = 0; i < argc; i++)
        BW_PUSH(&arena, arguments, argv[i]);
    const char *problem =
        bw_parse_command_line(&arena, &arguments, getenv("BWTEST_EXCLUDE"), &options, &compat);
    BW_EACH (warning, options.warnings)
        bw_complain("warning: %s", bw_harmless_text(&arena, &compat, *warning));
    bool profiles = !problem && options.command == BW_DO_PROFILE && !compat.print;
    int status =
        profiles ? bw_profile_command(&arena, &options)
                 : (int)bw_exit_as_tool(&compat, problem ? bw_usage_error(&options, problem)
                                                         : run_command(&arena, &options, &compat));
    if (options.for_npd && !profiles && status != BW_EXIT_OK)
        status = status == BW_EXIT_THRESHOLD ? NPD_PROBLEM : NPD_UNKNOWN;
    bw_arena_free(&arena);
    return status;
}
