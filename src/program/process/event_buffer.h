/* bwtest's end of the memory that it shares with a profiled program. The program could write
 * anything there, so nothing is taken on trust. */
#ifndef BW_EVENT_BUFFER_H
#define BW_EVENT_BUFFER_H

#include "events.h"

#include <stdbool.h>

typedef struct {
    bw_event_buffer *shared;
    uint64_t next, end; /* events */
    double stuck_since;
    int64_t lost;
} bw_event_reader;

/* Returns the descriptor, or -1 with errno set. */
int bw_create_event_buffer(bw_event_reader *reader);
/* Lets the reader go as far as the writers are now. Following them closely would slow them down. */
void bw_look_for_events(bw_event_reader *reader);
/* False if there is none for now. With `ended`, it waits for no event that is half written. */
bool bw_next_event(bw_event_reader *reader, bool ended, bw_program_event *event);
/* A copy of an entry's text, with zero bytes behind it. It is empty if there is none. */
const char *bw_shared_text(bw_arena *arena, const bw_event_buffer *shared,
                           const bw_text_entry *entry, size_t *bytes);
/* Now, by the clock of the events. */
uint64_t bw_event_time(void);
/* Hardly an event before this moment is still to come. */
uint64_t bw_event_horizon(const bw_event_reader *reader);
/* How many entries of its processes are in use. */
uint32_t bw_count_processes(const bw_event_buffer *shared);

#endif
