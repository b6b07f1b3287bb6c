/* How one GPU is known again: through another backend, or in another run. */
#ifndef BW_IDENTITY_H
#define BW_IDENTITY_H

#include "model/record.h"

/* Any member may be NULL. */
typedef struct {
    const char *uuid, *pci, *id;
} bw_identity;

static inline bw_identity bw_identity_of(const bw_device_record *device) {
    return (bw_identity){device->uuid, device->pci, device->id};
}

/* "10de:2330"; empty without sysfs. */
static inline const char *bw_pci_id_of(const bw_device_record *card) {
    const bw_link *link = bw_real_link(card);
    return link->hops.count ? bw_or(link->hops.items[link->hops.count - 1].id, "") : "";
}

/* Its address, or else its device's id. */
static inline const char *bw_place_of(bw_identity card) {
    return bw_or(card.pci, card.id);
}

/* The best name that it has. */
static inline const char *bw_name_of(bw_identity card) {
    return bw_or(card.uuid, bw_place_of(card));
}

static inline bool bw_same_place(bw_identity a, bw_identity b) {
    return a.pci ? bw_is(a.pci, b.pci) : a.id && bw_is(a.id, b.id);
}

/* The UUIDs decide where both have one, since slices of one GPU (MIG) share an address. */
static inline bool bw_same_identity(bw_identity a, bw_identity b) {
    return a.uuid && b.uuid ? bw_is(a.uuid, b.uuid) : bw_same_place(a, b);
}

#endif
