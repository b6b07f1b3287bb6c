#include "program/process/environment.h"

#include "device/loader.h"
#include "events.h"
#include "staging.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Other processes can open a descriptor by this name, and nothing is left to clean up. */
static const char *name_of(bw_arena *arena, int descriptor) {
    return bw_format(arena, "/proc/%d/fd/%d", (int)getpid(), descriptor);
}

static void set(bw_arena *arena, bw_variables *list, const char *name, const char *first,
                const char *second) {
    BW_PUSH(arena, *list,
            ((bw_variable){
                name, bw_format(arena, "%s%s%s", first, *first && *second ? ":" : "", second)}));
}

/* An absolute path that LD_PRELOAD can hold, or NULL. */
static const char *find_module(bw_arena *arena, const char *name) {
    const char *path = bw_find_installed(arena, name);
    if (!path || !strpbrk(path, " :$"))
        return path;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    return file < 0 ? NULL : name_of(arena, file);
}

/* The modules need glibc, and musl would refuse to start a program with them. So their path climbs
 * from the program's own directory to the root. musl expands no $ORIGIN here, and ignores a file
 * that is missing. */
static void preload(bw_arena *arena, bw_variables *list, const char *path) {
#define UP_8 "/../../../../../../../.."
    /* A sanitizer's runtime must stay first. One that is not preloaded is told to accept that. */
    set(arena, list, "LD_PRELOAD", bw_or(getenv("LD_PRELOAD"), ""),
        bw_format(arena, "${ORIGIN}" UP_8 UP_8 UP_8 UP_8 "%s", path));
    set(arena, list, "ASAN_OPTIONS", "verify_asan_link_order=0", bw_or(getenv("ASAN_OPTIONS"), ""));
}

bw_variables bw_profiling_variables(bw_arena *arena, int event_buffer, bw_texts *gaps) {
    static const char injection[] = "CUDA_INJECTION64_PATH";
    bw_variables list = {0};
    const char *path = find_module(arena, "watch.so");
    if (!path) {
        BW_PUSH(arena, *gaps, "watch.so is not installed, so no copies were seen.");
        return list;
    }
    set(arena, &list, BW_EVENT_BUFFER_VARIABLE, name_of(arena, event_buffer), "");
    preload(arena, &list, path);
    if (*bw_or(getenv(injection), ""))
        BW_PUSH(arena, *gaps,
                bw_format(arena, "Another profiler has set %s, so CUDA's copies were not seen.",
                          injection));
    else
        set(arena, &list, injection, path, "");
    return list;
}

bw_variables bw_staging_variables(bw_arena *arena, int totals) {
    bw_variables list = {0};
    const char *path = find_module(arena, "stage.so");
    if (path) {
        set(arena, &list, BW_STAGING_VARIABLE, name_of(arena, totals), "");
        preload(arena, &list, path);
    }
    return list;
}
