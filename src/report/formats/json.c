/* Writes JSON: results and links. */
#include "judge/fleet/cluster.h"
#include "model/fields.h"
#include "report/formats/formats.h"
#include "report/formats/json_values.h"

#include <string.h>

static json_t *with_fields(json_t *object, const bw_shape *shape, const void *record);

static json_t *one_value(const bw_field *field, const void *value) {
    switch (field->type) {
    case BW_TEXT:
    case BW_ENUM:
        return text(bw_field_text(field, value));
    case BW_INTEGER:
        return *(const int64_t *)value < 0 ? json_null() : json_integer(*(const int64_t *)value);
    case BW_REAL:
        return real(*(const double *)value);
    case BW_FLAG:
        return json_boolean(*(const bool *)value);
    default:
        if (field->flags & BW_NULLABLE && !bw_field_text(field->shape->items, value))
            return json_null();
        return with_fields(json_object(), field->shape, value);
    }
}

static json_t *many_values(const bw_field *field, const void *value) {
    bw_any_list list;
    json_t *array = json_array();
    memcpy(&list, value, sizeof list);
    for (size_t i = 0; i < list.count; i++)
        array = append(array, one_value(field, list.items + i * bw_field_bytes(field)));
    return array;
}

static json_t *with_fields(json_t *object, const bw_shape *shape, const void *record) {
    BW_EACH (field, *shape) {
        const void *member = (const char *)record + field->offset;
        json_t *value = (field->flags & BW_MANY ? many_values : one_value)(field, member);
        bool empty = json_is_null(value) || json_is_false(value) ||
                     (json_is_array(value) && json_array_size(value) == 0);
        if (empty && field->flags & BW_SPARSE)
            json_decref(value);
        else
            object = with(object, field->key, value);
    }
    return object;
}

static json_t *new_document(void) {
    return with(json_object(), "schema", json_integer(BW_SCHEMA));
}

static json_t *run_document(const bw_run *run) {
    bw_arena arena = {0};
    bw_run whole = *run;
    whole.failed_checks = whole.failed_check_kinds = (bw_texts){0};
    BW_EACH (failure, run->failures) {
        BW_PUSH(&arena, whole.failed_checks, failure->message);
        BW_PUSH(&arena, whole.failed_check_kinds, BW_NAME(failure, check));
    }
    json_t *document = with_fields(new_document(), &bw_run_shape, &whole);
    bw_arena_free(&arena);
    return document;
}

static bool dump(FILE *out, json_t *value, size_t flags) {
    bool written = value && json_dumpf(value, out, flags | JSON_REAL_PRECISION(6)) == 0;
    json_decref(value);
    return written;
}

static bool dump_document(FILE *out, json_t *document) {
    return dump(out, document, JSON_INDENT(2)) && fputc('\n', out) != EOF;
}

static json_t *with_identity(json_t *object, const bw_result *row) {
    static const char *const keys[] = {"test", "memory", "method", "direction", "variant", "bytes"};
    for (size_t i = 0; i < BW_COUNT(keys); i++) {
        const bw_field *field = bw_find_field(&bw_result_shape, keys[i]);
        object = with(object, keys[i], one_value(field, (const char *)row + field->offset));
    }
    return object;
}

static json_t *group_value(const bw_group *group) {
    json_t *object = json_pack("{so so sI so so so}", "name", text(group->name), "backend",
                               text(group->backend), "count", (json_int_t)group->gb_per_s.count,
                               "median_gb_per_s", real(group->median), "min_gb_per_s",
                               real(group->least), "max_gb_per_s", real(group->most));
    return with_identity(object, group->example);
}

static json_t *outlier_value(const bw_problem *outlier) {
    const bw_result *row = outlier->row;
    json_t *object =
        json_pack("{so so so so so so so so}", "host", text(outlier->run->host), "file",
                  text(outlier->run->file), "device",
                  text(row             ? row->device
                       : outlier->card ? outlier->card->id
                                       : NULL),
                  "pci", text(outlier->pci), "state",
                  text(outlier->card ? BW_NAME(&outlier->card->health, state) : NULL), "problem",
                  text(outlier->text), "change_percent", real(outlier->change_percent), "findings",
                  many_values(bw_find_field(&bw_result_shape, "findings"), &outlier->findings));
    object = with(object, "cause", text(outlier->cause));
    return row ? with_identity(object, row) : object;
}

static json_t *repair_value(const bw_repair *repair) {
    json_t *object = json_pack(
        "{so so so so so so so so so so so so}", "host", text(repair->host), "card",
        repair->card < 0 ? json_null() : json_integer(repair->card), "pci", text(repair->pci),
        "slot", text(repair->slot), "serial", text(repair->serial), "problem",
        text(repair->brief.problem), "action", text(repair->brief.action), "detail",
        text(repair->detail), "first_seen", text(repair->first_seen), "file",
        text(repair->run ? repair->run->file : NULL), "files",
        many_values(&(bw_field){.type = BW_TEXT}, &repair->files), "retest", text(repair->retest));
    if (!repair->cleared_by)
        return object;
    return with(with(object, "cleared_by", text(repair->cleared_by->file)), "outcome",
                text(repair->outcome));
}

static json_t *with_repairs(json_t *document, const bw_repair_list *repairs) {
    json_t *open = json_array(), *cleared = json_array();
    BW_EACH (repair, repairs->open)
        open = append(open, repair_value(repair));
    BW_EACH (repair, repairs->cleared)
        cleared = append(cleared, repair_value(repair));
    return with(with(document, "problems", open), "cleared", cleared);
}

/* The runs are written one at a time, since a tree of thousands would take gigabytes. */
static bool write_survey(FILE *out, const bw_report *report) {
    bw_arena arena = {0};
    bw_cluster cluster = bw_survey(&arena, report);
    bw_problems found_outliers = bw_outliers_among(cluster.problems);
    json_t *groups = json_array(), *outliers = json_array();
    BW_EACH (group, cluster.groups)
        groups = append(groups, group_value(group));
    BW_EACH (outlier, found_outliers)
        outliers = append(outliers, outlier_value(outlier));
    json_t *head = with_repairs(new_document(), &cluster.repairs);
    bw_arena_free(&arena);
    head = with(with(head, "groups", groups), "outliers", outliers);
    head = with(head, "unreadable", many_values(&(bw_field){.type = BW_TEXT}, &report->unreadable));
    head = with(head, "missing_hosts",
                many_values(&(bw_field){.type = BW_TEXT}, &report->missing_hosts));

    fputc('{', out);
    bool written = dump(out, head, JSON_INDENT(2) | JSON_EMBED);
    fputs(",\"runs\": [", out);
    BW_EACH (run, report->runs) {
        fputs(run == report->runs.items ? "\n" : ",\n", out);
        written = written && dump(out, run_document(run), JSON_COMPACT);
    }
    fputs("\n]}\n", out);
    return written;
}

bool bw_write_json(FILE *out, const bw_report *report) {
    if (!bw_is_single(report))
        return write_survey(out, report);
    bw_arena arena = {0};
    bw_cluster cluster = bw_survey(&arena, report);
    json_t *document = with_repairs(run_document(report->runs.items), &cluster.repairs);
    bw_arena_free(&arena);
    return dump_document(out, document);
}

bool bw_write_link_json(FILE *out, const bw_link *link, bw_verdict verdict, double gb_per_s,
                        bool low) {
    json_t *document =
        with(new_document(), "link", with_fields(json_object(), &bw_link_shape, link));
    if (verdict)
        document = with(with(with(document, "gb_per_s", real(gb_per_s)), "verdict",
                             text(BW_WORD(verdict, verdict))),
                        "low", json_boolean(low));
    return dump_document(out, document);
}

bool bw_write_links_json(FILE *out, const bw_link *links, size_t count) {
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        array = append(array, with_fields(json_object(), &bw_link_shape, &links[i]));
    return dump_document(out, with(new_document(), "links", array));
}
