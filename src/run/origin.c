#include "run/origin.h"

#include "config.h"
#include "link/platform.h"
#include "model/fields.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <time.h>

static int64_t launcher_rank(void) {
    /* MPI's come first: under mpirun in a Slurm job, Slurm's number is that of a daemon. */
    static const char *const names[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
                                        "SLURM_PROCID"};
    int64_t rank;
    for (size_t i = 0; i < BW_COUNT(names); i++)
        if (bw_parse_count(bw_or(getenv(names[i]), ""), 0, INT32_MAX, &rank))
            return rank;
    return -1;
}

bw_run bw_new_run(bw_arena *arena, const bw_request *options) {
    bw_run run;
    bw_blank(&bw_run_shape, &run);
    run.version = PACKAGE_VERSION;
    run.rank = launcher_rank();
    run.command = options->arguments;
    /* A program's arguments may hold secrets, and results get shared. */
    run.command.count = run.command.capacity =
        run.command.count - (BW_MAX(options->program.count, 1) - 1);
    if (bw_chosen(options->tests, BW_TEST_SOAK, false))
        run.soak_seconds = options->duration_seconds;
    run.excluded = options->excluded;
    run.selection = options->devices;
    run.sizes_chosen_by = options->sizes.count ? BW_BY_USER : BW_BY_DEFAULT;
    struct stat file;
    run.file_bytes = options->file && stat(options->file, &file) == 0 ? file.st_size : -1;
    run.expected.cards = options->expected_cards ? options->expected_cards : -1;
    run.system = bw_read_system(arena, options->sysfs);
    struct utsname system;
    struct tm utc;
    char text[32];
    time_t now = time(NULL);
    run.host = options->host;
    if (!run.host && uname(&system) == 0)
        run.host = bw_format(arena, "%s", system.nodename);
    if (gmtime_r(&now, &utc) && strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", &utc))
        run.time = bw_format(arena, "%s", text);
    return run;
}
