#include "link/platform.h"

#include "link/sysfs.h"
#include "util/system.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

/* From the PCI Express specification, as in Linux's pci_regs.h. */
enum {
    CAPABILITY_LIST = 0x34,
    EXTENDED_LIST = 0x100,
    CAPABILITY_EXPRESS = 0x10,
    DEVICE_CONTROL = 8,
    LINK_CONTROL = 16,
    ASPM_BITS = 3,
    CAPABILITY_ACS = 0x0d,
    ACS_CONTROL = 6,
    ACS_REDIRECT_BITS = 0x0c,
    MOST_CAPABILITIES = 64,
};

static const char *cpu_name(bw_arena *arena) {
    char text[4096];
    const char *line =
        bw_read_text("/proc", "cpuinfo", text, sizeof text) ? strstr(text, "model name") : NULL;
    const char *name = line ? strstr(line, ": ") : NULL;
    return name ? bw_format(arena, "%.*s", (int)strcspn(name + 2, "\n"), name + 2) : NULL;
}

static const char *hypervisor_name(bw_arena *arena) {
    char name[13] = "";
#ifdef __x86_64__
    unsigned words[4];
    __cpuid(1, words[0], words[1], words[2], words[3]);
    if (words[2] >> 31) {
        __cpuid(0x40000000, words[0], words[1], words[2], words[3]);
        memcpy(name, words + 1, 12);
    }
#endif
    return !*name ? "unknown" : bw_is(name, "KVMKVMKVM") ? "KVM" : bw_format(arena, "%s", name);
}

static bw_setting iommu_mode(const char *group) {
    char type[32];
    if (!bw_read_text(group, "type", type, sizeof type))
        return access(group, F_OK) == 0 ? BW_NO_SETTING : BW_OFF;
    return strncmp(type, "identity", 8) == 0 ? BW_PASSTHROUGH : BW_TRANSLATED;
}

bw_system bw_read_system(bw_arena *arena, const char *sysfs) {
    struct utsname kernel;
    bool named = uname(&kernel) == 0;
    return (bw_system){
        .kernel = named ? bw_format(arena, "%s %s", kernel.sysname, kernel.release) : NULL,
        .cpu = bw_or(cpu_name(arena), named ? bw_format(arena, "%s", kernel.machine) : NULL),
        .hypervisor = bw_sysfs_in_guest(sysfs) ? hypervisor_name(arena) : NULL,
        .iommu = iommu_mode(bw_format(arena, "%s/kernel/iommu_groups/0", sysfs)),
        .chassis = bw_sysfs_chassis(sysfs),
        .nvswitches = bw_sysfs_count_nvswitches(sysfs)};
}

/* -1 if it cannot be read. */
static int64_t config_value(int config, int64_t offset, size_t bytes) {
    unsigned char b[4] = {0};
    if (offset < 0 || pread(config, b, bytes, offset) != (ssize_t)bytes)
        return -1;
    return b[0] | b[1] << 8 | b[2] << 16 | (int64_t)b[3] << 24;
}

/* A register of the PCI Express capability. */
static int64_t express_register(int config, int offset) {
    int64_t at = config_value(config, CAPABILITY_LIST, 1);
    for (int i = 0; i < MOST_CAPABILITIES && at > 0; i++, at = config_value(config, at + 1, 1))
        if (config_value(config, at, 1) == CAPABILITY_EXPRESS)
            return config_value(config, at + offset, 2);
    return -1;
}

/* 0 for a function without ACS. */
static int64_t acs_control(int config) {
    int64_t at = EXTENDED_LIST;
    for (int i = 0; i < MOST_CAPABILITIES && at >= EXTENDED_LIST; i++) {
        int64_t head = config_value(config, at, 4);
        if (head < 0 || (head & 0xffff) == CAPABILITY_ACS)
            return head < 0 ? -1 : config_value(config, at + ACS_CONTROL, 2);
        at = head >> 20 & 0xffc;
    }
    return 0;
}

static int64_t largest_bar(const char *directory) {
    char text[2048], *at = text;
    int64_t largest = -1;
    bool known = bw_read_text(directory, "resource", text, sizeof text);
    for (int bar = 0; known && bar < 6; bar++) {
        uint64_t start = strtoull(at, &at, 16), end = strtoull(at, &at, 16);
        if (strtoull(at, &at, 16) && end > start && end - start < BW_GIB << 20)
            largest = BW_MAX(largest, (int64_t)(end - start + 1));
    }
    return largest;
}

/* Each bit of a BAR's mask stands for a size, from 1 MiB up. Linux shows it since 6.1. */
static int64_t largest_possible_bar(bw_arena *scratch, const char *directory) {
    uint64_t sizes = 0;
    for (int bar = 0; bar < 6; bar++) {
        char text[32];
        if (bw_read_text(directory, bw_format(scratch, "resource%d_resize", bar), text,
                         sizeof text))
            sizes |= strtoull(text, NULL, 16) & UINT32_MAX;
    }
    return sizes ? (int64_t)(BW_MIB << (63 - __builtin_clzll(sizes))) : -1;
}

/* One hop that has the setting outweighs any that lack it. */
static void note_setting(bw_setting *setting, int64_t value, int64_t bits, bw_setting on) {
    if (value >= 0 && (value & bits || !*setting))
        *setting = value & bits ? on : BW_OFF;
}

/* What reaches a root port has gone all the way up already, so ACS there redirects nothing. */
static void read_hop(bw_arena *scratch, const char *directory, bool is_root_port, bool is_card,
                     bw_platform *platform) {
    int config = open(bw_format(scratch, "%s/config", directory), O_RDONLY | O_CLOEXEC);
    int64_t control = is_card ? express_register(config, DEVICE_CONTROL) : -1;
    uint64_t l1;
    note_setting(&platform->aspm, express_register(config, LINK_CONTROL), ASPM_BITS, BW_ON);
    if (bw_read_number(directory, "link/l1_aspm", "", &l1))
        note_setting(&platform->aspm, l1 != 0, 1, BW_ON);
    if (is_card) {
        platform->iommu = iommu_mode(bw_format(scratch, "%s/iommu_group", directory));
        platform->bar_bytes = largest_bar(directory);
        platform->largest_bar_bytes = largest_possible_bar(scratch, directory);
    } else {
        note_setting(&platform->acs, acs_control(config), is_root_port ? 0 : ACS_REDIRECT_BITS,
                     BW_REDIRECTS);
    }
    if (control >= 0) {
        platform->payload_bytes = 128 << (control >> 5 & 7);
        platform->read_request_bytes = 128 << (control >> 12 & 7);
    }
    if (config >= 0)
        close(config);
}

bw_platform bw_read_platform(const char *sysfs, const bw_path *path, bw_telemetry telemetry) {
    bw_arena scratch = {0};
    bw_platform platform = {
        .bar_bytes = -1,
        .largest_bar_bytes = -1,
        .payload_bytes = -1,
        .read_request_bytes = -1,
        .fabric = (bw_fabric_state)bw_telemetry_count(telemetry, BW_READ_FABRIC),
        .mig = bw_telemetry_count(telemetry, BW_READ_MIG) > 0,
        .confidential = bw_telemetry_count(telemetry, BW_READ_CONFIDENTIAL) > 0};
    for (int hop = 0; hop < path->count && path->source == BW_FROM_SYSFS; hop++) {
        char directory[PATH_MAX];
        if (bw_sysfs_directory(sysfs, path->hops[hop].address.text, directory))
            read_hop(&scratch, directory, hop == 0, hop == path->count - 1, &platform);
    }
    bw_arena_free(&scratch);
    return platform;
}
