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

/* Rewrites a number's commas as a plain decimal. False for "12,150", which may be either. */
static bool settle_commas(const char *text, char *plain, size_t room) {
    size_t length = strspn(text, "0123456789.,"), commas = 0, points = 0, last = 0, out = 0;
    for (size_t i = 0; i < length; i++) {
        commas += text[i] == ',';
        points += text[i] == '.';
        last = isdigit((unsigned char)text[i]) ? last : i;
    }
    if (commas == 1 && !points && length - last == 4 && last <= 3 && text[0] != '0')
        return false;
    int grouping = !commas ? 0 : commas == 1 && text[last] == ',' ? '.' : ',';
    for (size_t i = 0; text[i] && out + 1 < room; i++) {
        bool groups =
            i && i < length && text[i] == grouping && strspn(text + i + 1, "0123456789") == 3;
        if (!groups)
            plain[out++] = (char)(i < length && text[i] == ',' && grouping == '.' ? '.' : text[i]);
    }
    plain[strlen(text) < room ? out : 0] = '\0';
    return true;
}

/* The length of the unit before "/s", "/sec" or "ps"; 0 without one of them. */
static size_t before_per_second(const char *unit) {
    static const char *const endings[] = {"/s", "/sec", "/second", "ps"};
    size_t length = strlen(unit);
    for (size_t i = 0; i < BW_COUNT(endings); i++)
        if (length > strlen(endings[i]) &&
            strcasecmp(unit + length - strlen(endings[i]), endings[i]) == 0)
            return length - strlen(endings[i]);
    return 0;
}

const char *bw_parse_rate(const char *text, double *gb_per_s) {
    static const char accepted[] = "a rate above zero in MB/s, GB/s, MiB/s or GiB/s";
    char plain[64] = "";
    decimal number;
    if (!settle_commas(text + strspn(text, " "), plain, sizeof plain))
        return "a number without that comma, which may mark thousands or decimals";
    if (!take_decimal(plain, &number) || number.digits == 0)
        return accepted;
    size_t length = before_per_second(number.unit);
    uint64_t unit = unit_bytes(number.unit, length);
    bool small_b = length >= 2 && number.unit[length - 1] == 'b' &&
                   (isupper((unsigned char)number.unit[0]) || number.unit[length] != '/');
    if (strcasestr(number.unit, "bit") || (unit && small_b))
        return "a rate in bytes, such as GB/s; a small b may mean bits";
    if (length < 2 || unit == 0)
        return accepted;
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

static bool skip(const char **text, const char *word) {
    bool found = strncasecmp(*text, word, strlen(word)) == 0;
    *text += found ? strlen(word) : 0;
    return found;
}

/* The words that lspci, nvidia-smi, nvtop and GPU-Z put round a link. */
static bool skip_filler(const char **text) {
    static const char *const words[] = {
        " ",           "\t",           ",",      "@",          "-",     ":",     "/",
        "(ok)",        "(downgraded)", "LnkSta", "LnkCap",     "Speed", "Width", "PCI-Express",
        "PCI Express", "PCI-E",        "PCIe",   "Generation", "Gen"};
    for (size_t i = 0; i < BW_COUNT(words); i++)
        if (skip(text, words[i]))
            return true;
    return false;
}

static int64_t generation_of_speed(double gigatransfers) {
    static const double speeds[] = {2.5, 5, 8, 16, 32, 64, 128};
    for (size_t i = 0; i < BW_COUNT(speeds); i++)
        if (speeds[i] == gigatransfers)
            return (int64_t)i + 1;
    return 0;
}

/* A generation and a width, in either order. A bare "4x16" names neither. */
static bool take_pcie(const char *text, bw_link *link) {
    bool named = strcasestr(text, "gen") || strcasestr(text, "pci") || strcasestr(text, "GT/s");
    while (*text) {
        if (skip_filler(&text))
            continue;
        bool is_width = skip(&text, "x") || skip(&text, "×");
        decimal number;
        if (!take_decimal(text, &number))
            return false;
        text = number.unit;
        int64_t value = number.digits % number.scale ? 0 : (int64_t)(number.digits / number.scale);
        if (!is_width && skip(&text, "GT/s"))
            value = generation_of_speed(real(number));
        else if (!is_width && tolower((unsigned char)*text) == 'x' &&
                 !isdigit((unsigned char)text[1]))
            is_width = skip(&text, "x");
        int64_t *member = is_width ? &link->width : &link->generation;
        if (*member >= 0 || value < 1 || value > 32)
            return false;
        *member = value;
    }
    return named && link->width > 0 && link->generation > 0;
}

const char *bw_parse_link(const char *text, bw_link *link) {
    static const char accepted[] =
        "gen1 to gen7 with a width (gen4x16), a rate in bytes (450GB/s), or none";
    *link = bw_blank_link("unknown");
    link->source = "option";
    if (strcasecmp(text, "none") == 0)
        return NULL;
    if (!bw_parse_rate(text, &link->limit_gb_per_s)) {
        link->kind = "custom";
        return NULL;
    }
    if (!take_pcie(text, link))
        return accepted;
    link->kind = "pcie";
    link->limit_gb_per_s = bw_pcie_gb_per_s(link->generation, link->width);
    return bw_known(link->limit_gb_per_s) ? NULL : accepted;
}
