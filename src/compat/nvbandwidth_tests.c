/* The table of nvbandwidth's tests. */
#include "compat/nvbandwidth.h"

#define HOST(arrow) "CPU(row) " arrow " GPU(column)"
#define PEER(arrow) "GPU(row) " arrow " GPU(column)"

/* clang-format off */
/* These exist by copy, and then again by kernel. */
static const bw_nv_case stems[] = {
    {"host_to_device_memcpy", HOST("->"), "Uploads, one card at a time",
     BW_NV_BY_CARD, BW_TEST_BANDWIDTH, .direction = BW_H2D},
    {"device_to_host_memcpy", HOST("<-"), "Downloads, one card at a time",
     BW_NV_BY_CARD, BW_TEST_BANDWIDTH, .direction = BW_D2H},
    {"host_to_device_bidirectional_memcpy", HOST("<->"), "Uploads while the card also downloads",
     BW_NV_BY_CARD, BW_TEST_BANDWIDTH, .direction = BW_BIDIR, .part = BW_H2D},
    {"device_to_host_bidirectional_memcpy", HOST("<->"), "Downloads while the card also uploads",
     BW_NV_BY_CARD, BW_TEST_BANDWIDTH, .direction = BW_BIDIR, .part = BW_D2H},
    {"device_to_device_memcpy_read", PEER("->"), "The row's card pulls from the column's",
     BW_NV_BY_PAIR, BW_TEST_PEER, BW_VARIANT_PULL, .direction = BW_D2D},
    {"device_to_device_memcpy_write", PEER("<-"), "The row's card pushes to the column's",
     BW_NV_BY_PAIR, BW_TEST_PEER, .direction = BW_D2D},
    {"device_to_device_bidirectional_memcpy_read", PEER("<->"), "Two cards pull from each other",
     BW_NV_BY_PAIR, BW_TEST_PEER, BW_VARIANT_PULL, .direction = BW_BIDIR},
    {"device_to_device_bidirectional_memcpy_write", PEER("<->"), "Two cards push to each other",
     BW_NV_BY_PAIR, BW_TEST_PEER, .direction = BW_BIDIR},
    {"all_to_host_memcpy", HOST("<-"), "Each card's share while all download",
     BW_NV_BY_SHARE, BW_TEST_CONCURRENT, BW_VARIANT_TOGETHER, .direction = BW_D2H, .part = BW_D2H},
    {"all_to_host_bidirectional_memcpy", HOST("<->"), "Each card's downloads while all go both ways",
     BW_NV_BY_SHARE, BW_TEST_CONCURRENT, BW_VARIANT_TOGETHER, .direction = BW_BIDIR, .part = BW_D2H},
    {"host_to_all_memcpy", HOST("->"), "Each card's share while all upload",
     BW_NV_BY_SHARE, BW_TEST_CONCURRENT, BW_VARIANT_TOGETHER, .direction = BW_H2D, .part = BW_H2D},
    {"host_to_all_bidirectional_memcpy", HOST("<->"), "Each card's uploads while all go both ways",
     BW_NV_BY_SHARE, BW_TEST_CONCURRENT, BW_VARIANT_TOGETHER, .direction = BW_BIDIR, .part = BW_H2D},
    {"all_to_one_write", PEER("<-"), "The total into a card when its peers push",
     BW_NV_BY_CARD, BW_TEST_PEER, BW_VARIANT_PUSH_IN, .direction = BW_D2D},
    {"all_to_one_read", PEER("->"), "The total out of a card when its peers pull",
     BW_NV_BY_CARD, BW_TEST_PEER, BW_VARIANT_PULL_OUT, .direction = BW_D2D},
    {"one_to_all_write", PEER("->"), "The total out of a card that pushes to its peers",
     BW_NV_BY_CARD, BW_TEST_PEER, BW_VARIANT_PUSH_OUT, .direction = BW_D2D},
    {"one_to_all_read", PEER("<-"), "The total into a card that pulls from its peers",
     BW_NV_BY_CARD, BW_TEST_PEER, BW_VARIANT_PULL_IN, .direction = BW_D2D},
};

#define WAIVED(name) {name, .description = "Always waived, since bwtest does not measure this"}
#define LOCAL_COPY \
    {"device_local_copy", "memcpy local GPU(column)", "A copy within a card, its bytes counted once", \
     BW_NV_BY_CARD, BW_TEST_BANDWIDTH, NULL, BW_BY_COPY, .direction = BW_D2D}

static const bw_nv_case singles[] = {
    {"host_device_latency_sm", "memory latency SM " HOST("<->"), "One load from the host's memory",
     BW_NV_BY_CARD, BW_TEST_LATENCY, BW_VARIANT_CHASE, BW_BY_KERNEL, .direction = BW_H2D},
    {"device_to_device_latency_sm", "Device to Device Latency SM " PEER("<->"),
     "One load by the row's card from the column's memory",
     BW_NV_BY_PAIR, BW_TEST_PEER, BW_VARIANT_CHASE, BW_BY_KERNEL, .direction = BW_D2D},
    LOCAL_COPY,
    WAIVED("device_to_device_memcpy_write_tma"),
    WAIVED("device_to_device_bidirectional_memcpy_read_tma"),
    WAIVED("device_to_device_bidirectional_memcpy_write_tma"),
    LOCAL_COPY,
    {"device_local_copy_sm", "memcpy SM local GPU(column)", "The same by kernel",
     BW_NV_BY_CARD, BW_TEST_BANDWIDTH, NULL, BW_BY_KERNEL, .direction = BW_D2D},
    WAIVED("device_local_read_sm"),
    WAIVED("device_local_write_sm"),
    WAIVED("device_to_device_latency_tma"),
    WAIVED("device_local_copy_tma"),
    WAIVED("device_to_device_latency_counted"),
    WAIVED("device_to_device_memcpy_read_tma"),
};
/* clang-format on */

bw_nv_case bw_nv_case_at(bw_arena *arena, int index) {
    int count = BW_COUNT(stems);
    if (index >= 2 * count)
        return singles[index - 2 * count];
    bool kernel = index >= count;
    bw_nv_case test = stems[index % count];
    test.key = bw_format(arena, "%s_%s", test.key, kernel ? "sm" : "ce");
    test.title = bw_format(arena, "memcpy %s %s", kernel ? "SM" : "CE", test.title);
    test.description = bw_format(arena, "%s, by %s", test.description, kernel ? "kernel" : "copy");
    test.method = kernel ? BW_BY_KERNEL : BW_BY_COPY;
    return test;
}

bool bw_nv_answers(const bw_nv_case *test, const bw_result *row) {
    bool lone = row->test == BW_TEST_PEER &&
                row->bytes < 0; /* one GPU's skipped row stands for both directions too */
    bw_memory memory = row->direction == BW_D2D || row->test == BW_TEST_PEER ? BW_DEVICE_MEMORY
                       : row->method == BW_BY_COPY                           ? BW_PINNED
                                                                             : BW_MAPPED;
    return row->test == test->test && row->method == test->method && row->memory == memory &&
           bw_is(row->variant, test->variant) && (row->direction == test->direction || lone);
}
