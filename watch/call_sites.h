/* Where in the program a thread is. */
#ifndef BW_CALL_SITES_H
#define BW_CALL_SITES_H

#include <python_frames.h>

/* Finds the interpreter and the unwinder. That loads libraries, so it must come before any call
 * that is recorded. */
void bw_prepare_call_sites(void);
/* The call site's number, or 0. Unless it is `needed`, it may not use up the room for others. */
uint16_t bw_this_call_site(bool needed);
/* The same, for a call that may be one of very many. A native stack is then only read now and then,
 * and the last one that was read stands for the others. */
uint16_t bw_likely_call_site(bool *is_guess);

/* A call site's text, while it is put together. */
typedef struct {
    size_t count;
    uint64_t words[1 + BW_MOST_PYTHON_FRAMES];
    char name[8192];
} bw_stack_words;

void bw_add_frame(bw_stack_words *stack, const char *file, const char *function,
                  const char *qualified, uint64_t number);

#endif
