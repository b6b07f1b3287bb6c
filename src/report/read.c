#include "report/read.h"

#include "model/fields.h"
#include "report/migrate.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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
        return "has a rate that does not fit its verdict";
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

static const char *read_run(bw_arena *arena, json_t *json, const char *name, bw_report *report) {
    bw_run run;
    const char *problem = read_fields(arena, &bw_run_shape, json, &run);
    if (problem)
        return bw_format(arena, "damaged: %s%s", *problem == '.' ? "" : "a run",
                         problem + (*problem == '.'));
    BW_EACH (row, run.results)
        if ((problem = check_row(row)))
            return bw_format(arena, "damaged: results[%td] %s", row - run.results.items, problem);
    run.file = name;
    bw_migrate(arena, &run);
    BW_PUSH(arena, report->runs, run);
    return NULL;
}

static const char *read_tree(bw_arena *arena, json_t *root, const char *name, bw_report *report) {
    double schema = json_number_value(json_object_get(root, "schema"));
    json_t *runs = json_object_get(root, "runs");
    if (schema > BW_SCHEMA)
        return bw_format(arena, "it has format %g, and this bwtest reads up to %d; use a newer one",
                         schema, BW_SCHEMA);
    if (schema != BW_SCHEMA || (!runs && !json_object_get(root, "results")))
        return "it is JSON, but no bwtest result";
    if (!runs)
        return read_run(arena, root, name, report);
    const char *problem = json_array_size(runs) ? NULL : "it holds no run";
    for (size_t i = 0; !problem && i < json_array_size(runs); i++)
        problem = read_run(arena, json_array_get(runs, i), name, report);
    bw_texts lost = {0};
    json_t *unreadable = json_object_get(root, "unreadable");
    if (!problem && unreadable && read_list(arena, &(bw_field){.type = BW_TEXT}, unreadable, &lost))
        return "damaged: unreadable is not a list of texts";
    BW_EACH (file, lost)
        BW_PUSH(arena, report->unreadable, *file);
    return problem;
}

/* A document starts with an ASCII character, which shows the encoding even without a mark. */
static const char *encoding_of(const char *data, size_t bytes) {
    if (bytes < 2)
        return NULL;
    if (memcmp(data, "\xFF\xFE", 2) == 0 || (data[0] && !data[1]))
        return "UTF-16LE";
    return memcmp(data, "\xFE\xFF", 2) == 0 || (!data[0] && data[1]) ? "UTF-16BE" : NULL;
}

static const char *to_utf8(bw_arena *scratch, const char **data, size_t *bytes) {
    const char *encoding = encoding_of(*data, *bytes);
    if (encoding) {
        iconv_t converter = iconv_open("UTF-8", encoding);
        if ((intptr_t)converter == -1)
            return "it is UTF-16, which this system's iconv cannot convert";
        size_t room = *bytes * 2;
        char *from = (char *)*data, *start = bw_alloc(scratch, room, 1), *to = start;
        bool whole = iconv(converter, &from, bytes, &to, &room) != (size_t)-1;
        iconv_close(converter);
        if (!whole)
            return "it is cut short or no text: its UTF-16 is broken";
        *data = start;
        *bytes = (size_t)(to - start);
    }
    for (; *bytes >= 3 && memcmp(*data, "\xEF\xBB\xBF", 3) == 0; *bytes -= 3)
        *data += 3;
    return NULL;
}

static const char *parse(bw_arena *arena, const char *name, const char *data, size_t bytes,
                         bw_report *report) {
    json_error_t error;
    json_t *root = json_loadb(data, bytes, JSON_REJECT_DUPLICATES, &error);
    if (root) {
        const char *problem = read_tree(arena, root, name, report);
        json_decref(root);
        return problem;
    }
    if (bytes == 0)
        return "it is empty";
    if (memchr(data, 0, bytes))
        return "it is not JSON: it holds zero bytes";
    if (json_error_code(&error) == json_error_premature_end_of_input ||
        ((size_t)error.position >= bytes && error.line > 1))
        return bw_format(arena, "it is cut short at line %d", error.line);
    return bw_format(arena, "it is not JSON (line %d: %s); only JSON results can be read",
                     error.line, error.text);
}

static void refuse(bw_arena *arena, const char *name, const char *cause, bw_report *report) {
    BW_PUSH(arena, report->unreadable, bw_format(arena, "%s: %s", name, cause));
}

void bw_read_document(bw_arena *arena, const char *name, const char *data, size_t bytes,
                      bw_report *report) {
    bw_arena scratch = {0};
    size_t runs = report->runs.count;
    const char *problem = to_utf8(&scratch, &data, &bytes);
    if (!problem)
        problem = parse(arena, name, data, bytes, report);
    bw_arena_free(&scratch);
    if (problem) {
        report->runs.count = runs;
        refuse(arena, name, problem, report);
    }
}

/* The caller frees *data. Something endless that is clearly no JSON is read no further. */
static const char *slurp(int file, char **data, size_t *bytes) {
    static const char too_large[] = "it is larger than 1 GiB, the most that is read";
    struct stat status;
    if (fstat(file, &status) != 0)
        return strerror(errno);
    if (status.st_size > BW_MAX_FILE_BYTES)
        return too_large;
    for (size_t room = 0;;) {
        if (*bytes > BW_MAX_FILE_BYTES)
            return too_large;
        if (*bytes == room) {
            if (room && !memchr(*data, '{', room))
                return NULL;
            room = room ? BW_MIN(2 * room, (size_t)BW_MAX_FILE_BYTES + 1) : 65536;
            char *larger = realloc(*data, room);
            if (!larger)
                return "there is too little memory to read it";
            *data = larger;
        }
        ssize_t got = read(file, *data + *bytes, room - *bytes);
        if (got <= 0)
            return got < 0 ? strerror(errno) : NULL;
        *bytes += (size_t)got;
    }
}

void bw_read_file(bw_arena *arena, const char *path, bw_report *report) {
    char *data = NULL;
    size_t bytes = 0;
    int file = bw_is(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    const char *problem = file < 0 ? strerror(errno) : slurp(file, &data, &bytes);
    if (file >= 0)
        close(file);
    if (problem)
        refuse(arena, path, problem, report);
    else
        bw_read_document(arena, path, data, bytes, report);
    free(data);
}
