/* PCIe's arithmetic and spellings. */
#ifndef BW_PCIE_H
#define BW_PCIE_H

#include <stdbool.h>
#include <stdint.h>

/* Zero in either member means unknown. */
typedef struct {
    int generation, width;
} bw_pcie;

/* Payload bytes each way before packet overhead; NaN for a state that does not exist. */
double bw_pcie_gb_per_s(int64_t generation, int64_t width);
static inline double bw_pcie_limit(bw_pcie state) {
    return bw_pcie_gb_per_s(state.generation, state.width);
}
bool bw_pcie_known(bw_pcie state);

/* From sysfs's "5 GT/s" or "16.0 GT/s PCIe"; 0 for anything else. */
int bw_pcie_generation(const char *speed);

typedef struct {
    char text[20]; /* as sysfs spells it; empty when unknown */
} bw_address;

bw_address bw_make_address(uint32_t domain, unsigned bus, unsigned device, unsigned function);
/* Accepts [domain:]bus:device.function, with a domain of up to eight digits. */
bool bw_parse_address(const char *text, bw_address *address);
/* Numeric order, with unknown addresses last. */
int bw_compare_addresses(const bw_address *a, const bw_address *b);

#endif
