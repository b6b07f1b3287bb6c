/* Stands in for the driver's copy calls, however a program reaches them: by linking, through dlsym,
 * or through cuGetProcAddress. A small copy costs one comparison and one jump. */
#include "stage/stage.h"
#include "watch/lookup.h"

#include <dlfcn.h>
#include <staging.h>
#include <string.h>

/* clang-format off */
#define SYNCHRONOUS(X) \
    X(cuMemcpy, BW_EITHER_WAY, CU_LEGACY_STREAM) X(cuMemcpy_ptds, BW_EITHER_WAY, CU_PER_THREAD_STREAM) \
    X(cuMemcpyHtoD_v2, BW_UPWARD, CU_LEGACY_STREAM) X(cuMemcpyHtoD_v2_ptds, BW_UPWARD, CU_PER_THREAD_STREAM) \
    X(cuMemcpyDtoH_v2, BW_DOWNWARD, CU_LEGACY_STREAM) X(cuMemcpyDtoH_v2_ptds, BW_DOWNWARD, CU_PER_THREAD_STREAM)
#define ASYNCHRONOUS(X) \
    X(cuMemcpyAsync, BW_EITHER_WAY, CU_LEGACY_STREAM) X(cuMemcpyAsync_ptsz, BW_EITHER_WAY, CU_PER_THREAD_STREAM) \
    X(cuMemcpyHtoDAsync_v2, BW_UPWARD, CU_LEGACY_STREAM) X(cuMemcpyHtoDAsync_v2_ptsz, BW_UPWARD, CU_PER_THREAD_STREAM) \
    X(cuMemcpyDtoHAsync_v2, BW_DOWNWARD, CU_LEGACY_STREAM) X(cuMemcpyDtoHAsync_v2_ptsz, BW_DOWNWARD, CU_PER_THREAD_STREAM)
#define ENTRIES(X) SYNCHRONOUS(X) ASYNCHRONOUS(X) X(cuGetProcAddress, 0, 0) X(cuGetProcAddress_v2, 0, 0)

#define NUMBER(name, direction, usual_stream) NUMBER_OF_##name,
#define NAME(name, direction, usual_stream) #name,
enum { ENTRIES(NUMBER) ENTRY_COUNT };
static const char *const names[] = {ENTRIES(NAME)};
/* clang-format on */

typedef void any_call(void);
typedef int address_call(const char *name, void **address, int version, uint64_t flags);
typedef int address_call_v2(const char *name, void **address, int version, uint64_t flags,
                            int *status);

/* What the program would have called. */
static any_call *_Atomic originals[ENTRY_COUNT];

static any_call *original(size_t number) {
    any_call *found = originals[number];
    if (found)
        return found;
    if (bw_look_up(RTLD_NEXT, names[number], (void *)&found) ||
        (bw_loaded_driver() && bw_look_up(bw_loaded_driver(), names[number], (void *)&found)))
        bw_note_driver();
    originals[number] = found;
    return found;
}

#define DEFINE_SYNCHRONOUS(name, direction, usual_stream)                                          \
    BW_EXPORT bw_synchronous_call name;                                                            \
    int name(cu_word to, cu_word from, size_t bytes) {                                             \
        bw_synchronous_call *call = (bw_synchronous_call *)original(NUMBER_OF_##name);             \
        if (!call)                                                                                 \
            return CU_NOT_INITIALIZED;                                                             \
        if (bytes < BW_LEAST_STAGED_BYTES)                                                         \
            return call(to, from, bytes);                                                          \
        return bw_stage(                                                                           \
            &(bw_copy_call){to, from, bytes, direction, usual_stream, .synchronous = call});       \
    }
SYNCHRONOUS(DEFINE_SYNCHRONOUS)

#define DEFINE_ASYNCHRONOUS(name, direction, usual_stream)                                         \
    BW_EXPORT bw_asynchronous_call name;                                                           \
    int name(cu_word to, cu_word from, size_t bytes, cu_word stream) {                             \
        bw_asynchronous_call *call = (bw_asynchronous_call *)original(NUMBER_OF_##name);           \
        if (!call)                                                                                 \
            return CU_NOT_INITIALIZED;                                                             \
        if (bytes < BW_LEAST_STAGED_BYTES)                                                         \
            return call(to, from, bytes, stream);                                                  \
        return bw_stage(&(bw_copy_call){to, from, bytes, direction,                                \
                                        stream ? stream : (usual_stream), .asynchronous = call});  \
    }
ASYNCHRONOUS(DEFINE_ASYNCHRONOUS)

BW_EXPORT address_call cuGetProcAddress;
BW_EXPORT address_call_v2 cuGetProcAddress_v2;

/* Only the very function that the stand-in would call is replaced. So a newer version of a call, or
 * another library's wrapper, stays as it is. */
static void *stand_in_for(void *address) {
#define STAND_IN(name, direction, usual_stream) (any_call *)(name),
    static any_call *const stand_ins[] = {ENTRIES(STAND_IN)};
    for (size_t i = 0; address && i < ENTRY_COUNT; i++)
        if (address == __extension__(void *) original(i))
            return __extension__(void *) stand_ins[i];
    return address;
}

static int replace_address(int result, const char *name, void **address) {
    if (result == CU_OK && name && address &&
        (strncmp(name, "cuMemcpy", strlen("cuMemcpy")) == 0 ||
         strcmp(name, "cuGetProcAddress") == 0))
        *address = stand_in_for(*address);
    return result;
}

int cuGetProcAddress(const char *name, void **address, int version, uint64_t flags) {
    address_call *call = (address_call *)original(NUMBER_OF_cuGetProcAddress);
    return call ? replace_address(call(name, address, version, flags), name, address)
                : CU_NOT_INITIALIZED;
}

int cuGetProcAddress_v2(const char *name, void **address, int version, uint64_t flags,
                        int *status) {
    address_call_v2 *call = (address_call_v2 *)original(NUMBER_OF_cuGetProcAddress_v2);
    return call ? replace_address(call(name, address, version, flags, status), name, address)
                : CU_NOT_INITIALIZED;
}

/* Without a driver, a search of the whole program must not find the stand-ins. */
static void *look_up_entry(void *library, const char *name) {
    if (library == RTLD_DEFAULT && !bw_loaded_driver())
        library = RTLD_NEXT;
    return stand_in_for(bw_next_lookup()(library, name));
}

__attribute__((used)) BW_EARLY bw_lookup *bw_before_lookup(void *library, const char *name) {
    if (library != RTLD_NEXT && name && name[0] == 'c' && name[1] == 'u')
        for (size_t i = 0; i < ENTRY_COUNT; i++)
            if (strcmp(name, names[i]) == 0)
                return look_up_entry;
    return bw_next_lookup();
}
