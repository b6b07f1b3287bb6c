/* The output of bandwidthTest and oclBandwidthTest, as their callers parse it. */
#ifndef BW_COMPAT_H
#define BW_COMPAT_H

#include "model/request.h"

/* Prints only usable figures, since a script would take any number for a result. What is wrong
 * with the others goes to stderr. */
void bw_write_compat(FILE *out, const bw_request *options, const bw_run *run, bool passed);
/* Whether every figure that was asked for is there. */
bool bw_compat_is_whole(const bw_run *run);

#endif
