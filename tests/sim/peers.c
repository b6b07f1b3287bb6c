/* The simulator's paths between GPUs, and the links that several GPUs share. */
#include "sim.h"

#include <pthread.h>
#include <stdlib.h>

enum { MOST_PEERS = 8, MOST_THREADS = 64 };

static bool enabled[SIM_MOST_CARDS][SIM_MOST_CARDS];

bool sim_is_pair(const char *key, int a, int b) {
    int pair = (int)sim_number(key, -1);
    return pair == a * 100 + b || pair == b * 100 + a;
}

bool sim_has_access(int card, int peer) {
    return enabled[card][peer];
}

int sim_far_end(int card, int link) {
    /* Each GPU of a DGX-1 has two double and two single connections. */
    static const int mesh[8][6] = {{1, 2, 3, 3, 4, 4}, {0, 2, 2, 3, 5, 5}, {0, 1, 1, 3, 3, 6},
                                   {0, 0, 1, 2, 2, 7}, {0, 0, 5, 6, 7, 7}, {1, 1, 4, 6, 6, 7},
                                   {2, 4, 5, 5, 7, 7}, {3, 4, 4, 5, 6, 6}};
    int cards = (int)sim_number("cards", 1);
    int links = (int)sim_number("nvlinks", sim_flag("hgx") ? 18 : sim_flag("bridges") ? 12 : 8);
    bool up = link < sim_number_for(card, "nvlinks-up", links);
    if (sim_flag("mesh") && (link >= 6 || card >= 8))
        return SIM_NO_LINK;
    if (sim_flag("mesh")) // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult)
        return up && mesh[card][link] < cards ? mesh[card][link] : SIM_LINK_DOWN;
    if (sim_flag("ring"))
        return link >= 6        ? SIM_NO_LINK
               : link < 4 && up ? (card + (link % 2 ? 1 : cards - 1)) % cards
                                : SIM_LINK_DOWN;
    if (sim_flag("bridges"))
        return link >= 18 ? SIM_NO_LINK : up && (card ^ 1) < cards ? card ^ 1 : SIM_LINK_DOWN;
    if (!(sim_flag("nvlink") || sim_flag("hgx")) || link >= links)
        return SIM_NO_LINK;
    return up ? SIM_TO_SWITCH : SIM_LINK_DOWN;
}

double sim_nvlink_gb_per_s(int a, int b) {
    int from_a = 0, from_b = 0;
    for (int link = 0; link < 36 && a != b; link++) {
        from_a += sim_far_end(a, link) == b || sim_far_end(a, link) == SIM_TO_SWITCH;
        from_b += sim_far_end(b, link) == a || sim_far_end(b, link) == SIM_TO_SWITCH;
    }
    return 25 * (from_a < from_b ? from_a : from_b);
}

cudaError_t cudaDeviceCanAccessPeer(int *canAccessPeer, int device, int peerDevice) {
    SIM_CALL;
    int half = (int)sim_number("cards", 1) / 2, card = sim_card_of(device),
        peer = sim_card_of(peerDevice);
    bool by_pcie = sim_flag("peer") && (!sim_flag("sockets") || (card < half) == (peer < half));
    *canAccessPeer = card != peer && (by_pcie || sim_nvlink_gb_per_s(card, peer) > 0) &&
                     !sim_is_pair("cut-pair", card, peer);
    return cudaSuccess;
}

cudaError_t cudaDeviceEnablePeerAccess(int peerDevice, unsigned int flags) {
    SIM_CALL;
    int count = 0;
    for (int peer = 0; peer < SIM_MOST_CARDS; peer++)
        count += enabled[sim_card_of(sim_device)][peer];
    if (enabled[sim_card_of(sim_device)][sim_card_of(peerDevice)])
        return cudaErrorPeerAccessAlreadyEnabled;
    if (flags || (count == MOST_PEERS && !sim_flag("nvlink") && !sim_flag("hgx")))
        return flags ? cudaErrorInvalidValue : cudaErrorTooManyPeers;
    enabled[sim_card_of(sim_device)][sim_card_of(peerDevice)] = true;
    return cudaSuccess;
}

cudaError_t cudaDeviceDisablePeerAccess(int peerDevice) {
    SIM_CALL;
    bool was = enabled[sim_card_of(sim_device)][sim_card_of(peerDevice)];
    enabled[sim_card_of(sim_device)][sim_card_of(peerDevice)] = false;
    return was ? cudaSuccess : cudaErrorPeerAccessNotEnabled;
}

/* Each living thread is taken to go on with its last large transfer. */
typedef struct {
    bool live;
    int issuer, sender, receiver;
} claim;

static claim claims[MOST_THREADS];

static void end_claim(void *own) {
    SIM_LOCKED;
    ((claim *)own)->live = false;
}

static claim *own_claim(void) {
    static pthread_key_t key;
    static bool made;
    if (!made && pthread_key_create(&key, end_claim) != 0)
        abort();
    made = true;
    claim *own = pthread_getspecific(key);
    for (claim *c = claims; !own && c < claims + MOST_THREADS; c++)
        own = c->live ? NULL : c;
    if (!own || pthread_setspecific(key, own) != 0)
        abort();
    return own;
}

static bool compete(const claim *a, const claim *b) {
    int size = (int)sim_number("switch", 1);
    bool same_way_by_host =
        (a->sender < 0 && b->sender < 0) || (a->receiver < 0 && b->receiver < 0);
    if (same_way_by_host)
        return a->issuer / size == b->issuer / size;
    return a->sender == b->sender || a->receiver == b->receiver;
}

int sim_sharers(int issuer, int sender, int receiver) {
    if (sim_number("cards", 1) < 2)
        return 1;
    claim *own = own_claim();
    int count = 1;
    *own = (claim){true, issuer, sender, receiver};
    for (const claim *c = claims; c < claims + MOST_THREADS; c++)
        count += c->live && c->issuer != issuer && compete(own, c);
    return count;
}
