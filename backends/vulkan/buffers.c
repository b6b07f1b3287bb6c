/* The Vulkan backend: memory. */
#include "vulkan_backend.h"

#include <stdlib.h>
#include <unistd.h>

/* The budget allows for other programs. */
static uint64_t room_in(const bw_context *context, uint32_t heap) {
    const bw_vk_device *device = context->device;
    VkPhysicalDeviceMemoryBudgetPropertiesEXT budget = {
        TYPE(PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT)};
    uint64_t size = device->memory.memoryHeaps[heap].size,
             left = size - bw_vk_least(size, context->held_bytes[heap]);
    if (!device->tells_budget)
        return left;
    context->vk->GetPhysicalDeviceMemoryProperties2(
        device->handle, &(VkPhysicalDeviceMemoryProperties2){
                            TYPE(PHYSICAL_DEVICE_MEMORY_PROPERTIES_2), .pNext = &budget});
    uint64_t spare =
        budget.heapBudget[heap] - bw_vk_least(budget.heapBudget[heap], budget.heapUsage[heap]);
    return bw_vk_least(left, bw_vk_free_in_heap(&device->memory, device->driver, heap, spare));
}

bw_status bw_vk_free_bytes(bw_context *context, uint64_t *bytes, bw_error *error) {
    const bw_vk_device *device = context->device;
    int type = bw_vk_choose_memory(&device->memory, device->discrete, BW_MEM_DEVICE, UINT32_MAX);
    (void)error;
    *bytes = room_in(context, device->memory.memoryTypes[type].heapIndex);
    return BW_OK;
}

static bw_status find_importing_types(const bw_buffer *buffer, uint32_t *types, bw_error *error) {
    const bw_context *context = buffer->context;
    PFN_vkGetMemoryHostPointerPropertiesEXT ask =
        (PFN_vkGetMemoryHostPointerPropertiesEXT)context->vk->GetDeviceProcAddr(
            context->handle, "vkGetMemoryHostPointerPropertiesEXT");
    VkMemoryHostPointerPropertiesEXT answer = {TYPE(MEMORY_HOST_POINTER_PROPERTIES_EXT)};
    if (!ask || (uint64_t)sysconf(_SC_PAGESIZE) % context->device->import_alignment)
        return BW_FAIL(error, BW_UNSUPPORTED, "this Vulkan driver cannot import single pages");
    BW_TRY(bw_vk_status(ask(context->handle, VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT,
                            buffer->host, &answer),
                        "GetMemoryHostPointerPropertiesEXT", error));
    *types &= answer.memoryTypeBits;
    return BW_OK;
}

/* A driver whose heap is full may give the host's memory instead, so that is not tried. */
static bw_status get_memory(bw_buffer *buffer, bw_error *error) {
    bw_context *context = buffer->context;
    const bw_vk_calls *vk = context->vk;
    const bw_vk_device *device = context->device;
    VkMemoryRequirements needs;
    vk->GetBufferMemoryRequirements(context->handle, buffer->handle, &needs);
    if (buffer->host)
        BW_TRY(find_importing_types(buffer, &needs.memoryTypeBits, error));
    int type =
        bw_vk_choose_memory(&device->memory, device->discrete, buffer->kind, needs.memoryTypeBits);
    if (type < 0 || (buffer->host && needs.size > buffer->bytes))
        return BW_FAIL(error, BW_UNSUPPORTED,
                       "this Vulkan driver offers no such memory for a buffer");
    uint32_t heap = device->memory.memoryTypes[type].heapIndex;
    if (needs.size > bw_vk_least(room_in(context, heap), device->info.max_buffer_bytes))
        return BW_FAIL(error, BW_NO_MEMORY,
                       "Vulkan has too little of this memory free; use a smaller --size");
    VkImportMemoryHostPointerInfoEXT import = {
        TYPE(IMPORT_MEMORY_HOST_POINTER_INFO_EXT),
        .handleType = VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT,
        .pHostPointer = buffer->host};
    VkMemoryAllocateInfo wanted = {TYPE(MEMORY_ALLOCATE_INFO),
                                   .pNext = buffer->host ? &import : NULL,
                                   .allocationSize = buffer->host ? buffer->bytes : needs.size,
                                   .memoryTypeIndex = (uint32_t)type};
    VkDeviceMemory memory;
    VkResult code = vk->AllocateMemory(context->handle, &wanted, NULL, &memory);
    if (code == VK_ERROR_INVALID_EXTERNAL_HANDLE)
        return BW_FAIL(error, BW_UNSUPPORTED, "the Vulkan driver refuses to import this memory");
    BW_TRY(bw_vk_status(code, "AllocateMemory", error));
    buffer->memory = memory;
    buffer->heap = heap;
    context->held_bytes[heap] += buffer->bytes;
    return BW_OK;
}

static bw_status obtain(bw_buffer *buffer, bw_error *error) {
    const bw_context *context = buffer->context;
    const bw_vk_calls *vk = context->vk;
    VkExternalMemoryBufferCreateInfo external = {
        TYPE(EXTERNAL_MEMORY_BUFFER_CREATE_INFO),
        .handleTypes = VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT};
    VkBufferCreateInfo wanted = {
        TYPE(BUFFER_CREATE_INFO), .pNext = buffer->host ? &external : NULL, .size = buffer->bytes,
        .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                 VK_BUFFER_USAGE_STORAGE_BUFFER_BIT};
    VkBuffer handle;
    void *pointer = buffer->host;
    BW_TRY(VK(CreateBuffer(context->handle, &wanted, NULL, &handle)));
    buffer->handle = handle;
    BW_TRY(get_memory(buffer, error));
    BW_TRY(VK(BindBufferMemory(context->handle, handle, buffer->memory, 0)));
    if (!pointer && buffer->kind != BW_MEM_DEVICE)
        BW_TRY(VK(MapMemory(context->handle, buffer->memory, 0, VK_WHOLE_SIZE, 0, &pointer)));
    buffer->host = pointer;
    return BW_OK;
}

bw_status bw_vk_allocate(bw_context *context, bw_feature kind, uint64_t bytes, void *memory,
                         bw_buffer **out, bw_error *error) {
    uint64_t unit = memory ? (uint64_t)sysconf(_SC_PAGESIZE) : 16;
    bw_buffer *buffer = malloc(sizeof *buffer);
    if (!buffer)
        return BW_FAIL(error, BW_NO_MEMORY, "out of host memory");
    *buffer = (bw_buffer){context, context->buffers, kind, (bytes + unit - 1) / unit * unit,
                          .host = memory};
    context->buffers = buffer;
    bw_status status = kind == BW_MEM_PAGEABLE ? BW_OK : obtain(buffer, error);
    bw_error later; /* the first failure is the one to report */
    if (status == BW_OK)
        *out = buffer;
    else
        (void)bw_vk_release(buffer, &later);
    return status;
}

bw_status bw_vk_release(bw_buffer *buffer, bw_error *error) {
    bw_context *context = buffer->context;
    bw_buffer **link = &context->buffers;
    (void)error;
    while (*link != buffer)
        link = &(*link)->next;
    *link = buffer->next;
    context->held_bytes[buffer->heap] -= buffer->memory ? buffer->bytes : 0;
    context->vk->DestroyBuffer(context->handle, buffer->handle, NULL);
    context->vk->FreeMemory(context->handle, buffer->memory, NULL);
    free(buffer);
    return BW_OK;
}

/* Whatever the CPU can see stays mapped, and is coherent. */
bw_status bw_vk_map(bw_queue *queue, bw_buffer *buffer, uint64_t offset, uint64_t bytes,
                    bw_map_mode mode, void **pointer, bw_error *error) {
    (void)bytes, (void)mode;
    if (!buffer->host)
        return BW_FAIL(error, BW_UNSUPPORTED, "Vulkan cannot map this memory");
    *pointer = buffer->host + offset;
    return bw_vk_wait(queue, error);
}

bw_status bw_vk_unmap(bw_queue *queue, bw_buffer *buffer, void *pointer, bw_error *error) {
    (void)queue, (void)buffer, (void)pointer, (void)error;
    return BW_OK;
}
