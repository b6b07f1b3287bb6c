/* Gives each thread of a program an index, so that tables of a fixed size can hold its state. */
#ifndef BW_THREADS_H
#define BW_THREADS_H

#include "events.h"

enum { BW_MOST_THREADS = 2048 };

/* It starts zeroed. */
typedef struct {
    uint64_t keys[BW_MOST_THREADS], last_seen[BW_MOST_THREADS];
} bw_thread_table;

typedef struct {
    size_t index;
    bool is_new; /* whatever is stored under the index belongs to another thread, or to none */
} bw_thread_slot;

/* When the table is crowded, the thread that has been silent longest loses its index. */
bw_thread_slot bw_find_thread(bw_thread_table *table, const bw_program_event *call);

#endif
