/* A profiled program: where its GPU was idle, what its transfers took, and what to change. */
#include "program/conclusion.h"
#include "report/page/page.h"

#include <inttypes.h>

enum { MOST_LINES = 8 };
/* Smaller entries of idle time are shown only as a sum. */
#define LEAST_SHOWN_SHARE 0.01

static double period_of(const bw_program *program) {
    double period = program->kernel_seconds + program->idle_seconds;
    return period > 0 ? period : program->working_seconds;
}

/* Empty unless there are several. */
static const char *followed_process(bw_arena *arena, const bw_program *program) {
    const char *rank = "";
    if (program->processes.count < 2)
        return "";
    BW_EACH (process, program->processes)
        if (process->pid == program->idle_pid && process->rank >= 0)
            rank = bw_format(arena, " (rank %" PRId64 ")", process->rank);
    return bw_format(
        arena, " That is for process %" PRId64 "%s, which of %zu has the most recurring idle time.",
        program->idle_pid, rank, program->processes.count);
}

static const char *staging_text(bw_arena *arena, const bw_staging *staging) {
    double gigabytes = (double)staging->bytes / 1e9;
    if (staging->copies <= 0)
        return bw_format(arena, "Nothing was staged, because %s.", staging->outcome);
    return bw_format(
        arena,
        "%s in %" PRId64
        " cop%s staged at %s GB/s, where the driver reached %s GB/s. That %s about %s.",
        bw_volume_text(arena, (double)staging->bytes), staging->copies,
        staging->copies == 1 ? "y was" : "ies were",
        bw_rate_text(arena, gigabytes / staging->seconds),
        bw_rate_text(arena, gigabytes / staging->driver_seconds),
        staging->seconds_saved < 0 ? "cost" : "saved",
        bw_time_text(arena, fabs(staging->seconds_saved)));
}

const char *bw_program_summary(bw_arena *arena, const bw_program *program) {
    double seconds = 0;
    const char *opening = bw_format(
        arena, "%s %s for %s", program->command.count ? program->command.items[0] : "The program",
        program->exit_status < 0 ? "has run" : "ran", bw_time_text(arena, program->seconds));
    if (program->staging.outcome)
        return bw_format(arena, "%s. %s", opening, staging_text(arena, &program->staging));
    BW_EACH (made, program->transfers)
        seconds += made->seconds;
    if (program->kernel_seconds + program->idle_seconds > 0)
        return bw_format(
            arena, "%s. The GPU ran kernels for %s of %s (%.0f%%).%s", opening,
            bw_time_text(arena, program->kernel_seconds), bw_time_text(arena, period_of(program)),
            100 * program->kernel_seconds / period_of(program), followed_process(arena, program));
    if (program->working_seconds > 0 && program->computing_seconds == 0)
        return bw_format(arena, "%s. The GPU ran no kernel, and waited %s for transfers.", opening,
                         bw_time_text(arena, program->waiting_seconds));
    if (program->working_seconds > 0)
        return bw_format(arena,
                         "%s. The GPU ran kernels for %s of %s, and waited %s for transfers.",
                         opening, bw_time_text(arena, program->computing_seconds),
                         bw_time_text(arena, program->working_seconds),
                         bw_time_text(arena, program->waiting_seconds));
    if (!program->transfers.count)
        return bw_format(arena, "%s, and no transfer to or from a GPU was seen.", opening);
    return bw_format(arena, "%s, and its transfers took %s.", opening,
                     bw_time_text(arena, seconds));
}

const char *bw_saving_text(bw_arena *arena, const bw_program *program, const bw_advice *advice) {
    double share = advice->seconds_saved / period_of(program);
    return bw_format(arena, "Save up to %s%s.%s%s", bw_time_text(arena, advice->seconds_saved),
                     bw_known(share) ? bw_format(arena, " (%.0f%%)", 100 * fmin(share, 1)) : "",
                     advice->cause ? " " : "", bw_or(advice->cause, ""));
}

const char *bw_cause_text(bw_cause cause) {
    static const char *const texts[BW_CAUSE_END] = {[BW_IN_TRANSFER] = "transfers",
                                                    [BW_IN_LAUNCH] = "launches",
                                                    [BW_ON_CPU] = "CPU work",
                                                    [BW_BLOCKED] = "blocked"};
    return bw_or(texts[cause], "other");
}

static const char *where_text(bw_arena *arena, const bw_idle_entry *entry) {
    const char *phase = BW_NAME(entry, phase), *place = "elsewhere";
    if (entry->site.file && entry->previous_site.file)
        place = bw_format(arena, "between %s and %s", bw_line_text(arena, &entry->previous_site),
                          bw_line_text(arena, &entry->site));
    else if (entry->site.file && (entry->within || entry->site.function))
        place = bw_format(arena, "%s, in %s", bw_line_text(arena, &entry->site),
                          bw_or(entry->within, entry->site.function));
    else if (entry->site.file)
        place = bw_line_text(arena, &entry->site);
    return phase ? bw_format(arena, "%s, at %s", place, phase) : place;
}

/* The largest entries are shown, and of those the recurring ones come first. */
bw_idle_lines bw_describe_idle_time(bw_arena *arena, const bw_program *program) {
    bw_idle_lines lines = {0};
    size_t shown = 0;
    double rest = 0;
    BW_EACH (entry, program->idle) {
        if (shown < MOST_LINES && entry->seconds >= LEAST_SHOWN_SHARE * program->idle_seconds)
            shown++;
        else
            rest += entry->seconds;
    }
    for (int recurs = 1; recurs >= 0; recurs--)
        for (const bw_idle_entry *e = program->idle.items; shown && e < program->idle.items + shown;
             e++)
            if (e->recurs == recurs)
                BW_PUSH(
                    arena, lines,
                    ((bw_idle_line){e->seconds, e->cause, where_text(arena, e), e->site.source}));
    if (rest > 0)
        BW_PUSH(
            arena, lines,
            ((bw_idle_line){rest, BW_NO_CAUSE,
                            .where = bw_format(arena, "%zu smaller entr%s, which the JSON lists",
                                               program->idle.count - shown,
                                               program->idle.count - shown == 1 ? "y" : "ies")}));
    return lines;
}

static void add_lines(bw_arena *arena, const bw_program *program, bw_section *section) {
    BW_LINE(arena, section, "GPU", "direction", "memory", "copies", "mean size", "GB/s", "time");
    BW_EACH (made, program->transfers) {
        double bytes = (double)made->bytes, mean = bytes / fmax((double)made->count, 1);
        const char *direction =
            made->direction == BW_D2D
                ? "to a peer"
                : bw_direction_cell(arena, &(bw_result){.direction = made->direction});
        if (section->lines.count <= MOST_LINES)
            BW_LINE(arena, section, made->device, direction, BW_NAME(made, memory),
                    bw_format(arena, "%" PRId64, made->count),
                    mean < 1000 ? bw_format(arena, "%.0f B", mean) : bw_volume_text(arena, mean),
                    made->seconds > 0 ? bw_rate_text(arena, bytes / made->seconds / 1e9) : "-",
                    bw_time_text(arena, made->seconds));
    }
    if (program->transfers.count > MOST_LINES)
        BW_PUSH(arena, section->remarks,
                bw_format(arena, "The JSON has %zu more entries, each with less time.",
                          program->transfers.count - MOST_LINES));
}

bw_section bw_program_section(bw_arena *arena, const bw_run *run) {
    const bw_program *program = &run->program;
    bw_section section = {.program = program, .caption = "The program's transfers", .labels = 3};
    if (program->working_seconds > 0)
        section.conclusions = bw_conclude_program(arena, program);
    if (program->transfers.count)
        add_lines(arena, program, &section);
    return section;
}
