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
} bw_traced_event;

typedef struct {
    bw_framework framework;
    BW_FOREIGN_NAMES(*framework);
    bw_texts command;
    int64_t exit_status; /* unknown while it runs */
    double seconds;
    double active_seconds;    /* from its first transfer to its last */
    double link_busy_percent; /* of those */
    double working_seconds, computing_seconds, waiting_seconds; /* of the GPU that waits most */
    int64_t lost_records;
    bool partial; /* some of its transfers were not seen */
    BW_LIST(bw_profiled_process) processes;
    bw_transfer_list transfers;
    BW_LIST(bw_advice) advice;
    bw_site_list blocking_sites;
    BW_LIST(bw_traced_event) trace; /* not saved */
} bw_program;

/* "train.py:66 in step". */
const char *bw_site_text(bw_arena *arena, const bw_program_site *site);

#endif
