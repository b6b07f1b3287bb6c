/* The machine's cards, each seen as a device by one or more backends. */
#ifndef BW_CARDS_H
#define BW_CARDS_H

#include "device/loader.h"
#include "link/monitor.h"
#include "model/request.h"

typedef struct {
    int number;
    bool gpu;
    const char *uuid; /* or NULL */
    int numa_node;
    bw_monitor monitor; /* holds its address and attachment */
} bw_card;

typedef struct {
    const char *id; /* "backend:index" */
    bw_module *module;
    int index;
    bw_device_info info;
    bw_card *card;
    bool selected;
} bw_device;

typedef BW_LIST(bw_device *) bw_devices;

typedef struct {
    bw_modules modules;
    bw_devices devices; /* by card, then by backend */

} bw_machine;

/* Starts the backends that the options need, and matches their devices to cards. Returns NULL, or
 * what is wrong with --backend. */
const char *bw_discover(bw_arena *arena, const bw_request *options, bw_machine *machine);
/* Marks the devices to measure. Returns NULL, or what is wrong with --device. */
const char *bw_select(bw_arena *arena, const bw_request *options, bw_machine *machine);
void bw_release_machine(bw_machine *machine);

bool bw_backend_wanted(const bw_request *options, const bw_module *module);
/* BW_OK, or BW_UNSUPPORTED with the reason. */
bw_status bw_device_supports(const bw_device *device, bw_feature feature, bw_error *error);
/* With the link as it has been seen so far. */
bw_device_record bw_describe_device(bw_arena *arena, const bw_device *device);

#endif
