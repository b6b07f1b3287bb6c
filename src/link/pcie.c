#include "link/pcie.h"

#include "util/arena.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    double gigatransfers, encoding;
} generations[] = {
    {2.5, 8.0 / 10},   {5, 8.0 / 10},     {8, 128.0 / 130},   {16, 128.0 / 130},
    {32, 128.0 / 130}, {64, 242.0 / 256}, {128, 242.0 / 256},
};

double bw_pcie_gb_per_s(int64_t generation, int64_t width) {
    bool real_width = width == 12 || (width >= 1 && width <= 32 && (width & (width - 1)) == 0);
    if (!real_width || generation < 1 || generation > (int64_t)BW_COUNT(generations))
        return NAN;
    return generations[generation - 1].gigatransfers * generations[generation - 1].encoding *
           (double)width / 8;
}

bool bw_pcie_known(bw_pcie state) {
    return !isnan(bw_pcie_limit(state));
}

int bw_pcie_generation(const char *speed) {
    char *unit;
    double gigatransfers = strtod(speed, &unit);
    if (strncmp(unit + strspn(unit, " "), "GT/s", 4) != 0)
        return 0;
    for (size_t i = 0; i < BW_COUNT(generations); i++)
        if (gigatransfers == generations[i].gigatransfers)
            return (int)i + 1;
    return 0;
}

bw_address bw_make_address(uint32_t domain, unsigned bus, unsigned device, unsigned function) {
    bw_address address;
    snprintf(address.text, sizeof address.text, "%04x:%02x:%02x.%x", domain, bus & 0xff,
             device & 0x1f, function & 7);
    return address;
}

/* Reads one to `most` hex digits and the character that must follow them. */
static bool take_hex(const char **text, size_t most, char then, unsigned *value) {
    size_t digits = 0;
    while (isxdigit((unsigned char)(*text)[digits]))
        digits++;
    if (digits == 0 || digits > most || (*text)[digits] != then)
        return false;
    *value = (unsigned)strtoul(*text, NULL, 16);
    *text += digits + 1;
    return true;
}

bool bw_parse_address(const char *text, bw_address *address) {
    unsigned domain = 0, bus, device, function;
    if (strchr(text, ':') != strrchr(text, ':') && !take_hex(&text, 8, ':', &domain))
        return false;
    if (!take_hex(&text, 2, ':', &bus) || !take_hex(&text, 2, '.', &device) ||
        !take_hex(&text, 1, '\0', &function) || device > 0x1f || function > 7)
        return false;
    *address = bw_make_address(domain, bus, device, function);
    return true;
}

int bw_compare_addresses(const bw_address *a, const bw_address *b) {
    size_t first = strlen(a->text) - 1, second = strlen(b->text) - 1; /* empty wraps to last */
    return first != second ? (first > second) - (first < second) : strcmp(a->text, b->text);
}
