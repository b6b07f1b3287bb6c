/* Numbers distinct keys in the order in which they are first seen. */
#ifndef BW_INDEX_H
#define BW_INDEX_H

#include "util/arena.h"

#include <stdbool.h>
#include <stdint.h>

/* Starts zeroed. It lives in the arena, and keeps the keys' pointers. */
typedef struct {
    struct bw_index_slot *slots;
    size_t count, capacity;
} bw_index;

/* The key's number; a new key gets the count of those before it. */
size_t bw_index_add(bw_arena *arena, bw_index *index, const char *key);
bool bw_index_find(const bw_index *index, const char *key, size_t *number);

#endif
