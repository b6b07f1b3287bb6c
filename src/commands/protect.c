#include "commands/protect.h"

#include "report/target.h"

#include <stdlib.h>
#include <string.h>

static const bw_input *find_input(const bw_inputs *inputs, const char *path) {
    BW_EACH (input, *inputs)
        if (bw_same_file(input->path, path))
            return input;
    return NULL;
}

/* The program itself, wherever PATH may find it, and every file that its arguments name: as they
 * are, after an equals sign, or as a Python module. */
static bool belongs_to_program(bw_arena *arena, const bw_texts *program, const char *path) {
    bw_texts candidates = {0};
    struct stat status;
    if (!program->count || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    bw_texts directories = bw_split(arena, bw_or(getenv("PATH"), ""), ':');
    BW_EACH (directory, directories)
        BW_PUSH(arena, candidates, bw_format(arena, "%s/%s", *directory, program->items[0]));
    BW_EACH (word, *program) {
        char *module = bw_format(arena, "%s", *word);
        for (char *dot = module; (dot = strchr(dot, '.'));)
            *dot = '/';
        BW_PUSH(arena, candidates, *word);
        BW_PUSH(arena, candidates, bw_format(arena, "%s.py", module));
        if (strchr(*word, '='))
            BW_PUSH(arena, candidates, strchr(*word, '=') + 1);
    }
    BW_EACH (candidate, candidates)
        if (bw_same_file(path, *candidate))
            return true;
    return false;
}

/* A report reads its inputs first, and its JSON holds all their runs, so that may replace one. */
static const char *role_of(bw_arena *arena, const bw_request *options, const bw_output *output,
                           const bw_inputs *inputs, const bw_inputs *baseline) {
    const bw_input *input = find_input(inputs, output->path);
    if (input)
        return output->write == bw_write_json && bw_is_wholly_readable(input) ? NULL : "being read";
    if (find_input(baseline, output->path))
        return "the baseline";
    if (options->file && bw_same_file(options->file, output->path))
        return "the file to load";
    if (belongs_to_program(arena, &options->program, output->path))
        return "the program or one of its arguments";
    return NULL;
}

const char *bw_find_overwritten(bw_arena *arena, const bw_request *options,
                                const bw_outputs *outputs, const bw_inputs *inputs,
                                const bw_inputs *baseline) {
    BW_EACH (output, *outputs) {
        const char *role = role_of(arena, options, output, inputs, baseline);
        if (role)
            return bw_format(arena, "'%s' is %s, and would be overwritten", output->path, role);
    }
    return NULL;
}
