/* Options, then measuring or reading, then checks, then reports. The locale is never set, so
 * numbers read and print the same everywhere. */
#include "cli/link_job.h"
#include "cli/option_table.h"
#include "cli/origin.h"
#include "config.h"
#include "judge/checks.h"
#include "judge/sweep.h"
#include "measure/supervisor.h"
#include "report/compat.h"
#include "report/output.h"
#include "report/read.h"

#include <signal.h>
#include <stdlib.h>

typedef struct {
    bw_arena arena;
    bw_options options;
    bw_outputs outputs;
    bw_report baseline, report;
    bw_journal journal;
    bool runner_left; /* a driver still holds its thread */
} program;

static int usage_error(const char *problem) {
    bw_complain("%s", problem);
    return BW_EXIT_USAGE;
}

/* Whatever can be refused is refused before anything is measured. */
static int prepare(program *p) {
    const char *problem = bw_plan_outputs(&p->arena, &p->options, &p->journal.run, &p->outputs);
    if (problem)
        return usage_error(problem);
    if (p->options.files.count > BW_MAX_FILES)
        return usage_error("--report reads at most 100,000 files");
    BW_EACH (output, p->outputs)
        if (!bw_can_write(output))
            return BW_EXIT_FAILED;
    if (p->options.baseline)
        bw_read_file(&p->arena, p->options.baseline, &p->baseline);
    BW_EACH (file, p->baseline.unreadable)
        bw_complain("--baseline: %s", *file);
    return p->baseline.runs.count || !p->options.baseline ? BW_EXIT_OK : BW_EXIT_FAILED;
}

static int read_saved(program *p) {
    BW_EACH (file, p->options.files)
        bw_read_file(&p->arena, *file, &p->report);
    BW_EACH (file, p->report.unreadable)
        bw_complain("%s", *file);
    return p->report.runs.count ? BW_EXIT_OK : BW_EXIT_FAILED;
}

static int measure(program *p) {
    bw_run *run = &p->journal.run;
    p->runner_left = !bw_supervise(&p->arena, &p->journal);
    if (p->journal.usage_error)
        return usage_error(p->journal.usage_error);
    BW_EACH (backend, run->backends)
        if (backend->message && !p->options.list && (backend->module || !run->complete))
            bw_complain("%s: %s", backend->name, backend->message);
    if (p->journal.stop)
        bw_complain("interrupted; the finished rows are kept");
    bw_advise(run);
    BW_PUSH(&p->arena, p->report.runs, *run);
    return BW_EXIT_OK;
}

static void check(program *p) {
    const bw_options *options = &p->options;
    bw_baseline baseline = bw_index_baseline(&p->arena, &p->baseline);
    bool minimum = bw_known(options->min_gb_per_s) || bw_known(options->min_percent);
    BW_EACH (run, p->report.runs) {
        if (minimum || options->baseline)
            run->failed_checks.count = 0; /* new checks replace saved ones */
        if (minimum)
            bw_check_minimum(&p->arena, run, options->min_gb_per_s, options->min_percent);
        if (options->baseline)
            bw_check_baseline(&p->arena, run, &baseline, options->tolerance_percent);
        if (!options->report && !options->devices.count && !options->backends.count)
            bw_check_presence(&p->arena, run, &p->baseline);
    }
}

static int report(program *p) {
    const bw_options *options = &p->options;
    const bw_run *run = p->report.runs.items;
    int status = bw_exit_status(&p->report);
    bool written = true;
    p->report.tolerance_percent = options->tolerance_percent;
    BW_EACH (output, p->outputs)
        written &= bw_write_output(output, &p->report);
    bw_release_signals();

    if (options->compat) {
        bool passed = status == BW_EXIT_OK && written && bw_compat_is_whole(run);
        bw_write_compat(stdout, options, run, passed);
        return bw_finish_stdout(true) && passed ? BW_EXIT_OK : BW_EXIT_FAILED;
    }
    bw_writer *write =
        bw_find_writer(options->outputs.count ? "table" : bw_or(options->format, "table"));
    if (options->list) {
        write = write == bw_write_table ? bw_write_list : write;
        status = run->complete ? BW_EXIT_OK : BW_EXIT_FAILED;
    }
    written &= bw_finish_stdout(write(stdout, &p->report));
    BW_EACH (saved, p->report.runs)
        BW_EACH (failure, saved->failed_checks)
            if (write != bw_write_table)
                bw_complain("check failed: %s", *failure);
    return written || status == BW_EXIT_INVALID ? status : BW_EXIT_FAILED;
}

static int run(program *p, const bw_texts *arguments) {
    const bw_options *options = &p->options;
    const char *problem =
        bw_parse_options(&p->arena, arguments, getenv("BWTEST_EXCLUDE"), &p->options);
    if (problem)
        return usage_error(problem);
    if (options->help || options->version || options->complete) {
        if (options->help)
            bw_print_help(stdout);
        else if (options->version)
            puts(PACKAGE_STRING);
        else
            bw_print_completions(stdout, options->complete);
        return bw_finish_stdout(true) ? BW_EXIT_OK : BW_EXIT_FAILED;
    }
    if (options->link_of.text[0] || bw_known(options->judge_gb_per_s))
        return bw_run_link_job(&p->arena, options);

    p->journal.options = options;
    p->journal.run = bw_new_run(&p->arena, arguments, options);
    int status = prepare(p);
    if (status == BW_EXIT_OK)
        status = options->report ? read_saved(p) : measure(p);
    if (status != BW_EXIT_OK)
        return status;
    check(p);
    return report(p);
}

int main(int argc, char **argv) {
    program p = {.journal.lock = PTHREAD_MUTEX_INITIALIZER};
    bw_texts arguments = {0};
    for (int i = 0; i < argc; i++)
        BW_PUSH(&p.arena, arguments, argv[i]);
    /* A closed pipe or a file size limit is then an error that can be reported. */
    if (argc < 1 || signal(SIGPIPE, SIG_IGN) == SIG_ERR || signal(SIGXFSZ, SIG_IGN) == SIG_ERR)
        return BW_EXIT_FAILED;
    int status = run(&p, &arguments);
    if (p.runner_left)
        _Exit(status);
    bw_arena_free(&p.journal.arena);
    bw_arena_free(&p.arena);
    return status;
}
