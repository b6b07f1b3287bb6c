/* What is read from /proc and /sys about the host, on made-up trees. */
#include "link/monitor.h"
#include "unit.h"
#include "util/resources.h"
#include "util/text.h"

#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bw_arena arena;

static int make_root(void **state) {
    *state = mkdtemp(bw_format(&arena, "%s/bwtest-XXXXXX", bw_or(getenv("TMPDIR"), "/tmp")));
    return *state ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static int remove_root(void **state) {
    return nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *root, const char *name, const char *text) {
    const char *path = bw_format(&arena, "%s/%s", root, name);
    for (const char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));)
        (void)mkdir(bw_format(&arena, "%.*s", (int)(slash - path), path), 0700);
    FILE *file = fopen(path, "w");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

TEST(the_tightest_cgroup_sets_the_room) {
    const char *root = *state;
    assert_int_equal(bw_host_room(root, root).bytes, UINT64_MAX);
    put(root, "meminfo", "MemTotal: 900 kB\nMemAvailable:    100 kB\n");
    put(root, "self/cgroup", "0::/job/step\n");
    put(root, "fs/cgroup/job/step/memory.max", "max\n");
    assert_int_equal(bw_host_room(root, root).bytes, 102400);
    put(root, "fs/cgroup/job/memory.max", "9000\n");
    put(root, "fs/cgroup/job/memory.current", "5000\n");
    put(root, "fs/cgroup/job/memory.stat", "anon 4700\ninactive_file 200\nactive_file 100\n");
    assert_int_equal(bw_host_room(root, root).bytes, 4300);
    assert_string_equal(bw_host_room(root, root).holder, "cgroup");
    put(root, "fs/cgroup/cpu.max", "50000 100000\n");
    assert_int_equal(bw_usable_cpus(root, root), 1);
}

TEST(a_version_1_cgroup_seen_from_a_container) {
    const char *root = *state;
    put(root, "self/cgroup", "5:cpu,cpuacct:/docker/x\n4:memory:/docker/x\n");
    put(root, "fs/cgroup/memory/memory.limit_in_bytes", "700\n");
    put(root, "fs/cgroup/memory/memory.usage_in_bytes", "900\n");
    assert_int_equal(bw_host_room(root, root).bytes, 0);
}

#define CARD "bus/pci/devices/0000:01:00.0/"

TEST(the_best_state_of_a_row_counts_and_errors_count_once) {
    const char *root = *state;
    bw_monitor monitor = {.sysfs = root, .address = bw_make_address(0, 1, 0, 0)};
    static const char *const speeds[] = {"2.5 GT/s", "8.0 GT/s", "5.0 GT/s"};
    put(root, CARD "current_link_width", "16");
    put(root, CARD "max_link_width", "16");
    put(root, CARD "max_link_speed", "16.0 GT/s");
    for (size_t i = 0; i < BW_COUNT(speeds); i++) {
        put(root, CARD "current_link_speed", speeds[i]);
        bw_monitor_poll(&monitor);
    }
    assert_int_equal(monitor.row.now.generation, 3);
    assert_false(bw_monitor_awake(&monitor));
    put(root, CARD "aer_dev_correctable", "RxErr 2\nBadTLP 1\nTOTAL_ERR_COR 3\n");
    put(root, CARD "aer_dev_nonfatal", "TOTAL_ERR_NONFATAL 4\n");
    bw_error_counts before = bw_read_errors(root, &monitor.run, monitor.telemetry);
    put(root, CARD "aer_dev_correctable", "TOTAL_ERR_COR 10\n");
    put(root, CARD "aer_dev_nonfatal", "TOTAL_ERR_NONFATAL 5\n");
    bw_error_counts after = bw_read_errors(root, &monitor.run, monitor.telemetry);
    assert_int_equal(bw_errors_between(&before, &after), 7);
}

#define IN_TREE(test) cmocka_unit_test_setup_teardown(test, make_root, remove_root)
MAIN(IN_TREE(the_tightest_cgroup_sets_the_room), IN_TREE(a_version_1_cgroup_seen_from_a_container),
     IN_TREE(the_best_state_of_a_row_counts_and_errors_count_once))
