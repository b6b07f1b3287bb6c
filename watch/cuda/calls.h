/* Records the driver's calls that launch, copy, synchronize, pin or allocate. */
#ifndef BW_CUDA_CALLS_H
#define BW_CUDA_CALLS_H

#include "watch/cuda/cupti.h"
#include "watch/record.h"

/* Returns CUPTI's result. `cupti` must last. */
int bw_subscribe_to_calls(const bw_cupti *cupti, void **subscriber);
/* A kernel's event, with what is known of the call that has this id. */
bw_program_event bw_find_launch(uint32_t id);
/* The event buffer's index of a device of this process. */
uint8_t bw_card_of_device(uint32_t device);

#endif
