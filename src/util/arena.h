/* Memory that is freed all at once, and lists that grow in it. Records are small, so running out
 * of memory here ends the program with a message. An arena belongs to one thread at a time. */
#ifndef BW_ARENA_H
#define BW_ARENA_H

#include <stdarg.h>
#include <stddef.h>

typedef struct {
    struct bw_chunk *newest;
} bw_arena;

/* Zeroed. */
__attribute__((returns_nonnull)) void *bw_alloc(bw_arena *arena, size_t count, size_t item_bytes);
void bw_arena_free(bw_arena *arena);

__attribute__((format(printf, 2, 3), returns_nonnull)) char *bw_format(bw_arena *arena,
                                                                       const char *format, ...);
__attribute__((format(printf, 2, 0), returns_nonnull)) char *
bw_vformat(bw_arena *arena, const char *format, va_list args);

#define BW_LIST(type)                                                                              \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

typedef BW_LIST(const char *) bw_texts;
typedef BW_LIST(double) bw_reals;

/* Returns `items`, or a larger copy, with room for one more. */
__attribute__((returns_nonnull)) void *bw_reserve(bw_arena *arena, void *items, size_t count,
                                                  size_t *capacity, size_t item_bytes);

#define BW_ITEM_BYTES(list) sizeof(__typeof__(*(list).items))

/* Appends the value, which must not refer to the list's own count. */
#define BW_PUSH(arena, list, ...)                                                                  \
    do {                                                                                           \
        (list).items =                                                                             \
            bw_reserve(arena, (list).items, (list).count, &(list).capacity, BW_ITEM_BYTES(list));  \
        (list).items[(list).count] = (__VA_ARGS__);                                                \
        (list).count++;                                                                            \
    } while (0)

/* Points `item` at each element in turn. */
#define BW_EACH(item, list)                                                                        \
    for (__typeof__ (&*(list).items)(item) = (list).items;                                         \
         (item) && (item) < (list).items + (list).count; (item)++)

#define BW_COUNT(array) (sizeof(array) / sizeof(__typeof__(*(array))))
#define BW_MIN(a, b) ((a) < (b) ? (a) : (b))
#define BW_MAX(a, b) ((a) > (b) ? (a) : (b))

#endif
