/* A module that shows another module's first device as two, so that the code for several GPUs can
 * run against a real driver. BWTEST_TWIN_OF is that module's path. Its bandwidths mean nothing.
 * With BWTEST_TWIN_SAME_CARD it shows one, with another UUID; BWTEST_TWIN_WITHOUT_PEERS takes its
 * peer access away; BWTEST_TWIN_UNTUNED says that its copies may be slower than its kernels. */
#include "backend.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static bw_backend real;

static bw_status start(bw_runtime **runtime, int *count, bw_error *error) {
    BW_TRY(real.start(runtime, count, error));
    *count = getenv("BWTEST_TWIN_SAME_CARD") ? 1 : 2;
    return BW_OK;
}

/* With no address and no UUID, the two are taken for different GPUs. */
static bw_status describe(bw_runtime *runtime, int device, bw_device_info *info, bw_error *error) {
    BW_TRY(real.describe(runtime, 0, info, error));
    (void)device;
    info->uuid[0]++;
    if (getenv("BWTEST_TWIN_SAME_CARD"))
        return BW_OK;
    info->pci_domain = info->pci_bus = info->pci_device = info->pci_function = -1;
    memset(info->uuid, 0, sizeof info->uuid);
    return BW_OK;
}

static bw_status supports(bw_runtime *runtime, int device, bw_feature feature, bw_error *error) {
    (void)device;
    return feature == BW_OP_UNTUNED_COPY ? BW_OK : real.supports(runtime, 0, feature, error);
}

static bw_status open_twins(bw_runtime *runtime, const int *devices, int count,
                            bw_context **contexts, bw_error *error) {
    (void)devices;
    return real.open(runtime, (int[2]){0}, count, contexts, error);
}

/* A GPU can always reach its own memory. */
static bw_status reach(bw_context *context, bw_context *peer, bw_error *error) {
    (void)context, (void)peer, (void)error;
    return BW_OK;
}

/* The real table is known only once it is loaded, so this one is written then. */
BW_EXPORT bw_backend twin __asm__("bwtest_backend");
bw_backend twin;

__attribute__((constructor)) static void load(void) {
    const char *path = getenv("BWTEST_TWIN_OF");
    void *module = path ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    const bw_backend *table = module ? dlsym(module, "bwtest_backend") : NULL;
    if (!table)
        return;
    twin = real = *table;
    twin.name = "twin";
    twin.features &= ~BW_BIT(BW_OP_OPEN_APART); /* closing one twin would close the other */
    if (getenv("BWTEST_TWIN_WITHOUT_PEERS"))
        twin.features &= ~BW_BIT(BW_OP_PEER);
    if (getenv("BWTEST_TWIN_UNTUNED"))
        twin.features |= BW_BIT(BW_OP_UNTUNED_COPY);
    twin.start = start;
    twin.describe = describe;
    twin.supports = supports;
    twin.open = open_twins;
    twin.enable_peer = twin.disable_peer = reach;
}
