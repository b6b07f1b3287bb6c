/* When the backend of last resort, Vulkan, is started, and which of its devices are used. A machine
 * that works without it keeps its rows, its GPU numbers, its verdict and its speed. */
#ifndef BW_FALLBACK_H
#define BW_FALLBACK_H

#include "device/cards.h"

/* Whether it may have a GPU to measure. The other backends' GPUs must have been matched. */
bool bw_needs_fallback(bw_arena *arena, const bw_request *options, const bw_machine *machine);
/* Whether it was named, and only the other backends can tell which GPUs are hidden from it. */
bool bw_fallback_needs_others(bw_arena *arena, const bw_request *options,
                              const bw_machine *machine);
/* Removes those of its devices that are not to be used. The GPUs must have been matched, and need
 * matching again. */
void bw_trim_fallback(bw_arena *arena, const bw_request *options, bw_machine *machine);

#endif
