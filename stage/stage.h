/* Decides who makes a large copy, and then has it made. This runs inside someone else's program, so
 * it never prints or exits. */
#ifndef BW_STAGE_H
#define BW_STAGE_H

#include "stage/driver.h"

typedef int bw_synchronous_call(cu_word to, cu_word from, size_t bytes);
typedef int bw_asynchronous_call(cu_word to, cu_word from, size_t bytes, cu_word stream);

typedef enum { BW_DOWNWARD, BW_UPWARD, BW_EITHER_WAY } bw_copy_direction;

/* A call of the program's. It has one of the driver's two functions. */
typedef struct {
    cu_word to, from;
    size_t bytes;
    bw_copy_direction direction;
    cu_word stream; /* a default one goes by its special handle */
    bw_synchronous_call *synchronous;
    bw_asynchronous_call *asynchronous;
} bw_copy_call;

/* Returns what the driver would have returned. */
int bw_stage(const bw_copy_call *call);
/* Tells bwtest that the program has a driver. */
void bw_note_driver(void);

#endif
