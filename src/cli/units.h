/* Numbers as people type them. Each parser returns NULL, or what would have been accepted. */
#ifndef BW_UNITS_H
#define BW_UNITS_H

#include "model/record.h"

#define BW_MAX_BYTES (UINT64_C(1) << 50)

/* A whole number of bytes, from 1 to BW_MAX_BYTES. */
const char *bw_parse_size(const char *text, uint64_t *bytes);
const char *bw_parse_rate(const char *text, double *gb_per_s);
/* From 0 to 100; the sign is optional. */
const char *bw_parse_percent(const char *text, double *percent);
const char *bw_parse_seconds(const char *text, double *seconds);
/* 90s, 10m, 1h30m or 7d; a bare number is seconds. */
const char *bw_parse_duration(const char *text, double *seconds);
/* gen4x16, a bandwidth, or none. */
const char *bw_parse_link(const char *text, bw_link *link);
#endif
