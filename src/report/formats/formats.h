/* The output formats. Writers print records and nothing else; the caller checks the stream. */
#ifndef BW_FORMATS_H
#define BW_FORMATS_H

#include "report/page/page.h"

/* False if it ran out of memory or could not write. */
typedef bool bw_writer(FILE *out, const bw_report *report);

bw_writer bw_write_table, bw_write_json, bw_write_csv, bw_write_html, bw_write_prometheus,
    bw_write_trace, bw_write_list;
/* For --check: a line for each GPU of one run, or for each problem of many, and a last one for a
 * scheduler; or that last line below the table; or alone, as node-problem-detector takes it. */
bw_writer bw_write_check, bw_write_table_and_check, bw_write_npd;

/* The repair list, as a terminal shows it. */
void bw_put_repairs(FILE *out, bw_arena *arena, const bw_repair_page *page);

/* The few lines that follow a profiled program. */
bw_writer bw_write_program;

/* Whether the report is of one run, as opposed to a survey of several files. */
static inline bool bw_is_single(const bw_report *report) {
    return report->runs.count == 1 && !report->unreadable.count && !report->missing_hosts.count;
}

/* With no verdict, the link alone. */
bool bw_write_link_json(FILE *out, const bw_link *link, bw_verdict verdict, double gb_per_s,
                        bool low);
bool bw_write_links_json(FILE *out, const bw_link *links, size_t count);
/* The path, hop by hop. */
void bw_write_path(FILE *out, const bw_link *link);

#endif
