/* The Vulkan backend: what a driver says about one device. */
#include "vulkan_backend.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_FAMILIES = 32 };

typedef struct {
    VkPhysicalDeviceIDProperties ids;
    VkPhysicalDeviceMaintenance3Properties sizes;
    VkPhysicalDevicePCIBusInfoPropertiesEXT address;
    VkPhysicalDeviceDriverProperties driver;
    VkPhysicalDeviceExternalMemoryHostPropertiesEXT import;
} details;

/* A driver may be asked only for the structs of its own extensions. */
static bw_status ask(const bw_vk_calls *vk, bw_vk_device *device, details *d, bw_error *error) {
    uint32_t count = 0;
    BW_TRY(VK(EnumerateDeviceExtensionProperties(device->handle, NULL, &count, NULL)));
    VkExtensionProperties *extensions = calloc(count + 1, sizeof *extensions);
    if (!extensions)
        return BW_FAIL(error, BW_NO_MEMORY, "out of host memory");
    bw_status status =
        VK(EnumerateDeviceExtensionProperties(device->handle, NULL, &count, extensions));
    VkPhysicalDeviceProperties2 all = {TYPE(PHYSICAL_DEVICE_PROPERTIES_2), .pNext = &d->ids};
    void **end = &d->sizes.pNext;
    d->ids.pNext = &d->sizes;
    for (uint32_t i = 0; status == BW_OK && i < count; i++) {
        const char *name = extensions[i].extensionName;
        device->tells_budget |= strcmp(name, VK_EXT_MEMORY_BUDGET_EXTENSION_NAME) == 0;
        if (strcmp(name, VK_EXT_PCI_BUS_INFO_EXTENSION_NAME) == 0)
            *end = &d->address, end = &d->address.pNext;
        else if (strcmp(name, VK_KHR_DRIVER_PROPERTIES_EXTENSION_NAME) == 0)
            *end = &d->driver, end = &d->driver.pNext;
        else if (strcmp(name, VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME) == 0)
            *end = &d->import, end = &d->import.pNext;
    }
    free(extensions);
    vk->GetPhysicalDeviceProperties2(device->handle, &all);
    return status;
}

static bw_status take_family(const bw_vk_calls *vk, bw_vk_device *device, bw_error *error) {
    VkQueueFamilyProperties families[MOST_FAMILIES];
    uint32_t count = MOST_FAMILIES;
    vk->GetPhysicalDeviceQueueFamilyProperties(device->handle, &count, families);
    int family = bw_vk_choose_family(families, count);
    if (family < 0)
        return BW_FAIL(error, BW_UNSUPPORTED, "%s has no compute queue", device->info.name);
    device->family = (uint32_t)family;
    device->lane_count = (uint32_t)bw_vk_least(families[family].queueCount, BW_VK_MOST_LANES);
    device->stamp_bits = families[family].timestampValidBits;
    return BW_OK;
}

/* With a small BAR, RADV and ANV show that part as a heap of its own, and NVK counts it twice. */
static bw_status take_memory(const bw_vk_calls *vk, bw_vk_device *device, bw_error *error) {
    const VkPhysicalDeviceMemoryProperties *memory = &device->memory;
    vk->GetPhysicalDeviceMemoryProperties(device->handle, &device->memory);
    int own = bw_vk_choose_memory(memory, device->discrete, BW_MEM_DEVICE, UINT32_MAX),
        bar = bw_vk_choose_memory(memory, device->discrete, BW_MEM_BAR, UINT32_MAX);
    if (own < 0 || bw_vk_choose_memory(memory, device->discrete, BW_MEM_PINNED, UINT32_MAX) < 0)
        return BW_FAIL(error, BW_UNSUPPORTED, "%s offers no suitable types of memory",
                       device->info.name);
    device->info.memory_bytes = memory->memoryHeaps[memory->memoryTypes[own].heapIndex].size;
    device->info.bar_bytes =
        bar < 0 ? 0 : memory->memoryHeaps[memory->memoryTypes[bar].heapIndex].size;
    return BW_OK;
}

bw_status bw_vk_examine(const bw_vk_calls *vk, VkPhysicalDevice handle, bw_vk_device *device,
                        bw_error *error) {
    VkPhysicalDeviceProperties plain;
    VkPhysicalDeviceFeatures features;
    details d = {{TYPE(PHYSICAL_DEVICE_ID_PROPERTIES)},
                 {TYPE(PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES)},
                 {TYPE(PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT), .pciDomain = UINT32_MAX,
                  .pciBus = UINT32_MAX, .pciDevice = UINT32_MAX, .pciFunction = UINT32_MAX},
                 {TYPE(PHYSICAL_DEVICE_DRIVER_PROPERTIES)},
                 {TYPE(PHYSICAL_DEVICE_EXTERNAL_MEMORY_HOST_PROPERTIES_EXT)}};
    vk->GetPhysicalDeviceProperties(handle, &plain);
    vk->GetPhysicalDeviceFeatures(handle, &features);
    if (plain.apiVersion < VK_API_VERSION_1_1)
        return BW_FAIL(error, BW_UNSUPPORTED,
                       "%s has Vulkan 1.0, and 1.1 is needed; update its driver", plain.deviceName);
    bool cpu = plain.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU,
         shared = cpu || plain.deviceType == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
    *device = (bw_vk_device){.handle = handle,
                             .limits = plain.limits,
                             .discrete = !shared,
                             .has_int64 = features.shaderInt64};
    BW_TRY(ask(vk, device, &d, error));
    device->driver = (int)d.driver.driverID;
    device->import_alignment = d.import.minImportedHostPointerAlignment;
    bw_device_info *info = &device->info;
    /* Drivers copy with a kernel that takes the whole GPU, so the directions are serialized. */
    *info = (bw_device_info){.type = cpu ? BW_TYPE_CPU
                                     : shared || plain.deviceType ==
                                                     VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU
                                         ? BW_TYPE_GPU
                                         : BW_TYPE_OTHER,
                             .attachment = shared ? BW_ATTACH_SHARED : BW_ATTACH_PCIE,
                             .vendor_id = plain.vendorID,
                             .pci_domain = (int32_t)d.address.pciDomain,
                             .pci_bus = (int32_t)d.address.pciBus,
                             .pci_device = (int32_t)d.address.pciDevice,
                             .pci_function = (int32_t)d.address.pciFunction,
                             .copy_engines = 1,
                             .max_buffer_bytes = d.sizes.maxMemoryAllocationSize};
    /* Other drivers make theirs up from the address, so it would not tell a GPU from its
     * successor. */
    if (d.driver.driverID == VK_DRIVER_ID_NVIDIA_PROPRIETARY || info->pci_bus < 0)
        memcpy(info->uuid, d.ids.deviceUUID, sizeof info->uuid);
    snprintf(info->name, sizeof info->name, "%s", plain.deviceName);
    snprintf(info->driver_version, sizeof info->driver_version, "%.127s", d.driver.driverInfo);
    snprintf(info->runtime_version, sizeof info->runtime_version, "Vulkan %u.%u %.64s",
             VK_VERSION_MAJOR(plain.apiVersion), VK_VERSION_MINOR(plain.apiVersion),
             d.driver.driverName);
    BW_TRY(take_family(vk, device, error));
    return take_memory(vk, device, error);
}
