#include "util/arena.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK_BYTES = 32768 };

struct bw_chunk {
    struct bw_chunk *older;
    size_t used, bytes;
    max_align_t data[];
};

static _Noreturn void out_of_memory(void) {
    fputs("bwtest: out of memory\n", stderr);
    _Exit(1);
}

void *bw_alloc(bw_arena *arena, size_t count, size_t item_bytes) {
    const size_t alignment = _Alignof(max_align_t);
    size_t bytes;
    if (__builtin_mul_overflow(count, item_bytes, &bytes) || bytes > SIZE_MAX / 2)
        out_of_memory();
    bytes = (bytes + alignment - 1) / alignment * alignment;

    struct bw_chunk *chunk = arena->newest;
    if (!chunk || chunk->bytes - chunk->used < bytes) {
        size_t room = BW_MAX(bytes, (size_t)CHUNK_BYTES);
        chunk = calloc(1, sizeof *chunk + room);
        if (!chunk)
            out_of_memory();
        chunk->older = arena->newest;
        chunk->bytes = room;
        arena->newest = chunk;
    }
    chunk->used += bytes;
    return (char *)chunk->data + chunk->used - bytes;
}

void bw_arena_free(bw_arena *arena) {
    while (arena->newest) {
        struct bw_chunk *older = arena->newest->older;
        free(arena->newest);
        arena->newest = older;
    }
}

char *bw_vformat(bw_arena *arena, const char *format, va_list args) {
    va_list again;
    va_copy(again, args);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    if (length < 0)
        out_of_memory();
    char *text = bw_alloc(arena, (size_t)length + 1, 1);
    vsnprintf(text, (size_t)length + 1, format, args);
    return text;
}

char *bw_format(bw_arena *arena, const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *text = bw_vformat(arena, format, args);
    va_end(args);
    return text;
}

void *bw_reserve(bw_arena *arena, void *items, size_t count, size_t *capacity, size_t item_bytes) {
    if (count < *capacity)
        return items;
    *capacity = count ? count * 2 : 2;
    void *larger = bw_alloc(arena, *capacity, item_bytes);
    if (count)
        memcpy(larger, items, count * item_bytes);
    return larger;
}
