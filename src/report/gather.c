#include "report/gather.h"

#include "report/read.h"
#include "util/index.h"

#include <ctype.h>
#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool is_new(bw_arena *arena, bw_index *seen, const char *key) {
    size_t count = seen->count;
    return bw_index_add(arena, seen, key) == count;
}

static bool has(const bw_index *index, const char *key) {
    size_t number;
    return bw_index_find(index, key, &number);
}

static int is_result(const struct dirent *entry) {
    const char *extension = bw_or(strrchr(entry->d_name, '.'), "");
    return entry->d_name[0] != '.' &&
           (strcasecmp(extension, ".json") == 0 || strcasecmp(extension, ".jsonl") == 0);
}

static void add_input(bw_arena *arena, bw_index *seen, bw_inputs *inputs, bw_input input) {
    struct stat status;
    bool known = !bw_is(input.path, "-") && stat(input.path, &status) == 0;
    const char *key =
        known ? bw_format(arena, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino)
              : bw_format(arena, " %s", input.path);
    size_t number = bw_index_add(arena, seen, key);
    if (number >= inputs->count)
        BW_PUSH(arena, *inputs, input);
    inputs->items[number].in_directory &= input.in_directory;
}

bw_inputs bw_list_inputs(bw_arena *arena, const bw_texts *names) {
    bw_index seen = {0};
    bw_inputs inputs = {0};
    BW_EACH (name, *names) {
        struct dirent **entries = NULL;
        int count = scandir(*name, &entries, is_result, versionsort);
        if (count <= 0)
            add_input(arena, &seen, &inputs, (bw_input){*name, false});
        for (int i = 0; i < count; i++) {
            add_input(arena, &seen, &inputs,
                      (bw_input){bw_format(arena, "%s/%s", *name, entries[i]->d_name), true});
            free(entries[i]);
        }
        free(entries);
    }
    return inputs;
}

/* A pipe is read only if it was named, since nobody may ever write to it. */
static bw_report read_input(bw_arena *arena, const bw_input *input) {
    bw_report part = {0};
    struct stat status;
    if (input->in_directory && stat(input->path, &status) == 0 && !S_ISREG(status.st_mode))
        BW_PUSH(arena, part.unreadable,
                bw_format(arena, "%s: it is not a regular file", input->path));
    else
        bw_read_file(arena, input->path, &part);
    return part;
}

static bool is_all_copies(const bw_report *part) {
    BW_EACH (run, part->runs)
        if (!run->copied)
            return false;
    return part->runs.count > 0;
}

bool bw_is_wholly_readable(const bw_input *input) {
    bw_arena scratch = {0};
    bw_report part = read_input(&scratch, input);
    bool whole = part.runs.count && !part.damaged;
    bw_arena_free(&scratch);
    return whole;
}

typedef struct {
    bw_arena scratch;
    bw_index originals, hosts; /* of runs that lie in files of their own */
    bw_index runs, unreadable;
    BW_LIST(bw_run *) original_runs, timed_runs, kept; /* the first two follow their indices */
} gathering;

static void keep_run(gathering *g, bw_run *run) {
    BW_PUSH(&g->scratch, g->kept, run);
    if (run->time)
        BW_PUSH(&g->scratch, g->timed_runs, run);
}

/* What a saved report could not read or find is old news beside the hosts' own files. */
static void take_part(bw_arena *arena, gathering *g, const bw_report *part, bw_report *report) {
    bw_arena *scratch = &g->scratch;
    bool overtaken = false;
    BW_EACH (run, part->runs) {
        size_t number = 0;
        overtaken |= run->host && has(&g->hosts, run->host);
        if (run->copied && bw_index_find(&g->originals, bw_run_key(scratch, run, false), &number))
            BW_PUSH(arena, g->original_runs.items[number]->other_files, run->file);
        else if (!run->time || is_new(scratch, &g->runs, bw_run_key(scratch, run, true)))
            keep_run(g, run);
        else if (bw_index_find(&g->runs, bw_run_key(scratch, run, true), &number))
            BW_PUSH(arena, g->timed_runs.items[number]->other_files, run->file);
    }
    if (overtaken && is_all_copies(part))
        return;
    BW_EACH (file, part->unreadable)
        if (is_new(scratch, &g->unreadable, *file))
            BW_PUSH(arena, report->unreadable, *file);
    BW_EACH (host, part->missing_hosts)
        BW_PUSH(arena, report->missing_hosts, *host);
}

bw_report bw_gather(bw_arena *arena, const bw_inputs *inputs) {
    gathering g = {0};
    BW_LIST(bw_report) parts = {0};
    bw_report report = {0};
    BW_EACH (input, *inputs) {
        bw_report part = read_input(arena, input);
        BW_PUSH(&g.scratch, parts, part);
        BW_EACH (run, part.runs) {
            if (run->copied)
                continue;
            if (is_new(&g.scratch, &g.originals, bw_run_key(&g.scratch, run, false)))
                BW_PUSH(&g.scratch, g.original_runs, run);
            bw_index_add(&g.scratch, &g.hosts, bw_or(run->host, ""));
        }
    }
    BW_EACH (part, parts)
        take_part(arena, &g, part, &report);
    BW_EACH (run, g.kept)
        BW_PUSH(arena, report.runs, **run);
    bw_arena_free(&g.scratch);
    report.missing_hosts = bw_hosts_without_run(arena, &report, &report.missing_hosts);
    return report;
}

static const char *folded(bw_arena *arena, const char *name, bool domain) {
    char *copy = bw_format(arena, "%.*s", (int)strcspn(name, domain ? "" : "."), name);
    for (char *c = copy; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return copy;
}

bw_texts bw_hosts_without_run(bw_arena *arena, const bw_report *report, const bw_texts *hosts) {
    bw_arena scratch = {0};
    bw_index names = {0}, without_domain = {0}, told = {0};
    bw_texts missing = {0};
    BW_EACH (run, report->runs) {
        bw_index_add(&scratch, &names, folded(&scratch, bw_or(run->host, ""), true));
        bw_index_add(&scratch, &without_domain, folded(&scratch, bw_or(run->host, ""), false));
    }
    BW_EACH (host, *hosts) {
        const char *name = folded(&scratch, *host, true);
        if (!has(&names, name) && !has(&without_domain, name) &&
            !has(&names, folded(&scratch, name, false)) && is_new(&scratch, &told, name))
            BW_PUSH(arena, missing, *host);
    }
    bw_arena_free(&scratch);
    return missing;
}
