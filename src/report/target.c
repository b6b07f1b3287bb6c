#include "report/target.h"

#include "util/signals.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_LINKS = 40 };

static bool same_node(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static int join(char path[PATH_MAX], const char *directory, const char *name) {
    return snprintf(path, PATH_MAX, "%s%s%s", *name == '/' ? "" : directory,
                    *name == '/' ? "" : "/", name) < PATH_MAX
               ? 0
               : ENAMETOOLONG;
}

/* Follows links to a file that need not exist, or to one of this process's descriptors. */
static int resolve(const char *path, bw_target *t) {
    char own[32], parts[PATH_MAX], directory[PATH_MAX], name[PATH_MAX];
    snprintf(own, sizeof own, "/proc/%d/fd", (int)getpid());
    int code = join(t->path, ".", path);
    for (int links = 0; !code && links < MOST_LINKS; links++) {
        if (t->path[strlen(t->path) - 1] == '/')
            return EISDIR;
        snprintf(name, sizeof name, "%s", strrchr(t->path, '/') + 1);
        memcpy(parts, t->path, sizeof parts);
        int64_t number;
        if (!realpath(dirname(parts), directory))
            return errno;
        if (bw_is(directory, own) && bw_parse_count(name, 0, INT_MAX, &number))
            t->descriptor = (int)number;
        code = join(t->path, directory, name);
        ssize_t length = code || t->descriptor >= 0 ? -1 : readlink(t->path, name, sizeof name - 1);
        if (length < 0)
            return code;
        name[length] = '\0';
        code = join(t->path, directory, name);
    }
    return code ? code : ELOOP;
}

/* Its name is hidden and has no extension, so that no collector or glob picks it up. It takes on
 * the old file's owner, group and mode. Returns its descriptor, or -1 with errno. */
static int open_temporary(const bw_target *t, char name[PATH_MAX]) {
    char directory[PATH_MAX];
    struct stat made;
    mode_t mask = umask(0);
    umask(mask);
    memcpy(directory, t->path, sizeof directory);
    int file =
        (errno = join(name, dirname(directory), ".bwtest-XXXXXX")) ? -1 : mkostemp(name, O_CLOEXEC);
    if (file < 0)
        return -1;
    bool differs = t->exists && (fstat(file, &made) != 0 || made.st_uid != t->status.st_uid ||
                                 made.st_gid != t->status.st_gid);
    if (differs && fchown(file, t->status.st_uid, t->status.st_gid) != 0) {
        close(file);
        (void)unlink(name);
        errno = EPERM;
        return -1;
    }
    (void)fchmod(file, t->exists ? t->status.st_mode & 0777
                                 : 0666 & ~mask); /* some file systems have no modes */
    return file;
}

static int try_replacing(const bw_target *t) {
    char name[PATH_MAX];
    int file = open_temporary(t, name);
    return file < 0 || close(file) != 0 || unlink(name) != 0 ? errno : 0;
}

int bw_find_target(const char *path, bw_target *t) {
    *t = (bw_target){.way = BW_REPLACE, .descriptor = -1};
    t->exists = stat(path, &t->status) == 0;
    int code = !t->exists && errno != ENOENT ? errno : resolve(path, t);
    struct stat standard;
    for (int file = STDOUT_FILENO; t->exists && t->descriptor < 0 && file <= STDERR_FILENO; file++)
        if (fstat(file, &standard) == 0 && same_node(&t->status, &standard) &&
            !S_ISCHR(standard.st_mode))
            t->descriptor = file;
    if (t->descriptor >= 0)
        t->way = BW_DESCRIPTOR;
    else if (t->exists && !S_ISREG(t->status.st_mode))
        t->way = BW_STREAM;
    else if (t->exists && !code)
        code = try_replacing(t);
    if (t->exists && t->way == BW_REPLACE && (code == EPERM || code == EACCES || code == EROFS)) {
        t->way = BW_OVERWRITE;
        return 0;
    }
    return t->exists && S_ISDIR(t->status.st_mode) ? EISDIR : code;
}

int bw_try_target(const bw_target *t) {
    if (t->way == BW_DESCRIPTOR) {
        int flags = fcntl(t->descriptor, F_GETFL);
        return flags < 0 || (flags & O_ACCMODE) == O_RDONLY ? EBADF : 0;
    }
    return !t->exists ? try_replacing(t) : access(t->path, W_OK) == 0 ? 0 : errno;
}

static int write_all(int file, const char *data, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
        ssize_t written = write(file, data + done, bytes - done);
        if (written < 0)
            return errno;
        done += (size_t)written;
    }
    return 0;
}

static int close_after(int file, int code) {
    return close(file) != 0 && !code ? errno : code;
}

/* The room is taken first, so that a full disk leaves the old text. */
static int overwrite(const bw_target *t, const char *data, size_t bytes) {
    int file = open(t->path, O_WRONLY | O_CLOEXEC), code = 0;
    if (file < 0)
        return errno;
    if (bytes && fallocate(file, FALLOC_FL_KEEP_SIZE, 0, (off_t)bytes) != 0 && errno != EOPNOTSUPP)
        code = errno;
    code = code ? code : write_all(file, data, bytes);
    return close_after(file, code                                                     ? code
                             : ftruncate(file, (off_t)bytes) != 0 || fsync(file) != 0 ? errno
                                                                                      : 0);
}

static int replace(const bw_target *t, const char *data, size_t bytes) {
    char name[PATH_MAX];
    int file = open_temporary(t, name);
    if (file < 0)
        return errno;
    int code = write_all(file, data, bytes);
    code = close_after(file, code ? code : fsync(file) != 0 ? errno : 0);
    if (!code && rename(name, t->path) != 0)
        code = errno;
    if (code)
        (void)unlink(name); /* the first failure is the one to report */
    return code == EBUSY ? overwrite(t, data, bytes) : code; /* a file mounted into a container */
}

/* A FIFO cannot be opened until it has a reader. Once it is, a signal may end the writing. */
static int stream(const bw_target *t, const char *data, size_t bytes) {
    int file;
    while ((file = open(t->path, O_WRONLY | O_CLOEXEC | O_NONBLOCK)) < 0) {
        if (!S_ISFIFO(t->status.st_mode) || errno != ENXIO)
            return errno;
        if (bw_signal_pending())
            return EINTR;
        (void)poll(NULL, 0, 20);
    }
    bw_release_signals();
    (void)fcntl(file, F_SETFL, 0); /* if that fails, so does a write that would block */
    return close_after(file, write_all(file, data, bytes));
}

int bw_write_target(const bw_target *t, const char *data, size_t bytes) {
    if (t->way != BW_DESCRIPTOR)
        return (t->way == BW_REPLACE     ? replace
                : t->way == BW_OVERWRITE ? overwrite
                                         : stream)(t, data, bytes);
    bw_release_signals();
    return write_all(t->descriptor, data, bytes);
}

bool bw_same_file(const char *a, const char *b) {
    struct stat first, second;
    if (stat(a, &first) == 0)
        return stat(b, &second) == 0 && same_node(&first, &second);
    bw_target one = {.descriptor = -1}, other = one;
    return resolve(a, &one) == 0 && resolve(b, &other) == 0 && bw_is(one.path, other.path);
}
