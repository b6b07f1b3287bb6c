#include "model/gpu_models.h"

#include "model/identity.h"

#include <string.h>

#define C2C_MODEL                                                                                  \
    { .attachment = BW_ATTACH_NVLINK, .switch_links = 18 }

/* NVIDIA's device ids. */
/* clang-format off */
static const struct {
    const char *ids;
    bw_gpu_model model;
} models[] = {
    /* A100; A800 and H800; H100, H200 and H20; B100 to B300 */
    {"20b0 20b2",           {.sxm = true, .switch_links = 12}},
    {"20f3 2324",           {.sxm = true, .switch_links = 8}},
    {"2330 2335 2329 232c", {.sxm = true, .switch_links = 18}},
    {"2901 2909 29bc 3182", {.sxm = true, .switch_links = 18, .always_switched = true}},
    /* Beside a Grace or a Vera CPU; GB10 */
    {"2342 2345 2348 2941 31a1 31c2 31c3 307f", C2C_MODEL},
    {"2e12", {.attachment = BW_ATTACH_SHARED}},
    /* RTX 2080 Ti; RTX 3090, A6000 and A40; A100 and H100 as PCIe cards */
    {"1e04 1e07",                {.bridge_links = 2}},
    {"2203 2204 2230 2235",      {.bridge_links = 4}},
    {"20b1 20b5 20f1 2321 2331", {.bridge_links = 4}},
    /* P100 and V100 */
    {"15f9 1db1 1db2 1db5 1db7 1db8 1df0 1df2 1df5", {.uneven_mesh = true}},
    /* CMP mining boards */
    {"20c2 2082 1e09 1f0b 2189 220d 248a", {.wired_generation = 1, .wired_width = 4}},
};
/* clang-format on */

bw_gpu_model bw_find_model(const char *pci_id) {
    static const char nvidia[] = "10de:";
    if (strlen(pci_id) != strlen("10de:0000") || strncmp(pci_id, nvidia, strlen(nvidia)) != 0 ||
        strchr(pci_id, ' '))
        return (bw_gpu_model){0};
    for (size_t i = 0; i < BW_COUNT(models); i++)
        if (strstr(models[i].ids, pci_id + strlen(nvidia)))
            return models[i].model;
    return (bw_gpu_model){0};
}

/* Without sysfs there is no id. A name may then explain uneven NVLinks, but never shows a fault. */
bw_gpu_model bw_model_of(const bw_device_record *card) {
    if (bw_real_link(card)->kind == BW_LINK_C2C) /* its record has no PCIe hops, and so no id */
        return (bw_gpu_model)C2C_MODEL;
    bw_gpu_model model = bw_find_model(bw_pci_id_of(card));
    model.uneven_mesh |= strstr(card->name, "V100") || strstr(card->name, "P100");
    return model;
}
