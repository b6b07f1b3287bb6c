#include "run/progress.h"

#include <stdlib.h>
#include <unistd.h>

void bw_show_progress(const bw_result *row, size_t number, size_t total) {
    bw_arena scratch = {0};
    if (!isatty(STDERR_FILENO) || bw_is(getenv("TERM"), "dumb"))
        return;
    fputs("\r\033[K", stderr);
    if (row)
        bw_put_plain(stderr, bw_format(&scratch, "[%zu/%zu] %.60s", number, total,
                                       bw_row_label(&scratch, row)));
    bw_arena_free(&scratch);
}
