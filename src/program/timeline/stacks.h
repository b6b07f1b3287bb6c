/* The places that a program's threads have been at, as a forest of bounded size. Each root is a
 * call site, the innermost line of the user's own code. Below it are the library functions that it
 * calls.
 */
#ifndef BW_STACKS_H
#define BW_STACKS_H

#include "program/timeline/packages.h"

#include <stdint.h>

/* A function that the reader of the timeline wants kept apart. Its number means nothing here. */
typedef struct {
    unsigned number;  /* 0 for none */
    bool covers_user; /* it also counts where it calls the user's own code */
} bw_landmark;

typedef bw_landmark bw_landmark_finder(const char *file, const char *function);

typedef struct {
    const char *file, *name, *qualified;
    bw_package package;
    bw_landmark landmark;
    bool is_wrapper, is_step;
} bw_python_function;

typedef struct {
    const bw_python_function *function;
    int line;
} bw_frame;

typedef struct {
    bw_frame frame;  /* below a root, it has the line that was seen most */
    uint32_t parent; /* 0 for a root */
    uint32_t step;   /* stands for this node where the inside of a model's step is of no use */
    int32_t line_votes;
    uint16_t call_site; /* of native code, in place of a frame */
    uint16_t landmark;  /* the outermost one on its stacks */
    bool is_own;        /* its root is in the user's code */
    bool is_detail;     /* a reader would not search for it */
} bw_stack_node;

/* What a thread runs while Python collects garbage. */
#define BW_GARBAGE_COLLECTION "garbage collection"

typedef struct bw_stacks bw_stacks;

bw_stacks *bw_new_stacks(bw_arena *arena, bw_landmark_finder *find_landmark);
/* The texts are copied. NULL if there are too many. */
const bw_python_function *bw_add_function(bw_stacks *stacks, const char *file, const char *name,
                                          const char *qualified);
/* These two give the number of a node, or 0 if there is none. The innermost frame comes first. */
uint32_t bw_add_python_stack(bw_stacks *stacks, const bw_frame *frames, size_t count);
uint32_t bw_add_native_stack(bw_stacks *stacks, uint16_t call_site);
/* Node 0 is zeroed. */
const bw_stack_node *bw_stack_node_of(const bw_stacks *stacks, uint32_t number);
uint32_t bw_root_of(const bw_stacks *stacks, uint32_t number);
/* The innermost function from that node up that a reader would search for, or NULL. */
const bw_python_function *bw_named_function(const bw_stacks *stacks, uint32_t number);

/* The index of the call site among the frames, or `count` if none of them is the user's own. */
size_t bw_find_own_frame(const bw_frame *frames, size_t count);

#endif
