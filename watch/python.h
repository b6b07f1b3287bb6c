/* This process's CPython, and the calling thread's own frames in it. */
#ifndef BW_PYTHON_H
#define BW_PYTHON_H

#include "watch/call_sites.h"

#include <python_frames.h>

void bw_find_python(void);
bw_python_build bw_this_python(void);
/* The address of the thread's PyThreadState, or 0. */
uint64_t bw_python_thread_state(void);
/* 0 if the thread has no frames, or the interpreter is not one that is known. */
uint64_t bw_hash_python_stack(void);
void bw_describe_python_stack(bw_stack_words *stack);

#endif
