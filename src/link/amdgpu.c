/* Telemetry from the files of Linux's amdgpu driver. */
#include "link/kfd.h"
#include "link/sysfs.h"
#include "link/telemetry.h"
#include "util/system.h"

/* A desktop keeps a GPU a few percent busy. The result lags by a fraction of a second. */
enum { BUSY_PERCENT = 20, BUSY_READINGS = 5 };

typedef struct {
    char directory[PATH_MAX];
    bool integrated, on_fabric;
    bool busy; /* before this process had given it any work */
} amdgpu_card;

static bool stays_busy(const amdgpu_card *card) {
    for (int i = 0; i < BUSY_READINGS; i++) {
        uint64_t percent;
        if (!bw_read_number(card->directory, "gpu_busy_percent", "", &percent) ||
            percent < BUSY_PERCENT)
            return false;
        bw_sleep(0.1);
    }
    return true;
}

static void *open_card(bw_arena *arena, const char *sysfs, const bw_address *address,
                       const char *uuid) {
    amdgpu_card *card = bw_alloc(arena, 1, sizeof *card);
    char metrics[8] = "";
    (void)uuid;
    if (!address->text[0] || !bw_sysfs_directory(sysfs, address->text, card->directory) ||
        !bw_is(bw_sysfs_driver(arena, sysfs, address), "amdgpu"))
        return NULL;
    /* The third byte is the format: 1 for GPUs, and 2 or 3 for APUs. */
    card->integrated = bw_read_text(card->directory, "gpu_metrics", metrics, sizeof metrics) &&
                       (metrics[2] == 2 || metrics[2] == 3);
    bw_kfd_gpus gpus = bw_read_kfd(arena, sysfs);
    BW_EACH (gpu, gpus) {
        bool same = bw_is(gpu->address.text, address->text);
        card->integrated |= same && gpu->integrated;
        card->on_fabric |= same && gpu->on_fabric;
    }
    card->busy = stays_busy(card);
    return card;
}

static bool read_card(void *argument, bw_reading reading, uint64_t *value) {
    const amdgpu_card *card = argument;
    uint64_t total = 0, used = 0;
    switch (reading) {
    case BW_READ_INTEGRATED:
        *value = card->integrated;
        return true;
    case BW_READ_HOST_FABRIC:
        *value = card->on_fabric;
        return true;
    case BW_READ_PROCESSES: /* it cannot count them, but work before ours was another's */
        *value = 2;
        return card->busy;
    case BW_READ_REPLAYS:
        return bw_read_number(card->directory, "pcie_replay_count", "", value);
    case BW_READ_ECC_CORRECTED:
        return bw_read_number(card->directory, "ras/umc_err_count", "ce:", value);
    case BW_READ_ECC_UNCORRECTED:
        return bw_read_number(card->directory, "ras/umc_err_count", "ue:", value);
    case BW_READ_FREE_BYTES:
        if (card->integrated || card->on_fabric ||
            !bw_read_number(card->directory, "mem_info_vram_total", "", &total) ||
            !bw_read_number(card->directory, "mem_info_vram_used", "", &used))
            return false;
        *value = total - BW_MIN(total, used);
        return true;
    default:
        return false;
    }
}

static bool read_text(void *argument, bw_text_reading reading, char *text, unsigned bytes) {
    static const char *const files[] = {[BW_TEXT_SERIAL] = "serial_number",
                                        [BW_TEXT_PART_NUMBER] = "product_number",
                                        [BW_TEXT_VBIOS] = "vbios_version"};
    const amdgpu_card *card = argument;
    return files[reading] && bw_read_text(card->directory, files[reading], text, bytes);
}

const bw_telemetry_source bw_amdgpu_source = {
    .name = BW_FROM_AMDGPU, .open = open_card, .read = read_card, .read_text = read_text};
