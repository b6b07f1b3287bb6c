/* The CUDA backend: finding, describing and opening devices. */
#include "cuda_backend.h"

#include <stdlib.h>
#include <string.h>

struct bw_runtime {
    int driver_version, runtime_version;
};

bw_status bw_cuda_status(cudaError_t code, const char *call, bw_error *error) {
    if (code == cudaSuccess)
        return BW_OK;
    bool no_memory = code == cudaErrorMemoryAllocation;

    return BW_FAIL(error, no_memory ? BW_NO_MEMORY : BW_FAILED, "%.*s failed: %s (CUDA error %d)",
                   (int)strcspn(call, "("), call, cudaGetErrorString(code), (int)code);
}

bw_status bw_cuda_enter(bw_context *context, bw_error *error) {
    return CUDA(cudaSetDevice(context->device));
}

static bw_status count_devices(const bw_runtime *versions, int *count, bw_error *error) {
    if (versions->driver_version == 0)
        return BW_FAIL(
            error, BW_NO_DEVICE,
            "no NVIDIA driver (libcuda.so.1); install one, or start the container with GPU access");
    cudaError_t code = cudaGetDeviceCount(count);
    if (code == cudaErrorInsufficientDriver)
        return BW_FAIL(
            error, BW_UNSUPPORTED,
            "the driver supports CUDA %d.%d, too old for this build's runtime %d.%d; update the driver, or rebuild with an older toolkit (--with-cuda=DIR)",
            versions->driver_version / 1000, versions->driver_version % 1000 / 10,
            versions->runtime_version / 1000, versions->runtime_version % 1000 / 10);
    if (code == cudaErrorSystemDriverMismatch || code == cudaErrorCompatNotSupportedOnDevice)
        return BW_FAIL(
            error, BW_UNSUPPORTED,
            "the driver's library does not match its kernel module (CUDA error %d); after an upgrade, restart the container or the machine",
            (int)code);
    if (code == cudaErrorSystemNotReady)
        return BW_FAIL(
            error, BW_FAILED,
            "the Fabric Manager is not running (CUDA error 802); start nvidia-fabricmanager, in the driver's version");
    if (code == cudaErrorNoDevice || (code == cudaSuccess && *count == 0))
        return BW_FAIL(
            error, BW_SEES_NOTHING,
            "the driver sees no CUDA device; check `nvidia-smi` and CUDA_VISIBLE_DEVICES");
    return bw_cuda_status(code, "cudaGetDeviceCount", error);
}

static bw_status start(bw_runtime **runtime, int *count, bw_error *error) {
    bw_runtime versions = {.runtime_version = CUDART_VERSION};
    BW_TRY(CUDA(cudaDriverGetVersion(&versions.driver_version)));
    BW_TRY(count_devices(&versions, count, error));
    *runtime = malloc(sizeof **runtime);
    if (!*runtime)
        return BW_FAIL(error, BW_NO_MEMORY, "out of host memory");
    **runtime = versions;
    return BW_OK;
}

static void stop(bw_runtime *runtime) {
    free(runtime);
}

static bw_status attribute(int device, enum cudaDeviceAttr name, int *value, bw_error *error) {
    return CUDA(cudaDeviceGetAttribute(value, name, device));
}

static bw_status describe(bw_runtime *runtime, int device, bw_device_info *info, bw_error *error) {
    struct cudaDeviceProp properties;
    int integrated = 0, host_page_tables = 0;
    BW_TRY(CUDA(cudaGetDeviceProperties(&properties, device)));
    BW_TRY(attribute(device, cudaDevAttrIntegrated, &integrated, error));
    /* Not plain pageable access: HMM sets that on PCIe GPUs too. */
    BW_TRY(attribute(device, cudaDevAttrPageableMemoryAccessUsesHostPageTables, &host_page_tables,
                     error));
    BW_TRY(attribute(device, cudaDevAttrAsyncEngineCount, &info->copy_engines, error));

    info->type = BW_TYPE_GPU;
    info->attachment = integrated         ? BW_ATTACH_SHARED
                       : host_page_tables ? BW_ATTACH_NVLINK
                                          : BW_ATTACH_PCIE;
    info->vendor_id = 0x10de;
    info->pci_domain = properties.pciDomainID;
    info->pci_bus = properties.pciBusID;
    info->pci_device = properties.pciDeviceID;
    info->pci_function = 0;
    memcpy(info->uuid, properties.uuid.bytes, sizeof info->uuid);
    info->compute_units = properties.multiProcessorCount;
    info->memory_bytes = info->max_buffer_bytes = properties.totalGlobalMem;
    snprintf(info->name, sizeof info->name, "%s", properties.name);
    snprintf(info->driver_version, sizeof info->driver_version, "CUDA %d.%d",
             runtime->driver_version / 1000, runtime->driver_version % 1000 / 10);
    snprintf(info->runtime_version, sizeof info->runtime_version, "CUDA %d.%d",
             runtime->runtime_version / 1000, runtime->runtime_version % 1000 / 10);
    return BW_OK;
}

static bw_status supports(bw_runtime *runtime, int device, bw_feature feature, bw_error *error) {
    static const struct {
        bw_feature feature;
        enum cudaDeviceAttr attribute;
        const char *name;
    } needs[] = {
        {BW_MEM_MAPPED, cudaDevAttrCanMapHostMemory, "canMapHostMemory"},
        {BW_MEM_REGISTERED, cudaDevAttrHostRegisterSupported, "hostRegisterSupported"},
        {BW_MEM_MANAGED, cudaDevAttrManagedMemory, "managedMemory"},
        {BW_OP_MIGRATE, cudaDevAttrConcurrentManagedAccess, "concurrentManagedAccess"},
        {BW_OP_PAGEABLE_ACCESS, cudaDevAttrPageableMemoryAccess, "pageableMemoryAccess"},
    };
    if (feature == BW_OP_COPY_BATCH && (runtime->runtime_version < BW_CUDA_BATCH_VERSION ||
                                        runtime->driver_version < BW_CUDA_BATCH_VERSION))
        return BW_FAIL(error, BW_UNSUPPORTED,
                       "cudaMemcpyBatchAsync needs CUDA 12.8, in both the build and the driver");
    for (size_t i = 0; i < sizeof needs / sizeof *needs; i++) {
        int present = 1;
        if (needs[i].feature == feature)
            BW_TRY(attribute(device, needs[i].attribute, &present, error));
        if (!present)
            return BW_FAIL(error, BW_UNSUPPORTED, "the device lacks %s", needs[i].name);
    }
    return BW_OK;
}

static bw_status open_device(int device, bw_context **out, bw_error *error) {
    int compute_units = 0;
    BW_TRY(CUDA(cudaSetDevice(device)));
    BW_TRY(attribute(device, cudaDevAttrMultiProcessorCount, &compute_units, error));
    *out = calloc(1, sizeof **out);
    if (!*out)
        return BW_FAIL(error, BW_NO_MEMORY, "out of host memory");
    (*out)->device = device;
    (*out)->compute_units = compute_units;
    return BW_OK;
}

static bw_status open_devices(bw_runtime *runtime, const int *devices, int count,
                              bw_context **contexts, bw_error *error) {
    (void)runtime;
    for (int i = 0; i < count; i++) {
        bw_status status = open_device(devices[i], &contexts[i], error);
        if (status != BW_OK) {
            while (i > 0)
                free(contexts[--i]);
            return status;
        }
    }
    return BW_OK;
}

/* This ends this process's context alone, so that a GPU in exclusive mode is free again. */
static bw_status close_device(bw_context *context, bw_error *error) {
    bw_status status = bw_cuda_enter(context, error);
    if (status == BW_OK)
        status = CUDA(cudaDeviceReset());
    free(context);
    return status;
}

static bw_status enable_peer(bw_context *context, bw_context *peer, bw_error *error) {
    int possible = 0;
    BW_TRY(CUDA(cudaDeviceCanAccessPeer(&possible, context->device, peer->device)));
    if (!possible)
        return BW_FAIL(error, BW_UNSUPPORTED, "the driver offers no peer access");
    BW_TRY(bw_cuda_enter(context, error));
    cudaError_t code = cudaDeviceEnablePeerAccess(peer->device, 0);
    if (code == cudaErrorTooManyPeers)
        return BW_FAIL(error, BW_UNSUPPORTED, "%s", cudaGetErrorString(code));
    return bw_cuda_status(code == cudaErrorPeerAccessAlreadyEnabled ? cudaSuccess : code,
                          "cudaDeviceEnablePeerAccess", error);
}

static bw_status disable_peer(bw_context *context, bw_context *peer, bw_error *error) {
    BW_TRY(bw_cuda_enter(context, error));
    return CUDA(cudaDeviceDisablePeerAccess(peer->device));
}

const bw_backend bwtest_backend = {
    .abi = BW_ABI,
    .struct_bytes = sizeof(bw_backend),
    .name = "cuda",
    .features = BW_BIT(BW_MEM_DEVICE) | BW_BIT(BW_MEM_PAGEABLE) | BW_BIT(BW_MEM_PINNED) |
                BW_BIT(BW_MEM_MAPPED) | BW_BIT(BW_MEM_REGISTERED) | BW_BIT(BW_MEM_WRITE_COMBINED) |
                BW_BIT(BW_MEM_MANAGED) | BW_BIT(BW_OP_KERNELS) | BW_BIT(BW_OP_MIGRATE) |
                BW_BIT(BW_OP_PAGEABLE_ACCESS) | BW_BIT(BW_OP_SLICE) | BW_BIT(BW_OP_PEER) |
                BW_BIT(BW_OP_GATHER) | BW_BIT(BW_OP_COPY_BATCH) | BW_BIT(BW_OP_LAUNCH_PAIR) |
                BW_BIT(BW_OP_OPEN_APART),
    .start = start,
    .stop = stop,
    .describe = describe,
    .supports = supports,
    .open = open_devices,
    .close = close_device,
    .free_bytes = bw_cuda_free_bytes,
    .allocate = bw_cuda_allocate,
    .release = bw_cuda_release,
    .map = bw_cuda_map,
    .unmap = bw_cuda_unmap,
    .queue_create = bw_cuda_queue_create,
    .queue_destroy = bw_cuda_queue_destroy,
    .copy = bw_cuda_copy,
    .flush = bw_cuda_flush,
    .wait = bw_cuda_wait,
    .mark_create = bw_cuda_mark_create,
    .mark_destroy = bw_cuda_mark_destroy,
    .await = bw_cuda_await,
    .elapsed = bw_cuda_elapsed,
    .load_kernels = bw_cuda_load_kernels,
    .launch = bw_cuda_launch,
    .migrate = bw_cuda_migrate,
    .slice = bw_cuda_slice,
    .enable_peer = enable_peer,
    .copy_batch = bw_cuda_copy_batch,
    .disable_peer = disable_peer,
    .launch_pair = bw_cuda_launch_pair,
};
