/* Enters the recorder in each driver's table of functions, when a loader opens that driver. So it
 * sees a program however that found its loader, and takes none of the program's symbols. */
#include "watch/call_sites.h"
#include "watch/libraries.h"
#include "watch/opencl/opencl.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_DRIVERS = 16, DEVICE_UUID_KHR = 0x106A, DEVICE_ADDRESS_KHR = 0x410F };
/* A driver of cl_khr_icd 2.0 has this in two entries that are never called. Without it, a new
 * loader builds no table of its own, and calls through the driver's as an old one does. */
#define OWN_TABLE_TAG UINT64_C(0x4F50454E434C3331)

static struct {
    const cl_icd_dispatch *_Atomic table;
    cl_icd_dispatch original;
} drivers[MOST_DRIVERS];
static atomic_size_t driver_count;

/* Each has a device's address above its GPU's index and flag. Zero is free. */
static _Atomic uint64_t devices[BW_MOST_USED_CARDS];

const cl_icd_dispatch *bw_driver_of(const void *object) {
    const cl_icd_dispatch *table = *(const cl_icd_dispatch *const *)object;
    for (size_t i = 0; i < MOST_DRIVERS; i++)
        if (drivers[i].table == table)
            return &drivers[i].original;
    return table;
}

/* Only a table of version 3.0 is sure to be whole. */
static size_t table_bytes(int version) {
    return version >= 3   ? offsetof(cl_icd_dispatch, clSetContextDestructorCallback)
           : version == 2 ? offsetof(cl_icd_dispatch, clCreateSamplerWithProperties)
                          : offsetof(cl_icd_dispatch, clGetExtensionFunctionAddressForPlatform);
}

static void watch_platform(cl_platform_id platform) {
    cl_icd_dispatch *table = *(cl_icd_dispatch **)(void *)platform;
    char text[256] = "";
    if (bw_driver_of(platform) != table || !table->clGetPlatformInfo ||
        REAL(clGetPlatformInfo, platform)(platform, CL_PLATFORM_VERSION, sizeof text - 1, text,
                                          NULL) != CL_SUCCESS)
        return;
    int version = text[strlen("OpenCL ")] - '0';
    size_t index = driver_count++, lead = (uintptr_t)table % (size_t)sysconf(_SC_PAGESIZE);
    if (index >= MOST_DRIVERS ||
        mprotect((char *)table - lead, lead + table_bytes(version), PROT_READ | PROT_WRITE) != 0 ||
        !bw_prepare_commands()) {
        bw_report_problem("an OpenCL driver could not be profiled, so its copies were not seen");
        return;
    }
    if ((uintptr_t)table->clGetPlatformIDs == OWN_TABLE_TAG) {
        table->clGetPlatformIDs = NULL;
        table->clUnloadCompiler = NULL;
    }
    memcpy(&drivers[index].original, table, table_bytes(version));
    drivers[index].table = table;
    bw_install_wrappers(table, version);
}

void bw_watch_opencl_driver(void *library) {
    void *(*find)(const char *name) = NULL;
    cl_int (*list)(cl_uint, cl_platform_id *, cl_uint *) = NULL;
    cl_platform_id platforms[MOST_DRIVERS];
    cl_uint count = 0;
    struct link_map *map = NULL;
    if (dlinfo(library, RTLD_DI_LINKMAP, (void *)&map) != 0 || !*map->l_name ||
        strstr(map->l_name, "/libOpenCL") || !bw_open_event_buffer())
        return;
    if (bw_look_up(library, "clGetExtensionFunctionAddress", &find))
        list = __extension__(__typeof__(list)) find("clIcdGetPlatformIDsKHR");
    if (!list || list(MOST_DRIVERS, platforms, &count) != CL_SUCCESS)
        return;
    bw_prepare_call_sites();
    bw_note_libraries();
    for (cl_uint i = 0; i < count && i < MOST_DRIVERS; i++)
        watch_platform(platforms[i]);
}

static bool ask(cl_device_id device, cl_device_info what, size_t bytes, void *answer) {
    return REAL(clGetDeviceInfo, device)(device, what, bytes, answer, NULL) == CL_SUCCESS;
}

static bw_opencl_card describe(cl_device_id device, int number) {
    bw_card_name name = {.backend = "opencl"};
    cl_uint address[4];
    cl_bool shares = CL_FALSE;
    char pci[32] = "";
    if (!ask(device, CL_DEVICE_NAME, sizeof name.name - 1, name.name))
        return (bw_opencl_card){BW_UNKNOWN_CARD, false};
    (void)ask(device, DEVICE_UUID_KHR, sizeof name.uuid, name.uuid); /* or the name has to do */
    if (!ask(device, DEVICE_ADDRESS_KHR, sizeof address, address) ||
        snprintf(pci, sizeof pci, "%04x:%02x:%02x.%x", address[0], address[1], address[2],
                 address[3]) < 0)
        pci[0] = '\0';
    return (bw_opencl_card){bw_enter_card(&name, pci, number),
                            ask(device, CL_DEVICE_HOST_UNIFIED_MEMORY, sizeof shares, &shares) &&
                                shares};
}

static bw_opencl_card card_of(cl_device_id device) {
    uint64_t key = (uint64_t)(uintptr_t)device << 9;
    for (int i = 0; device && i < BW_MOST_USED_CARDS; i++) {
        uint64_t known = devices[i];
        if (!known) {
            bw_opencl_card card = describe(device, i);
            (void)atomic_compare_exchange_strong(&devices[i], &known,
                                                 key | (uint64_t)card.shares_memory << 8 |
                                                     card.index); /* or the next call finds room */
            return card;
        }
        if (known >> 9 << 9 == key)
            return (bw_opencl_card){(uint8_t)known, known >> 8 & 1};
    }
    return (bw_opencl_card){BW_UNKNOWN_CARD, false};
}

bw_opencl_card bw_card_of_queue(cl_command_queue queue) {
    cl_device_id device = NULL;
    return card_of(queue && REAL(clGetCommandQueueInfo, queue)(queue, CL_QUEUE_DEVICE,
                                                               sizeof(cl_device_id),
                                                               (void *)&device, NULL) == CL_SUCCESS
                       ? device
                       : NULL);
}

bw_opencl_card bw_card_of_context(cl_context context) {
    cl_device_id all[BW_MOST_USED_CARDS] = {0};
    return card_of(context &&
                           REAL(clGetContextInfo, context)(context, CL_CONTEXT_DEVICES, sizeof all,
                                                           (void *)all, NULL) == CL_SUCCESS
                       ? all[0]
                       : NULL);
}
