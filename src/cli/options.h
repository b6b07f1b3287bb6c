/* From the command line to a request. */
#ifndef BW_OPTIONS_H
#define BW_OPTIONS_H

#include "model/request.h"

/* Reads the arguments, with the program's name first, and BWTEST_EXCLUDE's value, which may be
 * NULL. Returns NULL, or one line on what is wrong. */
const char *bw_parse_options(bw_arena *arena, const bw_texts *given, const char *exclude,
                             bw_request *options);

#endif
