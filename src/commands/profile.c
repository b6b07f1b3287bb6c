/* bwtest -- PROGRAM: profile it and say what to change, or else stage its copies. */
#include "program/profile.h"
#include "commands/commands.h"
#include "commands/results.h"
#include "device/idle_link.h"
#include "judge/health/health.h"
#include "program/conclusion.h"
#include "program/process/forward_signals.h"
#include "program/process/launch.h"
#include "program/staged.h"
#include "report/target.h"
#include "run/origin.h"
#include "run/runner.h"
#include "util/signals.h"

#include <errno.h>
#include <string.h>

/* Measuring takes a second or so. A GPU that the program left hung must not hold up the report. */
enum { CANNOT_START = 127, DEADLINE_SECONDS = 20, SAVING_SECONDS = 10 };

typedef struct {
    bw_results results;
    bw_run run;
    bw_profile *profile; /* NULL if it is not wanted, or could not be set up */
    bw_staged_run staged;
    double saved_at;
} session;

static void measure_shapes(bw_arena *arena, bw_request *options, bw_run *run) {
    BW_EACH (used, options->used_cards)
        if (used->transfers.count)
            bw_add_once(arena, &options->backends, used->backend);
    if (!options->backends.count)
        return;
    if (!(options->deadline_seconds > 0))
        options->deadline_seconds = DEADLINE_SECONDS;
    const char *problem = bw_run_all(arena, options, run, (bw_saver){0}).usage_error;
    BW_EACH (backend, run->backends)
        problem = backend->usable ? problem : bw_or(problem, backend->message);
    BW_EACH (row, run->results)
        problem = bw_or(problem, bw_is_invalid(row)         ? "a result was invalid"
                                 : row->verdict == BW_ERROR ? row->reason
                                                            : NULL);
    if (problem || !run->complete)
        BW_PUSH(
            arena, run->notes,
            bw_format(
                arena,
                "The link could not be fully measured afterwards, so advice may be missing%s%s.",
                problem ? ": " : "", bw_or(problem, "")));
    BW_EACH (device, run->devices)
        BW_PUSH(arena, run->selection, device->id);
}

/* This opens no GPU. A trace is written only at the end. */
static void save_so_far(session *s, double seconds) {
    const bw_request *options = s->results.options;
    bw_arena scratch = {0};
    bw_run so_far = s->run;
    bw_outputs outputs = s->results.outputs;
    bw_used_cards used = bw_cards_used(&scratch, s->profile);
    BW_EACH (card, used) {
        if (options->link.source) {
            card->link = options->link;
        } else if (card->address.text[0]) {
            bw_idle_link idle = bw_read_idle_link(&scratch, options, &card->address);
            card->link = idle.detected;
            card->link.limit_gb_per_s = fmax(card->link.limit_gb_per_s, idle.awake_gb_per_s);
        }
    }
    so_far.notes.capacity = so_far.notes.count; /* so that it grows elsewhere */
    so_far.program.seconds = seconds;
    so_far.program.partial = so_far.notes.count;
    bw_describe_program(&scratch, s->profile, &used, &so_far);
    outputs.count -= options->trace != NULL;
    bw_replace_files(&scratch, &outputs, &(bw_report){.runs = {&so_far, 1, 1}});
    bw_arena_free(&scratch);
}

static double keep_up(void *context, double seconds) {
    session *s = context;
    double pause = bw_read_events(s->profile, false);
    if (s->results.options->outputs.count && seconds - s->saved_at >= SAVING_SECONDS) {
        s->saved_at = seconds;
        save_so_far(s, seconds);
    }
    return pause;
}

static void begin_profile(bw_arena *arena, session *s, bw_launch *launch) {
    int event_buffer;
    s->profile = bw_begin_profile(arena, s->results.options->trace, &event_buffer);
    if (!s->profile) {
        BW_PUSH(arena, s->run.notes,
                bw_format(arena, "The program could not be profiled: %s.", strerror(errno)));
        return;
    }
    launch->variables = bw_profiling_variables(arena, event_buffer, &s->run.notes);
    launch->gaps = &s->run.notes;
    launch->meanwhile = keep_up;
}

static bool stages(const bw_request *options) {
    return options->accesses == BW_BIT(BW_ACCESS_STAGED);
}

static bw_program_outcome run_program(bw_arena *arena, session *s) {
    const bw_request *options = s->results.options;
    bw_launch launch = {.command = options->program, .context = s};
    if (stages(options)) {
        s->staged = bw_begin_staging(arena, options->threads);
        launch.variables = s->staged.variables;
    } else {
        begin_profile(arena, s, &launch);
    }
    BW_EACH (output, s->results.outputs) {
        bw_target target;
        if (bw_find_target(output->path, &target) == 0 && target.way == BW_DESCRIPTOR)
            BW_PUSH(arena, launch.kept, target.descriptor);
    }
    s->run.program.framework = BW_NO_CARD_USED;
    s->run.program.command = (bw_texts){options->program.items, 1, 1};
    bw_program_outcome outcome = bw_run_program(arena, &launch);
    s->run.complete = true;
    s->run.program.exit_status = bw_shell_status(outcome.status);
    s->run.program.seconds = outcome.seconds;
    s->run.program.partial = s->run.notes.count;
    return outcome;
}

/* Releases before 1.3 did not record where a program blocks. */
static bw_exit refuse_baseline(const bw_results *results) {
    const bw_report *earlier = &results->earlier;
    if (!results->options->baseline ||
        (bw_is_single(earlier) && bw_known(earlier->runs.items->program.computing_seconds)))
        return BW_EXIT_OK;
    return bw_usage_error(
        results->options,
        "--baseline: a program needs one record with blocking_sites; make it with `bwtest --output=FILE.json -- PROGRAM`");
}

/* Only release 1.3 recorded blocking sites and no idle time. */
static void compare_with_baseline(bw_arena *arena, session *s) {
    const bw_run *before = s->results.earlier.runs.items;
    bw_site_list sites = s->run.program.blocking_sites;
    if (s->profile && !bw_known(before->program.idle_seconds))
        sites = bw_blocking_sites_of_scripts(arena, s->profile);
    bw_check_blocking_sites(arena, &s->run, &sites, before);
}

int bw_profile_command(bw_arena *arena, const bw_request *given) {
    bw_request options = *given;
    session s = {{.arena = arena, .options = &options}, .run = bw_new_run(arena, &options)};
    bw_exit refused = bw_prepare_results(&s.results, &s.run);
    if (refused || (refused = refuse_baseline(&s.results)))
        return (int)refused;
    bw_program_outcome outcome = run_program(arena, &s);
    if (outcome.refusal) {
        bw_complain("cannot run %s: %s", options.program.items[0], strerror(outcome.refusal));
        return CANNOT_START;
    }
    if (s.profile) {
        (void)bw_read_events(s.profile, true); /* there is no next call */
        options.used_cards = bw_cards_used(arena, s.profile);
        measure_shapes(arena, &options, &s.run);
        bw_describe_program(arena, s.profile, &options.used_cards, &s.run);
    }
    if (stages(&options))
        bw_describe_staging(&s.staged, &s.run.program);
    bw_judge_health(arena, &s.run);
    if (options.baseline && outcome.status == 0)
        compare_with_baseline(arena, &s);
    if (s.profile)
        bw_end_profile(s.profile);

    bw_report report = {.runs = {&s.run, 1, 1}};
    bw_writer *write = options.format && !options.outputs.count && !bw_is(options.format, "table")
                           ? bw_find_writer(options.format)
                           : bw_write_program;
    /* A failure is said, and the status stays the program's. */
    (void)bw_write_outputs(arena, &s.results.outputs, &report);
    bw_release_signals();
    (void)write(stderr, &report); /* there is nowhere else to say so */
    bw_end_like(outcome.status);
    return s.run.failures.count ? BW_EXIT_THRESHOLD : bw_shell_status(outcome.status);
}
