#include "program/process/launch.h"

#include "events.h"
#include "program/process/descendants.h"
#include "program/process/forward_signals.h"
#include "util/resources.h"
#include "util/system.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PAUSE_SECONDS 0.02
/* Helpers, such as Python's resource tracker, end soon after the program does. */
#define LINGERING_SECONDS 0.5

static _Noreturn void become_program(char *const *words, const bw_variables *list,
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
static int start(bw_arena *arena, const bw_launch *launch, const bw_signal_forwarder *forwarder,
                 pid_t *pid) {
    const bw_texts *command = &launch->command;
    char **words = memcpy(bw_alloc(arena, command->count + 1, sizeof *words),
                          (const void *)command->items, command->count * sizeof *words);
    int refusals[2];
    if (pipe2(refusals, O_CLOEXEC) != 0)
        return errno;
    *pid = fork();
    if (*pid == 0)
        become_program(words, &launch->variables, forwarder, refusals[1]);
    int refusal = *pid < 0 ? errno : 0;
    close(refusals[1]);
    if (*pid > 0 && read(refusals[0], &refusal, sizeof refusal) <= 0)
        refusal = 0;
    close(refusals[0]);
    return refusal;
}

static void note_missed(bw_arena *arena, const bw_launch *launch, bw_descendants *descendants) {
    for (double end = bw_wall_seconds() + LINGERING_SECONDS;; (void)poll(NULL, 0, 5)) {
        bw_scan_descendants(descendants, 0, true);
        if (!*descendants->running || bw_wall_seconds() > end)
            break;
    }
    bw_end_descendants(descendants);
    if (*descendants->running)
        BW_PUSH(
            arena, *launch->gaps,
            bw_format(
                arena,
                "The process '%s' outlived the program, and its later work was not seen. Make the program wait for it.",
                descendants->running));
    if (*descendants->unrecorded)
        BW_PUSH(
            arena, *launch->gaps,
            bw_format(
                arena,
                "The process '%s' was not profiled, since its environment was cleared. Pass LD_PRELOAD, CUDA_INJECTION64_PATH and " BW_EVENT_BUFFER_VARIABLE
                " on to it.",
                descendants->unrecorded));
}

bw_program_outcome bw_run_program(bw_arena *arena, const bw_launch *launch) {
    bw_signal_forwarder forwarder;
    bw_descendants descendants = {0};
    pid_t pid = -1;
    if (!bw_open_forwarder(&forwarder))
        return (bw_program_outcome){.refusal = errno};
    if (launch->gaps)
        bw_begin_descendants(&descendants);
    double began = bw_wall_seconds(), pause = 0;
    bw_program_outcome outcome = {.refusal = start(arena, launch, &forwarder, &pid)};
    let_go_of_its_files(arena, launch);
    while (pid > 0 && !bw_forward_signals(&forwarder, pid, pause, &outcome.status)) {
        pause = PAUSE_SECONDS;
        if (launch->gaps)
            bw_scan_descendants(&descendants, pid, false);
        if (launch->meanwhile)
            pause = launch->meanwhile(launch->context, bw_wall_seconds() - began);
    }
    outcome.seconds = bw_wall_seconds() - began;
    bw_close_forwarder(&forwarder, pid);
    if (launch->gaps)
        note_missed(arena, launch, &descendants);
    return outcome;
}
