#include "watch/record.h"

#include "watch/shared_file.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MOST_PROBES = 64 };

/* The program's calls pass no argument of ours. */
static struct {
    pthread_once_t once;
    bw_event_buffer *shared;
    _Atomic uint32_t process; /* its index plus 1, once it has one */
} self = {.once = PTHREAD_ONCE_INIT};

uint64_t bw_read_clock(clockid_t clock) {
    struct timespec now = {0};
    return clock_gettime(clock, &now) == 0
               ? (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec
               : 0;
}

static void become_new_process(void) {
    self.process = 0;
}

static void map_event_buffer(void) {
    if (pthread_atfork(NULL, NULL, become_new_process) == 0)
        self.shared = bw_map_shared_file(BW_EVENT_BUFFER_VARIABLE, sizeof *self.shared);
}

bw_event_buffer *bw_open_event_buffer(void) {
    return pthread_once(&self.once, map_event_buffer) == 0 ? self.shared : NULL;
}

static int32_t launcher_rank(void) {
    static const char *const names[] = {"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
                                        "SLURM_PROCID"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *value = getenv(names[i]);
        if (value && *value >= '0' && *value <= '9')
            return (int32_t)strtol(value, NULL, 10);
    }
    return -1;
}

/* Beyond the most that are told apart, the newest processes share an entry. */
uint16_t bw_this_process(void) {
    uint32_t known = self.process;
    if (!known) {
        uint32_t index = self.shared->process_count++;
        index = index < BW_MOST_PROCESSES ? index : BW_MOST_PROCESSES - 1;
        if (atomic_compare_exchange_strong(&self.process, &known, index + 1)) {
            self.shared->processes[index].rank = launcher_rank();
            self.shared->processes[index].pid = getpid();
        }
    }
    return (uint16_t)(self.process - 1);
}

void bw_record(bw_program_event event) {
    bw_event_buffer *shared = self.shared;
    event.process = bw_this_process();
    for (uint64_t number = shared->claimed;
         event.card < BW_UNKNOWN_CARD && event.start && event.start <= event.end;) {
        bw_slot *slot = &shared->ring[number % BW_RING_EVENTS];
        uint64_t lap = number - number % BW_RING_EVENTS, before = number;
        if (slot->turn != lap) {
            if ((number = shared->claimed) == before)
                break;
        } else if (atomic_compare_exchange_weak(&shared->claimed, &number, number + 1)) {
            slot->event = event;
            /* If this took very long, bwtest has given the event up and counted it. */
            (void)atomic_compare_exchange_strong(&slot->turn, &lap, lap + 1);
            return;
        }
    }
    shared->lost++;
}

static uint64_t key_of(const void *data, size_t bytes) {
    uint64_t key = 0;
    for (size_t i = 0; i < bytes; i++)
        key = bw_mix(key + 1, ((const unsigned char *)data)[i]);
    return key ? key : 1;
}

/* Neither table has a lock, since a process may die at any time. */
uint8_t bw_enter_card(const bw_card_name *name, const char *pci, int number) {
    uint64_t key = key_of(name, sizeof *name);
    for (uint8_t i = 0; i < (uint8_t)BW_MOST_USED_CARDS; i++) {
        __typeof__(*self.shared->cards) *card = &self.shared->cards[i];
        uint64_t found = 0;
        if (atomic_compare_exchange_strong(&card->key, &found, key)) {
            card->name = *name;
            card->number = number;
            memcpy(card->pci, pci, strnlen(pci, sizeof card->pci - 1));
        }
        if (!found || found == key)
            return i;
    }
    return BW_UNKNOWN_CARD;
}

/* Counts the entry if it is new. */
static uint16_t enter_text(bw_text_entry *table, size_t entries, const void *text, size_t bytes,
                           _Atomic uint32_t *count) {
    bw_event_buffer *shared = self.shared;
    uint64_t key = key_of(text, bytes);
    for (uint64_t probe = 0; probe < MOST_PROBES && shared->text_bytes < BW_TEXT_BYTES / 8 * 7;
         probe++) {
        uint16_t number = (uint16_t)(1 + (key + probe * (probe + 1) / 2) % (entries - 1));
        uint64_t found = 0;
        if (atomic_compare_exchange_strong(&table[number].key, &found, key)) {
            uint32_t offset = atomic_fetch_add(&shared->text_bytes, (uint32_t)bytes);
            if (offset + bytes > BW_TEXT_BYTES)
                break;
            memcpy(shared->text + offset, text, bytes);
            table[number].offset = offset;
            table[number].bytes = (uint32_t)bytes;
            ++*count;
        }
        if (!found || found == key)
            return number;
    }
    bw_report_problem("the program has too many call sites, so some have no line");
    return 0;
}

uint16_t bw_enter_call_site(const uint64_t *words, size_t count) {
    return enter_text(self.shared->call_sites, BW_MOST_CALL_SITES, words, count * sizeof *words,
                      &self.shared->call_site_count);
}

uint16_t bw_enter_name(const char *text, size_t bytes) {
    return enter_text(self.shared->names, BW_MOST_NAMES, text, bytes, &self.shared->name_count);
}

uint32_t bw_enter_kernel_name(const char *name) {
    if (!name || !self.shared->wants_trace)
        return 0;
    bool has_room =
        self.shared->name_count < BW_MOST_NAMES / 2 && self.shared->text_bytes < BW_TEXT_BYTES / 2;
    return has_room ? bw_enter_name(name, strlen(name) + 1) : 0;
}

void bw_hold_back(bw_recorder recorder, uint64_t since) {
    self.shared->processes[bw_this_process()].held_since[recorder] = since;
}

void bw_set_open(bool open) {
    self.shared->processes[bw_this_process()].open = open;
}

void bw_report_problem(const char *format, ...) {
    if (atomic_exchange(&self.shared->has_problem, 1))
        return;
    va_list args;
    va_start(args, format);
    if (vsnprintf(self.shared->problem, sizeof self.shared->problem, format, args) < 0)
        self.shared->problem[0] = '\0';
    va_end(args);
}
