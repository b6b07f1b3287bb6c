/* What the recorders share. They run inside someone else's program, so they never print, exit, wait
 * for bwtest or change what a call returns. */
#ifndef BW_RECORD_EVENTS_H
#define BW_RECORD_EVENTS_H

#include <events.h>
#include <stdbool.h>
#include <stddef.h>

#define BW_EXPORT __attribute__((visibility("default")))

enum { BW_UNKNOWN_CARD = BW_MOST_USED_CARDS };

/* NULL if bwtest is not profiling, or cannot be reached. The rest needs it to be there. */
bw_event_buffer *bw_open_event_buffer(void);
/* Drops and counts the event if bwtest has fallen behind, or its GPU is unknown. */
void bw_record(bw_program_event event);
/* Records a call of this thread, which began with bw_begin_call and has just returned. */
typedef struct {
    uint64_t start;
    int64_t asleep;
} bw_call;
bw_call bw_begin_call(void);
bw_program_event bw_end_call(bw_call call, bw_program_event event);

/* The index of a GPU in the event buffer, or BW_UNKNOWN_CARD. */
uint8_t bw_enter_card(const bw_card_name *name, const char *pci, int number);
/* The number of a call site, or 0 if there is no room. */
uint16_t bw_enter_call_site(const char *text, size_t bytes);
void bw_hold_back(bw_recorder recorder, uint64_t since);
void bw_set_open(bool open);
/* Keeps the first problem for the report. */
__attribute__((format(printf, 1, 2))) void bw_report_problem(const char *format, ...);

uint64_t bw_real_time(void);

static inline uint64_t bw_mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * UINT64_C(0x9E3779B97F4A7C15);
    return hash ^ hash >> 29;
}

#endif
