/* What NVIDIA's models are built with. */
#ifndef BW_MODELS_H
#define BW_MODELS_H

#include "model/record.h"

/* Zeroed for a model that is not known. */
typedef struct {
    int on_switches; /* a module's NVLinks, on a board with NVSwitch */
    int per_bridge;  /* those that one bridge of a PCIe GPU carries */
    bool uneven;     /* its meshes leave some links unused, and not equally many on each GPU */
} bw_model;

bw_model bw_model_of(const bw_device_record *card);

#endif
