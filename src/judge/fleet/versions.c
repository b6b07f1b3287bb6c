#include "judge/fleet/versions.h"

enum { DRIVER, VBIOS, KINDS };

static const char *version_of(const bw_run *run, const bw_device_record *device, int kind) {
    if (!bw_is_gpu(device) || device->past)
        return NULL;
    return kind == DRIVER                             ? device->driver_version
           : bw_card_of(run, device)->first == device ? device->board.vbios
                                                      : NULL;
}

/* Each backend numbers its driver in its own way. */
static const char *group_key(bw_arena *arena, const bw_device_record *device, int kind) {
    return bw_format(arena, "%d/%s/%s", kind, kind == DRIVER ? device->backend : "", device->name);
}

void bw_count_versions(bw_arena *arena, bw_versions *versions, const bw_run *run) {
    for (int kind = 0; kind < KINDS; kind++) {
        BW_EACH (device, run->devices) {
            const char *version = version_of(run, device, kind);
            if (!version)
                continue;
            const char *key = group_key(arena, device, kind);
            size_t group = bw_index_add(arena, &versions->groups, key);
            size_t own =
                bw_index_add(arena, &versions->versions, bw_format(arena, "%s/%s", key, version));
            if (group >= versions->usual.count)
                BW_PUSH(arena, versions->usual, (bw_version_count){0});
            if (own >= versions->counts.count)
                BW_PUSH(arena, versions->counts, 0);
            if (++versions->counts.items[own] > versions->usual.items[group].cards)
                versions->usual.items[group] =
                    (bw_version_count){version, versions->counts.items[own]};
        }
    }
}

/* NULL if the device's version is as common as any. */
static const char *oddity(bw_arena *arena, const bw_versions *versions,
                          const bw_device_record *device, int kind, const char *version) {
    const char *key = group_key(arena, device, kind);
    size_t group, own;
    if (!bw_index_find(&versions->groups, key, &group) ||
        !bw_index_find(&versions->versions, bw_format(arena, "%s/%s", key, version), &own) ||
        versions->counts.items[own] == versions->usual.items[group].cards)
        return NULL;
    return bw_format(arena, "its %s is %s, and most GPUs of its model have %s",
                     kind == DRIVER ? "driver" : "VBIOS", version,
                     versions->usual.items[group].version);
}

bw_odd_versions bw_find_odd_versions(bw_arena *arena, const bw_versions *versions,
                                     const bw_run *run) {
    bw_odd_versions found = {0};
    for (int kind = 0; kind < KINDS; kind++) {
        BW_EACH (device, run->devices) {
            const char *version = version_of(run, device, kind);
            const char *problem = version ? oddity(arena, versions, device, kind, version) : NULL;
            BW_EACH (told, found) {
                if (!problem || !(bw_is(told->problem, problem) || kind == DRIVER))
                    continue;
                told->card = NULL;
                problem = NULL;
            }
            if (problem)
                BW_PUSH(arena, found, ((bw_odd_version){kind == VBIOS ? device : NULL, problem}));
        }
    }
    return found;
}
