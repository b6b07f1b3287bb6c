/* One header row, then one row for each result. New columns go at the end. */
#include "model/fields.h"
#include "report/formats/formats.h"

#include <inttypes.h>
#include <string.h>

static const char own_columns[] = "host,rank,time,card,backend,name,pci,findings,parts";
static const char result_columns[] =
    "device,test,memory,access,method,direction,variant,peer,path,bytes,gb_per_s,verdict,"
    "spread_percent,limit_gb_per_s,verified,clock,seconds,p99_seconds,host_gb_per_s,"
    "link_bytes_ratio,batch,threads,streams,numa_node,first_bad_offset,speedup,ideal_speedup,"
    "overlap_percent,break_even_transfers,true_gb_per_s,baseline_gb_per_s,change_percent,"
    "fixed_seconds,plateau_gb_per_s,half_plateau_bytes,near_plateau_bytes,reason";

static const char later_columns[] =
    "link_errors,checked_bytes,wrong_transfers,pieces,alone_gb_per_s";

typedef BW_LIST(const bw_field *) bw_field_list;

/* A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first. */
static void put_text(FILE *out, bw_arena *arena, const char *text) {
    text = bw_utf8(arena, bw_or(text, ""));
    char first = text[strspn(text, " ")];
    bool quoted = strpbrk(text, ",;\"");
    fputs(quoted ? "\"" : "", out);
    fputs(first && strchr("=+-@", first) ? "'" : "", out);
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', out);
        fputc(*text, out);
    }
    fputs(quoted ? "\"" : "", out);
}

static const char *integer_text(bw_arena *arena, int64_t value) {
    return value < 0 ? NULL : bw_format(arena, "%" PRId64, value);
}

static void put_field(FILE *out, bw_arena *arena, const bw_field *field, const bw_result *row) {
    const void *value = (const char *)row + field->offset;
    if (field->type == BW_TEXT || field->type == BW_ENUM)
        put_text(out, arena, bw_field_text(field, value));
    else if (field->type == BW_INTEGER)
        put_text(out, arena, integer_text(arena, *(const int64_t *)value));
    else if (field->type == BW_FLAG)
        fputs(*(const bool *)value ? "true" : "false", out);
    else if (bw_known(*(const double *)value))
        fprintf(out, "%.6g", *(const double *)value);
}

static void put_own_columns(FILE *out, bw_arena *arena, const bw_run *run, const bw_result *row) {
    const bw_device_record *device = bw_find_device(run, row->device);
    bw_device_record unknown = {.card = -1};
    bw_texts findings = {0}, parts = {0};
    device = device ? device : &unknown;
    BW_EACH (finding, row->findings)
        BW_PUSH(arena, findings, bw_finding_name(finding));
    BW_EACH (part, row->parts)
        BW_PUSH(arena, parts,
                bw_format(arena, "%s/%s=%.6g", part->device, bw_or(BW_NAME(part, direction), ""),
                          part->gb_per_s));
    const char *cells[] = {run->host,
                           integer_text(arena, run->rank),
                           run->time,
                           integer_text(arena, device->card),
                           device->backend,
                           device->name,
                           device->pci,
                           bw_join(arena, &findings, " "),
                           bw_join(arena, &parts, " ")};
    for (size_t i = 0; i < BW_COUNT(cells); i++) {
        put_text(out, arena, cells[i]);
        fputc(',', out);
    }
}

static void put_health(FILE *out, bw_arena *arena, const bw_device_record *device) {
    put_text(out, arena, device ? BW_NAME(&device->health, state) : NULL);
    fputc(',', out);
    put_text(out, arena, device ? device->health.reason : NULL);
}

static void put_board(FILE *out, bw_arena *arena, const bw_device_record *device) {
    fputc(',', out);
    put_text(out, arena, device ? device->board.slot : NULL);
    fputc(',', out);
    put_text(out, arena, device ? device->board.serial : NULL);
}

static bw_field_list fields_named(bw_arena *arena, const char *columns) {
    bw_texts keys = bw_split(arena, columns, ',');
    bw_field_list fields = {0};
    BW_EACH (key, keys)
        BW_PUSH(arena, fields, bw_find_field(&bw_result_shape, *key));
    return fields;
}

bool bw_write_csv(FILE *out, const bw_report *report) {
    bw_arena arena = {0};
    bw_field_list fields = fields_named(&arena, result_columns),
                  later = fields_named(&arena, later_columns);
    fprintf(out, "%s,%s,health,health_reason,%s,slot,serial\n", own_columns, result_columns,
            later_columns);
    BW_EACH (run, report->runs) {
        bw_arena scratch = {0};
        BW_EACH (row, run->results) {
            put_own_columns(out, &scratch, run, row);
            for (size_t i = 0; i < fields.count; i++) {
                put_field(out, &scratch, fields.items[i], row);
                fputc(',', out);
            }
            put_health(out, &scratch, bw_find_device(run, row->device));
            BW_EACH (field, later) {
                fputc(',', out);
                put_field(out, &scratch, *field, row);
            }
            put_board(out, &scratch, bw_find_device(run, row->device));
            fputc('\n', out);
        }
        bw_arena_free(&scratch);
    }
    bw_arena_free(&arena);
    return true;
}
