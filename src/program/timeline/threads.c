#include "program/timeline/threads.h"

enum { MOST_PROBES = 32 };

bw_thread_slot bw_find_thread(bw_thread_table *table, const bw_program_event *call) {
    uint64_t key = ((uint64_t)call->process + 1) << 32 | call->thread;
    size_t first = (size_t)(key * UINT64_C(0x9E3779B97F4A7C15) >> 40);
    bw_thread_slot slot = {first % BW_MOST_THREADS, true};
    for (size_t probe = 0; probe < MOST_PROBES && slot.is_new; probe++) {
        size_t index = (first + probe) % BW_MOST_THREADS;
        if (table->keys[index] == key)
            slot = (bw_thread_slot){index, false};
        else if (table->last_seen[index] < table->last_seen[slot.index])
            slot.index = index;
    }
    table->keys[slot.index] = key;
    table->last_seen[slot.index] = call->end;
    return slot;
}
