#include "watch/call_sites.h"

#include "watch/python.h"
#include "watch/record.h"

#include <execinfo.h>
#include <inttypes.h>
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

void bw_add_frame(bw_stack_text *call_site, const char *file, const char *function,
                  uint64_t number) {
    size_t room = sizeof call_site->text - 1 - call_site->bytes;
    int bytes = snprintf(call_site->text + call_site->bytes, room, "%s%c%s%c%" PRIu64,
                         *file ? file : "?", 0, function, 0, number);
    if (bytes > 0 && (size_t)bytes < room)
        call_site->bytes += (size_t)bytes + 1;
}

typedef struct {
    uintptr_t address;
    bw_stack_text *call_site;
} search;

static int add_if_inside(struct dl_phdr_info *module, size_t bytes, void *argument) {
    const search *s = argument;
    uintptr_t within = s->address - module->dlpi_addr;
    (void)bytes;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        if (module->dlpi_phdr[i].p_type != PT_LOAD ||
            within - module->dlpi_phdr[i].p_vaddr >= module->dlpi_phdr[i].p_memsz)
            continue;
        bw_add_frame(s->call_site, *module->dlpi_name ? module->dlpi_name : program_path, "",
                     within);
        return 1;
    }
    return 0;
}

/* Without addresses, it is the call site in Python. Threads may have small stacks, so the text is
 * not kept there. */
static uint16_t look_up(uint64_t hash, void *const *addresses, int count) {
    _Atomic uint64_t *entry = &cache[hash % CACHED];
    uint64_t known = *entry;
    if (known >> 16 == hash >> 16)
        return (uint16_t)known;
    bw_stack_text *call_site = malloc(sizeof *call_site);
    if (!call_site)
        return 0;
    call_site->bytes = 1;
    call_site->text[0] = addresses ? BW_NATIVE_STACK : BW_PYTHON_STACK;
    if (!addresses)
        bw_describe_python_stack(call_site);
    for (int i = 0; i < count; i++) /* a return address lies behind its call */
        (void)dl_iterate_phdr(add_if_inside, &(search){(uintptr_t)addresses[i] - 1, call_site});
    call_site->text[call_site->bytes++] = '\0';
    uint16_t number = bw_enter_call_site(call_site->text, call_site->bytes);
    free(call_site);
    *entry = hash >> 16 << 16 | number;
    return number;
}

uint16_t bw_this_call_site(bool may_sample) {
    void *addresses[NATIVE_FRAMES];
    uint64_t hash = bw_hash_python_stack();
    if (hash)
        return look_up(hash, NULL, 0);
    if (may_sample && ++sample.calls < sample.next)
        return sample.call_site;
    int count = backtrace(addresses, NATIVE_FRAMES);
    for (int i = 0; i < count; i++)
        hash = bw_mix(hash, (uintptr_t)addresses[i]);
    uint16_t call_site = look_up(hash, addresses, count);
    if (may_sample &&
        sample.calls > UNSAMPLED_CALLS) { /* unevenly, lest it keep step with a loop */
        sample.call_site = call_site;
        sample.next = sample.calls + bw_mix(0, sample.calls) % MOST_SKIPPED_CALLS;
    }
    return call_site;
}
