/* The machine's GPUs, each seen as a device by one or more backends. */
#ifndef BW_CARDS_H
#define BW_CARDS_H

#include "device/device.h"

typedef struct {
    bw_modules modules;
    bw_devices devices; /* once they are numbered: by GPU, then by backend */
} bw_machine;

/* Returns NULL, or what is wrong with --backend. */
const char *bw_check_backend_names(bw_arena *arena, const bw_request *options,
                                   const bw_machine *machine);
/* By --backend or --device; or by --list or --memory=bar, which need every backend. */
bool bw_backend_named(const bw_request *options, const bw_module *module);
bool bw_backend_wanted(const bw_request *options, const bw_module *module);
/* Starting a backend is slow, so one that was not asked for is started only to number the GPUs
 * as --list does, or to learn how a GPU is attached. */
bool bw_needs_every_backend(const bw_request *options, const bw_machine *machine);

/* Gives the devices that are one GPU the same bw_card, and numbers the GPUs. It may be called
 * again. */
void bw_match_cards(bw_arena *arena, const bw_request *options, bw_machine *machine);
/* Whether that value of --device names the device. */
bool bw_is_named(const bw_device *device, const char *name);
/* Marks the devices to measure. Returns NULL, or what is wrong with --device. */
const char *bw_select(bw_arena *arena, const bw_request *options, bw_machine *machine);

/* Takes in what a worker has seen of the device's GPU. */
void bw_update_card(bw_arena *arena, bw_device *device, const bw_device_record *seen);
/* The device's record, with all that is known of its GPU. */
bw_device_record bw_record_device(bw_arena *arena, const bw_device *device);

#endif
