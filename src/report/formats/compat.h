/* The output of the tools that bwtest stands in for, as their callers parse it. Only usable figures
 * are printed, since a script would take any number for a result. */
#ifndef BW_COMPAT_H
#define BW_COMPAT_H

#include "model/request.h"

void bw_write_compat(FILE *out, const bw_request *options, const bw_run *run, bool passed);
/* Whether every figure that was asked for is there. */
bool bw_compat_is_whole(const bw_run *run);

/* False if it could not write. */
bool bw_write_nvbandwidth(FILE *out, const bw_nv_request *nv, const bw_run *run);
/* Whether every test has its figures, or is waived. */
bool bw_nvbandwidth_is_whole(const bw_nv_request *nv, const bw_run *run);
void bw_list_nvbandwidth(FILE *out);

/* On standard error, which those callers do not parse. */
void bw_tell_findings(const bw_run *run, bool passed);

#endif
