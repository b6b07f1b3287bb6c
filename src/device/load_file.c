#include "device/load_file.h"

#include "util/system.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statfs.h>
#include <unistd.h>

/* From Linux's magic.h. These keep their files in memory, whatever they make of O_DIRECT. */
#define TMPFS 0x01021994
#define RAMFS 0x858458f6

static int open_direct(const char *path, int cached) {
    struct statfs system;
    bool in_memory = fstatfs(cached, &system) == 0 &&
                     (system.f_type == TMPFS || (unsigned long)system.f_type == RAMFS);
    return in_memory ? -1 : open(path, O_RDONLY | O_CLOEXEC | O_DIRECT | O_NOCTTY);
}

/* The bytes are pseudo-random, so that no file system compresses them away. */
static bool write_noise(int file, uint64_t bytes) {
    uint64_t words[8192], state = 1;
    for (uint64_t done = 0; done < bytes;) {
        for (size_t i = 0; i < BW_COUNT(words); i++) {
            state = state * UINT64_C(6364136223846793005) + 1;
            words[i] = state ^ state >> 32;
        }
        ssize_t written = write(file, words, BW_MIN(sizeof words, bytes - done));
        if (written < 0)
            return false;
        done += (uint64_t)written;
    }
    return true;
}

/* /tmp is often in memory, and /var/tmp on a disk. */
static bw_status make_temporary(bw_load_file *file, uint64_t bytes, bw_error *error) {
    const char *given = getenv("TMPDIR"), *directory = given && *given ? given : "/var/tmp";
    char path[PATH_MAX];
    errno = ENAMETOOLONG;
    file->name = "the temporary file";
    file->cached = snprintf(path, sizeof path, "%s/bwtest-XXXXXX", directory) < PATH_MAX
                       ? mkostemp(path, O_CLOEXEC)
                       : -1;
    file->open = file->cached >= 0;
    file->direct = file->open ? open_direct(path, file->cached) : -1;
    if (file->open && unlink(path) == 0 && write_noise(file->cached, bytes))
        return BW_OK;
    return BW_FAIL(error, BW_BAD_FILE,
                   "cannot make a temporary file in %s: %s; set TMPDIR, or give --file", directory,
                   strerror(errno));
}

static bw_status open_given(bw_load_file *file, const char *path, bw_error *error) {
    file->name = path;
    file->cached = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    file->open = file->cached >= 0;
    if (!file->open)
        return BW_FAIL(error, BW_BAD_FILE, "cannot read %s: %s", path, strerror(errno));
    file->direct = open_direct(path, file->cached);
    return BW_OK;
}

bw_status bw_open_load_file(bw_load_file *file, const char *path, uint64_t bytes, bw_error *error) {
    if (file->open && (path || (uint64_t)file->first.st_size >= bytes))
        BW_TRY(bw_check_unchanged(file, error));
    else
        bw_close_load_file(file);
    if (!file->open) {
        bw_status status =
            path ? open_given(file, path, error) : make_temporary(file, bytes, error);
        if (status == BW_OK && fstat(file->cached, &file->first) != 0)
            status = BW_FAIL(error, BW_BAD_FILE, "cannot read %s: %s", file->name, strerror(errno));
        if (status != BW_OK)
            bw_close_load_file(file);
        BW_TRY(status);
    }
    if ((uint64_t)file->first.st_size < bytes)
        return BW_FAIL(error, BW_BAD_FILE,
                       "%s has only %jd of the %" PRIu64 " bytes that were to be read", file->name,
                       (intmax_t)file->first.st_size, bytes);
    return BW_OK;
}

bw_status bw_settle_load_file(const bw_load_file *file, bw_error *error) {
    return file->first.st_nlink || fdatasync(file->cached) == 0
               ? BW_OK
               : BW_FAIL(error, BW_BAD_FILE, "cannot write %s: %s; set TMPDIR, or give --file",
                         file->name, strerror(errno));
}

void bw_close_load_file(bw_load_file *file) {
    if (file->open)
        close(file->cached);
    if (file->open && file->direct >= 0)
        close(file->direct);
    *file = (bw_load_file){0};
}

bw_status bw_read_load_file(const bw_load_file *file, bool direct, void *memory, uint64_t offset,
                            uint64_t bytes, bw_error *error) {
    uint64_t asked = direct ? bw_round_up(bytes, BW_DIRECT_BYTES) : bytes;
    for (uint64_t done = 0; done < bytes;) {
        ssize_t got = pread(direct ? file->direct : file->cached, (char *)memory + done,
                            asked - done, (off_t)(offset + done));
        int code = errno;
        if (got <= 0)
            BW_TRY(bw_check_unchanged(file, error));
        if (got < 0 && direct && (code == EINVAL || code == EFAULT))
            return BW_FAIL(error, BW_UNSUPPORTED, "direct I/O into this memory is refused: %s",
                           strerror(code));
        if (got == 0 || (got < 0 && code != EINTR))
            return BW_FAIL(error, BW_BAD_FILE, "cannot read %s: %s", file->name,
                           got ? strerror(code) : "it ends too soon");
        done += (uint64_t)BW_MAX(got, 0);
    }
    return BW_OK;
}

bw_status bw_check_unchanged(const bw_load_file *file, bw_error *error) {
    struct stat now;
    if (fstat(file->cached, &now) != 0)
        return BW_FAIL(error, BW_BAD_FILE, "cannot read %s: %s", file->name, strerror(errno));
    if (now.st_size < file->first.st_size)
        return BW_FAIL(error, BW_BAD_FILE, "%s shrank while it was read", file->name);
    if (now.st_mtim.tv_sec != file->first.st_mtim.tv_sec ||
        now.st_mtim.tv_nsec != file->first.st_mtim.tv_nsec)
        return BW_FAIL(error, BW_BAD_FILE, "%s was written to while it was read", file->name);
    return BW_OK;
}
