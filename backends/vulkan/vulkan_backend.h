/* What the files of the Vulkan backend share. backend.h states each primitive's contract. */
#ifndef BW_VULKAN_BACKEND_H
#define BW_VULKAN_BACKEND_H

#include "choices.h"

#include <pthread.h>

/* clang-format off */
/* The loader is opened at run time, so that bwtest runs without one. */
#define BW_VK_CALLS(X) \
    X(AllocateCommandBuffers) X(AllocateDescriptorSets) X(AllocateMemory) X(BeginCommandBuffer) \
    X(BindBufferMemory) X(CmdBindDescriptorSets) X(CmdBindPipeline) X(CmdCopyBuffer) \
    X(CmdDispatch) X(CmdFillBuffer) X(CmdPipelineBarrier) X(CmdPushConstants) \
    X(CmdResetQueryPool) X(CmdWriteTimestamp) X(CreateBuffer) X(CreateCommandPool) \
    X(CreateComputePipelines) X(CreateDescriptorPool) X(CreateDescriptorSetLayout) \
    X(CreateDevice) X(CreateFence) X(CreatePipelineLayout) X(CreateQueryPool) \
    X(CreateShaderModule) X(DestroyBuffer) X(DestroyCommandPool) X(DestroyDescriptorPool) \
    X(DestroyDescriptorSetLayout) X(DestroyDevice) X(DestroyFence) X(DestroyInstance) \
    X(DestroyPipeline) X(DestroyPipelineLayout) X(DestroyQueryPool) X(DestroyShaderModule) \
    X(EndCommandBuffer) X(EnumerateDeviceExtensionProperties) X(EnumeratePhysicalDevices) \
    X(FreeMemory) X(GetBufferMemoryRequirements) X(GetDeviceProcAddr) X(GetDeviceQueue) \
    X(GetPhysicalDeviceFeatures) X(GetPhysicalDeviceMemoryProperties) \
    X(GetPhysicalDeviceMemoryProperties2) X(GetPhysicalDeviceProperties) \
    X(GetPhysicalDeviceProperties2) X(GetPhysicalDeviceQueueFamilyProperties) \
    X(GetQueryPoolResults) X(MapMemory) X(QueueSubmit) X(ResetDescriptorPool) X(ResetFences) \
    X(UpdateDescriptorSets) X(WaitForFences)
#define BW_VK_MEMBER(name) PFN_vk##name name;
typedef struct { BW_VK_CALLS(BW_VK_MEMBER) } bw_vk_calls;
/* clang-format on */

/* The first member of each of Vulkan's structs. */
#define TYPE(name) .sType = VK_STRUCTURE_TYPE_##name

enum {
    BW_VK_KERNELS = 6,
    BW_VK_BINDINGS = 4, /* a destination and a source, for each half of a pair */
    BW_VK_MOST_LANES = 8,
    BW_VK_BATCHES = 32,
    BW_VK_BATCH_COMMANDS = 64,
};

/* amdgpu ends a submission after 2 s, and the slowest link carries this in 0.7 s. It is also the
 * most that every driver lets a kernel see of one buffer. */
#define BW_VK_BATCH_BYTES (UINT64_C(128) << 20)

typedef struct {
    VkPhysicalDevice handle;
    bw_device_info info;
    VkPhysicalDeviceLimits limits;
    VkPhysicalDeviceMemoryProperties memory;
    uint32_t family, lane_count, stamp_bits;
    uint64_t import_alignment; /* 0 if it imports no host memory */
    bool discrete, tells_budget, has_int64;
    int driver; /* a VkDriverId */
} bw_vk_device;

/* One of the driver's queues, which several of bwtest's may have to share. */
typedef struct {
    VkQueue handle;
    pthread_mutex_t lock;
    int users;
} bw_vk_lane;

struct bw_context {
    const bw_vk_calls *vk;
    const bw_vk_device *device;
    VkDevice handle;
    bw_vk_lane lanes[BW_VK_MOST_LANES];
    VkDescriptorSetLayout set_layout;
    VkPipelineLayout layout;
    VkPipeline kernels[BW_VK_KERNELS];
    bw_buffer *buffers; /* the first of all */
    uint64_t held_bytes[VK_MAX_MEMORY_HEAPS];
    bw_buffer *bounce; /* through which pageable memory is copied */
    pthread_mutex_t bounce_lock;
};

struct bw_buffer {
    bw_context *context;
    bw_buffer *next;
    bw_feature kind;
    uint64_t bytes; /* a multiple of 16 */
    uint32_t heap;
    VkBuffer handle; /* a pageable buffer has none */
    VkDeviceMemory memory;
    char *host;
};

/* The commands of one submission. */
typedef struct {
    VkCommandBuffer commands;
    VkDescriptorPool descriptors;
    VkFence fence;
    pthread_mutex_t lock; /* any thread may wait for a mark */
    uint64_t running; /* its number plus 1, from its submission until it is seen to have ended */
} bw_vk_batch;

struct bw_queue {
    bw_context *context;
    bw_vk_lane *lane;
    VkCommandPool pool;
    bw_vk_batch batches[BW_VK_BATCHES]; /* taken in turn */
    _Atomic uint64_t submitted;         /* their count, and so the number of the open one */
    uint64_t open_commands, open_bytes;
    bool open;
};

struct bw_mark {
    bw_context *context;
    VkQueryPool stamp;
    bw_queue *queue;
    uint64_t batch;
};

/* Turns the result of `call`, given as source text, into a status. */
bw_status bw_vk_status(VkResult code, const char *call, bw_error *error);
#define VK(call) bw_vk_status(vk->call, #call, error)

/* Asks the driver about one device. BW_UNSUPPORTED: bwtest cannot use it. */
bw_status bw_vk_examine(const bw_vk_calls *vk, VkPhysicalDevice handle, bw_vk_device *device,
                        bw_error *error);

bw_status bw_vk_free_bytes(bw_context *context, uint64_t *bytes, bw_error *error);
bw_status bw_vk_allocate(bw_context *context, bw_feature kind, uint64_t bytes, void *memory,
                         bw_buffer **out, bw_error *error);
bw_status bw_vk_release(bw_buffer *buffer, bw_error *error);
bw_status bw_vk_map(bw_queue *queue, bw_buffer *buffer, uint64_t offset, uint64_t bytes,
                    bw_map_mode mode, void **pointer, bw_error *error);
bw_status bw_vk_unmap(bw_queue *queue, bw_buffer *buffer, void *pointer, bw_error *error);

bw_status bw_vk_queue_create(bw_context *context, bw_queue **out, bw_error *error);
bw_status bw_vk_queue_destroy(bw_queue *queue, bw_error *error);
/* Gives the batch in which to record one command, after all earlier ones. */
bw_status bw_vk_next_command(bw_queue *queue, uint64_t link_bytes, bw_vk_batch **batch,
                             bw_error *error);
/* Has the mark, which may be NULL, take the time when all that is queued has ended. */
bw_status bw_vk_stamp(bw_queue *queue, bw_mark *mark, bw_error *error);
bw_status bw_vk_flush(bw_queue *queue, bw_error *error);
bw_status bw_vk_wait(bw_queue *queue, bw_error *error);
bw_status bw_vk_mark_create(bw_context *context, bw_mark **out, bw_error *error);
bw_status bw_vk_mark_destroy(bw_mark *mark, bw_error *error);
bw_status bw_vk_await(bw_queue *queue, bw_mark *mark, bw_error *error);
bw_status bw_vk_elapsed(bw_mark *from, bw_mark *to, double *seconds, bw_error *error);

bw_status bw_vk_copy(bw_queue *queue, const bw_command *command, bw_error *error);
bw_status bw_vk_copy_batch(bw_queue *queue, const bw_command *commands, uint64_t count,
                           bw_error *error);
bw_status bw_vk_slowest_fill(bw_queue *queue, const bw_stamps *stamps, double enough_gb_per_s,
                             double *gb_per_s, bw_error *error);

bw_status bw_vk_load_kernels(bw_context *context, bw_error *error);
bw_status bw_vk_launch(bw_queue *queue, bw_kernel kernel, const bw_command *command,
                       const uint64_t parameters[3], bw_error *error);
bw_status bw_vk_launch_pair(bw_queue *queue, const bw_command commands[2], bw_error *error);

static inline uint64_t bw_vk_least(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static inline bool bw_vk_on_card(const bw_buffer *buffer) {
    return buffer->kind == BW_MEM_DEVICE || buffer->kind == BW_MEM_BAR;
}

/* What so many bytes of a command count for in a batch. A GPU's own memory is far faster than any
 * link. */
static inline uint64_t bw_vk_link_bytes(const bw_command *command, uint64_t bytes) {
    return bw_vk_on_card(command->dst) && bw_vk_on_card(command->src) ? bytes / 32 : bytes;
}

#endif
