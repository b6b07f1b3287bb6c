/* What the HTML page and its charts share. */
#ifndef BW_HTML_H
#define BW_HTML_H

#include "report/page/page.h"

/* Text that is safe in an element and in a quoted attribute. */
const char *bw_html(bw_arena *arena, const char *text);
/* The division of a profiled program's time, its advice and its sites. */
void bw_draw_program(FILE *out, bw_arena *arena, const bw_section *section);
/* The table of open faults. */
void bw_draw_repair_list(FILE *out, bw_arena *arena, const bw_repair_page *repairs);
/* The grid of a fleet, the details of its faults, and the warnings of its hosts. */
void bw_draw_fleet(FILE *out, bw_arena *arena, const bw_page *page);

/* Each draws one inline SVG picture, or nothing. */
void bw_draw_bars(FILE *out, bw_arena *arena, const bw_rows *rows);
void bw_draw_curves(FILE *out, bw_arena *arena, const bw_section *section);
void bw_draw_soak(FILE *out, bw_arena *arena, const bw_result *row);
void bw_draw_heat(FILE *out, bw_arena *arena, const bw_result *row);
void bw_draw_groups(FILE *out, bw_arena *arena, const bw_section *section);
void bw_draw_timeline(FILE *out, bw_arena *arena, const bw_result *row, double scale_seconds);

#endif
