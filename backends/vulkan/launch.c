/* The Vulkan backend: loading and launching the kernels. */
#include "../grid.h"
#include "vulkan_backend.h"

#include "backends/vulkan/kernels.inc"

/* As kernels.comp lays them out. */
typedef struct {
    uint64_t origin, a, b, c;
    uint32_t at[BW_VK_BINDINGS], bytes, paired;
} arguments;

/* Vulkan does not tell a GPU's compute units, so grids are those of a large one. */
enum { COMPUTE_UNITS = 128, CHASING_GROUPS = 32, MOST_GROUPS = 65534 };

static uint32_t group_threads(const bw_context *context, bw_kernel kernel) {
    const VkPhysicalDeviceLimits *limits = &context->device->limits;
    uint64_t most =
        bw_vk_least(limits->maxComputeWorkGroupInvocations, limits->maxComputeWorkGroupSize[0]);
    return kernel == BW_KERNEL_CHASE ? 1 : (uint32_t)bw_vk_least(most, BW_GROUP_THREADS);
}

static bw_status create_layouts(bw_context *context, bw_error *error) {
    const bw_vk_calls *vk = context->vk;
    VkDescriptorSetLayoutBinding bindings[BW_VK_BINDINGS];
    for (uint32_t i = 0; i < BW_VK_BINDINGS; i++)
        bindings[i] = (VkDescriptorSetLayoutBinding){i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1,
                                                     VK_SHADER_STAGE_COMPUTE_BIT, NULL};
    VkDescriptorSetLayoutCreateInfo set = {TYPE(DESCRIPTOR_SET_LAYOUT_CREATE_INFO),
                                           .bindingCount = BW_VK_BINDINGS, .pBindings = bindings};
    VkPipelineLayoutCreateInfo layout = {
        TYPE(PIPELINE_LAYOUT_CREATE_INFO), .setLayoutCount = 1, .pSetLayouts = &context->set_layout,
        .pushConstantRangeCount = 1,
        .pPushConstantRanges =
            &(VkPushConstantRange){VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(arguments)}};
    BW_TRY(VK(CreateDescriptorSetLayout(context->handle, &set, NULL, &context->set_layout)));
    return VK(CreatePipelineLayout(context->handle, &layout, NULL, &context->layout));
}

static bw_status create_kernel(bw_context *context, VkShaderModule code, bw_kernel kernel,
                               bw_error *error) {
    static const VkSpecializationMapEntry entries[] = {{0, 0, 4}, {1, 4, 4}};
    const bw_vk_calls *vk = context->vk;
    const uint32_t constants[] = {group_threads(context, kernel), kernel};
    VkComputePipelineCreateInfo wanted = {
        TYPE(COMPUTE_PIPELINE_CREATE_INFO),
        .stage = {TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO), .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .module = code, .pName = "main",
                  .pSpecializationInfo =
                      &(VkSpecializationInfo){2, entries, sizeof constants, constants}},
        .layout = context->layout};
    return VK(CreateComputePipelines(context->handle, VK_NULL_HANDLE, 1, &wanted, NULL,
                                     &context->kernels[kernel]));
}

bw_status bw_vk_load_kernels(bw_context *context, bw_error *error) {
    const bw_vk_calls *vk = context->vk;
    VkShaderModuleCreateInfo wanted = {TYPE(SHADER_MODULE_CREATE_INFO),
                                       .codeSize = sizeof kernel_code, .pCode = kernel_code};
    VkShaderModule code;
    BW_TRY(create_layouts(context, error));
    BW_TRY(VK(CreateShaderModule(context->handle, &wanted, NULL, &code)));
    bw_status status = BW_OK;
    for (int kernel = 0; kernel < BW_VK_KERNELS && status == BW_OK; kernel++)
        status = create_kernel(context, code, (bw_kernel)kernel, error);
    vk->DestroyShaderModule(context->handle, code, NULL);
    return status;
}

/* One dispatch. */
typedef struct {
    bw_kernel kernel;
    arguments given;
    VkDescriptorBufferInfo windows[BW_VK_BINDINGS];
    uint64_t link_bytes, groups;
} piece;

/* With `bytes` 0, the window is all of the buffer. */
static bw_status open_window(piece *p, int binding, const bw_buffer *buffer, uint64_t offset,
                             uint64_t bytes, bw_error *error) {
    const VkPhysicalDeviceLimits *limits = &buffer->context->device->limits;
    uint64_t unit =
        limits->minStorageBufferOffsetAlignment > 16 ? limits->minStorageBufferOffsetAlignment : 16;
    uint64_t start = bytes ? offset / unit * unit : 0,
             end = bytes ? (offset + bytes + 15) / 16 * 16 : buffer->bytes;
    if (!buffer->handle || end - start > limits->maxStorageBufferRange)
        return BW_FAIL(
            error, BW_UNSUPPORTED,
            "a kernel of this Vulkan driver cannot reach such a buffer; use a smaller --size");
    p->windows[binding] = (VkDescriptorBufferInfo){buffer->handle, start, end - start};
    p->given.at[binding] = (uint32_t)(offset - start);
    return BW_OK;
}

static bw_status bind_windows(const bw_context *context, bw_vk_batch *batch, const piece *p,
                              bw_error *error) {
    const bw_vk_calls *vk = context->vk;
    VkDescriptorPoolCreateInfo pool = {
        TYPE(DESCRIPTOR_POOL_CREATE_INFO), .maxSets = BW_VK_BATCH_COMMANDS, .poolSizeCount = 1,
        .pPoolSizes = &(VkDescriptorPoolSize){VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                              BW_VK_BATCH_COMMANDS * BW_VK_BINDINGS}};
    if (!batch->descriptors)
        BW_TRY(VK(CreateDescriptorPool(context->handle, &pool, NULL, &batch->descriptors)));
    VkDescriptorSetAllocateInfo wanted = {
        TYPE(DESCRIPTOR_SET_ALLOCATE_INFO), .descriptorPool = batch->descriptors,
        .descriptorSetCount = 1, .pSetLayouts = &context->set_layout};
    VkDescriptorSet set;
    VkWriteDescriptorSet writes[BW_VK_BINDINGS];
    BW_TRY(VK(AllocateDescriptorSets(context->handle, &wanted, &set)));
    for (uint32_t i = 0; i < BW_VK_BINDINGS; i++)
        writes[i] = (VkWriteDescriptorSet){TYPE(WRITE_DESCRIPTOR_SET),
                                           .dstSet = set,
                                           .dstBinding = i,
                                           .descriptorCount = 1,
                                           .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                           .pBufferInfo = &p->windows[p->given.paired ? i : i % 2]};
    vk->UpdateDescriptorSets(context->handle, BW_VK_BINDINGS, writes, 0, NULL);
    vk->CmdBindDescriptorSets(batch->commands, VK_PIPELINE_BIND_POINT_COMPUTE, context->layout, 0,
                              1, &set, 0, NULL);
    return BW_OK;
}

static bw_status dispatch(bw_queue *queue, const piece *p, bw_error *error) {
    const bw_context *context = queue->context;
    const bw_vk_calls *vk = context->vk;
    bw_vk_batch *batch;
    BW_TRY(bw_vk_next_command(queue, p->link_bytes, &batch, error));
    vk->CmdBindPipeline(batch->commands, VK_PIPELINE_BIND_POINT_COMPUTE,
                        context->kernels[p->kernel]);
    BW_TRY(bind_windows(context, batch, p, error));
    vk->CmdPushConstants(batch->commands, context->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                         sizeof p->given, &p->given);
    vk->CmdDispatch(batch->commands, (uint32_t)bw_vk_least(p->groups, MOST_GROUPS), 1, 1);
    return BW_OK;
}

/* The part of a command from `at` on, as the windows `first` and the next. */
static bw_status open_windows(piece *p, int first, const bw_command *c, uint64_t at,
                              bw_error *error) {
    bool whole = p->kernel == BW_KERNEL_CHASE || p->kernel == BW_KERNEL_GATHER,
         answers = p->kernel == BW_KERNEL_CHECK;
    uint64_t bytes = whole ? 0 : p->given.bytes;
    BW_TRY(open_window(p, first, c->dst, c->dst_offset + (answers ? 0 : at), answers ? 8 : bytes,
                       error));
    return p->kernel == BW_KERNEL_FILL
               ? open_window(p, first + 1, c->dst, c->dst_offset + at, bytes, error)
               : open_window(p, first + 1, c->src, c->src_offset + at, bytes, error);
}

/* A kernel that goes through its bytes in order is cut into pieces that fit a batch and a window.
 */
static bw_status run(bw_queue *queue, piece p, const bw_command *commands, bw_error *error) {
    const bw_command *c = commands;
    bool on_card = bw_vk_on_card(c->dst) && bw_vk_on_card(c->src);
    uint64_t most = p.kernel == BW_KERNEL_CHASE || p.kernel == BW_KERNEL_GATHER
                        ? c->bytes
                        : bw_vk_least(BW_VK_BATCH_BYTES * (on_card ? 8 : 1),
                                      queue->context->device->limits.maxStorageBufferRange /
                                          UINT64_C(8192) * 4096);
    for (uint32_t i = 0; i <= p.given.paired; i++)
        BW_TRY(bw_vk_stamp(queue, commands[i].stamps.start, error));
    for (uint64_t at = 0; at < c->bytes; at += most) {
        p.given.bytes = (uint32_t)bw_vk_least(most, c->bytes - at);
        p.given.origin = at + (p.kernel == BW_KERNEL_FILL ? c->dst_offset : c->src_offset);
        p.link_bytes = bw_vk_link_bytes(c, p.given.bytes);
        p.groups =
            p.kernel == BW_KERNEL_CHASE
                ? CHASING_GROUPS
                : bw_grid_groups(p.kernel, p.given.bytes, COMPUTE_UNITS, on_card || p.given.paired)
                      << p.given.paired;
        for (uint32_t i = 0; i <= p.given.paired; i++)
            BW_TRY(open_windows(&p, 2 * (int)i, &commands[i], at, error));
        BW_TRY(dispatch(queue, &p, error));
    }
    for (uint32_t i = 0; i <= p.given.paired; i++)
        BW_TRY(bw_vk_stamp(queue, commands[i].stamps.end, error));
    return BW_OK;
}

bw_status bw_vk_launch(bw_queue *queue, bw_kernel kernel, const bw_command *command,
                       const uint64_t parameters[3], bw_error *error) {
    if ((int)kernel >= BW_VK_KERNELS)
        return BW_FAIL(error, BW_UNSUPPORTED, "this module has no kernel %d", (int)kernel);
    return run(
        queue,
        (piece){kernel, .given = {.a = parameters[0], .b = parameters[1], .c = parameters[2]}},
        command, error);
}

bw_status bw_vk_launch_pair(bw_queue *queue, const bw_command commands[2], bw_error *error) {
    return run(queue, (piece){BW_KERNEL_COPY, .given = {.paired = 1}}, commands, error);
}
