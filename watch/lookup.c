#include "watch/lookup.h"

#include <dlfcn.h>
#include <string.h>

BW_EARLY bw_lookup *bw_next_lookup(void) {
    static const char *const versions[] = {"GLIBC_2.34", "GLIBC_2.2.5", "GLIBC_2.17"};
    static bw_lookup *_Atomic next;
    for (size_t i = 0; !next && i < sizeof versions / sizeof *versions; i++) {
        bw_lookup *own = __extension__(bw_lookup *) dlvsym(RTLD_NEXT, "dlsym", versions[i]);
        next = own ? __extension__(bw_lookup *) own(RTLD_NEXT, "dlsym") : NULL;
    }
    return next;
}

bool bw_look_up(void *library, const char *name, void *slot) {
    void *address = bw_next_lookup()(library, name);
    memcpy(slot, (const void *)&address, sizeof address);
    if (!address)
        (void)dlerror(); /* or the program would take it for its own */
    return address != NULL;
}

/* What dlsym finds depends on who called it, so this must jump there and leave no frame. */
#if defined(__x86_64__) && defined(__GLIBC__)
__asm__(".pushsection .text; .globl dlsym; .type dlsym, @function\n"
        "dlsym: .cfi_startproc; endbr64\n"
        "push %rdi; push %rsi; push %rax; .cfi_adjust_cfa_offset 24\n"
        "call bw_before_lookup\n"
        "pop %rsi; pop %rsi; pop %rdi; .cfi_adjust_cfa_offset -24\n"
        "jmp *%rax\n"
        ".cfi_endproc; .size dlsym, .-dlsym; .popsection");
#elif defined(__aarch64__) && defined(__GLIBC__)
__asm__(".pushsection .text; .balign 4; .globl dlsym; .type dlsym, %function\n"
        "dlsym: hint 34\n"
        "stp x29, x30, [sp, -32]!; mov x29, sp; stp x0, x1, [sp, 16]\n"
        "bl bw_before_lookup\n"
        "mov x16, x0; ldp x0, x1, [sp, 16]; ldp x29, x30, [sp], 32\n"
        "br x16\n"
        ".size dlsym, .-dlsym; .popsection");
#endif
