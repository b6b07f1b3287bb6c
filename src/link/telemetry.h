/* What a GPU's driver tells about it. It is only ever read. */
#ifndef BW_TELEMETRY_H
#define BW_TELEMETRY_H

#include "link/path.h"

typedef enum {
    BW_READ_GENERATION, /* these four are of the GPU's own link */
    BW_READ_WIDTH,
    BW_READ_MAX_GENERATION,
    BW_READ_MAX_WIDTH,
    BW_READ_HOST_NVLINKS,         /* above zero where the host is reached through NVLink-C2C */
    BW_READ_HOST_FABRIC,          /* likewise for Infinity Fabric */
    BW_READ_HOST_NVLINK_MB_PER_S, /* of one such NVLink, each way */
    BW_READ_INTEGRATED, /* above zero where its link is nominal, since it uses the host's memory */
    BW_READ_CARD_GENERATION, /* the most that it can do in any slot */
    BW_READ_BYTES_SENT,      /* over PCIe, modulo 2^32 */
    BW_READ_BYTES_RECEIVED,  /* likewise */
    BW_READ_FREE_BYTES,
    BW_READ_PROCESSES, /* that compute on the GPU, this one included */
    BW_READ_GRAPHICS_PROCESSES,
    BW_READ_MIG,          /* above zero where the GPU is divided into slices */
    BW_READ_CONFIDENTIAL, /* above zero where transfers are encrypted */
    BW_READ_CELSIUS,
    BW_READ_MILLIWATTS,
    BW_READ_THROTTLING, /* a bw_throttling */
    BW_READ_USED_BYTES, /* by processes, and not by the driver itself */
    BW_READ_MODULE,
    BW_READ_FABRIC,   /* a bw_fabric_state */
    BW_READ_RECOVERY, /* that it needs, as NVML numbers them */
    /* The GPU's other error counters, up to those of the link. */
    BW_READ_ECC_CORRECTED,
    BW_READ_ECC_UNCORRECTED,
    BW_READ_LIFETIME_ECC_CORRECTED,
    BW_READ_LIFETIME_ECC_UNCORRECTED,
    BW_READ_NVLINK_REPLAYS, /* these three are totals over all NVLinks, C2C's too */
    BW_READ_NVLINK_RECOVERIES,
    BW_READ_NVLINK_CRC_ERRORS,
    /* The link's error counters, to the end. Replays cover only what the GPU sends. */
    BW_READ_REPLAYS,
    BW_READ_REPLAY_ROLLOVERS,
    BW_READ_RECOVERIES,
    BW_READ_CORRECTABLE,
    BW_READ_NAKS_RECEIVED,
    BW_READ_RECEIVER_ERRORS,
    BW_READ_BAD_TLPS,
    BW_READ_NAKS_SENT,
    BW_READ_BAD_DLLPS,
    BW_READ_NON_FATAL,
    BW_READ_FATAL,
    BW_READ_UNSUPPORTED_REQUESTS,
    BW_READ_CRC_ERRORS,
    BW_READ_LANE_ERRORS,
    BW_READINGS
} bw_reading;

typedef enum { BW_TEXT_DRIVER, BW_TEXT_SERIAL, BW_TEXT_PART_NUMBER, BW_TEXT_VBIOS } bw_text_reading;

/* One vendor's way to read these; each has a file, and a row in telemetry.c. */
typedef struct {
    bw_source name;
    /* NULL if it does not know the GPU. `sysfs` stands for /sys, and `uuid` may be NULL. */
    void *(*open)(bw_arena *arena, const char *sysfs, const bw_address *address, const char *uuid);
    bool (*read)(void *card, bw_reading reading, uint64_t *value);
    bool (*read_text)(void *card, bw_text_reading reading, char *text, unsigned bytes);
    /* These may be NULL. */
    bool (*nvlink)(void *card, void *peer, bool *linked);
    bw_nvlinks (*nvlinks)(bw_arena *arena, void *card);
    bool (*next_xid)(void *card, unsigned wait_milliseconds, uint64_t *xid);
    void (*close)(void *card);
} bw_telemetry_source;

extern const bw_telemetry_source bw_nvml_source, bw_amdgpu_source;

/* Zeroed for a GPU that no source knows. Every question then gets the answer false. */
typedef struct {
    const bw_telemetry_source *source;
    void *card;
} bw_telemetry;

bw_telemetry bw_telemetry_open(bw_arena *arena, const char *sysfs, const bw_address *address,
                               const char *uuid);
void bw_telemetry_close(bw_telemetry *telemetry);

/* False, leaving *value alone, where the reading is missing. */
bool bw_telemetry_read(bw_telemetry telemetry, bw_reading reading, uint64_t *value);
/* Zero where it is missing. */
uint64_t bw_telemetry_count(bw_telemetry telemetry, bw_reading reading);
/* The GPU's own link, as a resolved path of one hop. */
bool bw_telemetry_path(bw_telemetry telemetry, const bw_address *address, bw_path *path);
/* -1 where it is missing. */
int64_t bw_telemetry_number(bw_telemetry telemetry, bw_reading reading);
/* NULL where it is missing. */
const char *bw_telemetry_text(bw_arena *arena, bw_telemetry telemetry, bw_text_reading reading);
/* Whether it can be told, and if so in *linked whether NVLink joins the two. */
bool bw_telemetry_nvlink(bw_telemetry telemetry, bw_telemetry peer, bool *linked);

#endif
