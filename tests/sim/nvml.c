/* The stand-in for NVML. Tests reach it through a link named libnvidia-ml.so.1. */
#include "sim.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SUCCESS = 0, NOT_SUPPORTED = 3, NOT_FOUND = 6, DRIVER_NOT_LOADED = 9 };

typedef struct {
    unsigned id, scope;
    long long timestamp, latency;
    int type, result;
    unsigned long long value;
} field;

typedef struct {
    unsigned pid;
    unsigned long long bytes;
    unsigned instances[2];
} process;

#define NVML(name, ...)                                                                            \
    SIM_EXPORT int name(__VA_ARGS__);                                                              \
    int name(__VA_ARGS__)

#define NUMBER(name, value)                                                                        \
    NVML(name, const sim_card *card, unsigned *number) {                                           \
        SIM_LOCKED;                                                                                \
        *number = (unsigned)(value);                                                               \
        return card ? SUCCESS : NOT_FOUND;                                                         \
    }

NUMBER(nvmlDeviceGetCurrPcieLinkGeneration, sim_generation(card))
NUMBER(nvmlDeviceGetCurrPcieLinkWidth, sim_setting(card, "width", 16))
NUMBER(nvmlDeviceGetMaxPcieLinkGeneration, sim_number("gen", 4))
NUMBER(nvmlDeviceGetGpuMaxPcieLinkGeneration, sim_number("card-gen", sim_number("gen", 4)))
NUMBER(nvmlDeviceGetMaxPcieLinkWidth, 16)
NUMBER(nvmlDeviceGetPcieReplayCounter,
       7 + card->replays + sim_setting(card, "errors-per-second", 0) * sim_now())
NUMBER(nvmlDeviceGetPowerUsage, 1000 * sim_setting(card, "watts", 70))
NUMBER(nvmlDeviceGetModuleId, card - sim_cards + 1)

#define TEXT(name, prefix)                                                                         \
    NVML(name, const sim_card *card, char *text, unsigned bytes) {                                 \
        snprintf(text, bytes, "%s", prefix);                                                       \
        return card ? SUCCESS : NOT_FOUND;                                                         \
    }

TEXT(nvmlDeviceGetBoardPartNumber, "000-SIM-00")
TEXT(nvmlDeviceGetVbiosVersion, "00.00.00.00.01")

NVML(nvmlDeviceGetSerial, const sim_card *card, char *text, unsigned bytes) {
    snprintf(text, bytes, "SIM%td", card - sim_cards);
    return SUCCESS;
}

NVML(nvmlInit_v2, void) {
    return sim_flag("no-nvml") ? DRIVER_NOT_LOADED : SUCCESS;
}

NVML(nvmlShutdown, void) {
    return SUCCESS;
}

NVML(nvmlDeviceGetHandleByPciBusId_v2, const char *address, sim_card **card) {
    long index = strtol(strchr(address, ':') + 1, NULL, 16) - 0x10;
    if (index < 0 || index >= (long)sim_number("cards", 1))
        return NOT_FOUND;
    *card = &sim_cards[index];
    return SUCCESS;
}

NVML(nvmlDeviceGetHandleByUUID, const char *uuid, sim_card **card) {
    (void)uuid, (void)card;
    return NOT_FOUND;
}

static int index_of(const sim_card *card) {
    return (int)(card - sim_cards);
}

static double once_loaded(const sim_card *card, const char *key) {
    return card->traffic_seconds > 0 ? sim_setting(card, key, 0) : 0;
}

static double nvlink_field(const sim_card *card, const field *f) {
    if (sim_flag("no-nvlink-calls") || sim_far_end(index_of(card), (int)f->scope) == SIM_NO_LINK)
        return -1;
    if (f->id == 164)
        return 25000;
    return f->scope || f->id == 163
               ? 0
               : card->nvlink_copies *
                     sim_setting(card, f->id == 161 ? "nvlink-replays" : "nvlink-recoveries", 0);
}

/* Below zero where it is not supported. */
static double field_value(const sim_card *card, const field *f) {
    uint32_t visible = sim_flag("lagging-counters") ? 0xF0000000 : UINT32_MAX;
    switch (f->id) {
    case 3: /* corrected ECC errors, and then uncorrected ones; the same for the GPU's life */
    case 5:
        return 12;
    case 4:
    case 6:
        return 1 + once_loaded(card, "ecc-errors");
    case 161:
    case 162:
    case 163:
    case 164:
        return nvlink_field(card, f);
    case 169: /* recoveries, which always rise */
        return card->traffic_seconds * 1e4;
    case 170:
        return sim_flag("c2c") ? 10 : -1;
    case 172:
        return sim_flag("c2c") && !sim_flag("c2c-unrated") ? 45000 : -1;
    case 230:
        return sim_number("recovery", 0);
    case 176:
        return card->bad_packets;
    case 197: /* the byte counters start just short of wrapping */
    case 198:
        return sim_flag("no-counters")
                   ? -1.0
                   : (uint32_t)((card->counted[f->id == 198] & visible) - 300000000);
    default:
        return -1;
    }
}

NVML(nvmlDeviceGetFieldValues, const sim_card *card, int count, field *fields) {
    SIM_LOCKED;
    for (field *f = fields; f < fields + count; f++) {
        double value = field_value(card, f);
        f->type = 1;
        f->result = value < 0 ? NOT_SUPPORTED : SUCCESS;
        f->value = value < 0 ? 0 : (unsigned long long)value;
    }
    return SUCCESS;
}

static bool is_held_elsewhere(const sim_card *card) {
    if (card->open || !sim_flag("exclusive"))
        return false;
    return !sim_claim(index_of(card), true) || !sim_claim(index_of(card), false);
}

NVML(nvmlDeviceGetComputeRunningProcesses_v3, const sim_card *card, unsigned *count,
     process *processes) {
    SIM_LOCKED;
    bool busy = sim_setting(card, "busy", sim_flag_for(index_of(card), "busy")) > 0;
    *count = (unsigned)(card->open + busy + is_held_elsewhere(card));
    for (unsigned i = 0; i < *count; i++)
        processes[i] = (process){.pid = (unsigned)getpid() + i};
    return SUCCESS;
}

NVML(nvmlDeviceGetMemoryInfo_v2, const sim_card *card, unsigned long long memory[5]) {
    memory[4] = (unsigned long long)sim_number(
                    "used", sim_flag_for(index_of(card), "hidden-busy") ? 65 : 64)
                << 20;
    return (unsigned)memory[0] == (40 | 2 << 24) ? SUCCESS : NOT_SUPPORTED;
}

NVML(nvmlDeviceGetCurrentClocksEventReasons, const sim_card *card, unsigned long long *reasons) {
    SIM_LOCKED;
    *reasons = (unsigned long long)sim_setting(card, "throttled", 0);
    return SUCCESS;
}

NVML(nvmlEventSetCreate, sim_card ***set) {
    *set = calloc(1, sizeof(sim_card *));
    return *set ? SUCCESS : NOT_SUPPORTED;
}

NVML(nvmlDeviceRegisterEvents, sim_card *card, unsigned long long types, sim_card **set) {
    *set = types == 8 ? card : NULL;
    return SUCCESS;
}

NVML(nvmlEventSetWait_v2, sim_card **set, unsigned long long event[4], unsigned milliseconds) {
    enum { TIMEOUT = 10 };
    SIM_LOCKED;
    (void)milliseconds;
    if (!*set || (*set)->xid_told || !(once_loaded(*set, "xid") > 0))
        return TIMEOUT;
    (*set)->xid_told = true;
    event[1] = 8;
    event[2] = (unsigned long long)once_loaded(*set, "xid");
    return SUCCESS;
}

NVML(nvmlEventSetFree, sim_card **set) {
    free((void *)set);
    return SUCCESS;
}

NVML(nvmlDeviceGetNvLinkState, const sim_card *card, unsigned link, unsigned *up) {
    int end = sim_far_end(index_of(card), (int)link);
    *up = end != SIM_LINK_DOWN;
    return end == SIM_NO_LINK || sim_flag("no-nvlink-calls") ? NOT_SUPPORTED : SUCCESS;
}

NVML(nvmlDeviceGetNvLinkRemoteDeviceType, const sim_card *card, unsigned link, unsigned *type) {
    *type = sim_far_end(index_of(card), (int)link) == SIM_TO_SWITCH ? 2 : 0;
    return SUCCESS;
}

NVML(nvmlDeviceGetNvLinkRemotePciInfo_v2, const sim_card *card, unsigned link, unsigned info[17]) {
    info[5] = 0x10 + (unsigned)sim_far_end(index_of(card), (int)link); /* the bus */
    return SUCCESS;
}

NVML(nvmlDeviceGetGraphicsRunningProcesses_v3, const sim_card *card, unsigned *count,
     process *processes) {
    *count = sim_flag_for((int)(card - sim_cards), "graphics");
    processes[0] = (process){.pid = 1};
    return SUCCESS;
}

NVML(nvmlDeviceGetMigMode, const sim_card *card, unsigned *now, unsigned *pending) {
    *now = *pending = card == sim_cards && (sim_flag("mig") || sim_flag("empty-mig"));
    return SUCCESS;
}

NVML(nvmlSystemGetConfComputeSettings, unsigned settings[5]) {
    settings[2] = sim_flag("confidential");
    settings[4] = sim_flag("protected-pcie");
    return settings[0] == (20 | 1 << 24) ? SUCCESS : NOT_SUPPORTED;
}

NVML(nvmlDeviceGetGpuFabricInfoV, const sim_card *card, unsigned info[9]) {
    info[5] = SUCCESS;
    info[7] = (unsigned)sim_number_for(index_of(card), "fabric", 0);
    return info[0] == (36 | 2 << 24) ? SUCCESS : NOT_SUPPORTED;
}

NVML(nvmlDeviceGetP2PStatus, const sim_card *card, const sim_card *peer, int capability,
     int *status) {
    *status = capability == 2 && sim_nvlink_gb_per_s(index_of(card), index_of(peer)) > 0 ? 0 : 5;
    return SUCCESS;
}

NVML(nvmlSystemGetDriverVersion, char *version, unsigned bytes) {
    snprintf(version, bytes, "999.1");
    return SUCCESS;
}

NVML(nvmlSystemGetConfComputeState, unsigned *state) {
    state[1] = sim_flag("confidential");
    return SUCCESS;
}

NVML(nvmlDeviceGetTemperature, const sim_card *card, int sensor, unsigned *celsius) {
    SIM_LOCKED;
    *celsius = card->traffic_seconds < 20 ? 40 + (unsigned)card->traffic_seconds : 60;
    return sensor ? NOT_SUPPORTED : SUCCESS;
}
