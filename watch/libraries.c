/* Programs reach OpenCL's drivers, and some reach CUPTI, only through dlsym. So this module stands
 * in front of it, takes note, and lets the lookup go on unchanged. */
#include "watch/libraries.h"

#include "config.h"
#include "watch/record.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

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

/* Many programs link to a loader and never use it, so only its drivers count. */
__attribute__((destructor)) void bw_note_libraries(void) {
    static const struct {
        const char *letters;
        uint32_t use;
    } known[] = {{"/libc10", BW_USES_PYTORCH},  {"/cupy/", BW_USES_CUPY},
                 {"/jaxlib/", BW_USES_JAX},     {"/pyopencl/", BW_USES_PYOPENCL},

                 {"/libamdhip64", BW_USES_HIP}, {"/libze_intel_", BW_USES_LEVEL_ZERO}};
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

__attribute__((used)) BW_EARLY bw_lookup *bw_before_lookup(void *library, const char *name) {
    if (library != RTLD_NEXT && library != RTLD_DEFAULT && name)
        notice(library, name);
    return bw_next_lookup();
}
