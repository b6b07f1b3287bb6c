#include "watch/call_sites.h"

#include "watch/python.h"
#include "watch/record.h"

#include <execinfo.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    NATIVE_FRAMES = 32,
    CACHED = 1 << 14,
    UNSAMPLED_CALLS = 256,
    MOST_SKIPPED_CALLS = 63,
};

/* Each entry has the upper bits of a stack's hash, and below them its call site. */
static _Atomic uint64_t cache[CACHED];
static char program_path[PATH_MAX];

static _Thread_local struct {
    uint64_t calls, next;
    uint16_t call_site;
} sample;

static void prepare(void) {
    void *frame;
    (void)backtrace(&frame, 1);
    if (readlink("/proc/self/exe", program_path, sizeof program_path - 1) < 0)
        program_path[0] = '\0';
    bw_find_python();
}

void bw_prepare_call_sites(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, prepare); /* call sites then stay unknown */
}

void bw_add_frame(bw_stack_words *stack, const char *file, const char *function,
                  const char *qualified, uint64_t number) {
    int bytes = snprintf(stack->name, sizeof stack->name, "%s%c%s%c%s", *file ? file : "?", 0,
                         function, 0, qualified);
    if (bytes > 0 && (size_t)bytes < sizeof stack->name &&
        stack->count < sizeof stack->words / sizeof *stack->words)
        stack->words[stack->count++] = (uint64_t)bw_enter_name(stack->name, (size_t)bytes + 1)
                                           << BW_FRAME_NAME_SHIFT |
                                       (number & ((UINT64_C(1) << BW_FRAME_NAME_SHIFT) - 1));
}

typedef struct {
    uintptr_t address;
    bw_stack_words *stack;
} search;

static int add_if_inside(struct dl_phdr_info *module, size_t bytes, void *argument) {
    const search *s = argument;
    uintptr_t within = s->address - module->dlpi_addr;
    (void)bytes;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        if (module->dlpi_phdr[i].p_type != PT_LOAD ||
            within - module->dlpi_phdr[i].p_vaddr >= module->dlpi_phdr[i].p_memsz)
            continue;
        bw_add_frame(s->stack, *module->dlpi_name ? module->dlpi_name : program_path, "", "",
                     within);
        return 1;
    }
    return 0;
}

/* Without addresses, it is the call site in Python. Threads may have small stacks, so the text is
 * not kept there. */
static uint16_t look_up(uint64_t hash, void *const *addresses, int count, bool needed) {
    _Atomic uint64_t *entry = &cache[hash % CACHED];
    uint64_t known = *entry;
    if (known >> 16 == hash >> 16)
        return (uint16_t)known;
    if (!needed && bw_open_event_buffer()->call_site_count > BW_MOST_CALL_SITES / 4)
        return 0;
    bw_stack_words *stack = malloc(sizeof *stack);
    if (!stack)
        return 0;
    stack->count = 1;
    stack->words[0] = addresses ? BW_NATIVE_STACK : BW_PYTHON_STACK;
    if (!addresses)
        bw_describe_python_stack(stack);
    for (int i = 0; i < count; i++) /* a return address lies behind its call */
        (void)dl_iterate_phdr(add_if_inside, &(search){(uintptr_t)addresses[i] - 1, stack});
    uint16_t number = bw_enter_call_site(stack->words, stack->count);
    free(stack);
    *entry = hash >> 16 << 16 | number;
    return number;
}

static uint16_t native_call_site(bool needed) {
    void *addresses[NATIVE_FRAMES];
    uint64_t hash = 0;
    int count = backtrace(addresses, NATIVE_FRAMES);
    for (int i = 0; i < count; i++)
        hash = bw_mix(hash, (uintptr_t)addresses[i]);
    return look_up(hash, addresses, count, needed);
}

uint16_t bw_this_call_site(bool needed) {
    uint64_t hash = bw_hash_python_stack();
    return hash ? look_up(hash, NULL, 0, needed) : native_call_site(needed);
}

uint16_t bw_likely_call_site(bool *is_guess) {
    uint64_t hash = bw_hash_python_stack();
    *is_guess = !hash && ++sample.calls < sample.next;
    if (hash)
        return look_up(hash, NULL, 0, true);
    if (*is_guess)
        return sample.call_site;
    if (sample.calls > UNSAMPLED_CALLS) /* unevenly, lest it keep step with a loop */
        sample.next = sample.calls + bw_mix(0, sample.calls) % MOST_SKIPPED_CALLS;
    return sample.call_site = native_call_site(true);
}
