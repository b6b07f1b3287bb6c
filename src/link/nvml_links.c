/* A GPU's NVLinks, as NVIDIA's management library tells them. */
#include "link/nvml_card.h"

enum { P2P_CAPS_NVLINK = 2, FIELD_SPEED = 164, FIELD_COMMON_SPEED = 90 };

typedef struct {
    char short_address[16];
    unsigned domain, bus, device, id, subsystem;
    char address[32];
} pci_info;

bool bw_nvml_is_linked(void *first, void *second, bool *linked) {
    const bw_nvml_card *card = first, *peer = second;
    int (*query)(void *, void *, int, int *);
    int status = 0;
    if (!bw_nvml_look_up(card, "nvmlDeviceGetP2PStatus", &query) ||
        query(card->handle, peer->handle, P2P_CAPS_NVLINK, &status) != BW_NVML_SUCCESS)
        return false;
    *linked = status == 0;
    return true;
}

static bool ask_link(const bw_nvml_card *card, const char *function, unsigned link, void *answer) {
    int (*query)(void *, unsigned, void *);
    return bw_nvml_look_up(card, function, &query) &&
           query(card->handle, link, answer) == BW_NVML_SUCCESS;
}

static void describe_link(bw_arena *arena, const bw_nvml_card *card, unsigned index,
                          bw_nvlink *link) {
    static const bw_far_end far_ends[] = {BW_TO_GPU, BW_TO_CPU, BW_TO_SWITCH};
    uint64_t mb_per_s = 0;
    unsigned type = 0;
    pci_info far = {0};
    if ((bw_nvml_field(card, FIELD_SPEED, index, 1, &mb_per_s) ||
         bw_nvml_field(card, FIELD_COMMON_SPEED, 0, 1, &mb_per_s)) &&
        mb_per_s)
        link->gb_per_s = (double)mb_per_s / 1e3;
    if (!ask_link(card, "nvmlDeviceGetNvLinkRemoteDeviceType", index, &type) ||
        type >= BW_COUNT(far_ends))
        return;
    link->far_end = far_ends[type];
    if (type == 0 && ask_link(card, "nvmlDeviceGetNvLinkRemotePciInfo_v2", index, &far))
        link->far_pci =
            bw_format(arena, "%s", bw_make_address(far.domain, far.bus, far.device, 0).text);
}

bw_nvlinks bw_nvml_nvlinks(bw_arena *arena, void *card) {
    bw_nvlinks links = {0};
    for (unsigned index = 0; index < BW_MOST_NVLINKS; index++) {
        unsigned state = 0;
        if (!ask_link(card, "nvmlDeviceGetNvLinkState", index, &state))
            continue;
        bw_nvlink link = {.index = index, .up = state != 0, .gb_per_s = NAN};
        if (link.up)
            describe_link(arena, card, index, &link);
        BW_PUSH(arena, links, link);
    }
    return links;
}

/* Each generation has fields of its own: a total up to Ampere, and then one for each link on Hopper
 * and on Blackwell. C2C's are added to them. */
bool bw_nvml_nvlink_errors(const bw_nvml_card *card, bw_reading reading, uint64_t *value) {
    static const struct {
        unsigned total, hopper, blackwell, c2c;
    } fields[] = {{52, 161, 208, 232}, {59, 162, 215, 0}, {38, 163, 0, 231}};
    size_t which = reading - BW_READ_NVLINK_REPLAYS;
    uint64_t c2c = 0;
    bool known = bw_nvml_field(card, fields[which].hopper, 0, BW_MOST_NVLINKS, value) ||
                 bw_nvml_field(card, fields[which].blackwell, 0, BW_MOST_NVLINKS, value) ||
                 bw_nvml_field(card, fields[which].total, 0, 1, value);
    known |= bw_nvml_field(card, fields[which].c2c, 0, BW_MOST_NVLINKS, &c2c);
    *value += c2c;
    return known;
}
