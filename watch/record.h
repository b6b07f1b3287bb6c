/* What the recorders share. They run inside someone else's program, so they never print, exit, wait
 * for bwtest or change what a call returns. */
#ifndef BW_RECORD_EVENTS_H
#define BW_RECORD_EVENTS_H

#include "watch/lookup.h"

#include <events.h>
#include <stdbool.h>
#include <stddef.h>
#include <time.h>

enum { BW_UNKNOWN_CARD = BW_MOST_USED_CARDS };

/* NULL if bwtest is not profiling, or cannot be reached. The rest needs it to be there. */
bw_event_buffer *bw_open_event_buffer(void);
/* Drops and counts the event if bwtest has fallen behind, or its GPU is unknown. */
void bw_record(bw_program_event event);
/* This process's index in the event buffer. */
uint16_t bw_this_process(void);

/* The index of a GPU in the event buffer, or BW_UNKNOWN_CARD. */
uint8_t bw_enter_card(const bw_card_name *name, const char *pci, int number);
/* These two give its number, or 0 if there is no room. */
uint16_t bw_enter_call_site(const uint64_t *words, size_t count);
uint16_t bw_enter_name(const char *text, size_t bytes);
/* 0 unless a trace is wanted. It leaves room for call sites. */
uint32_t bw_enter_kernel_name(const char *name);
void bw_hold_back(bw_recorder recorder, uint64_t since);
void bw_set_open(bool open);
/* Keeps the first problem for the report. */
__attribute__((format(printf, 1, 2))) void bw_report_problem(const char *format, ...);

/* In nanoseconds; 0 if the clock cannot be read. */
uint64_t bw_read_clock(clockid_t clock);

static inline uint64_t bw_real_time(void) {
    return bw_read_clock(CLOCK_REALTIME);
}

#endif
