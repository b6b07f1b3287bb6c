#include "report/output.h"
#include "util/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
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

static const char *expand(bw_arena *arena, const char *pattern, const bw_run *run) {
    const char *path = "";
    for (const char *mark; (mark = strchr(pattern, '%')); pattern = mark + 2) {
        const char *value = mark[1] == 'h'   ? bw_or(run->host, "unknown")
                            : mark[1] == 'r' ? bw_format(arena, "%" PRId64, BW_MAX(run->rank, 0))
                            : mark[1] == '%' ? "%"
                                             : NULL;
        if (!value)
            return NULL;
        path = bw_format(arena, "%s%.*s%s", path, (int)(mark - pattern), pattern, value);
    }
    return bw_format(arena, "%s%s", path, pattern);
}

static bool same_node(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool same_file(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && same_node(&first, &second);
}

static const char *add_output(bw_arena *arena, const bw_request *options, const bw_run *run,
                              bw_output output, bw_outputs *outputs) {
    const char *pattern = output.path;
    output.path = expand(arena, pattern, run);
    if (!output.path)
        return bw_format(arena, "'%s': expected %%h (the host), %%r (the rank) or %%%% after a %%",
                         pattern);
    if (bw_is(output.path, "-"))
        return "--output names a file; for standard output, give --format alone";
    BW_EACH (file, options->files)
        if (same_file(*file, output.path))
            return bw_format(arena, "'%s' is being read, and would be overwritten", output.path);
    BW_EACH (other, *outputs)
        if (bw_is(other->path, output.path) || same_file(other->path, output.path))
            return bw_format(arena, "'%s' is named as an output twice", output.path);
    BW_PUSH(arena, *outputs, output);
    return NULL;
}

const char *bw_plan_outputs(bw_arena *arena, const bw_request *options, const bw_run *run,
                            bw_outputs *outputs) {
    bw_writer *chosen = options->compat ? NULL : bw_find_writer(options->format);
    BW_EACH (pattern, options->outputs) {
        const char *dot = strrchr(*pattern, '.');
        bw_writer *write = chosen ? chosen : bw_find_writer(dot ? dot + 1 : NULL);
        const char *problem = add_output(
            arena, options, run, (bw_output){*pattern, write ? write : bw_write_table}, outputs);
        if (problem)
            return problem;
    }
    if (!options->trace)
        return NULL;
    return add_output(arena, options, run, (bw_output){options->trace, bw_write_trace}, outputs);
}

typedef struct {
    enum { REPLACE, IN_PLACE, STANDARD_OUTPUT } way; /* devices and pipes cannot be replaced */
    char path[PATH_MAX], temporary[PATH_MAX + 16];
    mode_t mode;
} target;

/* These return 0 or an errno. A link is followed, so that it stays a link. */
static int find_target(const char *path, target *t) {
    struct stat status, standard;
    mode_t mask = umask(0);
    umask(mask);
    *t = (target){.way = REPLACE, .mode = 0666 & ~mask};
    if (snprintf(t->path, sizeof t->path, "%s", path) >= (int)sizeof t->path)
        return ENAMETOOLONG;
    if (stat(path, &status) != 0) {
        int code = errno;
        if (code == ENOENT && lstat(path, &status) == 0)
            t->way = IN_PLACE;
        return code != ENOENT ? code : path[strlen(path) - 1] == '/' ? EISDIR : 0;
    }
    if (S_ISDIR(status.st_mode))
        return EISDIR;
    if (fstat(STDOUT_FILENO, &standard) == 0 && same_node(&status, &standard)) {
        t->way = STANDARD_OUTPUT;
        return 0;
    }
    t->way = S_ISREG(status.st_mode) ? REPLACE : IN_PLACE;
    t->mode = status.st_mode & 0777;
    return access(path, W_OK) != 0 || (t->way == REPLACE && !realpath(path, t->path)) ? errno : 0;
}

/* Its name is hidden and has no extension, so that no collector or glob picks it up. */
static int open_temporary(target *t) {
    char folder[PATH_MAX];
    memcpy(folder, t->path, sizeof folder);
    snprintf(t->temporary, sizeof t->temporary, "%s/.bwtest-XXXXXX", dirname(folder));
    return mkostemp(t->temporary, O_CLOEXEC);
}

static bool complain(const char *path, int code) {
    if (code)
        bw_complain("cannot write %s: %s", path, strerror(code));
    return code == 0;
}

bool bw_can_write(const bw_output *output) {
    target t;
    int code = find_target(output->path, &t);
    if (code == 0 && t.way == REPLACE) {
        int file = open_temporary(&t);
        code = file < 0 || close(file) != 0 || unlink(t.temporary) != 0 ? errno : 0;
    }
    return complain(output->path, code);
}

static int flush(FILE *out, bool written) {
    if (fflush(out) == 0 && written && !ferror(out))
        return 0;
    return errno ? errno : EIO;
}

static int write_and_close(int file, bool sync, const bw_output *output, const bw_report *report) {
    FILE *out = fdopen(file, "w");
    if (!out) {
        int code = errno;
        close(file);
        return code;
    }
    int code = flush(out, output->write(out, report));
    if (code == 0 && sync && fsync(file) != 0)
        code = errno;
    return fclose(out) != 0 && code == 0 ? errno : code;
}

/* A FIFO cannot be opened until it has a reader. Once it is, a signal may end the writing. */
static int open_in_place(const target *t) {
    struct stat status;
    bool fifo = stat(t->path, &status) == 0 && S_ISFIFO(status.st_mode);
    int file;
    while ((file = open(t->path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, t->mode)) < 0) {
        if (!fifo || errno != ENXIO)
            return -1;
        if (bw_signal_pending()) {
            errno = EINTR;
            return -1;
        }
        (void)poll(NULL, 0, 20);
    }
    bw_release_signals();
    (void)fcntl(file, F_SETFL, 0); /* if that fails, so does a write that would block */
    return file;
}

static int write_target(target *t, const bw_output *output, const bw_report *report) {
    if (t->way == STANDARD_OUTPUT)
        return flush(stdout, output->write(stdout, report));
    int file = t->way == REPLACE ? open_temporary(t) : open_in_place(t);
    if (file < 0)
        return errno;
    if (t->way == IN_PLACE)
        return write_and_close(file, false, output, report);
    (void)fchmod(file, t->mode); /* some file systems have no modes */
    int code = write_and_close(file, true, output, report);
    if (code == 0 && rename(t->temporary, t->path) != 0)
        code = errno;
    if (code != 0)
        (void)unlink(t->temporary); /* the first failure is the one to report */
    return code;
}

static bool write_some(const bw_outputs *outputs, const bw_report *report, bool files) {
    bool written = true;
    BW_EACH (output, *outputs) {
        target t;
        int code = find_target(output->path, &t);
        if ((t.way == REPLACE) == files)
            written &= complain(output->path, code ? code : write_target(&t, output, report));
    }
    return written;
}

void bw_replace_files(const bw_outputs *outputs, const bw_report *report) {
    (void)write_some(outputs, report, true);
}

bool bw_write_outputs(const bw_outputs *outputs, const bw_report *report) {
    bool files = write_some(outputs, report, true);
    return write_some(outputs, report, false) && files;
}

bool bw_finish_stdout(bool written) {
    return complain("standard output", flush(stdout, written));
}
