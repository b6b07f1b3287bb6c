/* The libraries that the program has loaded, and those that it is about to use. */
#ifndef BW_LIBRARIES_H
#define BW_LIBRARIES_H

#include "watch/lookup.h"

/* The path of a loaded library that has these letters in it, or NULL. */
const char *bw_loaded_library(const char *letters);
/* Tells bwtest of the frameworks and the other GPU runtimes that are loaded. */
void bw_note_libraries(void);

/* The recorders' parts, which are called when the program looks for a library's entry. */
void bw_watch_opencl_driver(void *library);
void bw_leave_cupti(void);

#endif
