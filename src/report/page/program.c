/* A profiled program: what its transfers took, and what to change. */
#include "program/conclusion.h"
#include "report/page/page.h"

#include <inttypes.h>

enum { MOST_LINES = 8 };

const char *bw_program_summary(bw_arena *arena, const bw_program *program) {
    double seconds = 0;
    const char *opening = bw_format(
        arena, "%s %s for %s", program->command.count ? program->command.items[0] : "The program",
        program->exit_status < 0 ? "has run" : "ran", bw_time_text(arena, program->seconds));
    BW_EACH (made, program->transfers)
        seconds += made->seconds;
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
    double share = advice->seconds_saved / program->working_seconds;
    return bw_format(arena, "Save up to %s%s.%s%s", bw_time_text(arena, advice->seconds_saved),
                     bw_known(share) ? bw_format(arena, " (%.0f%%)", 100 * fmin(share, 1)) : "",
                     advice->cause ? " " : "", bw_or(advice->cause, ""));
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
