/* All that bwtest knows about particular GPU models. */
#ifndef BW_GPU_MODELS_H
#define BW_GPU_MODELS_H

#include "model/record.h"

/* Zeroed for a model that is not known. */
typedef struct {
    bw_attachment attachment; /* if its data does not use the PCIe link that it reports */
    int switch_links;         /* its NVLinks, on a board with NVSwitch */
    bool always_switched;     /* every board has NVSwitch, though the PCI bus does not show it */
    int bridge_links;         /* the NVLinks that one bridge of a PCIe card carries */
    bool uneven_mesh;         /* its boards leave some NVLinks unused, and not equally many */
    bool sxm;                 /* it is a module on a baseboard, and has no slot or riser */
    int wired_generation, wired_width; /* if the board has less than the chip claims */
} bw_gpu_model;

/* `pci_id` is like "10de:2330", and may be empty. */
bw_gpu_model bw_find_model(const char *pci_id);
bw_gpu_model bw_model_of(const bw_device_record *card);

#endif
