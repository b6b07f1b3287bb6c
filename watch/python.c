#include "watch/python.h"

#include "watch/libraries.h"
#include "watch/record.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static bool read_own(void *context, uint64_t address, void *out, size_t bytes) {
    (void)context;
    memcpy(out, (const void *)(uintptr_t)address, bytes); // NOLINT(performance-no-int-to-ptr)
    return true;
}

static struct {
    bw_python_memory memory;
    int (*is_running)(void);
    void *(*this_thread)(void);
} python = {.memory.read = read_own};

void bw_find_python(void) {
    bw_python_build *build = &python.memory.build;
    const char *(*get_version)(void);
    void *(*main_interpreter)(void), *runtime, *unused;
    if (sizeof(void *) != 8 || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ ||
        !bw_look_up(RTLD_DEFAULT, "_PyRuntime", &runtime) ||
        !bw_look_up(RTLD_DEFAULT, "Py_GetVersion", &get_version) ||
        !bw_look_up(RTLD_DEFAULT, "PyCode_Type", &build->code_type) ||
        !bw_look_up(RTLD_DEFAULT, "Py_IsInitialized", &python.is_running) ||
        !bw_look_up(RTLD_DEFAULT, "PyGILState_GetThisThreadState", &python.this_thread) ||
        !bw_look_up(RTLD_DEFAULT, "PyInterpreterState_Main", &main_interpreter))
        return;
    const char *version = get_version();
    bool free_threaded = bw_look_up(RTLD_DEFAULT, "_Py_DecRefShared", &unused);
    bool released = !strchr("abr", version[strspn(version, "0123456789.")]);
    /* Up to 3.12, a build that traces references has larger objects. */
    bool larger =
        strverscmp(version, "3.13") < 0 && bw_look_up(RTLD_DEFAULT, "_Py_ForgetReference", &unused);
    build->layout = released && !larger ? bw_find_python_layout(version, free_threaded) : 0;
    if (build->layout)
        build->collecting_offset = bw_find_collecting_offset(&python.memory, (uintptr_t)runtime,
                                                             (uintptr_t)main_interpreter());
    else
        bw_open_event_buffer()->uses |= BW_USES_UNKNOWN_PYTHON;
}

bw_python_build bw_this_python(void) {
    return python.memory.build;
}

uint64_t bw_python_thread_state(void) {
    return python.memory.build.layout && python.is_running() ? (uintptr_t)python.this_thread() : 0;
}

/* Only threads that run Python get here, and those have large stacks. */
__attribute__((noinline)) static uint64_t hash_frames(uint64_t state) {
    bw_python_frame frames[BW_MOST_PYTHON_FRAMES];
    uint64_t hash = 0;
    for (int i = bw_read_python_frames(&python.memory, state, frames); i-- > 0;) {
        uint64_t frame = bw_identify_python_frame(&python.memory, &frames[i]);
        hash = frame ? bw_mix(hash, frame) : hash;
    }
    return hash;
}

uint64_t bw_hash_python_stack(void) {
    uint64_t state = bw_python_thread_state();
    return state ? hash_frames(state) : 0;
}

void bw_describe_python_stack(bw_stack_words *stack) {
    struct {
        bw_python_frame frames[BW_MOST_PYTHON_FRAMES];
        bw_python_place place;
    } *read = malloc(sizeof *read);
    uint64_t state = bw_python_thread_state();
    int count = read && state ? bw_read_python_frames(&python.memory, state, read->frames) : 0;
    for (int i = 0; i < count; i++) {
        const bw_python_place *place = &read->place;
        if (!bw_identify_python_frame(&python.memory, &read->frames[i]) ||
            !bw_read_python_place(&python.memory, &read->frames[i], &read->place))
            continue;
        bw_add_frame(stack, place->file, place->name, place->qualified, (uint64_t)place->line);
        if (!bw_is_installed_python(place->file))
            break;
    }
    free(read);
}
