#include "program/process/launch.h"

#include "device/loader.h"
#include "events.h"
#include "program/process/forward_signals.h"
#include "util/resources.h"
#include "util/system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BUSY_PAUSE_SECONDS 0.005
#define IDLE_PAUSE_SECONDS 0.02

typedef struct {
    const char *name, *value;
} variable;

typedef BW_LIST(variable) variables;

/* Other processes can open a descriptor by this name, and nothing is left to clean up. */
static const char *name_of(bw_arena *arena, int descriptor) {
    return bw_format(arena, "/proc/%d/fd/%d", (int)getpid(), descriptor);
}

static void prepend(bw_arena *arena, variables *list, const char *name, const char *value) {
    const char *old = bw_or(getenv(name), "");
    BW_PUSH(arena, *list,
            ((variable){name, bw_format(arena, "%s%s%s", value, *old ? ":" : "", old)}));
}

static variables recorders_variables(bw_arena *arena, int event_buffer, bw_texts *gaps) {
    static const char injection[] = "CUDA_INJECTION64_PATH";
    variables list = {0};
    const char *path = bw_find_installed(arena, "watch.so");
    if (path && strpbrk(path, " :")) { /* LD_PRELOAD cannot hold those */
        int file = open(path, O_RDONLY | O_CLOEXEC);
        path = file < 0 ? NULL : name_of(arena, file);
    }
    if (!path) {
        BW_PUSH(arena, *gaps, "watch.so is not installed, so no copies were seen.");
        return list;
    }
    BW_PUSH(arena, list, ((variable){BW_EVENT_BUFFER_VARIABLE, name_of(arena, event_buffer)}));
    const char *preloaded =
        bw_or(getenv("LD_PRELOAD"), ""); /* a sanitizer's runtime must stay first */
    BW_PUSH(arena, list,
            ((variable){"LD_PRELOAD",
                        bw_format(arena, "%s%s%s", preloaded, *preloaded ? ":" : "", path)}));
    if (*bw_or(getenv(injection), ""))
        BW_PUSH(arena, *gaps,
                bw_format(arena, "Another profiler has set %s, so CUDA's copies were not seen.",
                          injection));
    else
        prepend(arena, &list, injection, path);
    /* A program built with AddressSanitizer would refuse to start behind a preloaded library. */
    prepend(arena, &list, "ASAN_OPTIONS", "verify_asan_link_order=0");
    return list;
}

static _Noreturn void become_program(char *const *words, const variables *list,
                                     const bw_signal_forwarder *forwarder, int refusals) {
    BW_EACH (v, *list)
        (void)setenv(v->name, v->value, 1); /* it can run unprofiled */
    if (bw_inherit_signals(forwarder))
        execvp(words[0], words);
    int code = errno;
    _exit(write(refusals, &code, sizeof code) > 0 ? EXIT_FAILURE : 127);
}

/* Whoever reads from the program, or writes to it, must notice when it closes its end. Where this
 * fails, they notice when it ends. */
static void let_go_of_its_files(bw_arena *arena, const bw_launch *launch) {
    bw_descriptors files = bw_open_descriptors(arena);
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (nothing < 0)
        return;
    BW_EACH (file, files) {
        bool given = *file != STDERR_FILENO && fcntl(*file, F_GETFD) == 0;
        BW_EACH (kept, launch->kept)
            given &= *kept != *file;
        if (given)
            (void)dup2(nothing, *file);
    }
    close(nothing);
}

/* Returns 0, or the errno that kept it from starting. */
static int start(bw_arena *arena, const bw_launch *launch, const variables *list,
                 const bw_signal_forwarder *forwarder, pid_t *pid) {
    const bw_texts *command = &launch->command;
    char **words = memcpy(bw_alloc(arena, command->count + 1, sizeof *words),
                          (const void *)command->items, command->count * sizeof *words);
    int refusals[2];
    if (pipe2(refusals, O_CLOEXEC) != 0)
        return errno;
    *pid = fork();
    if (*pid == 0)
        become_program(words, list, forwarder, refusals[1]);
    int refusal = *pid < 0 ? errno : 0;
    close(refusals[1]);
    if (*pid > 0 && read(refusals[0], &refusal, sizeof refusal) <= 0)
        refusal = 0;
    close(refusals[0]);
    return refusal;
}

bw_program_outcome bw_run_program(bw_arena *arena, const bw_launch *launch, bw_texts *gaps) {
    variables list = launch->event_buffer < 0
                         ? (variables){0}
                         : recorders_variables(arena, launch->event_buffer, gaps);
    bw_signal_forwarder forwarder;
    pid_t pid = -1;
    if (!bw_open_forwarder(&forwarder))
        return (bw_program_outcome){.refusal = errno};
    double began = bw_wall_seconds();
    bw_program_outcome outcome = {.refusal = start(arena, launch, &list, &forwarder, &pid)};
    let_go_of_its_files(arena, launch);
    for (bool busy = false;
         pid > 0 &&
         !bw_forward_signals(&forwarder, pid, busy ? BUSY_PAUSE_SECONDS : IDLE_PAUSE_SECONDS,
                             &outcome.status);)
        busy = launch->meanwhile(launch->context, bw_wall_seconds() - began);
    outcome.seconds = bw_wall_seconds() - began;
    bw_close_forwarder(&forwarder);
    return outcome;
}
