/* PCI addresses. */
#ifndef BW_ADDRESS_H
#define BW_ADDRESS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    char text[20]; /* as sysfs spells it; empty when unknown */
} bw_address;

bw_address bw_make_address(uint32_t domain, unsigned bus, unsigned device, unsigned function);
/* Accepts [domain:]bus:device.function and domain:bus:device. A domain has up to eight digits. */
bool bw_parse_address(const char *text, bw_address *address);
/* Also accepts bus:device, a line of lspci, a path in sysfs, and the forms of dmesg,
 * lshw and libvirt. */
bool bw_parse_typed_address(const char *text, bw_address *address);
/* Numeric order, with unknown addresses last. */
int bw_compare_addresses(const bw_address *a, const bw_address *b);

#endif
