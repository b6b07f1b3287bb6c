/* The Vulkan backend: finding and opening devices. */
#include "vulkan_backend.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_DEVICES = 64 };

#define INSTALL_DRIVER "install mesa-vulkan-drivers, or for an NVIDIA GPU its own driver"

struct bw_runtime {
    bw_vk_calls vk;
    VkInstance instance;
    int count;
    bw_vk_device devices[MOST_DEVICES];
};

bw_status bw_vk_status(VkResult code, const char *call, bw_error *error) {
    if (code >= VK_SUCCESS)
        return BW_OK;
    bool no_memory = code == VK_ERROR_OUT_OF_HOST_MEMORY || code == VK_ERROR_OUT_OF_DEVICE_MEMORY;
    const char *meaning = no_memory                      ? "out of memory"
                          : code == VK_ERROR_DEVICE_LOST ? "the device was lost; check `dmesg`"
                                                         : "refused by the driver";
    return BW_FAIL(error, no_memory ? BW_NO_MEMORY : BW_FAILED,
                   "vk%.*s failed: %s (Vulkan error %d)", (int)strcspn(call, "("), call, meaning,
                   (int)code);
}

static bw_status create_instance(bw_runtime *runtime, bw_error *error) {
    void *loader = dlopen("libvulkan.so.1", RTLD_NOW | RTLD_LOCAL),
         *address = loader ? dlsym(loader, "vkGetInstanceProcAddr") : NULL;
    PFN_vkGetInstanceProcAddr find;
    if (!address)
        return BW_FAIL(error, BW_NO_DEVICE, "no Vulkan loader, libvulkan.so.1; " INSTALL_DRIVER);
    memcpy(&find, &address, sizeof address);
    PFN_vkCreateInstance create = (PFN_vkCreateInstance)find(NULL, "vkCreateInstance");
    VkApplicationInfo program = {TYPE(APPLICATION_INFO), .pApplicationName = "bwtest",
                                 .apiVersion = VK_API_VERSION_1_1};
    VkInstance instance;
    VkResult code = create ? create(&(VkInstanceCreateInfo){TYPE(INSTANCE_CREATE_INFO),
                                                            .pApplicationInfo = &program},
                                    NULL, &instance)
                           : VK_ERROR_INCOMPATIBLE_DRIVER;
    if (code == VK_ERROR_INCOMPATIBLE_DRIVER)
        return BW_FAIL(error, BW_NO_DEVICE, "no driver for Vulkan 1.1; " INSTALL_DRIVER);
    BW_TRY(bw_vk_status(code, "CreateInstance", error));
    const char *lacking = NULL;
    runtime->instance = instance;
#define FIND(name)                                                                                 \
    if (!(runtime->vk.name = (PFN_vk##name)find(instance, "vk" #name)))                            \
        lacking = #name;
    BW_VK_CALLS(FIND)
    return lacking ? BW_FAIL(error, BW_FAILED, "the Vulkan loader lacks vk%s; update it", lacking)
                   : BW_OK;
}

/* Two drivers may show one GPU. */
static bool is_known(const bw_runtime *runtime, const bw_device_info *a) {
    for (int i = 0; i < runtime->count; i++) {
        const bw_device_info *b = &runtime->devices[i].info;
        if (a->pci_bus >= 0 && a->pci_domain == b->pci_domain && a->pci_bus == b->pci_bus &&
            a->pci_device == b->pci_device && a->pci_function == b->pci_function)
            return true;
    }
    return false;
}

/* A desktop may reorder what the loader lists, so discrete GPUs go first, by their addresses. */
static int by_place(const void *left, const void *right) {
    const bw_vk_device *a = left, *b = right;
    const int differences[] = {(int)a->info.type - (int)b->info.type, b->discrete - a->discrete,
                               a->info.pci_domain - b->info.pci_domain,
                               a->info.pci_bus - b->info.pci_bus,
                               a->info.pci_device - b->info.pci_device};
    for (size_t i = 0; i < sizeof differences / sizeof *differences; i++)
        if (differences[i])
            return differences[i];
    return a->info.group - b->info.group;
}

/* A device that cannot be used is passed over, and `error` keeps the cause. */
static bw_status find_devices(bw_runtime *runtime, bw_error *error) {
    VkPhysicalDevice handles[MOST_DEVICES];
    uint32_t count = MOST_DEVICES;
    VkResult code = runtime->vk.EnumeratePhysicalDevices(runtime->instance, &count, handles);
    if (code == VK_ERROR_INITIALIZATION_FAILED) /* the loader's answer if no driver has a device */
        count = 0;
    else
        BW_TRY(bw_vk_status(code, "EnumeratePhysicalDevices", error));
    error->message[0] = '\0';
    for (uint32_t i = 0; i < count; i++) {
        bw_vk_device *device = &runtime->devices[runtime->count];
        if (bw_vk_examine(&runtime->vk, handles[i], device, error) == BW_OK &&
            !is_known(runtime, &device->info))
            device->info.group = runtime->count++;
    }
    qsort(runtime->devices, (size_t)runtime->count, sizeof *runtime->devices, by_place);
    if (count && !runtime->count)
        return BW_FAILED;
    return count
               ? BW_OK
               : BW_FAIL(
                     error, BW_NO_DEVICE,
                     "the Vulkan drivers see no device; see whether you may open /dev/dri/renderD*, or " INSTALL_DRIVER);
}

/* The loader stays, since drivers keep threads and exit handlers. */
static void stop(bw_runtime *runtime) {
    if (runtime->vk.DestroyInstance)
        runtime->vk.DestroyInstance(runtime->instance, NULL);
    free(runtime);
}

static bw_status start(bw_runtime **out, int *device_count, bw_error *error) {
    bw_runtime *runtime = calloc(1, sizeof *runtime);
    if (!runtime)
        return BW_FAIL(error, BW_NO_MEMORY, "out of host memory");
    bw_status status = create_instance(runtime, error);
    if (status == BW_OK)
        status = find_devices(runtime, error);
    *device_count = runtime->count;
    if (status == BW_OK)
        *out = runtime;
    else
        stop(runtime);
    return status;
}

static bw_status describe(bw_runtime *runtime, int device, bw_device_info *info, bw_error *error) {
    (void)error;
    bw_device_info known = runtime->devices[device].info;
    known.struct_bytes = info->struct_bytes;
    memcpy(info, &known, bw_vk_least(known.struct_bytes, sizeof known));
    return BW_OK;
}

static bw_status supports(bw_runtime *runtime, int index, bw_feature feature, bw_error *error) {
    const bw_vk_device *device = &runtime->devices[index];
    if (feature == BW_MEM_REGISTERED && !device->import_alignment)
        return BW_FAIL(error, BW_UNSUPPORTED, "this Vulkan driver cannot import host memory");
    if ((feature == BW_MEM_BAR || feature == BW_OP_SLOWEST_FILL) && !device->discrete)
        return BW_FAIL(error, BW_UNSUPPORTED, "the device has no memory of its own");
    if ((feature == BW_MEM_BAR || feature == BW_MEM_WRITE_COMBINED) &&
        bw_vk_choose_memory(&device->memory, device->discrete, feature, UINT32_MAX) < 0)
        return BW_FAIL(error, BW_UNSUPPORTED, "this Vulkan driver offers no such memory");
    if ((feature == BW_MEM_PINNED || feature == BW_MEM_MAPPED) &&
        !bw_vk_has_cached_memory(&device->memory, device->discrete))
        return BW_FAIL(
            error, BW_UNSUPPORTED,
            "this driver's coherent host memory is write-combined; use --memory=write-combined");
    if (feature == BW_OP_SLOWEST_FILL && device->driver == BW_VK_DOZEN)
        return BW_FAIL(error, BW_UNSUPPORTED, "this driver fills buffers by uploading to them");
    if ((feature == BW_OP_KERNELS || feature == BW_OP_GATHER || feature == BW_OP_LAUNCH_PAIR) &&
        !device->has_int64)
        return BW_FAIL(error, BW_UNSUPPORTED,
                       "the kernels need 64-bit integers, which this Vulkan driver lacks");
    return BW_OK;
}

static bw_status close_device(bw_context *context, bw_error *error) {
    const bw_vk_calls *vk = context->vk;
    bw_status status = context->bounce ? bw_vk_release(context->bounce, error) : BW_OK;
    if (context->handle) {
        for (int i = 0; i < BW_VK_KERNELS; i++)
            vk->DestroyPipeline(context->handle, context->kernels[i], NULL);
        vk->DestroyPipelineLayout(context->handle, context->layout, NULL);
        vk->DestroyDescriptorSetLayout(context->handle, context->set_layout, NULL);
        vk->DestroyDevice(context->handle, NULL);
    }
    free(context);
    return status;
}

static bw_status create_device(bw_context *context, bw_error *error) {
    static const float priorities[BW_VK_MOST_LANES] = {0.5F, 0.5F, 0.5F, 0.5F,
                                                       0.5F, 0.5F, 0.5F, 0.5F};
    static const char *const import = VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME;
    const bw_vk_calls *vk = context->vk;
    const bw_vk_device *device = context->device;
    VkDeviceQueueCreateInfo queues = {
        TYPE(DEVICE_QUEUE_CREATE_INFO), .queueFamilyIndex = device->family,
        .queueCount = device->lane_count, .pQueuePriorities = priorities};
    VkDeviceCreateInfo wanted = {TYPE(DEVICE_CREATE_INFO),
                                 .queueCreateInfoCount = 1,
                                 .pQueueCreateInfos = &queues,
                                 .enabledExtensionCount = device->import_alignment > 0,
                                 .ppEnabledExtensionNames = &import,
                                 .pEnabledFeatures =
                                     &(VkPhysicalDeviceFeatures){.shaderInt64 = device->has_int64}};
    VkDevice handle;
    BW_TRY(VK(CreateDevice(device->handle, &wanted, NULL, &handle)));
    context->handle = handle;
    for (uint32_t i = 0; i < device->lane_count; i++) {
        context->lanes[i].lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        vk->GetDeviceQueue(handle, device->family, i, &context->lanes[i].handle);
    }
    return bw_vk_allocate(context, BW_MEM_PINNED, UINT64_C(2) << 20, NULL, &context->bounce, error);
}

/* Devices share no buffers, so each is a group of its own. */
static bw_status open_device(bw_runtime *runtime, const int *devices, int count,
                             bw_context **contexts, bw_error *error) {
    if (count != 1)
        return BW_FAIL(error, BW_UNSUPPORTED, "Vulkan opens its devices one by one");
    bw_context *context = malloc(sizeof *context);
    if (!context)
        return BW_FAIL(error, BW_NO_MEMORY, "out of host memory");
    *context = (bw_context){&runtime->vk, &runtime->devices[devices[0]],
                            .bounce_lock = PTHREAD_MUTEX_INITIALIZER};
    bw_status status = create_device(context, error);
    bw_error later; /* the first failure is the one to report */
    if (status == BW_OK)
        *contexts = context;
    else
        (void)close_device(context, &later);
    return status;
}

const bw_backend bwtest_backend = {
    .abi = BW_ABI,
    .struct_bytes = sizeof(bw_backend),
    .name = "vulkan",
    .features = BW_BIT(BW_MEM_DEVICE) | BW_BIT(BW_MEM_PAGEABLE) | BW_BIT(BW_MEM_PINNED) |
                BW_BIT(BW_MEM_MAPPED) | BW_BIT(BW_MEM_REGISTERED) | BW_BIT(BW_MEM_WRITE_COMBINED) |
                BW_BIT(BW_MEM_BAR) | BW_BIT(BW_OP_KERNELS) | BW_BIT(BW_OP_GATHER) |
                BW_BIT(BW_OP_COPY_BATCH) | BW_BIT(BW_OP_LAUNCH_PAIR) | BW_BIT(BW_OP_BOUNCE) |
                BW_BIT(BW_OP_SLOWEST_FILL) | BW_BIT(BW_OP_GRAPHICS) | BW_BIT(BW_OP_UNTUNED_COPY),
    .start = start,
    .stop = stop,
    .describe = describe,
    .supports = supports,
    .open = open_device,
    .close = close_device,
    .free_bytes = bw_vk_free_bytes,
    .allocate = bw_vk_allocate,
    .release = bw_vk_release,
    .map = bw_vk_map,
    .unmap = bw_vk_unmap,
    .queue_create = bw_vk_queue_create,
    .queue_destroy = bw_vk_queue_destroy,
    .copy = bw_vk_copy,
    .flush = bw_vk_flush,
    .wait = bw_vk_wait,
    .mark_create = bw_vk_mark_create,
    .mark_destroy = bw_vk_mark_destroy,
    .await = bw_vk_await,
    .elapsed = bw_vk_elapsed,
    .load_kernels = bw_vk_load_kernels,
    .launch = bw_vk_launch,
    .copy_batch = bw_vk_copy_batch,
    .launch_pair = bw_vk_launch_pair,
    .slowest_fill = bw_vk_slowest_fill,
};
