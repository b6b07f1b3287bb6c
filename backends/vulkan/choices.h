/* Which memory type and which queue family serve, from a driver's tables. Pure functions. */
#ifndef BW_VULKAN_CHOICES_H
#define BW_VULKAN_CHOICES_H

#define VK_NO_PROTOTYPES

#include <backend.h>
#include <stdbool.h>
#include <vulkan/vulkan_core.h>

/* The index of the type for a kind of buffer, among those whose bits are `allowed`; or -1. */
int bw_vk_choose_memory(const VkPhysicalDeviceMemoryProperties *memory, bool discrete,
                        bw_feature kind, uint32_t allowed);
/* -1 if none can run kernels. */
int bw_vk_choose_family(const VkQueueFamilyProperties *families, uint32_t count);

/* Driver ids, of which older headers lack the second. */
enum { BW_VK_ANV = 6, BW_VK_DOZEN = 23 };

/* Whether the host memory that it would choose is cached. */
bool bw_vk_has_cached_memory(const VkPhysicalDeviceMemoryProperties *memory, bool discrete);
/* What is really free in a heap, of which the driver's budget leaves `spare_bytes`. */
uint64_t bw_vk_free_in_heap(const VkPhysicalDeviceMemoryProperties *memory, int driver,
                            uint32_t heap, uint64_t spare_bytes);

#endif
