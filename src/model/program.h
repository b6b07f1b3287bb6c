/* The part of a run's record that is about a profiled program. */
#ifndef BW_MODEL_PROGRAM_H
#define BW_MODEL_PROGRAM_H

#include "events.h"
#include "model/vocabulary.h"

/* Its transfers on one GPU, of one direction, kind of memory and class of size. */
typedef struct {
    const char *device;
    bw_direction direction;
    bw_memory memory;
    BW_FOREIGN_NAMES(*direction, *memory);
    int64_t from_bytes; /* the least size of the class */
    int64_t count, bytes;
    double seconds;
} bw_transfers;

typedef BW_LIST(bw_transfers) bw_transfer_list;

/* A line of the user's code. Without debug information, it is an offset in a module. */
typedef struct {
    const char *file, *function;
    int64_t line, offset;
    const char *source;  /* the line's text */
    const char *library; /* the innermost frame, if the call was made in a library */
    int64_t count;
    double seconds;
} bw_program_site;

typedef BW_LIST(bw_program_site) bw_site_list;

/* Short gaps before a kernel that was not queued yet. */
typedef struct {
    double seconds, count;
    double graphs; /* those of them that a CUDA graph ends */
} bw_late_gaps;

static inline bw_late_gaps bw_add_late_gaps(bw_late_gaps sum, bw_late_gaps more, double factor) {
    return (bw_late_gaps){sum.seconds + factor * more.seconds, sum.count + factor * more.count,
                          sum.graphs + factor * more.graphs};
}

/* The idle time of one cause at one place. */
typedef struct {
    bw_cause cause;
    bw_phase phase;
    BW_FOREIGN_NAMES(*cause, *phase);
    double seconds;
    int64_t count; /* of gaps */
    bool recurs;
    bw_program_site site;          /* has no file for the remainder of a cause */
    bw_program_site previous_site; /* where calls place the gaps: the one before them */
    const char *within;            /* the library function that a reader would search for */
    bw_site_list stack;

    /* These are not saved. */
    unsigned landmark;
    bool is_warm_up; /* it may count as recurring, but only because the run was short */
    bw_late_gaps late;
} bw_idle_entry;

typedef BW_LIST(bw_idle_entry) bw_idle_list;

typedef struct {
    bw_change id;
    BW_FOREIGN_NAMES(*id);
    const char *cause, *message;
    double seconds_saved;
    bw_site_list sites;
} bw_advice;

typedef struct {
    int64_t pid, rank;
    double computing_seconds, waiting_seconds;
} bw_profiled_process;

typedef struct {
    const bw_program_event *event;
    const char *device;
    int64_t pid;
    const bw_program_site *site; /* or NULL */
    const char *name;            /* of a kernel, or NULL */
} bw_traced_event;

/* What the CPU did in a part of a long gap. */
typedef struct {
    uint64_t start, end;
    int64_t pid;
    bw_cause cause;
    const char *place; /* or NULL */
} bw_traced_gap;

/* Of a program whose pageable copies were to be staged. */
typedef struct {
    const char *outcome; /* "staged", or why nothing was; NULL for any other program */
    int64_t copies, bytes;
    double seconds, driver_seconds; /* that they took, and would have taken */
    double seconds_saved;           /* less the time to set up; it may be negative */
} bw_staging;

typedef struct {
    bw_framework framework;
    BW_FOREIGN_NAMES(*framework);
    bw_texts command;
    int64_t exit_status; /* unknown while it runs */
    double seconds;
    double active_seconds;    /* from its first transfer to its last */
    double link_busy_percent; /* of those */
    double working_seconds, computing_seconds, waiting_seconds; /* of the GPU that waits most */
    /* Of the process with the most recurring idle time, from its first GPU operation to its last.
     */
    int64_t idle_pid;
    double kernel_seconds, idle_seconds;
    bw_idle_list idle;
    int64_t lost_records;
    bool partial; /* some of its transfers were not seen */
    BW_LIST(bw_profiled_process) processes;
    bw_transfer_list transfers;
    BW_LIST(bw_advice) advice;
    bw_site_list blocking_sites;
    bw_staging staging;
    BW_LIST(bw_traced_event) trace; /* these two are not saved */
    BW_LIST(bw_traced_gap) traced_gaps;
} bw_program;

/* An installed package's file without the directory that holds the packages. */
const char *bw_short_path(const char *file);
/* "train.py:66". */
const char *bw_line_text(bw_arena *arena, const bw_program_site *site);
/* "train.py:66 in step". */
const char *bw_site_text(bw_arena *arena, const bw_program_site *site);

#endif
