/* One device of one backend, and the GPU that it stands for. */
#ifndef BW_DEVICE_H
#define BW_DEVICE_H

#include "device/loader.h"
#include "link/monitor.h"
#include "model/request.h"

typedef enum { BW_ADDRESS_KNOWN, BW_ADDRESS_UNTOLD, BW_ADDRESS_AMBIGUOUS } bw_no_address;

/* What a worker finds out about a device, and is told about it later. It holds no pointers. */
typedef struct {
    int index;
    bw_device_info info;
    bw_address address;
    bw_no_address no_address;
    uint64_t room_bytes; /* the lesser of its free memory and its worker's address space */
    bw_attachment attachment;
    int numa_node;
    bool own_graphics;
    uint64_t supported; /* BW_BIT of features */
} bw_device_facts;

typedef struct {
    int number;
    bool gpu, fallback_only;
    bool numbered_last; /* so that the fallback does not renumber the GPUs of the other backends */
    bool own_graphics;  /* the driver lists one of bwtest's workers among the processes that draw */
    const char *uuid;   /* or NULL */
    int numa_node;
    bw_monitor monitor; /* holds its address and attachment; only a worker polls it */
    bw_link link;       /* the best that any worker has seen */
    bw_error_counters error_counters, ecc_counters;
    bw_xids xids;
    bw_spared spared;
} bw_card;

typedef struct bw_device {
    const char *id; /* "backend:index" */
    bw_module *module;
    int index;
    bw_device_info info;
    uint64_t supported, room_bytes;
    bw_no_address no_address;
    bw_card *card;

    /* These are a worker's: a context that is kept for a later job, and the next device with one.
     */
    bw_context *kept_context;
    struct bw_device *next_kept;

    /* These are the supervisor's. */
    bw_device_record record; /* as its worker described it */
    bool selected;
    bool tried_alone; /* after a job of several GPUs had failed */
    size_t jobs_left;
    bw_finding lost; /* why no more is measured on it; without an id while it works */
} bw_device;

typedef BW_LIST(bw_device *) bw_devices;

/* NULL for one that is all zero. */
const char *bw_uuid_text(bw_arena *arena, const uint8_t uuid[16]);
/* A device with a GPU of its own. */
bw_device *bw_new_device(bw_arena *arena, const bw_request *options, bw_module *module,
                         const bw_device_facts *facts);
bw_device_facts bw_facts_of(const bw_device *device);

/* The rest needs a started module, and so a worker. */

/* Fills in what the backend and sysfs say. */
bw_status bw_examine_device(const bw_request *options, const bw_module *module, int index,
                            bw_device_facts *facts, bw_error *error);
/* BW_OK, or BW_UNSUPPORTED with the reason. */
bw_status bw_device_supports(const bw_device *device, bw_feature feature, bw_error *error);
/* With the link as it has been detected so far. The supervisor adds what identifies the GPU. */
bw_device_record bw_describe_device(bw_arena *arena, const bw_device *device);

#endif
