#include "choices.h"

enum {
    LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
    CACHED = VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
    /* A buffer stays mapped while commands use it, so it must need no flushing. */
    VISIBLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
};

/* Types with any other property are protected, or slow for the sake of debugging. Of equal types,
 * drivers list the fastest first. */
static int find_type(const VkPhysicalDeviceMemoryProperties *memory, uint32_t allowed,
                     uint32_t needed, uint32_t optional) {
    for (uint32_t i = 0; i < memory->memoryTypeCount; i++)
        if (allowed >> i & 1 && (memory->memoryTypes[i].propertyFlags & ~optional) == needed)
            return (int)i;
    return -1;
}

/* An integrated GPU may call any memory its own. Some cache only what needs flushing. */
int bw_vk_choose_memory(const VkPhysicalDeviceMemoryProperties *memory, bool discrete,
                        bw_feature kind, uint32_t allowed) {
    uint32_t anywhere = discrete ? 0 : LOCAL;
    int type;
    switch (kind) {
    case BW_MEM_DEVICE:
        type = find_type(memory, allowed, LOCAL, 0);
        return type >= 0 ? type : find_type(memory, allowed, LOCAL, VISIBLE | CACHED);
    case BW_MEM_BAR:
        return discrete ? find_type(memory, allowed, LOCAL | VISIBLE, 0) : -1;
    case BW_MEM_WRITE_COMBINED:
        return find_type(memory, allowed, VISIBLE, anywhere);
    default:
        type = find_type(memory, allowed, VISIBLE | CACHED, anywhere);
        return type >= 0 || (discrete && kind != BW_MEM_REGISTERED)
                   ? type
                   : find_type(memory, allowed, VISIBLE, anywhere);
    }
}

bool bw_vk_has_cached_memory(const VkPhysicalDeviceMemoryProperties *memory, bool discrete) {
    int type = bw_vk_choose_memory(memory, discrete, BW_MEM_PINNED, UINT32_MAX);
    return type >= 0 && memory->memoryTypes[type].propertyFlags & CACHED;
}

/* ANV scales what is free in a heap by that heap's share of all device memory. That leaves a small
 * BAR a few percent of its true room. */
uint64_t bw_vk_free_in_heap(const VkPhysicalDeviceMemoryProperties *memory, int driver,
                            uint32_t heap, uint64_t spare_bytes) {
    const VkMemoryHeap *own = &memory->memoryHeaps[heap];
    double all = 0;
    if (driver != BW_VK_ANV || !(own->flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) || !own->size)
        return spare_bytes;
    for (uint32_t i = 0; i < memory->memoryHeapCount; i++)
        if (memory->memoryHeaps[i].flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT)
            all += (double)memory->memoryHeaps[i].size;
    return (uint64_t)((double)spare_bytes * all / (double)own->size);
}

/* A family that only transfers can neither run kernels nor reset timestamps, and on NVIDIA's
 * driver its copies are slower. Queues that only compute run side by side, and wait for no desktop.
 */
int bw_vk_choose_family(const VkQueueFamilyProperties *families, uint32_t count) {
    int best = -1, best_merit = -1;
    for (uint32_t i = 0; i < count; i++) {
        int merit = 2 * (families[i].timestampValidBits > 0) +
                    !(families[i].queueFlags & VK_QUEUE_GRAPHICS_BIT);
        if (!(families[i].queueFlags & VK_QUEUE_COMPUTE_BIT) || !families[i].queueCount ||
            merit <= best_merit)
            continue;
        best = (int)i;
        best_merit = merit;
    }
    return best;
}
