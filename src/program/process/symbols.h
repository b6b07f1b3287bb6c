/* Names for an address in a program or library, through libdw. That is loaded when it is first
 * needed, so that bwtest also runs where it is not installed. */
#ifndef BW_SYMBOLS_H
#define BW_SYMBOLS_H

#include "util/text.h"

/* The file and the function may be NULL. */
typedef struct {
    const char *file, *function;
    int line;
} bw_source_frame;

typedef BW_LIST(bw_source_frame) bw_source_frames;
typedef struct bw_symbols bw_symbols;

/* NULL without libdw. */
bw_symbols *bw_open_symbols(bw_arena *arena);
/* The innermost first; there are several where functions were inlined. */
bw_source_frames bw_frames_at(bw_symbols *symbols, const char *path, uint64_t address);
/* A C++ name as it was written, where libstdc++ is installed. Any other name stays as it is. */
const char *bw_demangle(bw_arena *arena, const char *name);
/* Accepts NULL. */
void bw_close_symbols(bw_symbols *symbols);

#endif
