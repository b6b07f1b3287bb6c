/* --report: saved results, checked and written again. */
#include "commands/commands.h"
#include "commands/results.h"
#include "report/read.h"
#include "run/origin.h"

bw_exit bw_report_command(bw_arena *arena, const bw_request *given) {
    bw_request expanded = *given, *options = &expanded;
    expanded.files = bw_list_files(arena, &given->files);
    bw_results results = {.arena = arena, .options = options};
    bw_run origin = bw_new_run(arena, options);
    bw_exit status = bw_prepare_results(&results, &origin);
    if (status != BW_EXIT_OK)
        return status;
    BW_EACH (file, options->files)
        bw_read_file(arena, *file, &results.report);
    BW_EACH (file, results.report.unreadable)
        bw_complain("%s", *file);
    return results.report.runs.count ? bw_deliver_results(&results) : BW_EXIT_FAILED;
}
