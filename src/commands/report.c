/* --report: saved results, checked and written again. */
#include "commands/commands.h"
#include "commands/results.h"
#include "run/origin.h"

bw_exit bw_report_command(bw_arena *arena, const bw_request *options) {
    bw_results results = {
        .arena = arena, .options = options, .inputs = bw_list_inputs(arena, &options->files)};
    bw_report *report = &results.report;
    bw_run origin = bw_new_run(arena, options);
    bw_exit status = bw_prepare_results(&results, &origin);
    if (status != BW_EXIT_OK)
        return status;
    *report = bw_gather(arena, &results.inputs);
    report->command = options->arguments;
    if (options->expected_hosts.count)
        report->missing_hosts = bw_hosts_without_run(arena, report, &options->expected_hosts);
    BW_EACH (file, report->unreadable)
        bw_complain("%s", *file);
    if (report->runs.count || (options->expected_hosts.count && options->check))
        return bw_deliver_results(&results);
    return bw_give_up(options, BW_EXIT_FAILED,
                      report->unreadable.count ? report->unreadable.items[0]
                                               : "the files hold no run");
}
