#include "program/conclusion.h"

#include "judge/health/checks.h"
#include "judge/thresholds.h"
#include "program/advice/kind.h"
#include "util/index.h"

#include <inttypes.h>

static void explain_idle_time(bw_arena *arena, const bw_program *program, bw_texts *sentences) {
    double blocked = 0, launches = 0, once = 0;
    double period = program->kernel_seconds + program->idle_seconds;
    BW_EACH (entry, program->idle) {
        blocked += entry->recurs && entry->cause == BW_BLOCKED ? entry->seconds : 0;
        launches += entry->recurs && entry->cause == BW_IN_LAUNCH ? entry->seconds : 0;
        once += entry->recurs ? 0 : entry->seconds;
    }
    if (bw_is_worth_saving(blocked, period))
        BW_PUSH(arena, *sentences,
                bw_format(arena,
                          "For %s the program waited, and bwtest cannot tell whether it had to.",
                          bw_time_text(arena, blocked)));
    if (bw_is_worth_saving(launches, period))
        BW_PUSH(
            arena, *sentences,
            bw_format(
                arena,
                "Gaps under 1 ms took %s, and bwtest cannot tell them from the GPU's own delays or the cost of profiling.",
                bw_time_text(arena, launches)));
    if (bw_is_worth_saving(once, period))
        BW_PUSH(arena, *sentences,
                bw_format(arena,
                          "Start-up and shutdown left the GPU idle for %s, which does not recur.",
                          bw_time_text(arena, once)));
}

bw_texts bw_conclude_program(bw_arena *arena, const bw_program *program) {
    bw_texts sentences = {0};
    if (program->partial || program->advice.count || !bw_known(program->waiting_seconds))
        return sentences;
    explain_idle_time(arena, program, &sentences);
    if (!bw_is_worth_saving(program->waiting_seconds, program->working_seconds))
        BW_PUSH(arena, sentences, "Changing the transfers would save nothing.");
    else if (bw_known(program->link_busy_percent))
        BW_PUSH(arena, sentences, "No single change to the transfers would save much on this GPU.");
    return sentences;
}

/* The lines with a blocking copy in one function. */
typedef struct {
    const bw_program_site *first;
    bw_texts lines;
    size_t allowed;
} function_lines;

/* Saved text has been made valid UTF-8, so this run's is too. Packages may be installed elsewhere.
 */
static const char *function_key(bw_arena *arena, const bw_program_site *site) {
    return bw_utf8(arena,
                   bw_format(arena, "%s/%s", bw_or(site->function, ""), bw_short_path(site->file)));
}

static void check_functions(bw_arena *arena, bw_run *run, const bw_site_list *sites,
                            const bw_site_list *earlier_sites) {
    BW_LIST(function_lines) functions = {0};
    bw_index keys = {0};
    size_t number;
    BW_EACH (site, *sites) {
        if ((number = bw_index_add(arena, &keys, function_key(arena, site))) >= functions.count)
            BW_PUSH(arena, functions, (function_lines){.first = site});
        BW_PUSH(arena, functions.items[number].lines,
                site->line < 0 ? bw_format(arena, "%#" PRIx64, (uint64_t)site->offset)
                               : bw_format(arena, "%" PRId64, site->line));
    }
    BW_EACH (site, *earlier_sites)
        if (functions.items && bw_index_find(&keys, function_key(arena, site), &number))
            functions.items[number].allowed++;
    BW_EACH (f, functions)
        if (f->lines.count > f->allowed)
            bw_fail_check(
                arena, run,
                (bw_failure){
                    BW_CHECK_BASELINE,
                    .message = bw_format(
                        arena,
                        "%s in %s has %zu line%s with a blocking copy (%s), and the baseline has %zu",
                        bw_or(f->first->function, "the code"), f->first->file, f->lines.count,
                        bw_plural(f->lines.count), bw_join(arena, &f->lines, ", "), f->allowed)});
}

void bw_check_blocking_sites(bw_arena *arena, bw_run *run, const bw_site_list *sites,
                             const bw_run *before) {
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
    check_functions(arena, run, sites, &before->program.blocking_sites);
}
