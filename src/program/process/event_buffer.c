#include "program/process/event_buffer.h"

#include "util/arena.h"
#include "util/mapping.h"
#include "util/system.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <time.h>

/* A writer that takes this long has died, or has been stopped. */
#define STUCK_SECONDS 0.5
/* A kernel is told of only after its end, and a busy host is slow to write. */
#define LATE_NANOSECONDS 2000000000

int bw_create_event_buffer(bw_event_reader *reader) {
    int file;
    *reader = (bw_event_reader){
        .shared = bw_share_memory("bwtest-events", sizeof *reader->shared, &file)};
    return reader->shared ? file : -1;
}

static bool is_well_formed(const bw_program_event *event) {
    bool copy_is_described =
        event->direction >= BW_H2D && event->direction != BW_BIDIR && event->memory >= BW_PAGEABLE;
    return event->kind < BW_SAMPLE && event->card < BW_MOST_USED_CARDS &&
           event->direction <= BW_D2D && event->memory <= BW_DEVICE_MEMORY &&
           (copy_is_described || event->kind != BW_COPY_RAN) &&
           event->call_site < BW_MOST_CALL_SITES && event->process < BW_MOST_PROCESSES &&
           event->start && event->start <= event->end;
}

void bw_look_for_events(bw_event_reader *reader) {
    reader->end = reader->shared->claimed;
}

bool bw_next_event(bw_event_reader *reader, bool ended, bw_program_event *event) {
    for (size_t tried = 0; tried < BW_RING_EVENTS && reader->next < reader->end; tried++) {
        bw_slot *slot = &reader->shared->ring[reader->next % BW_RING_EVENTS];
        uint64_t lap = reader->next - reader->next % BW_RING_EVENTS;
        bool written = slot->turn == lap + 1;
        if (!written && reader->stuck_since == 0)
            reader->stuck_since = bw_wall_seconds();
        if (!written && !ended && bw_wall_seconds() - reader->stuck_since < STUCK_SECONDS)
            return false;
        if (written)
            *event = slot->event;
        slot->turn = lap + BW_RING_EVENTS;
        reader->next++;
        reader->stuck_since = 0;
        if (written && is_well_formed(event))
            return true;
        reader->lost++;
    }
    return false;
}

uint32_t bw_count_processes(const bw_event_buffer *shared) {
    uint32_t count = shared->process_count;
    return BW_MIN(count, BW_MOST_PROCESSES);
}

const char *bw_shared_text(bw_arena *arena, const bw_event_buffer *shared,
                           const bw_text_entry *entry, size_t *bytes) {
    enum { ENDINGS = 3 };
    size_t offset = (*bytes = entry->bytes) ? entry->offset : 0;
    if (*bytes > UINT16_MAX || offset > BW_TEXT_BYTES - *bytes)
        *bytes = offset = 0;
    return memcpy(bw_alloc(arena, *bytes + ENDINGS, 1), shared->text + offset, *bytes);
}

uint64_t bw_event_time(void) {
    struct timespec now;
    if (clock_gettime(CLOCK_REALTIME, &now) != 0)
        return 0;
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint64_t bw_event_horizon(const bw_event_reader *reader) {
    uint64_t horizon = bw_event_time();
    for (uint32_t i = 0; i < bw_count_processes(reader->shared); i++) {
        for (bw_recorder recorder = 0; recorder < BW_RECORDERS; recorder++) {
            uint64_t since = reader->shared->processes[i].held_since[recorder];
            if (since && since < horizon &&
                (kill(reader->shared->processes[i].pid, 0) == 0 || errno != ESRCH))
                horizon = since;
        }
    }
    return horizon - BW_MIN(horizon, LATE_NANOSECONDS);
}
