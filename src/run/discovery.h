/* Finds the machine's devices, through workers that start side by side. */
#ifndef BW_DISCOVERY_H
#define BW_DISCOVERY_H

#include "device/cards.h"
#include "run/supervisor.h"

/* Matches the devices to GPUs, and selects them. Returns NULL, or what is wrong with the options.
 */
const char *bw_discover(bw_supervisor *supervisor, bw_machine *machine);

#endif
