/* Some toolkits lack nvml.h, so the few declarations that are needed stand here. */
#include "link/nvml.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

enum {
    SUCCESS = 0,
    INSUFFICIENT_SIZE = 7,
    FIELD_C2C_LINK_COUNT = 170,
    FIELD_PCIE_TX_BYTES = 197,
    FIELD_PCIE_RX_BYTES = 198,
    P2P_CAPS_NVLINK = 2,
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

typedef int (*number_query)(void *, unsigned *);

struct bw_nvml {
    int (*init)(void);
    int (*shutdown)(void);
    int (*by_address)(const char *, void **);
    int (*by_uuid)(const char *, void **);
    number_query generation, width, max_generation, max_width, replays;
    int (*fields)(void *, int, field_value *);
    int (*processes)(void *, unsigned *, process_info *);
    int (*p2p_status)(void *, void *, int, int *);
    int (*memory)(void *, unsigned long long[3]);
};

bw_nvml *bw_nvml_open(bw_arena *arena) {
    /* Never unloaded: the GPU runtimes use it too. */
    void *module = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_NODELETE);
    if (!module)
        return NULL;
    bw_nvml *nvml = bw_alloc(arena, 1, sizeof *nvml);
    const struct {
        void *slot;
        const char *name;
    } symbols[] = {
        {&nvml->init, "nvmlInit_v2"},
        {&nvml->shutdown, "nvmlShutdown"},
        {&nvml->by_address, "nvmlDeviceGetHandleByPciBusId_v2"},
        {&nvml->by_uuid, "nvmlDeviceGetHandleByUUID"},
        {&nvml->generation, "nvmlDeviceGetCurrPcieLinkGeneration"},
        {&nvml->width, "nvmlDeviceGetCurrPcieLinkWidth"},
        {&nvml->max_generation, "nvmlDeviceGetMaxPcieLinkGeneration"},
        {&nvml->max_width, "nvmlDeviceGetMaxPcieLinkWidth"},
        {&nvml->replays, "nvmlDeviceGetPcieReplayCounter"},
        {&nvml->fields, "nvmlDeviceGetFieldValues"},
        {&nvml->processes, "nvmlDeviceGetComputeRunningProcesses_v3"},
        {&nvml->p2p_status, "nvmlDeviceGetP2PStatus"},
        {&nvml->memory, "nvmlDeviceGetMemoryInfo"},
    };
    for (size_t i = 0; i < BW_COUNT(symbols); i++) {
        void *address = dlsym(module, symbols[i].name);
        memcpy(symbols[i].slot, &address, sizeof address);
    }
    dlclose(module);
    bool essentials = nvml->init && nvml->shutdown && nvml->by_address && nvml->by_uuid;
    return essentials && nvml->init() == SUCCESS ? nvml : NULL;
}

void bw_nvml_close(bw_nvml *library) {
    if (library)
        (void)library->shutdown(); /* the run is over, and nothing depends on it */
}

bw_nvml_card bw_nvml_find(const bw_nvml *library, const bw_address *address, const char *uuid) {
    bw_nvml_card card = {.library = library};
    char name[64];
    if (!library)
        return card;
    if (address->text[0] && library->by_address(address->text, &card.handle) == SUCCESS)
        return card;
    snprintf(name, sizeof name, "GPU-%s", bw_or(uuid, ""));
    if (!uuid || library->by_uuid(name, &card.handle) != SUCCESS)
        card.handle = NULL;
    return card;
}

static unsigned number(bw_nvml_card card, number_query query) {
    unsigned value = 0;
    return query && query(card.handle, &value) == SUCCESS ? value : 0;
}

bool bw_nvml_path(bw_nvml_card card, const bw_address *address, bw_path *path) {
    if (!card.handle)
        return false;
    const bw_nvml *nvml = card.library;
    bw_function gpu = {
        .address = *address,
        .now = {(int)number(card, nvml->generation), (int)number(card, nvml->width)},
        .max = {(int)number(card, nvml->max_generation), (int)number(card, nvml->max_width)},
    };
    if (!bw_pcie_known(gpu.now))
        return false;
    *path = (bw_path){.source = "nvml", .count = 1, .hops = {gpu}};
    bw_path_resolve(path);
    path->upper_bound = true; /* whatever lies above the card's own link is unseen */
    return true;
}

static bool field(bw_nvml_card card, unsigned id, uint32_t *value) {
    field_value reading = {.id = id};
    if (!card.handle || !card.library->fields ||
        card.library->fields(card.handle, 1, &reading) != SUCCESS || reading.result != SUCCESS)
        return false;
    bool wide = reading.type >= 2 && reading.type <= 4;
    *value = wide ? (uint32_t)reading.value.wide : reading.value.narrow;
    return wide || reading.type == 1 || reading.type == 5;
}

bool bw_nvml_has_c2c(bw_nvml_card card) {
    uint32_t links = 0;
    return field(card, FIELD_C2C_LINK_COUNT, &links) && links > 0;
}

bool bw_nvml_nvlink(bw_nvml_card card, bw_nvml_card peer, bool *linked) {
    int status = 0;
    if (!card.handle || !peer.handle || !card.library->p2p_status ||
        card.library->p2p_status(card.handle, peer.handle, P2P_CAPS_NVLINK, &status) != SUCCESS)
        return false;
    *linked = status == 0;
    return true;
}

bool bw_nvml_bytes(bw_nvml_card card, bool received, uint32_t *bytes) {
    return field(card, received ? FIELD_PCIE_RX_BYTES : FIELD_PCIE_TX_BYTES, bytes);
}

uint64_t bw_nvml_replays(bw_nvml_card card) {
    return card.handle ? number(card, card.library->replays) : 0;
}

bool bw_nvml_free_bytes(bw_nvml_card card, uint64_t *bytes) {
    unsigned long long total_free_used[3];
    if (!card.handle || !card.library->memory ||
        card.library->memory(card.handle, total_free_used) != SUCCESS)
        return false;
    *bytes = total_free_used[1];
    return true;
}

int bw_nvml_other_processes(bw_nvml_card card, bool own_context) {
    process_info processes[64];
    unsigned count = BW_COUNT(processes);
    if (!card.handle || !card.library->processes)
        return 0;
    int result = card.library->processes(card.handle, &count, processes);
    if (result != SUCCESS)
        return result == INSUFFICIENT_SIZE ? (int)count - own_context : 0;

    int distinct = 0;
    for (unsigned i = 0; i < count; i++) {
        unsigned first = 0;
        while (processes[first].pid != processes[i].pid)
            first++;
        distinct += first == i;
        own_context |= processes[i].pid == (unsigned)getpid();
    }
    return BW_MAX(distinct - own_context, 0);
}
