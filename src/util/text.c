#include "util/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

bool bw_is(const char *a, const char *b) {
    return a == b || (a && b && strcmp(a, b) == 0);
}

bool bw_matches(const char *pattern, const char *text) {
    return text && fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

bool bw_contains(const bw_texts *list, const char *text) {
    BW_EACH (item, *list)
        if (bw_is(*item, text))
            return true;
    return false;
}

bool bw_add_once(bw_arena *arena, bw_texts *list, const char *text) {
    if (bw_contains(list, text))
        return false;
    BW_PUSH(arena, *list, text);
    return true;
}

bw_texts bw_split(bw_arena *arena, const char *text, char separator) {
    bw_texts pieces = {0};
    for (;;) {
        text += strspn(text, " ");
        const char *end = strchrnul(text, separator), *last = end;
        while (last > text && last[-1] == ' ')
            last--;
        BW_PUSH(arena, pieces, bw_format(arena, "%.*s", (int)(last - text), text));
        if (!*end)
            return pieces;
        text = end + 1;
    }
}

const char *bw_join(bw_arena *arena, const bw_texts *list, const char *separator) {
    size_t bytes = 1;
    BW_EACH (item, *list)
        bytes += strlen(*item) + strlen(separator);
    char *joined = bw_alloc(arena, bytes, 1), *end = joined;
    BW_EACH (item, *list)
        end = stpcpy(item == list->items ? end : stpcpy(end, separator), *item);
    return joined;
}

bool bw_parse_count(const char *text, int64_t least, int64_t most, int64_t *count) {
    size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > 18 || text[digits])
        return false;
    int64_t value = strtoll(text, NULL, 10);
    if (value < least || value > most)
        return false;
    *count = value;
    return true;
}

static size_t edit_distance(const char *a, const char *b) {
    size_t row[64], length = strlen(b);
    if (length >= BW_COUNT(row))
        return SIZE_MAX;
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replace =
                diagonal + (tolower((unsigned char)*a) != tolower((unsigned char)b[j - 1]));
            size_t insert_or_delete = BW_MIN(row[j], row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = BW_MIN(replace, insert_or_delete);
        }
    }
    return row[length];
}

const char *bw_nearest(const bw_texts *names, const char *typo) {
    const char *best = NULL;
    size_t length = strlen(typo), least = length / 2 + 1;
    BW_EACH (name, *names) {
        bool shortened = length >= 3 && strncasecmp(*name, typo, length) == 0;
        size_t distance = shortened ? 1 : edit_distance(*name, typo);
        if (distance < least) {
            least = distance;
            best = *name;
        }
    }
    return best;
}

/* The length of the well-formed sequence at `s`, or 0. */
static size_t sequence_bytes(const unsigned char *s) {
    if (s[0] < 0x80)
        return 1;
    if (s[0] < 0xC2 || s[0] > 0xF4)
        return 0;
    size_t bytes = s[0] < 0xE0 ? 2 : s[0] < 0xF0 ? 3 : 4;
    unsigned low = s[0] == 0xE0 ? 0xA0 : s[0] == 0xF0 ? 0x90 : 0x80;
    unsigned high = s[0] == 0xED ? 0x9F : s[0] == 0xF4 ? 0x8F : 0xBF;
    if (s[1] < low || s[1] > high)
        return 0;
    for (size_t i = 2; i < bytes; i++)
        if ((s[i] & 0xC0) != 0x80)
            return 0;
    return bytes;
}

static size_t control_bytes(const char *text) {
    const unsigned char *s = (const unsigned char *)text;
    return s[0] == 0xC2 && s[1] >= 0x80 && s[1] < 0xA0 ? 2 : *s < 0x20 || *s == 0x7F;
}

const char *bw_utf8(bw_arena *arena, const char *text) {
    char *clean = bw_alloc(arena, strlen(text) + 1, 3), *end = clean;
    while (*text) {
        size_t bytes = sequence_bytes((const unsigned char *)text);
        end = bytes ? (control_bytes(text) ? stpcpy(end, " ") : mempcpy(end, text, bytes))
                    : stpcpy(end, "\xEF\xBF\xBD");
        text += bytes ? bytes : 1;
    }
    return clean;
}

size_t bw_width(const char *text) {
    size_t width = 0;
    for (size_t bytes; *text; text += bytes ? bytes : 1, width++)
        bytes = sequence_bytes((const unsigned char *)text);
    return width;
}

void bw_put_plain(FILE *out, const char *text) {
    bw_arena arena = {0};
    fputs(bw_utf8(&arena, text), out);
    bw_arena_free(&arena);
}

static bool starts_with_unit(const char *word) {
    static const char *const units[] = {"GB/s", "MB/s", "GT/s", "B",   "kB",  "MB",  "GB",
                                        "TB",   "PB",   "KiB",  "MiB", "GiB", "TiB", "s",
                                        "ms",   "us",   "ns",   "W",   "C"};
    size_t length = strcspn(word, " .,;:)");
    for (size_t i = 0; i < BW_COUNT(units); i++)
        if (strlen(units[i]) == length && strncmp(word, units[i], length) == 0)
            return true;
    return word[0] == 'x' && isdigit((unsigned char)word[1]);
}

static bool ends_with(const char *start, const char *end, const char *word) {
    size_t length = strlen(word);
    return (size_t)(end - start) >= length && strncmp(end - length, word, length) == 0;
}

/* Whether the space at `at` lies within "51.2 GB/s", "Gen4 x8", "PCIe 5.0" or "GPU 0". */
static bool joins_number(const char *start, const char *at) {
    if (at > start && isdigit((unsigned char)at[-1]) && starts_with_unit(at + 1))
        return true;
    return isdigit((unsigned char)at[1]) &&
           (ends_with(start, at, "GPU") || ends_with(start, at, "PCIe") ||
            ends_with(start, at, "Xid"));
}

/* The end of the text's first piece that must stay on one line. */
static const char *end_of_piece(const char *start) {
    const char *at = start;
    for (; *at && (*at != ' ' || joins_number(start, at)); at++) {
        bool opens = *at == '`' || (*at == '\'' && at == start);
        const char *closing = opens ? strchr(at + 1, *at) : NULL;
        if (closing)
            at = closing;
    }
    return at;
}

void bw_put_wrapped(FILE *out, const char *text, size_t column, size_t indent) {
    bw_arena arena = {0};
    for (const char *at = text + strspn(text, " "), *first = at; *at; at += strspn(at, " ")) {
        const char *end = end_of_piece(at), *piece = bw_format(&arena, "%.*s", (int)(end - at), at);
        if (at != first) {
            bool fits = column + 1 + bw_width(piece) <= 80;
            fprintf(out, "%s%*s", fits ? " " : "\n", fits ? 0 : (int)indent, "");
            column = fits ? column + 1 : indent;
        }
        bw_put_plain(out, piece);
        column += bw_width(piece);
        at = end;
    }
    fputc('\n', out);
    bw_arena_free(&arena);
}

bw_texts bw_sentences(bw_arena *arena, const char *text) {
    bw_texts sentences = {0};
    for (const char *at = bw_or(text, ""), *start = at; *at; at += strspn(at, " ")) {
        start = start ? start : at;
        at = end_of_piece(at);
        if (*at && (at == start || at[-1] != '.' || !isupper((unsigned char)at[1])))
            continue;
        BW_PUSH(arena, sentences, bw_format(arena, "%.*s", (int)(at - start), start));
        start = NULL;
    }
    return sentences;
}

const char *bw_path_text(bw_arena *arena, const char *path) {
    return strchr(path, ' ') ? bw_format(arena, "'%s'", path) : path;
}

void bw_complain(const char *format, ...) {
    bw_arena arena = {0};
    va_list args;
    va_start(args, format);
    const char *message = bw_vformat(&arena, format, args);
    va_end(args);
    fputs("bwtest: ", stderr);
    bw_put_plain(stderr, message);
    fputc('\n', stderr);
    bw_arena_free(&arena);
}

const char *bw_size_text(bw_arena *arena, uint64_t bytes) {
    static const struct {
        uint64_t bytes;
        const char *name;
    } units[] = {{1ULL << 40, "TiB"}, {1 << 30, "GiB"}, {1000000000, "GB"},
                 {1 << 20, "MiB"},    {1000000, "MB"},  {1 << 10, "KiB"}};
    for (size_t i = 0; i < BW_COUNT(units); i++) {
        uint64_t unit = units[i].bytes;
        if (bytes >= unit && bytes % (unit / 2) == 0 && (bytes % unit == 0 || bytes < 2 * unit))
            return bw_format(arena, "%" PRIu64 "%s %s", bytes / unit, bytes % unit ? ".5" : "",
                             units[i].name);
    }
    return bw_format(arena, "%" PRIu64 " B", bytes);
}

const char *bw_time_text(bw_arena *arena, double seconds) {
    static const char *const units[] = {"s", "ms", "us", "ns"};
    size_t unit = 0;
    for (; fabs(seconds) < 1 && unit + 1 < BW_COUNT(units); unit++)
        seconds *= 1e3;
    return bw_format(arena, "%.*f %s", seconds < 10 ? 2 : seconds < 100, seconds, units[unit]);
}

const char *bw_rate_text(bw_arena *arena, double gb_per_s) {
    int decimals = gb_per_s < 1000;
    for (double scaled = gb_per_s; scaled > 0 && scaled < 1 && decimals < 9; decimals++)
        scaled *= 10;
    return bw_format(arena, "%.*f", decimals, gb_per_s);
}

const char *bw_volume_text(bw_arena *arena, double bytes) {
    static const char *const units[] = {"kB", "MB", "GB", "TB", "PB"};
    size_t unit = 0;
    for (bytes /= 1e3; bytes >= 1e3 && unit + 1 < BW_COUNT(units); unit++)
        bytes /= 1e3;
    return bw_format(arena, "%.*f %s", bytes < 10 ? 2 : bytes < 100, bytes, units[unit]);
}

const char *bw_clock_text(bw_arena *arena, double seconds) {
    long whole = lround(fmin(fmax(seconds, 0), 1e9));
    return whole < 3600
               ? bw_format(arena, "%ld:%02ld", whole / 60, whole % 60)
               : bw_format(arena, "%ld:%02ld:%02ld", whole / 3600, whole / 60 % 60, whole % 60);
}
