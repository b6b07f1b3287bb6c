#include "report/read_tree.h"

#include "model/fields.h"
#include "report/migrate.h"

#include <string.h>

/* Each of these returns NULL, or what is wrong. */

static const char *read_fields(bw_arena *arena, const bw_shape *shape, json_t *object,
                               void *record);

static const char *read_value(bw_arena *arena, const bw_field *field, json_t *json, void *value) {
    double number = json_number_value(json);
    switch (field->type) {
    case BW_TEXT:
    case BW_ENUM:
        if (!json_is_string(json))
            return " is not text";
        bw_set_field_text(field, value,
                          memcpy(bw_alloc(arena, json_string_length(json) + 1, 1),
                                 json_string_value(json), json_string_length(json)));
        return NULL;
    case BW_INTEGER:
        if (json_integer_value(json) > 0 &&
            number < 0x1p60) { /* exactly, since a week's bytes pass 2^53 */
            *(int64_t *)value = json_integer_value(json);
            return NULL;
        }
        if (!json_is_number(json) || number != floor(number) || number < -1 || number > 0x1p53)
            return " is not a whole number from 0 to 2^60";
        *(int64_t *)value = (int64_t)number;
        return NULL;
    case BW_REAL:
        *(double *)value = number;
        return json_is_number(json) && fabs(number) < 1e30 ? NULL : " is not a plausible number";
    case BW_FLAG:
        *(bool *)value = json_is_true(json);
        return json_is_boolean(json) ? NULL : " is not true or false";
    default:
        return read_fields(arena, field->shape, json, value);
    }
}

static const char *read_list(bw_arena *arena, const bw_field *field, json_t *array, void *value) {
    if (!json_is_array(array))
        return " is not a list";
    size_t count = json_array_size(array), bytes = bw_field_bytes(field);
    bw_any_list list = {count ? bw_alloc(arena, count, bytes) : NULL, count, count};
    for (size_t i = 0; i < count; i++) {
        const char *problem =
            read_value(arena, field, json_array_get(array, i), list.items + i * bytes);
        if (problem)
            return bw_format(arena, "[%zu]%s", i, problem);
    }
    memcpy(value, &list, sizeof list);
    return NULL;
}

static const char *read_fields(bw_arena *arena, const bw_shape *shape, json_t *object,
                               void *record) {
    if (!json_is_object(object))
        return " is not an object";
    bw_blank(shape, record);
    BW_EACH (field, *shape) {
        json_t *json = json_object_get(object, field->key);
        const char *problem = field->flags & BW_REQUIRED ? " is missing" : NULL;
        if (json && !json_is_null(json))
            problem = (field->flags & BW_MANY ? read_list : read_value)(
                arena, field, json, (char *)record + field->offset);
        if (problem)
            return bw_format(arena, ".%s%s", field->key, problem);
    }
    return NULL;
}

static const char *check_row(bw_result *row) {
    if (row->verdict < BW_VALID || row->verdict > BW_ERROR)
        return "has an unknown verdict";
    if (!row->test || !row->device)
        return "names no test or no device";
    if ((row->verdict < BW_SKIPPED) != (row->gb_per_s > 0))
        return "has a bandwidth that does not fit its verdict";
    BW_EACH (part, row->parts) {
        if (!part->test) {
            part->test = row->test;
            part->foreign.test = row->foreign.test;
        }
        part->device = bw_or(part->device, row->device);
        const char *problem = check_row(part);
        if (problem)
            return problem;
    }
    return NULL;
}

static const char *read_run(bw_arena *arena, json_t *json, const char *name, bool copied,
                            bw_report *report) {
    bw_run run;
    const char *problem = read_fields(arena, &bw_run_shape, json, &run);
    if (problem)
        return bw_format(arena, "damaged: %s%s", *problem == '.' ? "" : "a run",
                         problem + (*problem == '.'));
    BW_EACH (row, run.results)
        if ((problem = check_row(row)))
            return bw_format(arena, "damaged: results[%td] %s", row - run.results.items, problem);
    run.file = name;
    run.copied = copied;
    bw_group_cards(arena, &run);
    bw_migrate(arena, &run);
    BW_PUSH(arena, report->runs, run);
    return NULL;
}

static const char *add_texts(bw_arena *arena, json_t *root, const char *key, bw_texts *texts) {
    bw_texts more = {0};
    json_t *list = json_object_get(root, key);
    if (list && read_list(arena, &(bw_field){.type = BW_TEXT}, list, &more))
        return bw_format(arena, "damaged: %s is not a list of texts", key);
    BW_EACH (text, more)
        BW_PUSH(arena, *texts, *text);
    return NULL;
}

const char *bw_read_tree(bw_arena *arena, json_t *root, const char *name, bw_report *report) {
    double schema = json_number_value(json_object_get(root, "schema"));
    json_t *runs = json_object_get(root, "runs");
    if (schema > BW_SCHEMA)
        return bw_format(arena, "it has format %g, and this bwtest reads up to %d; use a newer one",
                         schema, BW_SCHEMA);
    if (schema != BW_SCHEMA || (!runs && !json_object_get(root, "results")))
        return "it is JSON, but no bwtest result";
    if (!runs)
        return read_run(arena, root, name, false, report);
    const char *problem = json_array_size(runs) ? NULL : "it holds no run";
    for (size_t i = 0; !problem && i < json_array_size(runs); i++)
        problem = read_run(arena, json_array_get(runs, i), name, true, report);
    problem = problem ? problem : add_texts(arena, root, "missing_hosts", &report->missing_hosts);
    return problem ? problem : add_texts(arena, root, "unreadable", &report->unreadable);
}
