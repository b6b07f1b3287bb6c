#include "util/index.h"

#include <string.h>

struct bw_index_slot {
    const char *key;
    size_t number;
};

static struct bw_index_slot *probe(const bw_index *index, const char *key) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325); /* FNV-1a */
    for (const char *c = key; *c; c++)
        hash = (hash ^ (unsigned char)*c) * UINT64_C(0x100000001b3);
    for (hash ^= hash >> 32;; hash++) {
        struct bw_index_slot *slot = &index->slots[hash & (index->capacity - 1)];
        if (!slot->key || strcmp(slot->key, key) == 0)
            return slot;
    }
}

size_t bw_index_add(bw_arena *arena, bw_index *index, const char *key) {
    if (index->count * 2 >= index->capacity) {
        bw_index old = *index;
        index->capacity = old.capacity ? old.capacity * 2 : 16;
        index->slots = bw_alloc(arena, index->capacity, sizeof *index->slots);
        for (size_t i = 0; i < old.capacity; i++)
            if (old.slots[i].key)
                *probe(index, old.slots[i].key) = old.slots[i];
    }
    struct bw_index_slot *slot = probe(index, key);
    if (!slot->key)
        *slot = (struct bw_index_slot){key, index->count++};
    return slot->number;
}

bool bw_index_find(const bw_index *index, const char *key, size_t *number) {
    const struct bw_index_slot *slot = index->count ? probe(index, key) : NULL;
    if (slot && slot->key)
        *number = slot->number;
    return slot && slot->key;
}
