/* A device's PCI address, from what its runtime tells and what sysfs shows. */
#ifndef BW_LOCATE_H
#define BW_LOCATE_H

#include "device/device.h"

/* Sets facts->address, or facts->no_address, from facts->info. */
void bw_locate_device(const char *sysfs, const bw_module *module, bw_device_facts *facts);

#endif
