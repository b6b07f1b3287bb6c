/* NVIDIA's management library, opened at run time and only ever read. Every query answers false,
 * or zero, where the library, the card or that reading is missing. */
#ifndef BW_NVML_H
#define BW_NVML_H

#include "link/path.h"

typedef struct bw_nvml bw_nvml;

typedef struct {
    const bw_nvml *library;
    void *handle; /* NULL when NVML does not know the card */
} bw_nvml_card;

/* NULL without a working library. */
bw_nvml *bw_nvml_open(bw_arena *arena);
void bw_nvml_close(bw_nvml *library);

/* By address where there is one: under MIG, a UUID names a slice, and the link is the card's. */
bw_nvml_card bw_nvml_find(const bw_nvml *library, const bw_address *address, const char *uuid);

/* The card's own link, as a resolved path of one hop. */
bool bw_nvml_path(bw_nvml_card card, const bw_address *address, bw_path *path);
/* Whether the host is reached through NVLink-C2C. */
bool bw_nvml_has_c2c(bw_nvml_card card);
/* Whether it can be told, and if so in *linked whether NVLink joins the two. */
bool bw_nvml_nvlink(bw_nvml_card card, bw_nvml_card peer, bool *linked);
/* PCIe bytes that the card has received or sent, modulo 2^32. */
bool bw_nvml_bytes(bw_nvml_card card, bool received, uint32_t *bytes);
uint64_t bw_nvml_replays(bw_nvml_card card);
bool bw_nvml_free_bytes(bw_nvml_card card, uint64_t *bytes);
/* Compute processes other than this one. In a PID namespace this one cannot be recognised, so the
 * caller says whether it has a context on the card. */
int bw_nvml_other_processes(bw_nvml_card card, bool own_context);

#endif
