#include "judge/health/path_facts.h"

#include "judge/rows/verdict.h"
#include "judge/thresholds.h"
#include "link/pcie.h"
#include "link/topology.h"

static bw_path_kind wired_kind(const bw_device_record *from, const bw_device_record *to) {
    if (!from->nvlinks.count || !to->nvlinks.count)
        return BW_OVER_UNKNOWN;
    return bw_known(bw_nvlink_limit(&from->nvlinks, bw_or(to->pci, "")) +
                    bw_nvlink_limit(&to->nvlinks, bw_or(from->pci, "")))
               ? BW_OVER_NVLINK
               : BW_OVER_PCIE;
}

static void follow_way(bw_path_facts *path, const bw_device_record *card) {
    const bw_link *link = bw_real_link(card);
    for (size_t i = path->common_hops; i < link->hops.count; i++) {
        const bw_hop *hop = &link->hops.items[i];
        double limit = hop->left_out ? NAN : bw_pcie_gb_per_s(hop->generation, hop->width);
        if (!(limit < path->narrowest_gb_per_s))
            continue;
        path->narrowest_gb_per_s = limit;
        path->uplink = hop->address;
        path->below_uplink = card;
    }
}

static bool has_small_bar(const bw_device_record *card) {
    return card->platform.bar_bytes > 0 && card->platform.bar_bytes <= BW_SMALL_BAR_BYTES;
}

static bool is_on_fabric(const bw_device_record *card) {
    BW_EACH (link, card->nvlinks)
        if (link->up && link->far_end == BW_TO_SWITCH)
            return !card->platform.mig;
    return false;
}

static bw_path_facts path_between(bw_arena *arena, const bw_run *run, const bw_device_record *from,
                                  const bw_device_record *to) {
    const bw_link *a = bw_real_link(from), *b = bw_real_link(to);
    bw_path_facts path = {.from = from,
                          .to = to,
                          .kind = wired_kind(from, to),
                          .on_fabric = is_on_fabric(from) && is_on_fabric(to),
                          .limit_gb_per_s = NAN,
                          .same_node = from->numa_node == to->numa_node,
                          .guest = bw_find_link_facts(arena, a, (bw_installation){0}).guest,
                          .iommu_translates = from->platform.iommu == BW_TRANSLATED ||
                                              to->platform.iommu == BW_TRANSLATED,
                          .acs_redirects = from->platform.acs == BW_REDIRECTS ||
                                           to->platform.acs == BW_REDIRECTS,
                          .settings_known = from->platform.acs && to->platform.acs &&
                                            from->platform.iommu && to->platform.iommu};
    BW_EACH (own, a->hops)
        BW_EACH (other, b->hops)
            path.common_hops += own->address && bw_is(own->address, other->address);
    /* They share a root port and a switch's upper port, and each has one lower port. */
    path.one_switch = !path.guest && path.common_hops >= 2 &&
                      a->hops.count == path.common_hops + 2 &&
                      b->hops.count == path.common_hops + 2;
    path.narrowest_gb_per_s = bw_peer_limit(a, b);
    follow_way(&path, from);
    follow_way(&path, to);
    path.small_bar = has_small_bar(to);
    BW_EACH (other, run->devices)
        path.only_its_bar |= path.small_bar && other->platform.bar_bytes > BW_SMALL_BAR_BYTES;
    return path;
}

static bool is_comparable(const bw_path_facts *a, const bw_path_facts *b) {
    if (a->row &&
        (a->row->method != b->row->method || a->row->bytes != b->row->bytes ||
         !bw_is(a->row->variant, b->row->variant) || !bw_is(a->from->backend, b->from->backend)))
        return false;
    if (a->kind != BW_OVER_NVLINK && fabs(a->narrowest_gb_per_s - b->narrowest_gb_per_s) > 0)
        return false;
    return bw_is(a->from->name, b->from->name) && bw_is(a->to->name, b->to->name) &&
           a->common_hops == b->common_hops && a->same_node == b->same_node;
}

static bool touches(const bw_path_facts *path, const bw_device_record *card) {
    return bw_same_card(path->from, card) || bw_same_card(path->to, card);
}

bw_comparable bw_find_comparable(bw_arena *arena, const bw_paths *all, const bw_path_facts *path) {
    bw_comparable found = {0};
    BW_EACH (other, *all) {
        int shared = touches(other, path->from) + touches(other, path->to);
        if (shared < 2 && is_comparable(path, other))
            BW_PUSH(arena, found.sharing[shared], other);
    }
    return found;
}

static bw_path_facts *path_of(bw_arena *arena, const bw_run *run, const bw_result *row,
                              bw_paths *paths) {
    const bw_device_record *from = bw_find_device(run, row->device),
                           *to = bw_find_device(run, row->peer);
    if (!from || !to || !bw_is_gpu(from) || !bw_is_gpu(to) || bw_same_card(from, to))
        return NULL;
    BW_EACH (path, *paths)
        if (bw_same_card(path->from, from) && bw_same_card(path->to, to))
            return path;
    BW_PUSH(arena, *paths, path_between(arena, run, from, to));
    return &paths->items[paths->count - 1];
}

static void take_rate(bw_path_facts *path, const bw_result *row) {
    if (!bw_usable(row) || !bw_is_pair_rate(row) || row->method != BW_BY_COPY ||
        !bw_is_large(row) || bw_find_finding(row, BW_DEVICE_BUSY) ||
        row->gb_per_s <= path->gb_per_s)
        return;
    path->gb_per_s = row->gb_per_s;
    path->limit_gb_per_s = row->limit_gb_per_s;
    path->relay_gb_per_s = fmax(row->relay_gb_per_s, 0);
}

static void take_row(bw_path_facts *path, const bw_result *row, bool is_part) {
    bool measured = bw_known(row->gb_per_s), through_host = row->path == BW_THROUGH_HOST;
    if (!path)
        return;
    path->failure = path->failure ? path->failure : bw_failure_of(row);
    path->corruption |= (measured && !row->verified && !row->parts.count) ||
                        (row->wrong_transfers > 0 && !row->parts.count);
    if (measured && !through_host) {
        path->kind = row->path == BW_THROUGH_NVLINK ? BW_OVER_NVLINK : BW_OVER_PCIE;
        path->copied |= row->verified;
        path->missing = false;
    } else if (through_host || row->no_direct_path) {
        path->missing = !path->copied;
    }
    if (!is_part && !through_host)
        take_rate(path, row);
}

/* Where no pair has peer access, the record has no row for any. */
static bw_paths pairs_without_access(bw_arena *arena, const bw_run *run) {
    bw_paths paths = {0};
    BW_EACH (from, run->cards) {
        BW_EACH (to, run->cards) {
            if (from == to || !is_on_fabric(from->first) || !is_on_fabric(to->first))
                continue;
            BW_PUSH(arena, paths, path_between(arena, run, from->first, to->first));
            paths.items[paths.count - 1].missing = true;
        }
    }
    return paths;
}

bw_paths bw_find_path_facts(bw_arena *arena, const bw_run *run) {
    bw_paths paths = run->no_direct_paths ? pairs_without_access(arena, run) : (bw_paths){0};
    BW_EACH (row, run->results) {
        if (row->peer)
            take_row(path_of(arena, run, row, &paths), row, false);
        BW_EACH (part, row->parts)
            if (part->peer)
                take_row(path_of(arena, run, part, &paths), part, true);
    }
    return paths;
}

bw_paths bw_find_pair_facts(bw_arena *arena, const bw_run *run) {
    bw_paths pairs = {0};
    BW_EACH (row, run->results) {
        const bw_device_record *from = bw_find_device(run, row->device),
                               *to = bw_find_device(run, row->peer);
        if (!bw_is_pair_rate(row) || !bw_usable(row) || !from || !to || bw_is_path_check(row))
            continue;
        bw_path_facts pair = path_between(arena, run, from, to);
        pair.row = row;
        pair.gb_per_s = row->gb_per_s;
        pair.missing = row->path == BW_THROUGH_HOST;
        pair.kind = row->path == BW_THROUGH_NVLINK ? BW_OVER_NVLINK : pair.kind;
        BW_PUSH(arena, pairs, pair);
    }
    return pairs;
}
