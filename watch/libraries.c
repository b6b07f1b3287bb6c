/* Programs reach OpenCL's drivers, and some reach CUPTI, only through dlsym. So this module stands
 * in front of it, takes note, and lets the lookup go on unchanged. */
#include "watch/libraries.h"

#include "config.h"
#include "watch/record.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

/* A sanitizer's runtime calls dlsym before it is ready to check anything. */
#define EARLY __attribute__((no_sanitize("address", "thread", "undefined")))

typedef void *lookup(void *library, const char *name);

EARLY static lookup *next_lookup(void) {
    static const char *const versions[] = {"GLIBC_2.34", "GLIBC_2.2.5", "GLIBC_2.17"};
    static lookup *_Atomic next;
    for (size_t i = 0; !next && i < sizeof versions / sizeof *versions; i++) {
        lookup *own = __extension__(lookup *) dlvsym(RTLD_NEXT, "dlsym", versions[i]);
        next = own ? __extension__(lookup *) own(RTLD_NEXT, "dlsym") : NULL;
    }
    return next;
}

bool bw_look_up(void *library, const char *name, void *slot) {
    void *address = next_lookup()(library, name);
    memcpy(slot, (const void *)&address, sizeof address);
    if (!address)
        (void)dlerror(); /* or the program would take it for its own */
    return address != NULL;
}

static int match_library(struct dl_phdr_info *info, size_t bytes, void *argument) {
    const char **text = argument;
    (void)bytes;
    if (!strstr(info->dlpi_name, *text))
        return 0;
    *text = info->dlpi_name;
    return 1;
}

const char *bw_loaded_library(const char *letters) {
    return dl_iterate_phdr(match_library, (void *)&letters) ? letters : NULL;
}

static void note_use(uint32_t use) {
    bw_event_buffer *shared = bw_open_event_buffer();
    if (shared)
        shared->uses |= use;
}

__attribute__((destructor)) void bw_note_libraries(void) {
    static const struct {
        const char *letters;
        uint32_t use;
    } known[] = {{"/libc10", BW_USES_PYTORCH},
                 {"/cupy/", BW_USES_CUPY},
                 {"/jaxlib/", BW_USES_JAX},
                 {"/pyopencl/", BW_USES_PYOPENCL},
                 {"/libvulkan.", BW_USES_VULKAN},
                 {"/libamdhip64", BW_USES_HIP},
                 {"/libze_loader", BW_USES_LEVEL_ZERO}};
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (bw_loaded_library(known[i].letters))
            note_use(known[i].use);
}

static void notice(void *library, const char *name) {
    if (strcmp(name, "cuptiSubscribe") == 0 || strcmp(name, "cuptiSubscribe_v2") == 0 ||
        strcmp(name, "cuptiActivityRegisterCallbacks") == 0)
        bw_leave_cupti();
    else if (strcmp(name, "vk_icdGetInstanceProcAddr") == 0)
        note_use(BW_USES_VULKAN);
#ifdef HAVE_OPENCL
    else if (strcmp(name, "clGetExtensionFunctionAddress") == 0 ||
             strcmp(name, "clIcdGetPlatformIDsKHR") == 0)
        bw_watch_opencl_driver(library);
#endif
    (void)library;
}

lookup *bw_before_lookup(void *library, const char *name);
__attribute__((used)) EARLY lookup *bw_before_lookup(void *library, const char *name) {
    if (library != RTLD_NEXT && library != RTLD_DEFAULT && name)
        notice(library, name);
    return next_lookup();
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
