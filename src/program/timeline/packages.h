/* Whose Python code a function is. */
#ifndef BW_PACKAGES_H
#define BW_PACKAGES_H

#include "util/arena.h"

#include <stdbool.h>

typedef enum {
    BW_SCRIPT,    /* not installed, and so the user's own */
    BW_STANDARD,  /* the standard library */
    BW_LAUNCHER,  /* a package that starts other people's code, such as pytest */
    BW_FRAMEWORK, /* a known package whose functions drive the GPU, such as PyTorch */
    BW_LIBRARY,   /* any other known package */
    BW_UNKNOWN_PACKAGE,
} bw_origin;

typedef struct {
    bw_origin origin;
    const char *name; /* of an installed package, or NULL */
} bw_package;

bw_package bw_package_of(bw_arena *arena, const char *file);
/* A function whose name tells a reader nothing. */
bool bw_is_wrapper(const char *file, const char *function);
/* A framework's function that runs one step of a model. */
bool bw_is_step(const char *function);

#endif
