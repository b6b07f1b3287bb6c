#include "util/mapping.h"

#include <fcntl.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <unistd.h>

/* A signal handler can reach nothing but a variable like this. */
static struct {
    void *start;
    size_t bytes;
    struct sigaction before;
    volatile sig_atomic_t failed;
} mapped;

/* Any other bus error comes again, and then meets the handler that was there before. */
static void replace_by_zeros(int number, siginfo_t *info, void *context) {
    (void)context;
    bool ours = (uintptr_t)info->si_addr - (uintptr_t)mapped.start < mapped.bytes;
    mapped.failed = 1;
    if (!ours || mmap(mapped.start, mapped.bytes, PROT_READ,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
        (void)sigaction(number, &mapped.before, NULL);
}

void *bw_map_file(int file, uint64_t bytes) {
    void *start = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, file, 0);
    if (start == MAP_FAILED)
        return NULL;
    mapped.start = start;
    mapped.bytes = bytes;
    mapped.failed = 0;
    if (sigaction(SIGBUS,
                  &(struct sigaction){.sa_sigaction = replace_by_zeros, .sa_flags = SA_SIGINFO},
                  &mapped.before) == 0)
        return start;
    (void)munmap(start, bytes); /* the first failure is the one to report */
    return NULL;
}

bool bw_unmap_file(void) {
    bool restored = sigaction(SIGBUS, &mapped.before, NULL) == 0;
    return munmap(mapped.start, mapped.bytes) == 0 && restored && !mapped.failed;
}

void *bw_share_memory(const char *name, uint64_t bytes, int *descriptor) {
    int file = *descriptor = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file < 0 || ftruncate(file, (off_t)bytes) != 0 ||
        fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0)
        return NULL;
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    return memory == MAP_FAILED ? NULL : memory;
}
