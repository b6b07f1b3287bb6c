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
