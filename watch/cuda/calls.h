/* Records the driver's calls that copy, wait, pin or allocate. */
#ifndef BW_CUDA_CALLS_H
#define BW_CUDA_CALLS_H

#include "watch/cuda/cupti.h"

/* Returns CUPTI's result. `cupti` must last. */
int bw_subscribe_to_calls(const bw_cupti *cupti, void **subscriber);
/* The event buffer's index of a device of this process. */
uint8_t bw_card_of_device(uint32_t device);

#endif
