/* How one output file is written without harm to what is there. */
#ifndef BW_TARGET_H
#define BW_TARGET_H

#include <stdbool.h>
#include <stddef.h>

#include <limits.h>
#include <sys/stat.h>

typedef struct {
    enum {
        BW_REPLACE,    /* in one step, so that a failure leaves the old file whole */
        BW_OVERWRITE,  /* a file whose owner or directory forbids that */
        BW_STREAM,     /* a device or a pipe */
        BW_DESCRIPTOR, /* one that is open already, and may be appending */
    } way;
    char path[PATH_MAX]; /* without links, so that they stay links */
    int descriptor;
    bool exists;
    struct stat status;
} bw_target;

/* These return 0 or an errno. */
int bw_find_target(const char *path, bw_target *target);
/* Changes nothing. */
int bw_try_target(const bw_target *target);
/* A held signal ends the wait for a pipe's reader. */
int bw_write_target(const bw_target *target, const char *data, size_t bytes);

/* Whether two paths lead to one file, which need not exist yet. */
bool bw_same_file(const char *a, const char *b);

#endif
