/* What the calling thread does with a GPU. Its first use enters it among those that are sampled. */
#ifndef BW_WATCH_THREADS_H
#define BW_WATCH_THREADS_H

#include "watch/record.h"

typedef struct {
    uint64_t start;
    int64_t asleep;
} bw_call;

void bw_enter_thread(void);
bw_call bw_begin_call(void);
/* Records a call, which began with bw_begin_call and has just returned. */
bw_program_event bw_end_call(bw_call call, bw_program_event event);
/* Gives the event of a kernel that is being queued, with all that the host knows of it. Unless
 * its call site is needed, that may be an earlier launch's, or none. */
bw_program_event bw_note_launch(bool needs_site);
/* Brackets a call that may spin, so that its time does not count as work. Brackets may nest. */
void bw_set_waiting(bool waiting);

#endif
