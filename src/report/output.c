#include "report/output.h"

#include "report/target.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bw_writer *bw_find_writer(const char *name) {
    static const struct {
        const char *name, *extension;
        bw_writer *write;
    } formats[] = {{"table", "txt", bw_write_table},
                   {"json", "json", bw_write_json},
                   {"csv", "csv", bw_write_csv},
                   {"html", "htm", bw_write_html},
                   {"prometheus", "prom", bw_write_prometheus}};
    for (size_t i = 0; name && i < BW_COUNT(formats); i++)
        if (strcasecmp(name, formats[i].name) == 0 || strcasecmp(name, formats[i].extension) == 0)
            return formats[i].write;
    return NULL;
}

/* "20261229T220431Z", and for a further file of that second "20261229T220431Z-2". */
static const char *time_text(bw_arena *arena, const bw_run *run, unsigned attempt) {
    char *text = bw_format(arena, "%s", bw_or(run->time, "unknown")), *end = text;
    for (const char *c = text; *c; c++)
        if (!strchr("-:", *c))
            *end++ = *c;
    *end = '\0';
    return attempt > 1 ? bw_format(arena, "%s-%u", text, attempt) : text;
}

static const char *value_of(bw_arena *arena, char letter, const bw_run *run, unsigned attempt) {
    switch (letter) {
    case 'h':
        return bw_or(run->host, "unknown");
    case 'r':
        return bw_format(arena, "%" PRId64, BW_MAX(run->rank, 0));
    case 't':
        return time_text(arena, run, attempt);
    default:
        return letter == '%' ? "%" : NULL;
    }
}

/* A name with %t is never that of a file that exists. */
static const char *expand(bw_arena *arena, const char *pattern, const bw_run *run) {
    for (unsigned attempt = 1;; attempt++) {
        const char *path = "", *rest = pattern;
        bool timed = false;
        for (const char *mark; (mark = strchr(rest, '%')); rest = mark + 2) {
            const char *value = value_of(arena, mark[1], run, attempt);
            if (!value)
                return NULL;
            timed |= mark[1] == 't';
            path = bw_format(arena, "%s%.*s%s", path, (int)(mark - rest), rest, value);
        }
        path = bw_format(arena, "%s%s", path, rest);
        if (!timed || access(path, F_OK) != 0)
            return path;
    }
}

static const char *add_output(bw_arena *arena, const bw_run *run, bw_output output,
                              bw_outputs *outputs) {
    const char *pattern = output.path;
    output.path = expand(arena, pattern, run);
    if (!output.path)
        return bw_format(
            arena,
            "'%s': expected %%h (the host), %%r (the rank), %%t (the time) or %%%% after a %%",
            pattern);
    if (bw_is(output.path, "-"))
        return "--output names a file; for standard output, give --format alone";
    BW_EACH (other, *outputs)
        if (bw_is(other->path, output.path) || bw_same_file(other->path, output.path))
            return bw_format(arena, "'%s' is named as an output twice", output.path);
    BW_PUSH(arena, *outputs, output);
    return NULL;
}

const char *bw_plan_outputs(bw_arena *arena, const bw_request *options, const bw_run *run,
                            bw_outputs *outputs) {
    bw_writer *chosen = bw_find_writer(options->format);
    BW_EACH (pattern, options->outputs) {
        const char *dot = strrchr(*pattern, '.');
        bw_writer *write = chosen ? chosen : bw_find_writer(dot ? dot + 1 : NULL);
        const char *problem =
            add_output(arena, run, (bw_output){*pattern, write ? write : bw_write_table}, outputs);
        if (problem)
            return problem;
    }
    if (!options->trace)
        return NULL;
    return add_output(arena, run, (bw_output){options->trace, bw_write_trace}, outputs);
}

static const char *complain(bw_arena *arena, const char *path, int code) {
    if (!code)
        return NULL;
    const char *problem = bw_format(arena, "cannot write %s: %s", path, strerror(code));
    bw_complain("%s", problem);
    return problem;
}

const char *bw_try_output(bw_arena *arena, const bw_output *output) {
    bw_target target;
    int code = bw_find_target(output->path, &target);
    return complain(arena, output->path, code ? code : bw_try_target(&target));
}

bool bw_takes_stdout(const bw_outputs *outputs) {
    bw_target target;
    BW_EACH (output, *outputs)
        if (bw_find_target(output->path, &target) == 0 && target.descriptor == STDOUT_FILENO)
            return true;
    return false;
}

static int write_output(const bw_target *target, const bw_output *output, const bw_report *report) {
    char *data = NULL;
    size_t bytes = 0;
    bw_report named = *report;
    named.output = target->way <= BW_OVERWRITE ? basename(output->path) : NULL;
    FILE *out = open_memstream(&data, &bytes);
    if (!out)
        return errno;
    bool whole = output->write(out, &named) && !ferror(out);
    int code = fclose(out) == 0 && whole ? bw_write_target(target, data, bytes) : ENOMEM;
    free(data);
    return code;
}

static const char *write_some(bw_arena *arena, const bw_outputs *outputs, const bw_report *report,
                              bool files) {
    const char *problem = NULL;
    BW_EACH (output, *outputs) {
        bw_target target;
        int code = bw_find_target(output->path, &target);
        if ((target.way <= BW_OVERWRITE) == files)
            problem = bw_or(problem, complain(arena, output->path,
                                              code ? code : write_output(&target, output, report)));
    }
    return problem;
}

void bw_replace_files(bw_arena *arena, const bw_outputs *outputs, const bw_report *report) {
    (void)write_some(arena, outputs, report, true);
}

const char *bw_write_outputs(bw_arena *arena, const bw_outputs *outputs, const bw_report *report) {
    const char *of_files = write_some(arena, outputs, report, true);
    return bw_or(of_files, write_some(arena, outputs, report, false));
}

bool bw_finish_stdout(bool written) {
    bool whole = fflush(stdout) == 0 && written && !ferror(stdout);
    if (!whole)
        bw_complain("cannot write standard output: %s", strerror(errno ? errno : EIO));
    return whole;
}
