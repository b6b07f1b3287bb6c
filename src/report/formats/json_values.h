/* Builds Jansson's values. */
#ifndef BW_JSON_VALUES_H
#define BW_JSON_VALUES_H

#include "model/record.h"

#include <jansson.h>

/* Each helper takes over its values. When one is NULL, for want of memory, it frees the container
 * and returns NULL too. */
static inline json_t *with(json_t *object, const char *key, json_t *value) {
    if (json_object_set_new(object, key, value) == 0)
        return object;
    json_decref(object);
    return NULL;
}

static inline json_t *append(json_t *array, json_t *value) {
    if (json_array_append_new(array, value) == 0)
        return array;
    json_decref(array);
    return NULL;
}

static inline json_t *text(const char *value) {
    const char *other = value;
    while (other && *other >= ' ' && *other <= '~')
        other++;
    if (!other || !*other)
        return value ? json_string_nocheck(value) : json_null();
    bw_arena scratch = {0};
    json_t *string = json_string(bw_utf8(&scratch, value));
    bw_arena_free(&scratch);
    return string;
}

static inline json_t *real(double value) {
    return bw_known(value) ? json_real(value) : json_null();
}

#endif
