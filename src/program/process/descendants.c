#include "program/process/descendants.h"

#include "events.h"
#include "program/process/event_buffer.h"
#include "program/timeline/intervals.h"

#include <dirent.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* No GPU driver starts faster than this. On a host with many processes, scans are further apart. */
#define SCAN_SECONDS 0.01
#define MOST_CPU_SHARE 0.02
#define LONGEST_PAUSE_SECONDS 0.2

enum { MOST_GENERATIONS = 64 };

typedef struct {
    char name[16], state;
    pid_t parent;
} process_status;

static FILE *open_file(pid_t pid, const char *name) {
    char path[64];
    return snprintf(path, sizeof path, "/proc/%d/%s", (int)pid, name) > 0 ? fopen(path, "re")
                                                                          : NULL;
}

/* Zeroed if the process is gone. */
static process_status read_status(pid_t pid) {
    process_status status = {0};
    char text[128] = "";
    FILE *file = open_file(pid, "stat");
    if (!file)
        return status;
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    (void)fclose(file); /* it was only read */
    const char *start = strchr(text, '('), *end = strrchr(text, ')');
    if (!start || !end || end < start || strlen(end) < 4)
        return status;
    memcpy(status.name, start + 1, BW_MIN((size_t)(end - start - 1), sizeof status.name - 1));
    status.state = end[2];
    status.parent = (pid_t)strtol(end + 3, NULL, 10);
    return status;
}

/* The bits of those marks that a file of the process has. */
static unsigned find_marks(pid_t pid, const char *name, int separator, const char *const marks[3]) {
    FILE *file = open_file(pid, name);
    char *line = NULL;
    unsigned found = 0;
    for (size_t room = 0; file && getdelim(&line, &room, separator, file) >= 0;)
        for (unsigned i = 0; i < 3; i++)
            found |= strstr(line, marks[i]) ? 1U << i : 0;
    free(line);
    if (file)
        (void)fclose(file); /* it was only read */
    return found;
}

/* A process may also overwrite its environment after it has loaded the recorders. */
static bool is_unrecorded(pid_t pid) {
    static const char *const variables[] = {BW_EVENT_BUFFER_VARIABLE "=",
                                            "LD_PRELOAD=", "CUDA_INJECTION64_PATH="};
    static const char *const libraries[] = {"/watch.so", "/libOpenCL", "/libcuda.so"};
    enum { CHANNEL = 1, PRELOAD = 2, INJECTION = 4, RECORDER = 1, OPENCL = 2, CUDA = 4 };
    unsigned set = find_marks(pid, "environ", '\0', variables);
    if (set == (CHANNEL | PRELOAD | INJECTION))
        return false;
    unsigned loaded = find_marks(pid, "maps", '\n', libraries);
    if (loaded & RECORDER)
        return set && !(set & CHANNEL) && loaded & (OPENCL | CUDA);
    return loaded & OPENCL || (loaded & CUDA && !(set & CHANNEL && set & INJECTION));
}

static int by_pid(const void *left, const void *right) {
    const bw_known_process *a = left, *b = right;
    return (a->pid > b->pid) - (a->pid < b->pid);
}

static bool is_descendant(const bw_descendants *descendants, pid_t pid) {
    for (int i = 0; i < MOST_GENERATIONS && pid > 0; i++) {
        const bw_known_process *known =
            descendants->known.count
                ? bsearch(&(bw_known_process){.pid = pid}, descendants->known.items,
                          descendants->known.count, sizeof *known, by_pid)
                : NULL;
        if (known || !descendants->scans)
            return known && known->is_descendant;
        if ((pid = read_status(pid).parent) == getpid())
            return true;
    }
    return false;
}

static void look_at(bw_descendants *descendants, pid_t pid, pid_t program) {
    process_status status = read_status(pid);
    if (status.state == 'Z' && status.parent == getpid() && pid != program)
        (void)waitpid(pid, NULL, WNOHANG); /* or the next scan tries again */
    if (!status.state || status.state == 'Z')
        return;
    memcpy(descendants->running, status.name, sizeof status.name);
    if (!*descendants->unrecorded && is_unrecorded(pid))
        memcpy(descendants->unrecorded, status.name, sizeof status.name);
}

void bw_scan_descendants(bw_descendants *descendants, pid_t program, bool is_due) {
    double began = bw_seconds_of(bw_event_time());
    DIR *directory = is_due || began >= descendants->next_scan ? opendir("/proc") : NULL;
    bw_arena *arena = &descendants->lists[descendants->scans % 2];
    __typeof__(descendants->known) known = {0};
    if (!directory)
        return;
    bw_arena_free(arena);
    descendants->running[0] = '\0';
    for (const struct dirent *entry; (entry = readdir(directory));) {
        int64_t pid;
        if (!bw_parse_count(entry->d_name, 1, INT32_MAX, &pid))
            continue;
        bw_known_process process = {(pid_t)pid, is_descendant(descendants, (pid_t)pid)};
        BW_PUSH(arena, known, process);
        if (process.is_descendant)
            look_at(descendants, process.pid, program);
    }
    closedir(directory);
    if (known.count)
        qsort(known.items, known.count, sizeof *known.items, by_pid);
    descendants->known = known;
    descendants->scans++;
    double pause = (bw_seconds_of(bw_event_time()) - began) / MOST_CPU_SHARE;
    descendants->next_scan = began + fmin(fmax(pause, SCAN_SECONDS), LONGEST_PAUSE_SECONDS);
}

void bw_begin_descendants(bw_descendants *descendants) {
    bw_scan_descendants(descendants, 0, true);
    descendants->next_scan = 0;
    (void)prctl(PR_SET_CHILD_SUBREAPER, 1); /* without it, an orphan may be missed */
}

void bw_end_descendants(bw_descendants *descendants) {
    (void)prctl(PR_SET_CHILD_SUBREAPER, 0); /* that cannot fail */
    for (size_t i = 0; i < BW_COUNT(descendants->lists); i++)
        bw_arena_free(&descendants->lists[i]);
}
