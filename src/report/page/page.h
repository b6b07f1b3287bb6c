/* A report as a person reads it. The table and the HTML page both draw this. */
#ifndef BW_PAGE_H
#define BW_PAGE_H

#include "judge/fleet/cluster.h"
#include "judge/rows/advice.h"

/* Cells that every format makes stand out. */
#define BW_INVALID_MARK "INVALID"
#define BW_ERROR_MARK "ERROR"

typedef enum { BW_NEUTRAL, BW_WARNING, BW_ALARM } bw_tone;

/* One GPU's health, or why a GPU is unseen. */
typedef struct {
    const char *label, *state, *reason, *advice;
    const char *place; /* of a faulty GPU, as a sentence that tells which to pull; or NULL */
    bw_tone tone;
    const char *more; /* sentences on what its link costs, or on an unseen one's link; or NULL */
} bw_card_line;

typedef BW_LIST(bw_card_line) bw_card_lines;

/* Any member may be empty. */
typedef struct {
    const char *title, *subtitle;
    const bw_link *link;
    bw_texts details;          /* of a GPU, which only the HTML page has room for */
    const bw_program *program; /* whose advice comes before the lines */
    bw_texts conclusions;      /* that follow the advice */
    const char *caption;
    BW_LIST(bw_texts) lines; /* of cells; the first is the header */
    size_t labels;           /* leading columns that hold words */
    bool ends_in_words;
    bw_rows bars, timelines;
    const bw_result *soak;            /* whose series is drawn */
    BW_LIST(bw_rows) curves;          /* one for each device */
    BW_LIST(const bw_group *) groups; /* of GPUs of one model */
    bw_texts remarks;
} bw_section;

typedef struct {
    const char *label, *text;
    bw_tone tone; /* BW_FINE for what is only worth knowing */
    bool of_skipped_row;
} bw_notice;

/* One square of the fleet's grid: a GPU, or one that is missing. */
typedef struct {
    const char *label; /* its number, or "?" */
    const char *title;
    bw_state state; /* none if it is missing */
    bool stands_out;
} bw_grid_cell;

/* What follows the table, for one of its rows. No line of it may be wrapped. */
typedef struct {
    const char *heading;
    bw_texts lines;
    const char *retest; /* or NULL */
} bw_repair_details;

typedef struct {
    bw_section open, cleared;
    BW_LIST(bw_repair_details) details; /* one for each open fault */
} bw_repair_page;

typedef struct {
    const char *name;
    size_t first_fault; /* its row in the repair list, from 1; or 0 */
    BW_LIST(bw_grid_cell) cells;
    bw_texts causes; /* each once, as a paragraph */
    bw_tone tone;
} bw_host_entry;

typedef struct {
    bw_arena *arena;
    const char *subject; /* the host and the time, or the count of runs */
    const char *summary;
    bw_tone tone;
    bw_repair_page repairs; /* of saved results */
    bw_card_lines cards;
    const char *footer;                     /* what a forum post or a return needs */
    BW_LIST(bw_host_entry) hosts;           /* of many runs, by name */
    BW_LIST(const bw_host_entry *) entries; /* those with causes, the worst first */
    BW_LIST(bw_notice) notices;
    BW_LIST(bw_section) sections;
} bw_page;

bw_page bw_make_page(bw_arena *arena, const bw_report *report);

bw_card_lines bw_list_cards(bw_arena *arena, const bw_run *run);
/* Adds the run's GPUs to the count of each state. */
void bw_count_states(const bw_run *run, size_t states[BW_HEALTHY + 1]);
/* "1 GPU faulty, 7 healthy". */
const char *bw_states_text(bw_arena *arena, const size_t states[BW_HEALTHY + 1]);
/* The sentences on the GPUs' health; NULL if there is nothing to say. */
const char *bw_health_summary(bw_arena *arena, const bw_run *run);
const char *bw_footer(bw_arena *arena, const bw_run *run);

/* Its parts. */
void bw_add_card_sections(bw_page *page, const bw_run *run, const bw_rows *rows);
void bw_add_concurrent_section(bw_page *page, const bw_rows *all);
void bw_add_peer_sections(bw_page *page, const bw_rows *all);
void bw_add_soak_section(bw_page *page, const bw_result *row);
void bw_add_path_soak_section(bw_page *page, const bw_rows *rows);
/* What the run's soaks have shown; NULL if it has none. */
const char *bw_soak_summary(bw_arena *arena, const bw_run *run);
bw_section bw_program_section(bw_arena *arena, const bw_run *run);
/* Where the GPU's time went. */
const char *bw_program_summary(bw_arena *arena, const bw_program *program);

typedef struct {
    double seconds;
    bw_cause cause;
    const char *where, *source; /* the second may be NULL */
} bw_idle_line;

typedef BW_LIST(bw_idle_line) bw_idle_lines;

/* They add up to the program's idle time. */
bw_idle_lines bw_describe_idle_time(bw_arena *arena, const bw_program *program);
const char *bw_cause_text(bw_cause cause);
/* "Save up to 1.08 s (44%).", and the cause. */
const char *bw_saving_text(bw_arena *arena, const bw_program *program, const bw_advice *advice);
void bw_add_conclusion(bw_page *page, const bw_run *run);
/* Its problem, behind the label of its row if it has one. */
const char *bw_outlier_text(bw_arena *arena, const bw_problem *outlier);
bw_repair_page bw_describe_repairs(bw_arena *arena, const bw_repair_list *list);
void bw_add_hosts(bw_page *page, const bw_cluster *cluster);
void bw_add_survey(bw_page *page, const bw_report *report);

/* Adds a line of cells, given as arguments; NULL is an empty cell. */
#define BW_LINE(arena, section, ...)                                                               \
    bw_add_line(arena, section, (const char *[]){__VA_ARGS__},                                     \
                BW_COUNT(((const char *[]){__VA_ARGS__})))
void bw_add_line(bw_arena *arena, bw_section *section, const char *const *cells, size_t count);

/* Cells. The bandwidth is "55.5 ±0%", or why there is none; the share "88%", or the invalid mark.
 */
bw_row_text bw_rate_cell, bw_share_cell;
/* "NVIDIA H200 (0000:00:06.0)" and "PCIe 5.0 x16, at most 63.0 GB/s per direction". */
const char *bw_card_title(bw_arena *arena, const bw_device_record *device);
const char *bw_link_text(bw_arena *arena, const bw_link *link, bool cpu);
/* That of a device, with the link that was detected too where --link has replaced it. */
const char *bw_device_link_text(bw_arena *arena, const bw_device_record *device);
/* Those of its error counters that are above zero, as a sentence; or NULL. */
const char *bw_counters_text(bw_arena *arena, const bw_device_record *device);
/* What a vendor or a forum asks about a GPU, as sentences. */
bw_texts bw_card_details(bw_arena *arena, const bw_device_record *device);
/* "It is in slot 3, with the serial number 1234."; NULL if nothing of that is known. */
const char *bw_place_text(bw_arena *arena, const bw_device_record *device);
/* "Gen4 x8 (capable of Gen5 x16)". */
const char *bw_hop_text(bw_arena *arena, const bw_hop *hop);

#endif
