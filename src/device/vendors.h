/* The makers of GPUs, and what hides their GPUs. */
#ifndef BW_VENDORS_H
#define BW_VENDORS_H

#include "link/sysfs.h"

typedef struct {
    unsigned id;
    const char *masks;           /* variables that choose among its GPUs */
    const char *drivers, *nodes; /* its kernel drivers, and the pattern of their device files */
    const char *own_backend;     /* that must work wherever it is installed, or NULL */
    const char *install;
} bw_vendor;

/* The last has no id. */
extern const bw_vendor bw_vendors[];

/* That last one, if the vendor is unknown. */
const bw_vendor *bw_vendor_of(unsigned id);
/* How many GPUs the variable names; SIZE_MAX if it is unset, or names all. */
size_t bw_mask_count(bw_arena *arena, const char *variable);
/* One of the vendor's variables that may hide a GPU of this machine, or NULL. */
const char *bw_hiding_mask(bw_arena *arena, const bw_vendor *vendor, const bw_functions *all);
bool bw_is_integrated(const bw_functions *all, const bw_function *gpu);
/* Whether that kernel driver holds a device for a virtual machine. */
bool bw_is_guest_driver(const char *driver);

#endif
