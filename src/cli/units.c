#include "cli/units.h"

#include "link/pcie.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

/* A decimal, held exactly as digits / scale. */
typedef struct {
    uint64_t digits, scale;
    const char *unit;
} decimal;

enum { MOST_TYPED = 256 };

static bool skip(const char **text, const char *word) {
    bool found = strncasecmp(*text, word, strlen(word)) == 0;
    *text += found ? strlen(word) : 0;
    return found;
}

/* Copies text with plain spaces, none at its ends, and none between groups of three digits. Text
 * that is too long becomes empty. */
static void tidy(const char *text, char plain[MOST_TYPED]) {
    size_t out = 0, digits = 0;
    bool fraction = false;
    for (text += strlen(text) < MOST_TYPED ? 0 : strlen(text); *text;) {
        bool space = skip(&text, " ") || skip(&text, "\t") || skip(&text, "\u00A0") ||
                     skip(&text, "\u2009") || skip(&text, "\u202F");
        char c = (char)(space ? ' ' : *text++);
        bool groups = strchr(" '_", c) && digits >= 1 && digits <= 3 && !fraction &&
                      strspn(text, "0123456789") == 3;
        fraction = c == '.' || (fraction && isdigit((unsigned char)c));
        digits = isdigit((unsigned char)c) ? digits + 1 : 0;
        if (!groups && (out || !space))
            plain[out++] = c;
    }
    while (out && plain[out - 1] == ' ')
        out--;
    plain[out] = '\0';
}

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
    static const char *const prefixes[][4] = {{"kilo", "kibi", "ki", "k"},
                                              {"mega", "mebi", "mi", "m"},
                                              {"giga", "gibi", "gi", "g"},
                                              {"tera", "tebi", "ti", "t"}};
    const char *end = unit + length;
    uint64_t bytes = 1;
    for (size_t power = 1; power <= BW_COUNT(prefixes) && bytes == 1 && length; power++) {
        const char *const *forms = prefixes[power - 1];
        if (skip(&unit, forms[0]))
            bytes = (uint64_t)pow(1000, (double)power);
        else if (skip(&unit, forms[1]) || skip(&unit, forms[2]))
            bytes = UINT64_C(1) << 10 * power;
        else if (skip(&unit, forms[3]))
            bytes = (uint64_t)pow(unit == end ? 1024 : 1000, (double)power);
    }
    bool named = unit == end || skip(&unit, "bytes") || skip(&unit, "byte") || skip(&unit, "b");
    return named && unit == end ? bytes : 0;
}

const char *bw_parse_size(const char *text, uint64_t *bytes) {
    char plain[MOST_TYPED];
    decimal number;
    tidy(text, plain);
    uint64_t unit = take_decimal(plain, &number) ? unit_bytes(number.unit, strlen(number.unit)) : 0;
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
    static const char *const endings[] = {" / s", " / sec",      "/s",       "/sec",     "/second",
                                          "ps",   " per second", " per sec", " a second"};
    size_t length = strlen(unit);
    for (size_t i = 0; i < BW_COUNT(endings); i++)
        if (length > strlen(endings[i]) &&
            strcasecmp(unit + length - strlen(endings[i]), endings[i]) == 0)
            return length - strlen(endings[i]);
    return 0;
}

const char *bw_parse_rate(const char *text, double *gb_per_s) {
    static const char accepted[] = "a rate above zero in MB/s, GB/s, MiB/s or GiB/s";
    char tidied[MOST_TYPED] = "", plain[MOST_TYPED] = "";
    decimal number;
    tidy(text, tidied);
    if (!settle_commas(tidied, plain, sizeof plain))
        return "a number without that comma, which may mark thousands or decimals";
    if (!take_decimal(plain, &number) || number.digits == 0)
        return accepted;
    size_t length = before_per_second(number.unit);
    uint64_t unit = unit_bytes(number.unit, length);
    bool small_b = length >= 2 && number.unit[length - 1] == 'b' &&
                   (isupper((unsigned char)number.unit[0]) || number.unit[length] != '/');
    if (strcasestr(number.unit, "bit") || (unit && small_b))
        return "a rate in bytes, such as GB/s; a small b may mean bits";
    if (length < 2 || unit == 0 || tolower((unsigned char)number.unit[length - 1]) == 'i')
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

/* The words that lspci, nvidia-smi, nvtop, GPU-Z and data sheets put round a link. */
static bool skip_filler(const char **text) {
    static const char *const words[] = {" ",
                                        "\t",
                                        ",",
                                        "@",
                                        "-",
                                        ":",
                                        "/",
                                        "(ok)",
                                        "(downgraded)",
                                        "(overdriven)",
                                        "(strange)",
                                        "(",
                                        ")",
                                        "®",
                                        "™",
                                        "LnkSta",
                                        "LnkCap",
                                        "Link",
                                        "Speed",
                                        "Width",
                                        "PCI-Express",
                                        "PCI Express",
                                        "PCI-E",
                                        "PCIe",
                                        "Generation",
                                        "Gen",
                                        "v"};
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

/* A generation may bear its revision, as 1.1 does. A bare 2.5 is a speed without its unit. */
static int64_t whole_part(decimal number, bool is_width) {
    uint64_t rest = number.digits % number.scale;
    return rest && (is_width || rest * 10 != number.scale)
               ? 0
               : (int64_t)(number.digits / number.scale);
}

/* A generation and a width, in either order; of two plain numbers, the generation comes first. */
static bool take_pcie(const char *text, bw_link *link) {
    bool from_lspci = strstr(text, "Speed") && strstr(text, "Width") > strstr(text, "Speed");
    text = from_lspci ? strstr(text, "Speed") : text;
    while (*text) {
        bool whole = link->width > 0 && link->generation > 0;
        if (whole && from_lspci && *text == ',')
            break;                 /* other settings follow */
        if (whole && *text == '@') /* GPU-Z gives what the GPU can do, and then the link as it is */
            link->width = link->generation = -1;
        if (skip_filler(&text))
            continue;
        bool is_width = skip(&text, "x") || skip(&text, "×");
        decimal number;
        if (!take_decimal(text + strspn(text, " "), &number))
            return false;
        text = number.unit;
        bool is_speed = !is_width && skip(&text, "GT/s");
        /* The x of "4x 3.0" belongs to the number before it, and that of "4 x 16" to the one after.
         */
        bool between = *text && text[-1] == ' ' && number.digits < 8 &&
                       isdigit((unsigned char)text[1 + strspn(text + 1, " ")]);
        bool times = tolower((unsigned char)*text) == 'x' && !isdigit((unsigned char)text[1]) &&
                     !between && number.scale == 1 && link->width < 0;
        if (!is_width && !is_speed)
            is_width = (times && skip(&text, "x")) || skip(&text, "lanes") || skip(&text, "lane") ||
                       link->generation > 0;
        int64_t value = is_speed ? generation_of_speed(real(number)) : whole_part(number, is_width);
        int64_t *member = is_width ? &link->width : &link->generation;
        if (*member >= 0 || value < 1 || value > 32)
            return false;
        *member = value;
    }
    return link->width > 0 && link->generation > 0;
}

/* What its cable carries at most; 0 if the text names no tunnel. */
static double tunnel_gb_per_s(const char *text) {
    static const struct {
        const char *pattern;
        double gb_per_s;
    } tunnels[] = {{"@(@(tb|tbt|thunderbolt)?( |-)[34]|usb?( |-)4)", 5},
                   {"@(tb|tbt|thunderbolt)?( |-)5", 10}};
    for (size_t i = 0; i < BW_COUNT(tunnels); i++)
        if (fnmatch(tunnels[i].pattern, text, FNM_EXTMATCH | FNM_CASEFOLD) == 0)
            return tunnels[i].gb_per_s;
    return 0;
}

const char *bw_parse_link(const char *text, bw_link *link) {
    static const char accepted[] =
        "gen1 to gen7 with a width (gen4x16), tb3, tb4, tb5, usb4, a rate in bytes (450GB/s), or none";
    *link = bw_blank_link(BW_LINK_UNKNOWN);
    link->source = BW_FROM_OPTION;
    if (strcasecmp(text, "none") == 0)
        return NULL;
    if (!bw_parse_rate(text, &link->limit_gb_per_s)) {
        link->kind = BW_LINK_CUSTOM;
        return NULL;
    }
    char plain[MOST_TYPED];
    tidy(text, plain);
    if (tunnel_gb_per_s(plain) > 0) {
        link->kind = BW_LINK_CUSTOM;
        link->limit_gb_per_s = tunnel_gb_per_s(plain);
        link->upper_bound = true;
        return NULL;
    }
    if (!take_pcie(plain, link))
        return accepted;
    link->kind = BW_LINK_PCIE;
    link->limit_gb_per_s = bw_pcie_gb_per_s(link->generation, link->width);
    return bw_known(link->limit_gb_per_s) ? NULL : accepted;
}
