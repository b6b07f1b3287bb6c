#include "util/resources.h"

#include "util/system.h"
#include "util/text.h"
#include "util/thread_pool.h"

#include <dirent.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

/* The directories of this process's cgroups and their ancestors: version 2, and the version 1
 * hierarchy of `controller`. In a container only the top ones exist. */
static bw_texts cgroup_directories(bw_arena *arena, const char *proc, const char *sysfs,
                                   const char *controller) {
    char text[8192];
    bw_texts directories = {0};
    if (!bw_read_text(proc, "self/cgroup", text, sizeof text))
        return directories;
    bw_texts lines = bw_split(arena, text, '\n');
    BW_EACH (line, lines) {
        bw_texts fields = bw_split(arena, *line, ':');
        if (fields.count < 3)
            continue;
        bw_texts controllers = bw_split(arena, fields.items[1], ',');
        if (*fields.items[1] && !bw_contains(&controllers, controller))
            continue;
        const char *path = strchr(strchr(*line, ':') + 1, ':') + 1;
        for (int end = (int)strlen(path); end >= 0; end--)
            if (path[end] == '/' || !path[end])
                BW_PUSH(arena, directories,
                        bw_format(arena, "%s/fs/cgroup/%s%.*s", sysfs, fields.items[1], end, path));
    }
    return directories;
}

static uint64_t cgroup_room(const char *directory) {
    static const char *const names[][4] = {
        {"memory.max", "memory.current", "inactive_file ", "active_file "},
        {"memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file ",
         "total_active_file "}};
    for (size_t i = 0; i < BW_COUNT(names); i++) {
        uint64_t limit, used;
        if (!bw_read_number(directory, names[i][0], "", &limit))
            continue;
        if (!bw_read_number(directory, names[i][1], "", &used))
            return limit;
        for (size_t j = 2; j < 4; j++) {
            uint64_t cache; /* the kernel gives it up on demand */
            if (bw_read_number(directory, "memory.stat", names[i][j], &cache))
                used -= BW_MIN(used, cache);
        }
        return limit - BW_MIN(limit, used);
    }
    return UINT64_MAX;
}

bw_room bw_host_room(const char *proc, const char *sysfs) {
    bw_arena arena = {0};
    bw_room room = {UINT64_MAX, "host"};
    uint64_t kibibytes;
    if (bw_read_number(proc, "meminfo", "MemAvailable:", &kibibytes))
        room.bytes = kibibytes * BW_KIB;
    bw_texts directories = cgroup_directories(&arena, proc, sysfs, "memory");
    BW_EACH (directory, directories) {
        uint64_t bytes = cgroup_room(*directory);
        if (bytes < room.bytes)
            room = (bw_room){bytes, "cgroup"};
    }
    bw_arena_free(&arena);
    return room;
}

/* Half is kept for the stacks, heaps and compiler of a device that is not yet open. */
uint64_t bw_address_room(const char *proc) {
    struct rlimit limit;
    uint64_t kibibytes;
    if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY ||
        !bw_read_number(proc, "self/status", "VmSize:", &kibibytes))
        return UINT64_MAX;
    return (limit.rlim_cur - BW_MIN(limit.rlim_cur, kibibytes * BW_KIB)) / 2;
}

static uint64_t cgroup_cpus(const char *directory) {
    char text[64];
    uint64_t quota = 0, period = 0;
    if (bw_read_text(directory, "cpu.max", text, sizeof text)) {
        char *rest;
        quota = strtoull(text, &rest, 10);
        period = strtoull(rest, NULL, 10);
    } else if (!bw_read_number(directory, "cpu.cfs_quota_us", "", &quota) ||
               !bw_read_number(directory, "cpu.cfs_period_us", "", &period)) {
        return UINT64_MAX;
    }
    return quota && period ? BW_MAX(quota / period, 1) : UINT64_MAX;
}

size_t bw_usable_cpus(const char *proc, const char *sysfs) {
    bw_arena arena = {0};
    cpu_set_t cpus;
    uint64_t count = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (uint64_t)CPU_COUNT(&cpus) : 1;
    bw_texts directories = cgroup_directories(&arena, proc, sysfs, "cpu");
    BW_EACH (directory, directories) {
        uint64_t quota = cgroup_cpus(*directory);
        count = BW_MIN(count, quota);
    }
    bw_arena_free(&arena);
    return count;
}

/* A driver opens some thirty files for each GPU, and starts several threads. */
const char *bw_tight_limit(void) {
    enum { LEAST_FILES = 256, LEAST_THREADS = 16 };
    struct rlimit files;
    bw_thread_pool *pool = NULL;
    bw_error unused;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur < LEAST_FILES)
        return "bwtest may open too few files (ulimit -n)";
    if (bw_pool_start(LEAST_THREADS, &pool, &unused) != BW_OK)
        return "bwtest may start too few threads (ulimit -u, ulimit -v or the cgroup's pids.max)";
    bw_pool_stop(pool);
    return NULL;
}

bw_descriptors bw_open_descriptors(bw_arena *arena) {
    bw_descriptors found = {0};
    DIR *directory = opendir("/proc/self/fd");
    if (!directory)
        return found;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        int64_t file = 0;
        if (bw_parse_count(entry->d_name, 0, INT32_MAX, &file) && file != dirfd(directory))
            BW_PUSH(arena, found, (int)file);
    }
    closedir(directory);
    return found;
}
