/* The OpenCL backend: what a device says about itself. */
#include "opencl_backend.h"

#include <stdlib.h>
#include <string.h>

/* From the Khronos extension registry; older headers lack them. */
enum {
    DEVICE_UUID_KHR = 0x106A,
    DEVICE_PCI_BUS_INFO_KHR = 0x410F,
    DEVICE_COPY_ENGINES_NV = 0x4007,
    DEVICE_PCI_BUS_ID_NV = 0x4008,
    DEVICE_PCI_SLOT_ID_NV = 0x4009,
    DEVICE_PCI_DOMAIN_ID_NV = 0x400A,
    DEVICE_TOPOLOGY_AMD = 0x4037,
    DEVICE_BOARD_NAME_AMD = 0x4038,
};

#define QUERY(id, name, value) clGetDeviceInfo(id, name, sizeof(value), &(value), NULL)
#define HAS(id, name, value) (QUERY(id, name, value) == CL_SUCCESS)
#define NEED(id, name, value) BW_TRY(bw_cl_status(QUERY(id, name, value), "clGetDeviceInfo", error))

/* The caller frees *text, also after a failure. */
static bw_status query_text(cl_device_id id, cl_device_info name, char **text, bw_error *error) {
    size_t bytes = 0;
    BW_TRY(CL(clGetDeviceInfo(id, name, 0, NULL, &bytes)));
    *text = calloc(bytes + 1, 1);
    if (!*text)
        return BW_FAIL(error, BW_NO_MEMORY, "out of host memory");
    return CL(clGetDeviceInfo(id, name, bytes, *text, NULL));
}

static bw_status copy_text(cl_device_id id, cl_device_info name, char *into, size_t bytes,
                           bw_error *error) {
    char *text = NULL;
    bw_status status = query_text(id, name, &text, error);
    if (status == BW_OK)
        snprintf(into, bytes, "%s", text);
    free(text);
    return status;
}

/* The vendors' older queries may leave the domain out; the frontend then looks for it. */
static void find_address(cl_device_id id, const char *extensions, bw_device_info *info) {
    int32_t standard[4];
    int8_t amd[24];
    int32_t bus, slot, domain;
    if (strstr(extensions, "cl_khr_pci_bus_info") && HAS(id, DEVICE_PCI_BUS_INFO_KHR, standard)) {
        info->pci_domain = standard[0];
        info->pci_bus = standard[1];
        info->pci_device = standard[2];
        info->pci_function = standard[3];
    } else if (strstr(extensions, "cl_nv_device_attribute_query") &&
               HAS(id, DEVICE_PCI_BUS_ID_NV, bus) && HAS(id, DEVICE_PCI_SLOT_ID_NV, slot)) {
        info->pci_domain = HAS(id, DEVICE_PCI_DOMAIN_ID_NV, domain) ? domain : -1;
        info->pci_bus = bus;
        info->pci_device = slot; /* the device number itself, with no function packed into it */
        info->pci_function = 0;
    } else if (strstr(extensions, "cl_amd_device_attribute_query") &&
               HAS(id, DEVICE_TOPOLOGY_AMD, amd) && amd[0] == 1 /* PCIe */) {
        info->pci_bus = (uint8_t)amd[21];
        info->pci_device = (uint8_t)amd[22];
        info->pci_function = (uint8_t)amd[23];
    }
}

static void use_amd_queries(bw_cl_device *device) {
    char board[sizeof device->info.name] = "";
    size_t kibibytes[2];
    /* Its plain name is an instruction set, which many boards share. */
    if (clGetDeviceInfo(device->id, DEVICE_BOARD_NAME_AMD, sizeof board - 1, board, NULL) ==
            CL_SUCCESS &&
        board[0])
        memcpy(device->info.name, board, sizeof board);
    device->tells_free_memory = device->info.attachment != BW_ATTACH_SHARED &&
                                HAS(device->id, DEVICE_GLOBAL_FREE_MEMORY_AMD, kibibytes);
}

static void know_the_runtime(bw_cl_device *device) {
    char name[256] = "";
    bool discrete = device->info.attachment != BW_ATTACH_SHARED;
    if (clGetPlatformInfo(device->platform, CL_PLATFORM_NAME, sizeof name - 1, name, NULL) !=
        CL_SUCCESS)
        return;
    device->finish_is_sure = strstr(name, "NVIDIA CUDA");
    device->pins_nothing = discrete && strstr(name, "rusticl");
    device->pins_on_device = discrete && strstr(name, "Intel");
}

static void use_extensions(bw_cl_device *device, const char *extensions) {
    bw_device_info *info = &device->info;
    uint8_t uuid[sizeof info->uuid];
    int32_t engines;
    find_address(device->id, extensions, info);
    know_the_runtime(device);
    if (strstr(extensions, "cl_amd_device_attribute_query"))
        use_amd_queries(device);
    if (strstr(extensions, "cl_khr_device_uuid") && HAS(device->id, DEVICE_UUID_KHR, uuid))
        memcpy(info->uuid, uuid, sizeof uuid);
    if (strstr(extensions, "cl_nv_device_attribute_query") &&
        HAS(device->id, DEVICE_COPY_ENGINES_NV, engines))
        info->copy_engines = engines;

    if (strstr(extensions, "cl_nv_create_buffer"))
        device->host_memory = BW_CL_HOST_NVIDIA;
    else if (info->attachment == BW_ATTACH_SHARED ||
             strstr(extensions, "cl_amd_device_attribute_query"))
        device->host_memory = BW_CL_HOST_PLAIN;
    else if (strstr(extensions, "cl_intel_mem_force_host_memory"))
        device->host_memory = BW_CL_HOST_INTEL;
}

bw_status bw_cl_examine(cl_platform_id platform, cl_device_id id, bw_cl_device *device,
                        bw_error *error) {
    *device = (bw_cl_device){
        .platform = platform,
        .id = id,
        .info = {.pci_domain = -1, .pci_bus = -1, .pci_device = -1, .pci_function = -1},
    };
    bw_device_info *info = &device->info;
    char *version = info->runtime_version;
    BW_TRY(copy_text(id, CL_DEVICE_NAME, info->name, sizeof info->name, error));
    BW_TRY(copy_text(id, CL_DEVICE_VERSION, version, sizeof info->runtime_version, error));
    BW_TRY(
        copy_text(id, CL_DRIVER_VERSION, info->driver_version, sizeof info->driver_version, error));
    if (strncmp(version, "OpenCL 1.0", 10) == 0 || strncmp(version, "OpenCL 1.1", 10) == 0)
        return BW_FAIL(error, BW_UNSUPPORTED, "%s has %s, and 1.2 is needed; update its driver",
                       info->name, version);

    cl_device_type type = 0;
    cl_bool unified = CL_FALSE;
    cl_device_svm_capabilities svm = 0;
    NEED(id, CL_DEVICE_TYPE, type);
    NEED(id, CL_DEVICE_VENDOR_ID, info->vendor_id);
    NEED(id, CL_DEVICE_MAX_COMPUTE_UNITS, info->compute_units);
    NEED(id, CL_DEVICE_GLOBAL_MEM_SIZE, info->memory_bytes);
    NEED(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE, info->max_buffer_bytes);
    /* An emulator may claim every type. */
    info->type = type & CL_DEVICE_TYPE_CPU   ? BW_TYPE_CPU
                 : type & CL_DEVICE_TYPE_GPU ? BW_TYPE_GPU
                                             : BW_TYPE_OTHER;
    if (info->type == BW_TYPE_CPU || (HAS(id, CL_DEVICE_HOST_UNIFIED_MEMORY, unified) && unified))
        info->attachment = BW_ATTACH_SHARED;
    device->svm =
        HAS(id, CL_DEVICE_SVM_CAPABILITIES, svm) && (svm & CL_DEVICE_SVM_COARSE_GRAIN_BUFFER);

    char *extensions = NULL;
    bw_status status = query_text(id, CL_DEVICE_EXTENSIONS, &extensions, error);
    if (status == BW_OK)
        use_extensions(device, extensions);
    free(extensions);
    return status;
}
