#include "watch/cuda/cupti.h"

#include "watch/libraries.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The last match has the highest version. Up to CUDA 11, the name also has the minor version. */
static void *open_below(const char *directory, int length, const char *pattern) {
    char path[PATH_MAX];
    glob_t found = {0};
    void *library = NULL;
    if (directory &&
        snprintf(path, sizeof path, "%.*s/%s/libcupti.so.[0-9][0-9]{.[0-9],}", length, directory,
                 pattern) < PATH_MAX &&
        glob(path, GLOB_BRACE, NULL, &found) == 0)
        library = dlopen(found.gl_pathv[found.gl_pathc - 1], RTLD_NOW);
    globfree(&found);
    return library;
}

static void *open_library(void) {
    static const char *const names[] = {"libcupti.so.13", "libcupti.so.12", "libcupti.so.11.8",
                                        "libcupti.so"};
    static const char in_toolkit[] = "{lib64,extras/CUPTI/lib64}";
    const char *loaded = bw_loaded_library("/libcupti"), *runtime = bw_loaded_library("/libcudart");
    const char *package = bw_loaded_library("/site-packages/");
    void *library = loaded ? dlopen(loaded, RTLD_NOW) : NULL;
    if (!library && runtime)
        library =
            open_below(runtime, (int)(strrchr(runtime, '/') - runtime), "{.,../../cuda_cupti/lib}");
    for (size_t i = 0; !library && i < sizeof names / sizeof *names; i++)
        library = dlopen(names[i], RTLD_NOW);
    if (!library && package)
        library = open_below(package, (int)(strstr(package, "/site-packages/") - package),
                             "site-packages/nvidia/*/lib");
    if (!library)
        library = open_below(getenv("CUDA_HOME"), PATH_MAX, in_toolkit);
    return library ? library : open_below("/usr/local/cuda", PATH_MAX, in_toolkit);
}

bool bw_load_cupti(bw_cupti *cupti) {
    void *library = cupti->library = open_library();
    int (*get_version)(uint32_t *);
    return library && bw_look_up(library, "cuptiGetVersion", &get_version) &&
           get_version(&cupti->version) == CUPTI_OK &&
           bw_look_up(library, "cuptiActivityDisable", &cupti->disable) &&
           bw_look_up(library, "cuptiEnableCallback", &cupti->enable_callback) &&
           bw_look_up(library, "cuptiGetCallbackName", &cupti->callback_name) &&
           bw_look_up(library, "cuptiGetDeviceId", &cupti->device_of) &&
           bw_look_up(library, "cuptiActivityRegisterCallbacks", &cupti->register_callbacks) &&
           bw_look_up(library, "cuptiActivityEnable", &cupti->enable) &&
           bw_look_up(library, "cuptiActivityGetNextRecord", &cupti->next_record) &&
           bw_look_up(library, "cuptiActivityGetNumDroppedRecords", &cupti->count_dropped) &&
           bw_look_up(library, "cuptiActivityFlushAll", &cupti->flush) &&
           bw_look_up(library, "cuptiGetTimestamp", &cupti->read_clock) &&
           bw_look_up(library, "cuptiSubscribe", &cupti->subscribe) &&
           bw_look_up(library, "cuptiUnsubscribe", &cupti->unsubscribe) &&
           bw_look_up(library, "cuptiGetResultString", &cupti->result_text);
}
