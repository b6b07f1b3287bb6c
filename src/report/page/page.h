/* A report as a person reads it. The table and the HTML page both draw this. */
#ifndef BW_PAGE_H
#define BW_PAGE_H

#include "model/record.h"

/* Cells that every format makes stand out. */
#define BW_INVALID_MARK "INVALID"
#define BW_ERROR_MARK "ERROR"

/* Any member may be empty. */
typedef struct {
    const char *title, *subtitle;
    const bw_link *link;
    const char *caption;
    BW_LIST(bw_texts) lines; /* of cells; the first is the header */
    size_t labels;           /* leading columns that hold words */
    bool ends_in_words;
    bw_rows bars, timelines;
    BW_LIST(bw_rows) curves; /* one for each device */
    bw_texts remarks;
} bw_section;

typedef struct {
    const char *label, *text;
    bool grave;
} bw_notice;

typedef struct {
    bw_arena *arena;
    const char *subject; /* the host and the time, or the count of runs */
    const char *summary;
    enum { BW_FINE, BW_TROUBLED, BW_FALSE } mood;
    BW_LIST(bw_notice) notices;
    BW_LIST(bw_section) sections;
} bw_page;

bw_page bw_make_page(bw_arena *arena, const bw_report *report);

/* Its parts. */
void bw_add_card_sections(bw_page *page, const bw_run *run, const bw_rows *rows);
void bw_add_concurrent_section(bw_page *page, const bw_rows *all);
void bw_add_peer_sections(bw_page *page, const bw_rows *all);
void bw_add_conclusion(bw_page *page, const bw_run *run);
void bw_add_survey(bw_page *page, const bw_report *report);

/* Adds a line of cells, given as arguments; NULL is an empty cell. */
#define BW_LINE(arena, section, ...)                                                               \
    bw_add_line(arena, section, (const char *[]){__VA_ARGS__},                                     \
                BW_COUNT(((const char *[]){__VA_ARGS__})))
void bw_add_line(bw_arena *arena, bw_section *section, const char *const *cells, size_t count);

typedef BW_LIST(bw_rows) bw_row_groups;
typedef const char *bw_row_text(bw_arena *arena, const bw_result *row);
/* Splits rows by a key, keeping their order. */
bw_row_groups bw_group_rows(bw_arena *arena, const bw_rows *rows, bw_row_text *key);

/* Cells. The rate is "55.5 ±0%", or why there is none; the share "88%", or the invalid mark. */
bw_row_text bw_rate_cell, bw_share_cell, bw_size_cell, bw_direction_cell;
/* "NVIDIA H200 (0000:00:06.0)" and "PCIe 5.0 x16, at most 63.0 GB/s each way". */
const char *bw_card_title(bw_arena *arena, const bw_device_record *device);
const char *bw_link_text(bw_arena *arena, const bw_link *link, bool cpu);
/* "Gen4 x8 (can do Gen5 x16)". */
const char *bw_hop_text(bw_arena *arena, const bw_hop *hop);

#endif
