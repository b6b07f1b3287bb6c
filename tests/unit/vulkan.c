/* The choice of memory and queues, on the tables of real drivers: Mesa 25.0's as its source builds
 * them, and NVIDIA's as an H100 gave them. */
#include "backends/vulkan/choices.h"
#include "unit.h"

enum {
    LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
    INCOHERENT = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT,
    VISIBLE = INCOHERENT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
    CACHED = VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
    PROTECTED = VK_MEMORY_PROPERTY_PROTECTED_BIT,
    DEBUGGING =
        VK_MEMORY_PROPERTY_DEVICE_COHERENT_BIT_AMD | VK_MEMORY_PROPERTY_DEVICE_UNCACHED_BIT_AMD,
    COPIES = VK_QUEUE_TRANSFER_BIT,
    COMPUTES = VK_QUEUE_COMPUTE_BIT | COPIES,
    DRAWS = VK_QUEUE_GRAPHICS_BIT | COMPUTES,
    OTHER = VK_QUEUE_SPARSE_BINDING_BIT,
    NONE = -1,
};

/* clang-format off */
#define TYPES(...) {.memoryTypeCount = sizeof((VkMemoryType[]){__VA_ARGS__}) / sizeof(VkMemoryType), .memoryTypes = {__VA_ARGS__}}
/* RADV repeats most types for its own use, and no buffer may take those. */
#define RADV(own, host, bar) TYPES({LOCAL, own}, {LOCAL, own}, {VISIBLE, host}, {LOCAL | VISIBLE, bar}, \
    {LOCAL | VISIBLE, bar}, {VISIBLE | CACHED, host}, {VISIBLE | CACHED, host}, {LOCAL | DEBUGGING, own}, \
    {VISIBLE | DEBUGGING, host}, {LOCAL | VISIBLE | DEBUGGING, bar}, {VISIBLE | CACHED | DEBUGGING, host}), 0x7AD
#define ANV(bar) TYPES({LOCAL, 0}, {VISIBLE | CACHED, 1}, {LOCAL | VISIBLE, bar}, {LOCAL | PROTECTED, 0}), 0x7
#define NVK(bar, host) TYPES({LOCAL, 0}, {LOCAL | VISIBLE, bar}, {VISIBLE | CACHED, host}), 0x7

static const struct {
    const char *name;
    bool discrete;
    VkPhysicalDeviceMemoryProperties memory;
    uint32_t allowed;
    int device, pinned, write_combined, bar;
} drivers[] = {
    {"RADV, small BAR", true, RADV(0, 1, 2), 0, 5, 2, 3},
    {"RADV, large BAR", true, RADV(1, 0, 1), 0, 5, 2, 3},
    {"RADV, integrated", false, RADV(1, 0, 1), 0, 5, 2, NONE},
    {"RADV, integrated with one heap", false, TYPES({LOCAL, 0}, {LOCAL, 0}, {LOCAL | VISIBLE, 0}, {LOCAL | VISIBLE, 0}), 0x5, 0, 2, 2, NONE},
    {"ANV, small BAR", true, ANV(2), 0, 1, NONE, 2},
    {"ANV, large BAR", true, ANV(0), 0, 1, NONE, 2},
    {"ANV, integrated", false, TYPES({LOCAL, 0}, {LOCAL | VISIBLE, 0}, {LOCAL | VISIBLE | CACHED, 0}), 0x7, 0, 2, 1, NONE},
    {"ANV, integrated with no shared cache", false, TYPES({LOCAL | VISIBLE, 0}, {LOCAL | INCOHERENT | CACHED, 0}), 0x3, 0, 0, 0, NONE},
    {"NVK, small BAR", true, NVK(1, 2), 0, 2, NONE, 1},
    {"NVK, large BAR", true, NVK(0, 1), 0, 2, NONE, 1},
    {"NVK, Kepler", true, TYPES({LOCAL, 0}, {VISIBLE | CACHED, 1}), 0x3, 0, 1, NONE, NONE},
    {"NVIDIA", true, TYPES({0, 1}, {LOCAL, 0}, {VISIBLE, 1}, {VISIBLE | CACHED, 1}, {LOCAL | VISIBLE, 0}), 0x1F, 1, 3, 2, 4},
    {"a GPU that shows only its own memory", true, TYPES({LOCAL | VISIBLE | CACHED, 0}), 0x1, 0, NONE, NONE, NONE},
};
/* clang-format on */

TEST(each_kind_of_memory_lies_on_its_own_side_of_the_link) {
    static const bw_feature kinds[] = {BW_MEM_DEVICE, BW_MEM_PINNED, BW_MEM_MAPPED,
                                       BW_MEM_WRITE_COMBINED, BW_MEM_BAR};
    for (size_t i = 0; i < sizeof drivers / sizeof *drivers; i++) {
        const int right[] = {drivers[i].device, drivers[i].pinned, drivers[i].pinned,
                             drivers[i].write_combined, drivers[i].bar};
        for (size_t k = 0; k < sizeof kinds / sizeof *kinds; k++)
            if (bw_vk_choose_memory(&drivers[i].memory, drivers[i].discrete, kinds[k],
                                    drivers[i].allowed) != right[k])
                fail_msg("%s, kind %d", drivers[i].name, (int)kinds[k]);
    }
}

TEST(a_type_that_the_buffer_cannot_take_is_passed_over) {
    assert_int_equal(bw_vk_choose_memory(&drivers[0].memory, true, BW_MEM_PINNED, 1 << 6), 6);
    assert_int_equal(bw_vk_choose_memory(&drivers[0].memory, true, BW_MEM_PINNED, 1 << 2 | 1 << 3),
                     NONE);
    assert_int_equal(
        bw_vk_choose_memory(&drivers[0].memory, true, BW_MEM_REGISTERED, 1 << 2 | 1 << 3), 2);
}

TEST(coherent_memory_is_cached_except_where_the_cpu_shares_no_cache) {
    assert_true(bw_vk_has_cached_memory(&drivers[6].memory, false));
    assert_false(bw_vk_has_cached_memory(&drivers[7].memory, false));
}

TEST(only_anv_scales_the_budget_of_a_small_bar) {
    const VkPhysicalDeviceMemoryProperties arc = {
        .memoryHeapCount = 3,
        .memoryHeaps = {{7936ULL << 20, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT},
                        {16ULL << 30, 0},
                        {256 << 20, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT}}};
    assert_int_equal(bw_vk_free_in_heap(&arc, BW_VK_ANV, 2, 7 << 20), 224 << 20);
    assert_int_equal(bw_vk_free_in_heap(&arc, BW_VK_ANV, 1, 7 << 20), 7 << 20);
    assert_int_equal(bw_vk_free_in_heap(&arc, VK_DRIVER_ID_MESA_RADV, 2, 7 << 20), 7 << 20);
}

#define FAMILY(flags, count, bits)                                                                 \
    {                                                                                              \
        flags, count, bits, {                                                                      \
            1, 1, 1                                                                                \
        }                                                                                          \
    }
#define CHOSEN(...)                                                                                \
    bw_vk_choose_family((VkQueueFamilyProperties[]){__VA_ARGS__},                                  \
                        sizeof((VkQueueFamilyProperties[]){__VA_ARGS__}) /                         \
                            sizeof(VkQueueFamilyProperties))

TEST(the_family_computes_and_has_time_stamps) {
    /* RADV, with its transfer family turned on */
    assert_int_equal(CHOSEN(FAMILY(DRAWS, 1, 64), FAMILY(COMPUTES, 4, 64), FAMILY(0, 1, 0),
                            FAMILY(COPIES, 2, 64), FAMILY(OTHER, 1, 64)),
                     1);
    /* ANV on xe; then ANV on i915, which has one family as NVK has */
    assert_int_equal(CHOSEN(FAMILY(DRAWS | OTHER, 1, 64), FAMILY(COMPUTES | OTHER, 1, 64),
                            FAMILY(COPIES, 1, 64)),
                     1);
    assert_int_equal(CHOSEN(FAMILY(DRAWS | OTHER, 1, 36)), 0);
    /* NVIDIA */
    assert_int_equal(CHOSEN(FAMILY(DRAWS | OTHER, 16, 64), FAMILY(COPIES | OTHER, 2, 64),
                            FAMILY(COMPUTES | OTHER, 8, 64), FAMILY(COPIES | OTHER, 7, 32)),
                     2);
    assert_int_equal(CHOSEN(FAMILY(DRAWS, 1, 64), FAMILY(COMPUTES, 4, 0)), 0);
    assert_int_equal(CHOSEN(FAMILY(COPIES, 1, 64)), NONE);
}

MAIN(CASE(each_kind_of_memory_lies_on_its_own_side_of_the_link),
     CASE(a_type_that_the_buffer_cannot_take_is_passed_over),
     CASE(coherent_memory_is_cached_except_where_the_cpu_shares_no_cache),
     CASE(only_anv_scales_the_budget_of_a_small_bar), CASE(the_family_computes_and_has_time_stamps))
