/* Reads CPython's frames, in this process or in another. It takes no lock and calls nothing of the
 * interpreter's, so it needs no GIL. */
#ifndef BW_PYTHON_FRAMES_H
#define BW_PYTHON_FRAMES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { BW_MOST_PYTHON_FRAMES = 512 };

/* One process's interpreter. */
typedef struct {
    uint32_t layout; /* 0 if there is none, or its version is unknown */
    uint32_t
        collecting_offset; /* of the garbage collector's flag in an interpreter; 0 if unknown */
    uint64_t code_type;    /* the address of PyCode_Type */
} bw_python_build;

typedef struct {
    bw_python_build build;
    /* False if that memory cannot be read. */
    bool (*read)(void *context, uint64_t address, void *out, size_t bytes);
    void *context;
} bw_python_memory;

typedef struct {
    uint64_t code, instruction;
    int32_t bytecode_index; /* where each thread has its own copy of the bytecode */
} bw_python_frame;

typedef struct {
    char file[4096], name[256], qualified[256];
    int line;
} bw_python_place;

/* For `build.layout`. */
uint32_t bw_find_python_layout(const char *version, bool free_threaded);
/* For `build.collecting_offset`. `runtime` is the address of _PyRuntime. */
uint32_t bw_find_collecting_offset(const bw_python_memory *memory, uint64_t runtime,
                                   uint64_t interpreter);

/* Gives the count of a thread's frames, the innermost first, or -1 if they could not be read. */
int bw_read_python_frames(const bw_python_memory *memory, uint64_t thread_state,
                          bw_python_frame frames[BW_MOST_PYTHON_FRAMES]);
/* Equal for frames that are at the same place. 0 for those that only mark a call from C. */
uint64_t bw_identify_python_frame(const bw_python_memory *memory, const bw_python_frame *frame);
bool bw_read_python_place(const bw_python_memory *memory, const bw_python_frame *frame,
                          bw_python_place *place);
bool bw_is_collecting_garbage(const bw_python_memory *memory, uint64_t thread_state);

/* Installed packages, the standard library, and code that those generate. */
bool bw_is_installed_python(const char *file);

static inline uint64_t bw_mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * UINT64_C(0x9E3779B97F4A7C15);
    return hash ^ hash >> 29;
}

#endif
