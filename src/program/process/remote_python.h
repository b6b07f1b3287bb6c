/* Reads the Python stack of a thread in another process, while that thread runs on. */
#ifndef BW_REMOTE_PYTHON_H
#define BW_REMOTE_PYTHON_H

#include "program/timeline/stacks.h"
#include "python_frames.h"

#include <sys/types.h>

typedef struct bw_remote_python bw_remote_python;

bw_remote_python *bw_new_remote_python(bw_arena *arena, bw_stacks *stacks);
/* Gives 0 and the stack's node, which is 0 if the thread has no frames. Otherwise it gives an
 * errno: EAGAIN if the frames changed while they were read. */
int bw_read_remote_stack(bw_remote_python *reader, pid_t thread, bw_python_build build,
                         uint64_t thread_state, uint32_t *stack);

#endif
