#include "judge/health/models.h"

#include "model/identity.h"

#include <string.h>

static const struct {
    const char *ids;
    bw_model model;
} models[] = {
    {"20b0 20b2", {.on_switches = 12}},              /* A100 */
    {"2330 2335 2901", {.on_switches = 18}},         /* H100, H200, B200 */
    {"20f3 2324", {.on_switches = 8}},               /* A800, H800 */
    {"1e04 1e07", {.per_bridge = 2}},                /* 2080 Ti */
    {"2203 2204 2230 2235", {.per_bridge = 4}},      /* 3090, A6000, A40 */
    {"20b1 20b5 20f1 2321 2331", {.per_bridge = 4}}, /* A100 and H100 as PCIe GPUs */
    {"15f9 1db1 1db2 1db5 1db7 1db8 1df0 1df2 1df5", {.uneven = true}}, /* P100, V100 */
};

/* Without sysfs there is no id. A name may then spare a GPU, but never blames one. */
bw_model bw_model_of(const bw_device_record *card) {
    const char *id = bw_pci_id_of(card);
    for (size_t i = 0;
         strlen(id) == strlen("10de:0000") && strncmp(id, "10de:", 5) == 0 && i < BW_COUNT(models);
         i++)
        if (strstr(models[i].ids, id + 5))
            return models[i].model;
    return (bw_model){.uneven = strstr(card->name, "V100") || strstr(card->name, "P100")};
}
