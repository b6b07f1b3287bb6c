/* Reads the calling thread's own frames in CPython. It takes no lock and changes nothing, since the
 * thread may not hold the GIL. */
#ifndef BW_PYTHON_H
#define BW_PYTHON_H

#include "watch/call_sites.h"

void bw_find_python(void);
/* 0 if the thread has no frames, or the interpreter is not one that is known. */
uint64_t bw_hash_python_stack(void);
void bw_describe_python_stack(bw_stack_text *call_site);

#endif
