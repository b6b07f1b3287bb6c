/* Each link is reported twice: by the port above it and by the function below it. Counting up
 * from the GPU, hops therefore pair off into links. */
#include "link/path.h"

static bool is_bridge(const bw_function *hop) {
    return hop->class_code >> 8 == 0x0604;
}

static bool is_hypervisor_bridge(const bw_function *hop) {
    /* QEMU, virtio, VMware, Hyper-V, Amazon, Google, Xen, VirtualBox */
    static const unsigned vendors[] = {0x1b36, 0x1af4, 0x15ad, 0x1414,
                                       0x1d0f, 0x1ae0, 0x5853, 0x80ee};
    for (size_t i = 0; i < BW_COUNT(vendors); i++)
        if (hop->vendor == vendors[i])
            return is_bridge(hop);
    return false;
}

/* No real port carries a link that is faster or wider than the port itself. */
static bool outruns(const bw_function *below, const bw_function *port) {
    return bw_pcie_known(below->now) && bw_pcie_known(port->max) &&
           (below->now.generation > port->max.generation || below->now.width > port->max.width);
}

static bool claims_the_minimum(const bw_function *hop) {
    return hop->max.generation == 1 && hop->max.width == 1;
}

/* The switches on Vega and Instinct GPUs bear the vendor id of AMD's CPUs. So do its
 * chipsets, whose device ids start with 43 or 57. */
bool bw_is_own_switch(unsigned bridge_vendor, unsigned bridge_device, unsigned gpu_vendor) {
    if (bridge_vendor == BW_VENDOR_AMD_HOST && gpu_vendor == BW_VENDOR_AMD)
        return bridge_device >> 8 == 0x14 || bridge_device >> 8 == 0x15;
    return gpu_vendor && bridge_vendor == gpu_vendor;
}

static bool has_own_switch(const bw_path *path) {
    const bw_function *gpu = &path->hops[path->count - 1];
    for (int above = 1; above <= 2; above++)
        if (above >= path->count || !is_bridge(gpu - above) ||
            !bw_is_own_switch(gpu[-above].vendor, gpu[-above].device, gpu->vendor))
            return false;
    return true;
}

static void leave_out(bw_function *hop, bw_doubt why) {
    if (!hop->left_out)
        hop->left_out = why;
}

/* A Thunderbolt or USB4 tunnel ends in a switch, and claims 2.5 GT/s whatever it carries. A real
 * Gen1 switch is built in, and has no faster port on its other side. */
static bool is_tunnel(const bw_function *port, const bw_function *below) {
    return is_bridge(below) && port->max.generation == 1 && below->now.generation == 1 &&
           (below->removable || (below->max.generation == 1 && below[1].max.generation > 1));
}

static void doubt_tunnels_and_card(bw_path *path) {
    for (int i = path->count - 3; i >= 1; i -= 2) {
        if (!is_tunnel(&path->hops[i - 1], &path->hops[i]))
            continue;
        leave_out(&path->hops[i - 1], BW_HOP_TUNNEL);
        leave_out(&path->hops[i], BW_HOP_TUNNEL);
    }
    /* A link inside a GPU has no wires to describe. Intel's GPUs say so even when they are passed
     * to a virtual machine without their switch. */
    bw_function *gpu = &path->hops[path->count - 1];
    bool intel_gpu = gpu->vendor == BW_VENDOR_INTEL && gpu->class_code >> 16 == 0x03;
    if (claims_the_minimum(gpu) && (has_own_switch(path) || intel_gpu)) {
        leave_out(gpu, BW_HOP_INSIDE);
        if (path->count > 1 && claims_the_minimum(gpu - 1))
            leave_out(gpu - 1, BW_HOP_INSIDE);
    }
}

/* Everything above an emulated bridge is emulated too, and so is a switch directly below one. */
static void doubt_emulation(bw_path *path) {
    bool emulated = false;
    for (int i = path->count - 1; i >= 0; i -= 2) {
        bw_function *below = &path->hops[i], *port = i > 0 ? below - 1 : NULL;
        emulated = emulated || is_hypervisor_bridge(below) ||
                   (port && !port->left_out &&
                    (is_hypervisor_bridge(port) || (!is_bridge(below) && outruns(below, port))));
        if (emulated && i < path->count - 1)
            leave_out(below, BW_HOP_EMULATED);
        if (emulated && port)
            leave_out(port, BW_HOP_EMULATED);
    }
}

static void doubt_disagreement(bw_path *path) {
    for (int i = path->count - 1; i >= 1; i -= 2) {
        bw_function *below = &path->hops[i], *port = below - 1;
        if (!below->left_out &&
            (below->now.generation != port->now.generation || below->now.width != port->now.width))
            leave_out(port, BW_HOP_CONTRADICTS);
    }
}

/* The most that a link can do, from whichever of its ends are believed. */
static bw_pcie link_capability(const bw_function *below, const bw_function *port) {
    bw_pcie best = {0};
    const bw_function *ends[2] = {below, port};
    for (size_t i = 0; i < 2; i++) {
        if (!ends[i] || ends[i]->left_out || !bw_pcie_known(ends[i]->max))
            continue;
        bw_pcie max = ends[i]->max;
        best = bw_pcie_known(best) ? (bw_pcie){BW_MIN(best.generation, max.generation),
                                               BW_MIN(best.width, max.width)}
                                   : max;
    }
    return best;
}

static bool slower(bw_pcie a, bw_pcie than) {
    return !bw_pcie_known(than) || bw_pcie_limit(a) < bw_pcie_limit(than);
}

static void find_slowest(bw_path *path) {
    for (int i = path->count - 1; i >= 0; i -= 2) {
        const bw_function *below = &path->hops[i], *port = i > 0 ? below - 1 : NULL;
        int speaker = port && !port->left_out ? i - 1 : i;
        if (path->hops[speaker].left_out)
            continue;
        bw_pcie now = path->hops[speaker].now, best = link_capability(below, port);
        if (!bw_pcie_known(best) || slower(best, now))
            best = now;
        if (slower(now, path->now)) {
            path->now = now;
            path->both = best;
            path->limiting = speaker;
        }
        if (slower(best, path->capable))
            path->capable = best;
    }
}

void bw_path_resolve(bw_path *path) {
    path->limiting = -1;
    path->now = path->both = path->capable = path->card = (bw_pcie){0};
    /* A VM cannot see the host's side of the path, and a lone hop has no port to compare with.
     */
    path->upper_bound = path->guest || path->count == 1;
    if (path->count == 0)
        return;
    for (int i = 0; i < path->count; i++)
        path->hops[i].left_out = bw_pcie_known(path->hops[i].now) ? BW_BELIEVED : BW_HOP_SILENT;
    doubt_tunnels_and_card(path);
    doubt_emulation(path);
    doubt_disagreement(path);
    find_slowest(path);

    for (int i = 0; i < path->count; i++)
        path->upper_bound |= path->hops[i].left_out && path->limiting >= 0;
    const bw_function *connector = &path->hops[path->count - (has_own_switch(path) ? 3 : 1)];
    if (!connector->left_out)
        path->card = connector->max;
}

static void record_state(bw_pcie state, int64_t *generation, int64_t *width) {
    *generation = bw_pcie_known(state) ? state.generation : -1;
    *width = bw_pcie_known(state) ? state.width : -1;
}

bw_link bw_path_link(bw_arena *arena, const bw_path *path) {
    bw_link link = bw_blank_link(BW_LINK_UNKNOWN);
    for (int i = 0; i < path->count; i++) {
        const bw_function *function = &path->hops[i];
        bw_hop hop = {.address = bw_format(arena, "%s", function->address.text),
                      .left_out = function->left_out};
        if (function->vendor)
            hop.id = bw_format(arena, "%04x:%04x", function->vendor, function->device);
        record_state(function->now, &hop.generation, &hop.width);
        record_state(function->max, &hop.max_generation, &hop.max_width);
        BW_PUSH(arena, link.hops, hop);
        if (i == path->limiting)
            link.limited_by = hop.address;
    }
    if (!bw_pcie_known(path->now))
        return link;
    link.kind = BW_LINK_PCIE;
    link.source = path->source;
    link.limit_gb_per_s = bw_pcie_limit(path->now);
    link.upper_bound = path->upper_bound;
    link.guest = path->guest;
    record_state(path->now, &link.generation, &link.width);
    record_state(path->both, &link.path_generation, &link.path_width);
    record_state(path->card, &link.card_generation, &link.card_width);
    return link;
}
