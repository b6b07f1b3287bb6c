#include "program/conclusion.h"

#include "judge/health/checks.h"
#include "judge/thresholds.h"
#include "program/advice/kind.h"

#include <inttypes.h>

bw_texts bw_conclude_program(bw_arena *arena, const bw_program *program) {
    bw_texts sentences = {0};
    double working = program->working_seconds,
           rest = working - program->computing_seconds - program->waiting_seconds;
    if (program->partial || !bw_known(rest))
        return sentences;
    if (rest > BW_HOST_BOUND_SHARE * working && bw_is_worth_saving(rest, working))
        BW_PUSH(
            arena, sentences,
            bw_format(
                arena,
                "For %s, the GPU idled for the host's own work or for input, and not for transfers.",
                bw_time_text(arena, rest)));
    if (program->advice.count)
        return sentences;
    if (!bw_is_worth_saving(program->waiting_seconds, working))
        BW_PUSH(arena, sentences, "Changing the transfers would save nothing.");
    else if (bw_known(program->link_busy_percent))
        BW_PUSH(arena, sentences, "No single change to the transfers would save much on this GPU.");
    return sentences;
}

static bool same_function(const bw_program_site *a, const bw_program_site *b) {
    return bw_is(a->file, b->file) && bw_is(a->function, b->function);
}

/* Saved text has been made valid UTF-8, so this run's is too. */
static bw_program_site as_saved(bw_arena *arena, bw_program_site site) {
    site.file = bw_utf8(arena, site.file);
    site.function = site.function ? bw_utf8(arena, site.function) : NULL;
    return site;
}

static void check_function(bw_arena *arena, bw_run *run, const bw_run *before,
                           const bw_program_site *site) {
    bw_program_site saved = as_saved(arena, *site);
    bw_texts lines = {0};
    size_t allowed = 0;
    BW_EACH (earlier, before->program.blocking_sites)
        allowed += same_function(earlier, &saved);
    BW_EACH (other, run->program.blocking_sites)
        if (same_function(other, site))
            BW_PUSH(arena, lines,
                    other->line < 0 ? bw_format(arena, "%#" PRIx64, (uint64_t)other->offset)
                                    : bw_format(arena, "%" PRId64, other->line));
    if (lines.count > allowed)
        bw_fail_check(
            arena, run,
            (bw_failure){
                BW_CHECK_BASELINE,
                .message = bw_format(
                    arena,
                    "%s in %s has %zu line%s with a blocking copy (%s), and the baseline has %zu",
                    bw_or(site->function, "the code"), site->file, lines.count,
                    bw_plural(lines.count), bw_join(arena, &lines, ", "), allowed)});
}

void bw_check_blocking_sites(bw_arena *arena, bw_run *run, const bw_run *before) {
    if (run->program.partial || before->program.partial || before->program.exit_status < 0)
        bw_fail_check(
            arena, run,
            (bw_failure){
                BW_CHECK_BASELINE,
                .message =
                    run->program.partial
                        ? "cannot compare with the baseline: this run's profile is incomplete"
                        : "cannot compare with the baseline: its profile is incomplete"});
    else if (before->program.transfers.count && !(run->program.working_seconds > 0))
        bw_fail_check(
            arena, run,
            (bw_failure){BW_CHECK_BASELINE,
                         .message = "the program did not use a GPU, and in the baseline it did"});
    BW_EACH (site, run->program.blocking_sites)
        check_function(arena, run, before, site);
}
