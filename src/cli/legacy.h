/* The command lines of the tools that bwtest stands in for. */
#ifndef BW_LEGACY_H
#define BW_LEGACY_H

#include "cli/options.h"

/* NULL if there is none of that name. */
const bw_legacy_tool *bw_find_legacy_tool(const char *name);
/* If the program's name or --compat asks for an older tool, sets options->compat and rewrites the
 * arguments as bwtest's own. Returns NULL, or one line on what is wrong. */
const char *bw_translate_legacy(bw_arena *arena, bw_texts *arguments, bw_request *options);
/* Fills in the tool's sizes for the quick and shmoo modes. */
void bw_legacy_sizes(bw_arena *arena, bw_request *options);

/* The same for nvbandwidth, whose syntax is another. */
const char *bw_translate_nvbandwidth(bw_arena *arena, bw_texts *arguments, bw_request *options);
void bw_print_nvbandwidth_help(FILE *out);

#endif
