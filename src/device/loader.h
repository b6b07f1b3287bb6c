/* Finds and loads backend modules. */
#ifndef BW_LOADER_H
#define BW_LOADER_H

#include "backend.h"
#include "util/text.h"

typedef struct {
    const char *name;
    const char *path; /* NULL for a backend that ships with bwtest and is not installed */
    bool is_fallback; /* it is for the GPUs that no other reaches, unless it is asked for */
    size_t rank;      /* of two that reach a GPU, the lower speaks for it */
    bool tried;
    bw_status status;    /* of starting it */
    const char *message; /* why it is unusable, or its advice */
    bw_backend api; /* members that the module lacks are NULL; the supervisor has only `features` */
    bw_runtime *runtime;
    int device_count;
    bool incomplete; /* it crashed or hung while starting, or a device could not be described */
    bool cut_short;  /* that, or its failure, was bwtest's own trouble */
} bw_module;

typedef BW_LIST(bw_module) bw_modules;

/* One entry for each name, from the first directory that has it, sorted by name. Loads nothing. */
bw_modules bw_find_modules(bw_arena *arena);
/* Loads and starts it, once. The outcome is in its status and message. */
void bw_start_module(bw_arena *arena, bw_module *module);
/* The library stays loaded, since drivers keep threads and exit handlers. */
void bw_stop_module(bw_module *module);

static inline bool bw_module_has(const bw_module *module, bw_feature feature) {
    return (module->api.features & BW_BIT(feature)) != 0;
}

/* The whole path of a file that lies where the modules do, or NULL. */
const char *bw_find_installed(bw_arena *arena, const char *file);

#endif
