#include "device/vendors.h"

#include <stdlib.h>
#include <string.h>

const bw_vendor bw_vendors[] = {
    {BW_VENDOR_NVIDIA, "CUDA_VISIBLE_DEVICES,NVIDIA_VISIBLE_DEVICES", "nvidia", "/dev/nvidia[0-9]*",
     "cuda", "NVIDIA's driver, with its libcuda.so.1 or libnvidia-opencl.so.1, or Vulkan's driver"},
    {BW_VENDOR_AMD, "ROCR_VISIBLE_DEVICES,GPU_DEVICE_ORDINAL,HIP_VISIBLE_DEVICES", "amdgpu",
     "/dev/dri/renderD*", NULL, "Vulkan's driver, mesa-vulkan-drivers, or ROCm's OpenCL runtime"},
    {BW_VENDOR_INTEL, "ZE_AFFINITY_MASK", "i915,xe", "/dev/dri/renderD*", NULL,
     "Vulkan's driver, mesa-vulkan-drivers, or intel-opencl-icd"},
    {.masks = ""},
};

const bw_vendor *bw_vendor_of(unsigned id) {
    const bw_vendor *vendor = bw_vendors;
    while (vendor->id && vendor->id != id)
        vendor++;
    return vendor;
}

size_t bw_mask_count(bw_arena *arena, const char *variable) {
    bw_texts entries = bw_split(arena, bw_or(getenv(variable), "all"), ',');
    size_t count = 0;
    while (count < entries.count && entries.items[count][0] &&
           strchr("0123456789GM", entries.items[count][0]))
        count++;
    return bw_is(entries.items[0], "all") ? SIZE_MAX : count;
}

/* Without sysfs, nothing shows that a variable names every GPU. */
const char *bw_hiding_mask(bw_arena *arena, const bw_vendor *vendor, const bw_functions *all) {
    bw_texts names = bw_split(arena, vendor->masks, ',');
    size_t cards = 0;
    BW_EACH (function, *all)
        cards += function->vendor == vendor->id && bw_is_gpu_function(function);
    BW_EACH (name, names)
        if (bw_mask_count(arena, *name) < (cards ? cards : SIZE_MAX))
            return *name;
    return NULL;
}

/* Intel's sits at a fixed address, and AMD's shares its device with the CPU's functions. */
bool bw_is_integrated(const bw_functions *all, const bw_function *gpu) {
    size_t slot = strcspn(gpu->address.text, ".");
    BW_EACH (other, *all)
        if (other->vendor == BW_VENDOR_AMD_HOST &&
            strncmp(other->address.text, gpu->address.text, slot) == 0)
            return true;
    return gpu->vendor == BW_VENDOR_INTEL && bw_is(gpu->address.text, "0000:00:02.0");
}

bool bw_is_guest_driver(const char *driver) {
    return bw_is(driver, "vfio-pci") || bw_is(driver, "pci-stub") || bw_is(driver, "pciback");
}
