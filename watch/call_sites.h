/* Where in the program a thread is. */
#ifndef BW_CALL_SITES_H
#define BW_CALL_SITES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Finds the interpreter and the unwinder. That loads libraries, so it must come before any call
 * that is recorded. */
void bw_prepare_call_sites(void);
/* The call site's number. With `may_sample`, a native stack is only read now and then, and the last
 * one that was read stands for the others. */
uint16_t bw_this_call_site(bool may_sample);

/* A call site's text, while it is put together. What does not fit is left out. */
typedef struct {
    size_t bytes;
    char text[8192];
} bw_stack_text;

void bw_add_frame(bw_stack_text *call_site, const char *file, const char *function,
                  uint64_t number);

#endif
