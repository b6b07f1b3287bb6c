/* What Vulkan's driver gives a program that does nothing else, for scripts/benchmark. It tries
 * vkCmdCopyBuffer on every queue family and every pair of them, and writes through the BAR with
 * eight threads. It prints the best medians in GB/s, and checks no bytes. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <vulkan/vulkan_core.h>

#define TYPE(name) .sType = VK_STRUCTURE_TYPE_##name

enum { BYTES = 256 << 20, SAMPLES = 7, THREADS = 8, MOST_FAMILIES = 8 };
enum {
    LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
    VISIBLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
    CACHED = VK_MEMORY_PROPERTY_HOST_CACHED_BIT
};

typedef struct {
    VkDevice device;
    VkPhysicalDeviceMemoryProperties memory;
    uint32_t count, families[MOST_FAMILIES], queues[MOST_FAMILIES];
} gpu;

typedef struct {
    VkQueue queue;
    VkCommandBuffer commands;
} copy;

typedef struct {
    char *to;
    const char *from;
} share;

static void require(int holds, const char *what) {
    if (holds)
        return;
    fprintf(stderr, "bare_vulkan: %s failed\n", what);
    exit(1);
}
#define MUST(call) require((call) >= VK_SUCCESS, #call)

static double now(void) {
    struct timespec time;
    require(clock_gettime(CLOCK_MONOTONIC, &time) == 0, "the clock");
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median_rate(double seconds[SAMPLES]) {
    qsort(seconds, SAMPLES, sizeof *seconds, ascending);
    return BYTES / seconds[SAMPLES / 2] / 1e9;
}

static gpu open_gpu(void) {
    static const float priorities[2] = {0.5F, 0.5F};
    VkApplicationInfo program = {TYPE(APPLICATION_INFO), .apiVersion = VK_API_VERSION_1_1};
    VkInstance instance;
    VkPhysicalDevice physical;
    VkQueueFamilyProperties families[MOST_FAMILIES];
    VkDeviceQueueCreateInfo queues[MOST_FAMILIES];
    uint32_t devices = 1, count = MOST_FAMILIES;
    gpu c = {0};
    MUST(vkCreateInstance(
        &(VkInstanceCreateInfo){TYPE(INSTANCE_CREATE_INFO), .pApplicationInfo = &program}, NULL,
        &instance));
    MUST(vkEnumeratePhysicalDevices(instance, &devices, &physical));
    require(devices == 1, "finding a device");
    vkGetPhysicalDeviceMemoryProperties(physical, &c.memory);
    vkGetPhysicalDeviceQueueFamilyProperties(physical, &count, families);
    for (uint32_t i = 0; i < count; i++) {
        if (!(families[i].queueFlags & VK_QUEUE_TRANSFER_BIT))
            continue;
        c.families[c.count] = i;
        c.queues[c.count] = families[i].queueCount > 1 ? 2 : 1;
        queues[c.count] = (VkDeviceQueueCreateInfo){
            TYPE(DEVICE_QUEUE_CREATE_INFO), .queueFamilyIndex = i, .queueCount = c.queues[c.count],
            .pQueuePriorities = priorities};
        c.count++;
    }
    MUST(vkCreateDevice(physical,
                        &(VkDeviceCreateInfo){TYPE(DEVICE_CREATE_INFO),
                                              .queueCreateInfoCount = c.count,
                                              .pQueueCreateInfos = queues},
                        NULL, &c.device));
    return c;
}

static VkBuffer allocate(const gpu *c, uint32_t flags, void **mapped) {
    VkBufferCreateInfo wanted = {
        TYPE(BUFFER_CREATE_INFO),
        .size = BYTES,
        .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT,
        .sharingMode = c->count > 1 ? VK_SHARING_MODE_CONCURRENT : VK_SHARING_MODE_EXCLUSIVE,
        .queueFamilyIndexCount = c->count,
        .pQueueFamilyIndices = c->families};
    VkBuffer buffer;
    VkDeviceMemory memory;
    uint32_t type = 0;
    while (type < c->memory.memoryTypeCount && c->memory.memoryTypes[type].propertyFlags != flags)
        type++;
    require(type < c->memory.memoryTypeCount, "finding a discrete GPU's type of memory");
    MUST(vkCreateBuffer(c->device, &wanted, NULL, &buffer));
    MUST(vkAllocateMemory(c->device,
                          &(VkMemoryAllocateInfo){TYPE(MEMORY_ALLOCATE_INFO),
                                                  .allocationSize = BYTES, .memoryTypeIndex = type},
                          NULL, &memory));
    MUST(vkBindBufferMemory(c->device, buffer, memory, 0));
    if (mapped)
        MUST(vkMapMemory(c->device, memory, 0, BYTES, 0, mapped));
    return buffer;
}

static copy record(const gpu *c, uint32_t family, uint32_t queue, VkBuffer from, VkBuffer to) {
    VkCommandPool pool;
    copy made;
    vkGetDeviceQueue(c->device, c->families[family], queue % c->queues[family], &made.queue);
    MUST(vkCreateCommandPool(c->device,
                             &(VkCommandPoolCreateInfo){TYPE(COMMAND_POOL_CREATE_INFO),
                                                        .queueFamilyIndex = c->families[family]},
                             NULL, &pool));
    MUST(vkAllocateCommandBuffers(c->device,
                                  &(VkCommandBufferAllocateInfo){TYPE(COMMAND_BUFFER_ALLOCATE_INFO),
                                                                 .commandPool = pool,
                                                                 .commandBufferCount = 1},
                                  &made.commands));
    MUST(vkBeginCommandBuffer(made.commands,
                              &(VkCommandBufferBeginInfo){TYPE(COMMAND_BUFFER_BEGIN_INFO)}));
    vkCmdCopyBuffer(made.commands, from, to, 1, &(VkBufferCopy){0, 0, BYTES});
    MUST(vkEndCommandBuffer(made.commands));
    return made;
}

static void keep_best(double *best, const copy *copies, int count) {
    double seconds[SAMPLES];
    for (int sample = 0; sample < SAMPLES; sample++) {
        double began = now();
        for (int i = 0; i < count; i++)
            MUST(vkQueueSubmit(copies[i].queue, 1,
                               &(VkSubmitInfo){TYPE(SUBMIT_INFO), .commandBufferCount = 1,
                                               .pCommandBuffers = &copies[i].commands},
                               VK_NULL_HANDLE));
        for (int i = 0; i < count; i++)
            MUST(vkQueueWaitIdle(copies[i].queue));
        seconds[sample] = now() - began;
    }
    double rate = count * median_rate(seconds);
    *best = rate > *best ? rate : *best;
}

static void *write_share(void *argument) {
    const share *own = argument;
    memcpy(own->to, own->from, BYTES / THREADS);
    __sync_synchronize();
    (void)((volatile const char *)own->to)[BYTES / THREADS - 1];
    return NULL;
}

static double write_bar(char *bar, char *host) {
    double seconds[SAMPLES];
    pthread_t threads[THREADS];
    share shares[THREADS];
    memset(host, 1, BYTES);
    for (int sample = 0; sample < SAMPLES; sample++) {
        double began = now();
        for (size_t i = 0; i < THREADS; i++) {
            shares[i] = (share){bar + i * (BYTES / THREADS), host + i * (BYTES / THREADS)};
            require(pthread_create(&threads[i], NULL, write_share, &shares[i]) == 0, "a thread");
        }
        for (int i = 0; i < THREADS; i++)
            require(pthread_join(threads[i], NULL) == 0, "a thread");
        seconds[sample] = now() - began;
    }
    return median_rate(seconds);
}

int main(void) {
    gpu c = open_gpu();
    void *bar, *host;
    VkBuffer sent = allocate(&c, VISIBLE | CACHED, &host),
             received = allocate(&c, VISIBLE | CACHED, NULL), target = allocate(&c, LOCAL, NULL),
             source = allocate(&c, LOCAL, NULL);
    double up = 0, down = 0, both = 0;
    for (uint32_t first = 0; first < c.count; first++) {
        copy copies[2] = {record(&c, first, 0, sent, target),
                          record(&c, first, 1, source, received)};
        keep_best(&up, copies, 1);
        keep_best(&down, copies + 1, 1);
        for (uint32_t second = 0; second < c.count; second++) {
            copies[1] = record(&c, second, 1, source, received);
            keep_best(&both, copies, 2);
        }
    }
    (void)allocate(&c, LOCAL | VISIBLE, &bar); /* only its mapping is used */
    printf("h2d %.2f\nd2h %.2f\nbidir %.2f\nbar %.2f\n", up, down, both, write_bar(bar, host));
    return 0;
}
