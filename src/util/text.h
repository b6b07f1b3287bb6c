/* Small operations on text. */
#ifndef BW_TEXT_H
#define BW_TEXT_H

#include "util/arena.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Equality, where NULL equals only NULL. */
bool bw_is(const char *a, const char *b);
static inline const char *bw_or(const char *text, const char *fallback) {
    return text ? text : fallback;
}
static inline const char *bw_plural(size_t count) {
    return count == 1 ? "" : "s";
}

/* For a shell pattern with the extensions of ksh, such as @(a|b). NULL matches none. */
bool bw_matches(const char *pattern, const char *text);
bool bw_contains(const bw_texts *list, const char *text);
/* Appends `text` unless it is there already, and says whether it did. */
bool bw_add_once(bw_arena *arena, bw_texts *list, const char *text);
/* Empty pieces are kept, and spaces round a piece are dropped. */
bw_texts bw_split(bw_arena *arena, const char *text, char separator);
const char *bw_join(bw_arena *arena, const bw_texts *list, const char *separator);

/* Plain digits, within the bounds. */
bool bw_parse_count(const char *text, int64_t least, int64_t most, int64_t *count);

/* The name that `typo` most resembles, or NULL when none is close. */
const char *bw_nearest(const bw_texts *names, const char *typo);

/* A copy in which each byte that is not UTF-8 has become U+FFFD, and each control character a
 * space. */
const char *bw_utf8(bw_arena *arena, const char *text);
/* The characters in such a copy. */
size_t bw_width(const char *text);
/* Writes such a copy, which cannot steer a terminal. */
void bw_put_plain(FILE *out, const char *text);
/* Writes plain text and a newline, wrapped at 80 columns. The cursor stands at `column`. A line
 * never breaks between a number and its unit, or within backticks or single quotes. */
void bw_put_wrapped(FILE *out, const char *text, size_t column, size_t indent);
/* Accepts NULL. */
bw_texts bw_sentences(bw_arena *arena, const char *text);
/* Quotes a path that has spaces, so that it is not wrapped. */
const char *bw_path_text(bw_arena *arena, const char *path);
/* One line on stderr, behind the program's name. */
__attribute__((format(printf, 1, 2))) void bw_complain(const char *format, ...);

/* "256 MiB", "1.5 GiB", "32 MB", "1001 B": always exact. */
const char *bw_size_text(bw_arena *arena, uint64_t bytes);
/* "1.20 us", "14.7 ms". */
const char *bw_time_text(bw_arena *arena, double seconds);
/* "35.2 TB", to three digits. */
const char *bw_volume_text(bw_arena *arena, double bytes);
/* "0:07", "12:34", "168:00:00". */
const char *bw_clock_text(bw_arena *arena, double seconds);
/* A bandwidth without its unit, to at least two significant digits. */
const char *bw_rate_text(bw_arena *arena, double gb_per_s);

#endif
