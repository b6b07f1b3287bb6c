/* Stands in front of dlsym, in a module that is preloaded into someone else's program. */
#ifndef BW_LOOKUP_H
#define BW_LOOKUP_H

#include <stdbool.h>

#define BW_EXPORT __attribute__((visibility("default")))
/* A sanitizer's runtime calls dlsym before it is ready to check anything. */
#define BW_EARLY __attribute__((no_sanitize("address", "thread", "undefined")))

typedef void *bw_lookup(void *library, const char *name);

/* The module defines this. The function that it returns answers the program's lookup. */
bw_lookup *bw_before_lookup(void *library, const char *name);
/* The dlsym that the program would have called. */
bw_lookup *bw_next_lookup(void);

/* Sets the pointer at `slot`, and says whether there is such a symbol. */
bool bw_look_up(void *library, const char *name, void *slot);

#endif
