#include "cli/units.h"

#include "link/pcie.h"

#include <ctype.h>
#include <string.h>

/* A decimal, held exactly as digits / scale. */
typedef struct {
    uint64_t digits, scale;
    const char *unit;
} decimal;

static bool take_decimal(const char *text, decimal *number) {
    *number = (decimal){.scale = 1};
    int count = 0;
    for (bool fraction = false;; text++) {
        if (*text == '.' && !fraction) {
            fraction = true;
            continue;
        }
        if (!isdigit((unsigned char)*text))
            break;
        if (++count > 18)
            return false;
        number->digits = number->digits * 10 + (uint64_t)(*text - '0');
        number->scale *= fraction ? 10 : 1;
    }
    number->unit = text + strspn(text, " ");
    return count > 0;
}

static double real(decimal number) {
    return (double)number.digits / (double)number.scale;
}

/* The bytes in the first `length` characters of a unit: K and KiB are binary, KB is decimal. */
static uint64_t unit_bytes(const char *unit, size_t length) {
    static const char prefixes[] = "kmgt";
    if (length == 0 || (length == 1 && tolower((unsigned char)*unit) == 'b'))
        return 1;
    const char *prefix = strchr(prefixes, tolower((unsigned char)*unit));
    bool binary = length == 1 || (length == 3 && strncasecmp(unit + 1, "ib", 2) == 0);
    if (!prefix || (!binary && (length != 2 || tolower((unsigned char)unit[1]) != 'b')))
        return 0;
    uint64_t bytes = 1;
    for (const char *p = prefixes; p <= prefix; p++)
        bytes *= binary ? 1024 : 1000;
    return bytes;
}

const char *bw_parse_size(const char *text, uint64_t *bytes) {
    decimal number;
    uint64_t unit = take_decimal(text, &number) ? unit_bytes(number.unit, strlen(number.unit)) : 0;
    if (unit == 0)
        return "a size such as 4096, 64K, 256MiB, 1.5G or 32MB";
    for (uint64_t factor = 2; factor <= 5; factor += 3) {
        for (; number.scale % factor == 0 && unit % factor == 0; unit /= factor)
            number.scale /= factor;
    }
    if (number.digits % number.scale != 0)
        return "a whole number of bytes";
    if (__builtin_mul_overflow(number.digits / number.scale, unit, bytes) || *bytes == 0 ||
        *bytes > BW_MAX_BYTES)
        return "a size from 1 byte to 1024 TiB";
    return NULL;
}

const char *bw_parse_rate(const char *text, double *gb_per_s) {
    static const char accepted[] = "a rate above zero in MB/s, GB/s, MiB/s or GiB/s";
    decimal number;
    if (!take_decimal(text, &number) || number.digits == 0)
        return accepted;
    size_t length = strcspn(number.unit, "/");
    uint64_t unit = unit_bytes(number.unit, length);
    if (length < 2 || unit == 0 || strcasecmp(number.unit + length, "/s") != 0)
        return accepted;
    if (isupper((unsigned char)number.unit[0]) && number.unit[length - 1] == 'b')
        return "a rate in bytes, such as GB/s; a small b may mean bits";
    *gb_per_s = real(number) * (double)unit / 1e9;
    return NULL;
}

const char *bw_parse_percent(const char *text, double *percent) {
    decimal number;
    if (!take_decimal(text, &number) || real(number) > 100 ||
        (*number.unit && !bw_is(number.unit, "%")))
        return "a percentage from 0 to 100";
    *percent = real(number);
    return NULL;
}

const char *bw_parse_seconds(const char *text, double *seconds) {
    decimal number;
    if (!take_decimal(text, &number) || number.digits == 0 ||
        (*number.unit && strcasecmp(number.unit, "s") != 0))
        return "a number of seconds above zero";
    *seconds = real(number);
    return NULL;
}

static double unit_seconds(const char *unit, size_t length) {
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"seconds", 1},  {"secs", 1},   {"minutes", 60}, {"mins", 60},
                 {"hours", 3600}, {"hrs", 3600}, {"days", 86400}};
    for (size_t i = 0; i < BW_COUNT(units); i++)
        if (strncasecmp(units[i].name, unit, length) == 0)
            return units[i].seconds;
    return NAN;
}

const char *bw_parse_duration(const char *text, double *seconds) {
    double total = 0, previous_unit = INFINITY;
    for (decimal number; *text && take_decimal(text, &number);) {
        size_t length = 0;
        while (isalpha((unsigned char)number.unit[length]))
            length++;
        double unit = unit_seconds(number.unit, length);
        /* Units must fall, and "1h30" is left to no guess. */
        total += unit < previous_unit && (length || total == 0) ? real(number) * unit : NAN;
        previous_unit = unit;
        text = number.unit + length + strspn(number.unit + length, " ");
    }
    if (*text || !(total >= 1 && total <= 30 * 86400))
        return "a time from 1s to 30d, such as 90s, 10m or 1h30m";
    *seconds = total;
    return NULL;
}

const char *bw_parse_link(const char *text, bw_link *link) {
    static const char accepted[] =
        "gen1 to gen7 with a width (gen4x16), a rate in bytes (450GB/s), or none";
    *link = bw_blank_link("unknown");
    link->source = "option";
    if (strcasecmp(text, "none") == 0)
        return NULL;
    if (strncasecmp(text, "gen", 3) != 0) {
        link->kind = "custom";
        return bw_parse_rate(text, &link->limit_gb_per_s) ? accepted : NULL;
    }
    if (!isdigit((unsigned char)text[3]) || tolower((unsigned char)text[4]) != 'x' ||
        !bw_parse_count(text + 5, 1, 32, &link->width))
        return accepted;
    link->kind = "pcie";
    link->generation = text[3] - '0';
    link->limit_gb_per_s = bw_pcie_gb_per_s(link->generation, link->width);
    return bw_known(link->limit_gb_per_s) ? NULL : accepted;
}
