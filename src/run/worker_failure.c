#include "run/worker_failure.h"

#include "util/resources.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

const char *bw_ending_text(bw_arena *arena, int status) {
    return WIFSIGNALED(status) ? bw_format(arena, "was ended by signal %d (%s)", WTERMSIG(status),
                                           strsignal(WTERMSIG(status)))
                               : bw_format(arena, "exited with status %d", WEXITSTATUS(status));
}

/* Other signals come from outside, and a worker itself exits with 1 when it runs out of memory. */
static bool is_crash(int status) {
    static const int raised_by_code[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
    for (size_t i = 0; i < BW_COUNT(raised_by_code); i++)
        if (WIFSIGNALED(status) && WTERMSIG(status) == raised_by_code[i])
            return true;
    return WIFEXITED(status) && WEXITSTATUS(status) != EXIT_FAILURE;
}

bw_finding bw_blame_ending(bw_arena *arena, const char *backend, int status) {
    const char *what = bw_format(arena, "the %s worker %s", backend, bw_ending_text(arena, status));
    bool killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
    if (!is_crash(status))
        return (bw_finding){.id = BW_CUT_SHORT,
                            .message = bw_format(arena, "%s%s", what,
                                                 killed ? ", perhaps for lack of memory" : "")};
    return bw_blame_limits_first(
        arena,
        (bw_finding){.id = BW_CRASHED,
                     .message = bw_format(
                         arena, "crashed: %s; check its driver's messages and `dmesg`", what)});
}

bw_finding bw_blame_limits_first(bw_arena *arena, bw_finding failure) {
    const char *limit = bw_tight_limit();
    return limit ? (bw_finding){.id = BW_CUT_SHORT,
                                .message = bw_format(arena, "%s; %s", limit, failure.message)}
                 : failure;
}
