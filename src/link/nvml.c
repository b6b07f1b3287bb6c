/* Telemetry from NVIDIA's management library, opened at run time. */
#include "link/nvml_card.h"

#include <dlfcn.h>
#include <string.h>

enum { SUCCESS = BW_NVML_SUCCESS, INSUFFICIENT_SIZE = 7, PROTECTED_PCIE = 1, EVENT_XID = 8 };

/* A reading is a field of nvmlDeviceGetFieldValues or, failing that, a function of its own. */
static const struct {
    const char *function;
    unsigned field;
} readings[BW_READINGS] = {
    [BW_READ_GENERATION] = {"nvmlDeviceGetCurrPcieLinkGeneration", 0},
    [BW_READ_WIDTH] = {"nvmlDeviceGetCurrPcieLinkWidth", 0},
    [BW_READ_MAX_GENERATION] = {"nvmlDeviceGetMaxPcieLinkGeneration", 0},
    [BW_READ_MAX_WIDTH] = {"nvmlDeviceGetMaxPcieLinkWidth", 0},
    [BW_READ_CARD_GENERATION] = {"nvmlDeviceGetGpuMaxPcieLinkGeneration", 0},
    [BW_READ_HOST_NVLINKS] = {NULL, 170},
    [BW_READ_HOST_NVLINK_MB_PER_S] = {NULL, 172},
    [BW_READ_BYTES_SENT] = {NULL, 197},
    [BW_READ_BYTES_RECEIVED] = {NULL, 198},
    [BW_READ_MILLIWATTS] = {"nvmlDeviceGetPowerUsage", 186},
    [BW_READ_MODULE] = {"nvmlDeviceGetModuleId", 0},
    [BW_READ_RECOVERY] = {NULL, 230},
    [BW_READ_ECC_CORRECTED] = {NULL, 3},
    [BW_READ_ECC_UNCORRECTED] = {NULL, 4},
    [BW_READ_LIFETIME_ECC_CORRECTED] = {NULL, 5},
    [BW_READ_LIFETIME_ECC_UNCORRECTED] = {NULL, 6},
    [BW_READ_REPLAYS] = {"nvmlDeviceGetPcieReplayCounter", 0},
    [BW_READ_REPLAY_ROLLOVERS] = {NULL, 95},
    [BW_READ_RECOVERIES] = {NULL, 169},
    [BW_READ_CORRECTABLE] = {NULL, 173},
    [BW_READ_NAKS_RECEIVED] = {NULL, 174},
    [BW_READ_RECEIVER_ERRORS] = {NULL, 175},
    [BW_READ_BAD_TLPS] = {NULL, 176},
    [BW_READ_NAKS_SENT] = {NULL, 177},
    [BW_READ_BAD_DLLPS] = {NULL, 178},
    [BW_READ_NON_FATAL] = {NULL, 179},
    [BW_READ_FATAL] = {NULL, 180},
    [BW_READ_UNSUPPORTED_REQUESTS] = {NULL, 181},
    [BW_READ_CRC_ERRORS] = {NULL, 182},
    [BW_READ_LANE_ERRORS] = {NULL, 183},
};

typedef struct {
    unsigned id, scope;
    long long timestamp, latency;
    int type, result;
    union {
        unsigned narrow;
        unsigned long long wide;
    } value;
} field_value;

typedef struct {
    unsigned pid;
    unsigned long long memory_bytes;
    unsigned gpu_instance, compute_instance;
} process_info;

typedef struct {
    void *device;
    unsigned long long type, data;
    unsigned gpu_instance, compute_instance;
} event;

bool bw_nvml_look_up(const bw_nvml_card *card, const char *name, void *slot) {
    void *address = dlsym(card->library, name);
    memcpy(slot, &address, sizeof address);
    return address != NULL;
}

static bool find_by(bw_nvml_card *card, const char *function, const char *key) {
    int (*find)(const char *, void **);
    return bw_nvml_look_up(card, function, &find) && find(key, &card->handle) == SUCCESS;
}

static void close_card(void *argument) {
    bw_nvml_card *card = argument;
    int (*free_events)(void *);
    if (card->events && bw_nvml_look_up(card, "nvmlEventSetFree", &free_events))
        (void)free_events(card->events); /* nothing depends on it */
    if (card->shutdown)
        (void)card->shutdown(); /* nothing depends on it */
    dlclose(card->library);
}

/* Where registering fails, the set stays empty. */
static void subscribe_to_xids(bw_nvml_card *card) {
    int (*create)(void **), (*subscribe)(void *, unsigned long long, void *);
    if (bw_nvml_look_up(card, "nvmlEventSetCreate", &create) && create(&card->events) == SUCCESS &&
        bw_nvml_look_up(card, "nvmlDeviceRegisterEvents", &subscribe))
        (void)subscribe(card->handle, EVENT_XID, card->events);
}

static bool next_xid(void *argument, unsigned wait_milliseconds, uint64_t *xid) {
    const bw_nvml_card *card = argument;
    int (*wait)(void *, event *, unsigned);
    event next = {0};
    bool came = card->events && bw_nvml_look_up(card, "nvmlEventSetWait_v2", &wait) &&
                wait(card->events, &next, wait_milliseconds) == SUCCESS;
    *xid = next.data;
    return came && next.type == EVENT_XID;
}

/* The library counts its users, so each GPU starts it. */
static void *open_card(bw_arena *arena, const char *sysfs, const bw_address *address,
                       const char *uuid) {
    int (*init)(void);
    bw_nvml_card *card = bw_alloc(arena, 1, sizeof *card);
    (void)sysfs;
    /* Never unloaded: the GPU runtimes use it too. */
    card->library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_NODELETE);
    if (!card->library)
        return NULL;
    /* By address where there is one: under MIG, a UUID names a slice, and the link is the GPU's.
     */
    if (bw_nvml_look_up(card, "nvmlInit_v2", &init) && init() == SUCCESS &&
        bw_nvml_look_up(card, "nvmlShutdown", &card->shutdown) &&
        ((address->text[0] && find_by(card, "nvmlDeviceGetHandleByPciBusId_v2", address->text)) ||
         (uuid && find_by(card, "nvmlDeviceGetHandleByUUID", bw_format(arena, "GPU-%s", uuid))))) {
        subscribe_to_xids(card);
        return card;
    }
    close_card(card);
    return NULL;
}

static bool read_number(const bw_nvml_card *card, const char *function, uint64_t *value) {
    int (*query)(void *, unsigned *);
    unsigned number = 0;
    bool known = bw_nvml_look_up(card, function, &query) && query(card->handle, &number) == SUCCESS;
    *value = number;
    return known;
}

bool bw_nvml_field(const bw_nvml_card *card, unsigned id, unsigned first_scope, unsigned count,
                   uint64_t *sum) {
    int (*query)(void *, int, field_value *);
    field_value fields[BW_MOST_NVLINKS];
    bool known = false;
    *sum = 0;
    for (unsigned i = 0; i < count; i++)
        fields[i] = (field_value){.id = id, .scope = first_scope + i};
    if (!id || !bw_nvml_look_up(card, "nvmlDeviceGetFieldValues", &query) ||
        query(card->handle, (int)count, fields) != SUCCESS)
        return false;
    for (const field_value *field = fields; field < fields + count; field++) {
        bool wide = field->type >= 2 && field->type <= 4;
        if (field->result != SUCCESS || !(wide || field->type == 1 || field->type == 5))
            continue;
        *sum += wide ? field->value.wide : field->value.narrow;
        known = true;
    }
    return known;
}

static bool read_used_bytes(const bw_nvml_card *card, uint64_t *bytes) {
    int (*query)(void *, void *);
    struct {
        unsigned version;
        unsigned long long total, reserved, free, used;
    } memory = {.version = sizeof memory | 2U << 24};
    bool known = bw_nvml_look_up(card, "nvmlDeviceGetMemoryInfo_v2", &query) &&
                 query(card->handle, &memory) == SUCCESS;
    *bytes = memory.used;
    return known;
}

/* The power cap is ordinary under load. A power brake or a slowdown with no heat is not. */
static bool read_throttling(const bw_nvml_card *card, uint64_t *throttling) {
    enum { POWER_CAP = 0x04, HEAT = 0x20 | 0x40, HARDWARE = 0x08 | 0x80 };
    int (*query)(void *, unsigned long long *);
    unsigned long long reasons = 0;
    bool known = (bw_nvml_look_up(card, "nvmlDeviceGetCurrentClocksEventReasons", &query) ||
                  bw_nvml_look_up(card, "nvmlDeviceGetCurrentClocksThrottleReasons", &query)) &&
                 query(card->handle, &reasons) == SUCCESS;
    *throttling = reasons & HEAT        ? BW_BY_HEAT
                  : reasons & HARDWARE  ? BW_BY_HARDWARE
                  : reasons & POWER_CAP ? BW_BY_POWER
                                        : BW_FULL_CLOCKS;
    return known;
}

static bool read_free_bytes(const bw_nvml_card *card, uint64_t *bytes) {
    int (*query)(void *, unsigned long long[3]);
    unsigned long long total_free_used[3] = {0};
    bool known = bw_nvml_look_up(card, "nvmlDeviceGetMemoryInfo", &query) &&
                 query(card->handle, total_free_used) == SUCCESS;
    *bytes = total_free_used[1];
    return known;
}

static bool count_processes(const bw_nvml_card *card, const char *function, uint64_t *distinct) {
    int (*query)(void *, unsigned *, process_info *);
    process_info processes[64];
    unsigned count = BW_COUNT(processes);
    if (!bw_nvml_look_up(card, function, &query))
        return false;
    int result = query(card->handle, &count, processes);
    *distinct = result == SUCCESS ? 0 : count;
    for (unsigned i = 0; result == SUCCESS && i < count; i++) {
        unsigned first = 0;
        while (processes[first].pid != processes[i].pid)
            first++;
        *distinct += first == i;
    }
    return result == SUCCESS || result == INSUFFICIENT_SIZE;
}

static bool read_mig(const bw_nvml_card *card, uint64_t *on) {
    int (*query)(void *, unsigned *, unsigned *);
    unsigned now = 0, pending = 0;
    bool known = bw_nvml_look_up(card, "nvmlDeviceGetMigMode", &query) &&
                 query(card->handle, &now, &pending) == SUCCESS;
    *on = now;
    return known;
}

/* In protected PCIe mode, which spans several GPUs, the feature itself reads as off. */
static bool read_confidential(const bw_nvml_card *card, uint64_t *on) {
    int (*query)(void *);
    unsigned environment_feature_tools[3] = {0};
    struct {
        unsigned version, environment, feature, tools, several_cards;
    } settings = {.version = sizeof settings | 1U << 24};
    bool known = bw_nvml_look_up(card, "nvmlSystemGetConfComputeState", &query) &&
                 query(environment_feature_tools) == SUCCESS;
    bool protected_pcie = bw_nvml_look_up(card, "nvmlSystemGetConfComputeSettings", &query) &&
                          query(&settings) == SUCCESS && settings.several_cards == PROTECTED_PCIE;
    *on = environment_feature_tools[1] == 1 || protected_pcie;
    return known || protected_pcie;
}

static bool read_fabric(const bw_nvml_card *card, uint64_t *state) {
    static const bw_fabric_state states[] = {BW_NO_FABRIC, BW_FABRIC_NOT_STARTED,
                                             BW_FABRIC_IN_PROGRESS, BW_FABRIC_COMPLETED};
    int (*query)(void *, void *);
    struct {
        unsigned version;
        unsigned char cluster[16];
        unsigned status, clique;
        unsigned char state;
        unsigned health;
    } info = {.version = sizeof info | 2U << 24};
    if (!bw_nvml_look_up(card, "nvmlDeviceGetGpuFabricInfoV", &query) ||
        query(card->handle, &info) != SUCCESS || info.state >= BW_COUNT(states))
        return false;
    bool failed = states[info.state] == BW_FABRIC_COMPLETED && info.status != SUCCESS;
    *state = failed ? BW_FABRIC_FAILED : states[info.state];
    return true;
}

static bool read_celsius(const bw_nvml_card *card, uint64_t *celsius) {
    int (*query)(void *, int, unsigned *);
    unsigned of_the_die = 0;
    bool known = bw_nvml_look_up(card, "nvmlDeviceGetTemperature", &query) &&
                 query(card->handle, 0, &of_the_die) == SUCCESS;
    *celsius = of_the_die;
    return known;
}

static bool read_text(void *argument, bw_text_reading reading, char *text, unsigned bytes) {
    static const char *const functions[] = {[BW_TEXT_SERIAL] = "nvmlDeviceGetSerial",
                                            [BW_TEXT_PART_NUMBER] = "nvmlDeviceGetBoardPartNumber",
                                            [BW_TEXT_VBIOS] = "nvmlDeviceGetVbiosVersion"};
    const bw_nvml_card *card = argument;
    int (*of_system)(char *, unsigned), (*of_card)(void *, char *, unsigned);
    if (reading == BW_TEXT_DRIVER)
        return bw_nvml_look_up(card, "nvmlSystemGetDriverVersion", &of_system) &&
               of_system(text, bytes) == SUCCESS;
    return bw_nvml_look_up(card, functions[reading], &of_card) &&
           of_card(card->handle, text, bytes) == SUCCESS;
}

static bool read_card(void *card, bw_reading reading, uint64_t *value) {
    switch (reading) {
    case BW_READ_FREE_BYTES:
        return read_free_bytes(card, value);
    case BW_READ_CONFIDENTIAL:
        return read_confidential(card, value);
    case BW_READ_CELSIUS:
        return read_celsius(card, value);
    case BW_READ_PROCESSES:
        return count_processes(card, "nvmlDeviceGetComputeRunningProcesses_v3", value);
    case BW_READ_GRAPHICS_PROCESSES:
        return count_processes(card, "nvmlDeviceGetGraphicsRunningProcesses_v3", value);
    case BW_READ_FABRIC:
        return read_fabric(card, value);
    case BW_READ_MIG:
        return read_mig(card, value);
    case BW_READ_USED_BYTES:
        return read_used_bytes(card, value);
    case BW_READ_THROTTLING:
        return read_throttling(card, value);
    case BW_READ_NVLINK_REPLAYS:
    case BW_READ_NVLINK_RECOVERIES:
    case BW_READ_NVLINK_CRC_ERRORS:
        return bw_nvml_nvlink_errors(card, reading, value);
    default:
        return bw_nvml_field(card, readings[reading].field, 0, 1, value) ||
               (readings[reading].function && read_number(card, readings[reading].function, value));
    }
}

const bw_telemetry_source bw_nvml_source = {.name = BW_FROM_NVML,
                                            .open = open_card,
                                            .read = read_card,
                                            .read_text = read_text,
                                            .nvlink = bw_nvml_is_linked,
                                            .nvlinks = bw_nvml_nvlinks,
                                            .next_xid = next_xid,
                                            .close = close_card};
