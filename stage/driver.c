#include "stage/driver.h"

#include "watch/lookup.h"

#include <dlfcn.h>
#include <pthread.h>

void *bw_loaded_driver(void) {
    static void *_Atomic known;
    void *library = known;
    if (!library)
        library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (library)
        known = library;
    else
        (void)dlerror(); /* or the program would take it for its own */
    return library;
}

static bw_driver calls;
static bool has_calls;

static void find_calls(void) {
    void *library = bw_loaded_driver();
    has_calls =
        library && bw_look_up(library, "cuMemcpyHtoDAsync_v2", &calls.upload) &&
        bw_look_up(library, "cuMemcpyDtoHAsync_v2", &calls.download) &&
        bw_look_up(library, "cuCtxGetCurrent", &calls.get_context) &&
        bw_look_up(library, "cuCtxGetId", &calls.get_context_id) &&
        bw_look_up(library, "cuCtxGetDevice", &calls.get_device) &&
        bw_look_up(library, "cuDeviceGetAttribute", &calls.get_device_attribute) &&
        bw_look_up(library, "cuPointerGetAttributes", &calls.get_pointer_attributes) &&
        bw_look_up(library, "cuStreamGetCtx", &calls.get_stream_context) &&
        bw_look_up(library, "cuStreamIsCapturing", &calls.is_capturing) &&
        bw_look_up(library, "cuThreadExchangeStreamCaptureMode", &calls.exchange_capture_mode) &&
        bw_look_up(library, "cuStreamSynchronize", &calls.synchronize_stream) &&
        bw_look_up(library, "cuMemHostRegister_v2", &calls.register_memory) &&
        bw_look_up(library, "cuEventCreate", &calls.create_event) &&
        bw_look_up(library, "cuEventRecord", &calls.record_event) &&
        bw_look_up(library, "cuEventQuery", &calls.query_event) &&
        bw_look_up(library, "cuEventSynchronize", &calls.synchronize_event);
}

const bw_driver *bw_find_driver(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    return pthread_once(&once, find_calls) == 0 && has_calls ? &calls : NULL;
}

bool bw_ask_about_pointer(const bw_driver *driver, cu_word address, bw_pointer_facts *facts) {
    enum { MEMORY_TYPE = 2, IS_MANAGED = 8, DEVICE_ORDINAL = 9, RANGE_START = 11, RANGE_SIZE = 12 };
    int attributes[] = {MEMORY_TYPE, IS_MANAGED, DEVICE_ORDINAL, RANGE_START, RANGE_SIZE};
    void *values[] = {&facts->type, &facts->is_managed, &facts->device, &facts->start,
                      &facts->bytes};
    *facts = (bw_pointer_facts){0};
    return driver->get_pointer_attributes(sizeof attributes / sizeof *attributes, attributes,
                                          values, address) == CU_OK;
}

static bool attribute_is(const bw_driver *driver, int device, int attribute, int wanted) {
    int value = 0;
    return driver->get_device_attribute(&value, attribute, device) == CU_OK && value == wanted;
}

/* Under confidential computing, no memory can be registered. */
bool bw_gains_from_staging(const bw_driver *driver, int device) {
    enum {
        INTEGRATED = 18,
        UNIFIED_ADDRESSING = 41,
        CAN_REGISTER = 99,
        USES_HOST_PAGE_TABLES = 100
    };
    return attribute_is(driver, device, INTEGRATED, 0) &&
           attribute_is(driver, device, USES_HOST_PAGE_TABLES, 0) &&
           attribute_is(driver, device, UNIFIED_ADDRESSING, 1) &&
           attribute_is(driver, device, CAN_REGISTER, 1);
}
