/* The few parts of CUDA's driver API that staging uses. They are declared here, so that it builds
 * without a toolkit. */
#ifndef BW_STAGE_DRIVER_H
#define BW_STAGE_DRIVER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    CU_OK = 0,
    CU_NOT_INITIALIZED = 3,
    CU_NOT_READY = 600,
    CU_HOST_MEMORY = 1,
    CU_DEVICE_MEMORY = 2,
    CU_RELAXED_CAPTURE = 2,
    CU_EVENT_WITHOUT_TIMES = 2,
    CU_PORTABLE = 1,
    CU_LEGACY_STREAM = 1,
    CU_PER_THREAD_STREAM = 2,
};

/* Addresses and handles. */
typedef uintptr_t cu_word;

typedef struct {
    int (*upload)(cu_word to, const void *from, size_t bytes, cu_word stream);
    int (*download)(void *to, cu_word from, size_t bytes, cu_word stream);
    int (*get_context)(cu_word *context);
    int (*get_context_id)(cu_word context, unsigned long long *id);
    int (*get_device)(int *device);
    int (*get_device_attribute)(int *value, int attribute, int device);
    int (*get_pointer_attributes)(unsigned count, int *attributes, void **values, cu_word address);
    int (*get_stream_context)(cu_word stream, cu_word *context);
    int (*is_capturing)(cu_word stream, int *status);
    int (*exchange_capture_mode)(int *mode);
    int (*synchronize_stream)(cu_word stream);
    int (*register_memory)(void *memory, size_t bytes, unsigned flags);
    int (*create_event)(cu_word *event, unsigned flags);
    int (*record_event)(cu_word event, cu_word stream);
    int (*query_event)(cu_word event);
    int (*synchronize_event)(cu_word event);
} bw_driver;

typedef struct {
    unsigned type; /* 0 for memory that CUDA does not know */
    unsigned is_managed;
    int device;
    cu_word start; /* of its allocation */
    size_t bytes;
} bw_pointer_facts;

/* The driver, if the program has loaded it. This never loads one. */
void *bw_loaded_driver(void);
/* NULL without a driver, or with one from before CUDA 12. */
const bw_driver *bw_find_driver(void);
bool bw_ask_about_pointer(const bw_driver *driver, cu_word address, bw_pointer_facts *facts);
/* False for a GPU that shares the CPU's memory, or that cannot use registered memory. */
bool bw_gains_from_staging(const bw_driver *driver, int device);

#endif
