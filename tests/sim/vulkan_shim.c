/* Makes lavapipe play a GPU, from in front of the loader at BWTEST_VULKAN_LOADER.
 *
 * BWTEST_SIM, beside the keys of script.h:
 *   vk-gpu vk-integrated   it is such a GPU, at 0000:10:00.0
 *   vk-vendor=ID vk-bus=N  its vendor (AMD), and another bus
 *   vk-twice vk-two        a second driver shows it too; there is another on the next bus
 *   vk-bar=MIB             its BAR (256)
 *   vk-fill=GB/S           how fast it seems to fill its own memory (500)
 *   vk-lost=N              it is lost at the Nth submission
 *   vk-driver=ID           its VkDriverId
 *   vk-uncached            an integrated GPU has no memory that is both coherent and cached
 *   vk-drop-byte vk-no-barriers vk-no-stamps vk-no-int64
 */
#include "script.h"

#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan_core.h>

static PFN_vkGetInstanceProcAddr find;
static VkInstance known_instance;
static _Thread_local struct {
    VkDeviceSize bytes;
    int stamps_left;
} fill;

#define REAL(name) ((PFN_vk##name)find(known_instance, "vk" #name))

static VkResult EnumeratePhysicalDevices(VkInstance instance, uint32_t *count,
                                         VkPhysicalDevice *devices) {
    VkResult code = sim_fails(__func__) ? VK_ERROR_UNKNOWN
                                        : REAL(EnumeratePhysicalDevices)(instance, count, devices);
    sim_log("vulkan", "started");
    if (code == VK_SUCCESS && (sim_flag("vk-twice") || sim_flag("vk-two")))
        devices[(*count)++] = devices[0];
    return code;
}

static bool is_gpu(void) {
    return sim_flag("vk-gpu") || sim_flag("vk-integrated");
}

static VkResult EnumerateDeviceExtensionProperties(VkPhysicalDevice device, const char *layer,
                                                   uint32_t *count, VkExtensionProperties *found) {
    VkResult code = sim_fails(__func__)
                        ? VK_ERROR_UNKNOWN
                        : REAL(EnumerateDeviceExtensionProperties)(device, layer, count, found);
    if (code != VK_SUCCESS || !is_gpu())
        return code;
    if (found)
        found[*count] = (VkExtensionProperties){VK_EXT_PCI_BUS_INFO_EXTENSION_NAME, 1};
    ++*count;
    return code;
}

static void GetPhysicalDeviceProperties(VkPhysicalDevice device, VkPhysicalDeviceProperties *told) {
    REAL(GetPhysicalDeviceProperties)(device, told);
    if (!is_gpu())
        return;
    told->deviceType = sim_flag("vk-gpu") ? VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU
                                          : VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
    told->vendorID = (uint32_t)sim_number("vk-vendor", 0x1002);
}

static void GetPhysicalDeviceProperties2(VkPhysicalDevice device,
                                         VkPhysicalDeviceProperties2 *told) {
    static int described;
    int next = sim_flag("vk-two") ? described++ : 0;
    REAL(GetPhysicalDeviceProperties2)(device, told);
    for (VkBaseOutStructure *part = told->pNext; part; part = part->pNext)
        if (part->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT)
            *(VkPhysicalDevicePCIBusInfoPropertiesEXT *)part =
                (VkPhysicalDevicePCIBusInfoPropertiesEXT){
                    part->sType, part->pNext,
                    .pciBus = (uint32_t)(sim_number("vk-bus", 0x10) + next)};
        else if (part->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES)
            ((VkPhysicalDeviceDriverProperties *)part)->driverID =
                (VkDriverId)sim_number("vk-driver", VK_DRIVER_ID_MESA_LLVMPIPE);
}

static void GetPhysicalDeviceFeatures(VkPhysicalDevice device, VkPhysicalDeviceFeatures *told) {
    REAL(GetPhysicalDeviceFeatures)(device, told);
    told->shaderInt64 &= !sim_flag("vk-no-int64");
}

static void GetPhysicalDeviceQueueFamilyProperties(VkPhysicalDevice device, uint32_t *count,
                                                   VkQueueFamilyProperties *families) {
    REAL(GetPhysicalDeviceQueueFamilyProperties)(device, count, families);
    if (sim_flag("vk-no-stamps"))
        families->timestampValidBits = 0;
}

/* All of these become lavapipe's only type. Its default size is 16 MiB. */
static void GetPhysicalDeviceMemoryProperties(VkPhysicalDevice device,
                                              VkPhysicalDeviceMemoryProperties *told) {
    enum {
        LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
        CACHED = VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
        VISIBLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
    };
    REAL(GetPhysicalDeviceMemoryProperties)(device, told);
    if (sim_flag("vk-gpu"))
        *told = (VkPhysicalDeviceMemoryProperties){
            4,
            {{VISIBLE | CACHED, 0}, {VISIBLE, 0}, {LOCAL, 1}, {LOCAL | VISIBLE, 2}},
            3,
            {{2U << 30, 0},
             {190 << 20, LOCAL},
             {(VkDeviceSize)sim_number("vk-bar", 256) << 20, LOCAL}}};
    if (sim_flag("vk-uncached"))
        told->memoryTypes[0].propertyFlags = LOCAL | VISIBLE;
}

static void GetBufferMemoryRequirements(VkDevice device, VkBuffer buffer,
                                        VkMemoryRequirements *needs) {
    REAL(GetBufferMemoryRequirements)(device, buffer, needs);
    needs->memoryTypeBits = UINT32_MAX;
}

static VkResult AllocateMemory(VkDevice device, const VkMemoryAllocateInfo *wanted,
                               const VkAllocationCallbacks *allocator, VkDeviceMemory *memory) {
    VkMemoryAllocateInfo plain = *wanted;
    plain.memoryTypeIndex = 0;
    return sim_fails(__func__) ? VK_ERROR_UNKNOWN
                               : REAL(AllocateMemory)(device, &plain, allocator, memory);
}

static VkResult QueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo *work,
                            VkFence fence) {
    static _Atomic int submissions;
    if (++submissions >= sim_number("vk-lost", 1e18))
        return VK_ERROR_DEVICE_LOST;
    return sim_fails(__func__) ? VK_ERROR_UNKNOWN : REAL(QueueSubmit)(queue, count, work, fence);
}

static void CmdCopyBuffer(VkCommandBuffer commands, VkBuffer from, VkBuffer to, uint32_t count,
                          const VkBufferCopy *regions) {
    VkBufferCopy shorter = *regions;
    shorter.size -= shorter.size > 256 && sim_flag("vk-drop-byte");
    REAL(CmdCopyBuffer)(commands, from, to, count, count == 1 ? &shorter : regions);
}

static void CmdFillBuffer(VkCommandBuffer commands, VkBuffer buffer, VkDeviceSize offset,
                          VkDeviceSize bytes, uint32_t word) {
    fill.bytes = bytes;
    fill.stamps_left = 2;
    REAL(CmdFillBuffer)(commands, buffer, offset, bytes, word);
}

static VkResult GetQueryPoolResults(VkDevice device, VkQueryPool pool, uint32_t first,
                                    uint32_t count, size_t bytes, void *data, VkDeviceSize stride,
                                    VkQueryResultFlags flags) {
    VkResult code =
        REAL(GetQueryPoolResults)(device, pool, first, count, bytes, data, stride, flags);
    if (fill.stamps_left)
        *(uint64_t *)data =
            --fill.stamps_left ? 0 : (uint64_t)((double)fill.bytes / sim_number("vk-fill", 500));
    return sim_fails(__func__) ? VK_ERROR_UNKNOWN : code;
}

static void no_barrier(void) {
}

/* clang-format off */
#define FAILING_CALLS(X) \
    X(AllocateCommandBuffers, (VkDevice a, const VkCommandBufferAllocateInfo *b, VkCommandBuffer *c), (a, b, c)) \
    X(AllocateDescriptorSets, (VkDevice a, const VkDescriptorSetAllocateInfo *b, VkDescriptorSet *c), (a, b, c)) \
    X(BeginCommandBuffer, (VkCommandBuffer a, const VkCommandBufferBeginInfo *b), (a, b)) \
    X(BindBufferMemory, (VkDevice a, VkBuffer b, VkDeviceMemory c, VkDeviceSize d), (a, b, c, d)) \
    X(CreateBuffer, (VkDevice a, const VkBufferCreateInfo *b, const VkAllocationCallbacks *c, VkBuffer *d), (a, b, c, d)) \
    X(CreateCommandPool, (VkDevice a, const VkCommandPoolCreateInfo *b, const VkAllocationCallbacks *c, VkCommandPool *d), (a, b, c, d)) \
    X(CreateDevice, (VkPhysicalDevice a, const VkDeviceCreateInfo *b, const VkAllocationCallbacks *c, VkDevice *d), (a, b, c, d)) \
    X(CreateFence, (VkDevice a, const VkFenceCreateInfo *b, const VkAllocationCallbacks *c, VkFence *d), (a, b, c, d)) \
    X(CreateQueryPool, (VkDevice a, const VkQueryPoolCreateInfo *b, const VkAllocationCallbacks *c, VkQueryPool *d), (a, b, c, d)) \
    X(CreateShaderModule, (VkDevice a, const VkShaderModuleCreateInfo *b, const VkAllocationCallbacks *c, VkShaderModule *d), (a, b, c, d)) \
    X(MapMemory, (VkDevice a, VkDeviceMemory b, VkDeviceSize c, VkDeviceSize d, VkMemoryMapFlags e, void **f), (a, b, c, d, e, f))
#define DEFINE_FAILING(name, parameters, ...) \
    static VkResult name parameters { return sim_fails(#name) ? VK_ERROR_UNKNOWN : REAL(name) __VA_ARGS__; }
FAILING_CALLS(DEFINE_FAILING)

#define OWN(name) {"vk" #name, (PFN_vkVoidFunction)(name)},
#define OWN_FAILING(name, parameters, arguments) OWN(name)
static const struct { const char *name; PFN_vkVoidFunction function; } own[] = {
    OWN(EnumeratePhysicalDevices) OWN(EnumerateDeviceExtensionProperties)
    OWN(GetPhysicalDeviceProperties) OWN(GetPhysicalDeviceProperties2)
    OWN(GetPhysicalDeviceFeatures) OWN(GetPhysicalDeviceQueueFamilyProperties)
    OWN(GetPhysicalDeviceMemoryProperties) OWN(GetBufferMemoryRequirements) OWN(AllocateMemory)
    OWN(QueueSubmit) OWN(CmdCopyBuffer) OWN(CmdFillBuffer) OWN(GetQueryPoolResults)
    FAILING_CALLS(OWN_FAILING)
};
/* clang-format on */

SIM_EXPORT PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char *name);
PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char *name) {
    const char *path = getenv("BWTEST_VULKAN_LOADER");
    void *loader = path ? dlopen(path, RTLD_NOW) : NULL,
         *address = loader ? dlsym(loader, "vkGetInstanceProcAddr") : NULL;
    if (!address)
        abort();
    memcpy(&find, &address, sizeof address);
    known_instance = instance;
    if (strcmp(name, "vkCmdPipelineBarrier") == 0 && sim_flag("vk-no-barriers"))
        return no_barrier;
    for (size_t i = 0; i < sizeof own / sizeof *own; i++)
        if (strcmp(name, own[i].name) == 0)
            return own[i].function;
    return find(instance, name);
}
