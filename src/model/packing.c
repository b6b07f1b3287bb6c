#include "model/packing.h"

#include <string.h>

void bw_append_bytes(bw_arena *arena, bw_bytes *bytes, const void *data, size_t count) {
    if (count == 0)
        return;
    if (bytes->count + count > bytes->capacity) {
        bytes->capacity = 2 * (bytes->count + count);
        char *larger = bw_alloc(arena, bytes->capacity, 1);
        bytes->items = bytes->count ? memcpy(larger, bytes->items, bytes->count) : larger;
    }
    memcpy(bytes->items + bytes->count, data, count);
    bytes->count += count;
}

bool bw_take_bytes(bw_bytes *bytes, void *data, size_t count) {
    if (count > bytes->count)
        return false;
    if (count) {
        memcpy(data, bytes->items, count);
        *bytes = (bw_bytes){bytes->items + count, bytes->count - count, 0};
    }
    return true;
}

/* A text is its size with the final zero, or 0 for none, and then those bytes. */
static void pack_value(bw_arena *arena, const bw_field *field, const void *value, bw_bytes *bytes) {
    if (field->type == BW_OBJECT) {
        bw_pack(arena, field->shape, value, bytes);
    } else if (field->type == BW_TEXT || field->type == BW_ENUM) {
        const char *text = bw_field_text(field, value);
        size_t count = text ? strlen(text) + 1 : 0;
        bw_append_bytes(arena, bytes, &count, sizeof count);
        bw_append_bytes(arena, bytes, text, count);
    } else {
        bw_append_bytes(arena, bytes, value, bw_field_bytes(field));
    }
}

void bw_pack(bw_arena *arena, const bw_shape *shape, const void *record, bw_bytes *bytes) {
    BW_EACH (field, *shape) {
        bw_any_list list = {(char *)record + field->offset, 1, 1};
        if (field->flags & BW_MANY) {
            memcpy(&list, (const char *)record + field->offset, sizeof list);
            bw_append_bytes(arena, bytes, &list.count, sizeof list.count);
        }
        for (size_t i = 0; i < list.count; i++)
            pack_value(arena, field, list.items + i * bw_field_bytes(field), bytes);
    }
}

/* Whatever is counted takes at least a byte each. */
static bool take_count(bw_bytes *bytes, size_t *count) {
    return bw_take_bytes(bytes, count, sizeof *count) && *count <= bytes->count;
}

static bool unpack_value(bw_arena *arena, const bw_field *field, bw_bytes *bytes, void *value) {
    size_t count = 0;
    if (field->type == BW_OBJECT)
        return bw_unpack(arena, field->shape, bytes, value);
    if (field->type != BW_TEXT && field->type != BW_ENUM)
        return bw_take_bytes(bytes, value, bw_field_bytes(field));
    if (!take_count(bytes, &count))
        return false;
    char *text = count ? bw_alloc(arena, count + 1, 1) : NULL;
    bool whole = bw_take_bytes(bytes, text, count);
    bw_set_field_text(field, value, text);
    return whole;
}

bool bw_unpack(bw_arena *arena, const bw_shape *shape, bw_bytes *bytes, void *record) {
    bw_blank(shape, record);
    BW_EACH (field, *shape) {
        bw_any_list list = {(char *)record + field->offset, 1, 1};
        if (field->flags & BW_MANY) {
            if (!take_count(bytes, &list.count))
                return false;
            list.capacity = list.count;
            list.items = list.count ? bw_alloc(arena, list.count, bw_field_bytes(field)) : NULL;
            memcpy((char *)record + field->offset, &list, sizeof list);
        }
        for (size_t i = 0; i < list.count; i++)
            if (!unpack_value(arena, field, bytes, list.items + i * bw_field_bytes(field)))
                return false;
    }
    return true;
}

void bw_clone(bw_arena *arena, const bw_shape *shape, const void *record, void *copy) {
    bw_arena scratch = {0};
    bw_bytes bytes = {0};
    bw_pack(&scratch, shape, record, &bytes);
    (void)bw_unpack(arena, shape, &bytes, copy); /* they were just packed */
    bw_arena_free(&scratch);
}
