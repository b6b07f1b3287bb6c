#include "report/read.h"

#include "report/read_tree.h"
#include "util/index.h"
#include "util/resources.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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

/* Jansson's tree is ten times the text, and it reports a lack of memory as bad syntax. */
static struct {
    size_t held;
    uint64_t most; /* read when it first matters */
    bool ran_out;
} budget;

static void *take(size_t bytes) {
    if (!budget.most && budget.held > BW_SMALL_TREE_BYTES)
        budget.most = bw_host_room("/proc", "/sys").bytes / 4 * 3 + 1;
    void *memory = budget.most && budget.held + bytes > budget.most ? NULL : malloc(bytes);
    budget.ran_out |= !memory;
    budget.held += malloc_usable_size(memory);
    return memory;
}

static void give_back(void *memory) {
    budget.held -= malloc_usable_size(memory);
    free(memory);
}

static const char *syntax_problem(bw_arena *arena, const char *text, const char *at,
                                  const char *end, const json_error_t *error) {
    int line = error->line;
    for (; text < at; text++)
        line += *text == '\n';
    if (budget.ran_out)
        return "there is too little memory to read it: a document needs ten times its size; save runs one to a file, or one to a line";
    if (memchr(at, 0, (size_t)(end - at)))
        return "it is not JSON: it holds zero bytes";
    if (json_error_code(error) == json_error_premature_end_of_input ||
        (error->position >= end - at && error->line > 1))
        return bw_format(arena, "it is cut short at line %d", line);
    return bw_format(arena, "it is not JSON (line %d: %s); only JSON results can be read", line,
                     error->text);
}

static void refuse(bw_arena *arena, const char *name, const char *cause, bw_report *report) {
    report->damaged = true;
    BW_PUSH(arena, report->unreadable,
            bw_format(arena, "%s: %s", bw_path_text(arena, name), cause));
}

static const char *skip_space(const char *at, const char *end) {
    while (at < end && isspace((unsigned char)*at))
        at++;
    return at;
}

/* Where the next document starts, after a damaged one at `at`; NULL if none does. The runs of a
 * report start lines too, and are no documents. */
static const char *next_document(const char *at, const char *end) {
    static const char opening[] = "{\"schema\"";
    const char *on_new_line = memmem(at, (size_t)(end - at), "\n{", 2);
    const char *limit = on_new_line ? on_new_line + 1 : end;
    const char *on_same_line = memmem(at + 1, (size_t)(limit - at - 1), opening, strlen(opening));
    if (memmem(at, (size_t)(limit - at), "\"runs\"", strlen("\"runs\"")))
        return NULL;
    if (on_same_line)
        return on_same_line;
    return on_new_line ? limit : NULL;
}

static size_t count_lines(const char *from, const char *to) {
    size_t lines = 0;
    for (; from < to; from++)
        lines += *from == '\n';
    return lines;
}

/* Documents that follow each other, or stand in an array, are parsed one at a time. */
static const char *parse(bw_arena *arena, const char *name, const char *text, const char *end,
                         bw_report *report) {
    size_t documents = 0, line = 1;
    const char *counted = text; /* `line` is the number of this position */
    bool in_array = false;
    for (const char *at = text; (at = skip_space(at, end)) < end;) {
        if (in_array ? *at == ',' || *at == ']' : *at == '[') {
            in_array = *at++ != ']';
            continue;
        }
        json_error_t error;
        json_t *root = json_loadb(at, (size_t)(end - at),
                                  JSON_REJECT_DUPLICATES | JSON_DISABLE_EOF_CHECK |
                                      (in_array ? JSON_DECODE_ANY : 0),
                                  &error);
        if (!root) {
            const char *next =
                in_array || budget.ran_out || *at != '{' ? NULL : next_document(at, end);
            if (!next || report->unreadable.count >= BW_MAX_FILES)
                return syntax_problem(arena, text, at, end, &error);
            line += count_lines(counted, at);
            counted = at;
            refuse(arena, name,
                   bw_format(arena, "the document at line %zu is cut short or damaged", line),
                   report);
            at = next;
            documents++;
            continue;
        }
        size_t runs = report->runs.count;
        const char *problem = bw_read_tree(arena, root, name, report);
        json_decref(root);
        at += error.position;
        documents++;
        if (!problem)
            continue;
        report->runs.count = runs;
        if (report->unreadable.count >= BW_MAX_FILES)
            return problem;
        refuse(arena, name,
               documents == 1 ? problem : bw_format(arena, "document %zu: %s", documents, problem),
               report);
    }
    return in_array ? "it is cut short: its array has no end" : documents ? NULL : "it is empty";
}

/* The length of a launcher's label, as in "3: " or "[1,3]<stdout>:"; 0 without one. */
static size_t label_bytes(const char *line, const char *end) {
    const char *at = line;
    while (at < end && *at == ' ')
        at++;
    while (at < end && *at && (isalnum((unsigned char)*at) || strchr("[],<>._-", *at)))
        at++;
    return at > line && at < end && *at == ':' ? (size_t)(at + 1 - line) : 0;
}

typedef BW_LIST(char) stream;
typedef BW_LIST(stream) streams;

/* Sorts the lines of many tasks by their labels, leaving out messages. */
static streams unlabel(bw_arena *scratch, const char *at, const char *end) {
    bw_index labels = {0};
    streams found = {0};
    for (const char *next; at < end; at = next) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        next = newline ? newline + 1 : end;
        size_t length = label_bytes(at, next);
        const char *content = skip_space(at + length, next);
        if (!length || content == next || isalpha((unsigned char)*content))
            continue;
        size_t number = bw_index_add(scratch, &labels, bw_format(scratch, "%.*s", (int)length, at));
        if (number >= found.count)
            BW_PUSH(scratch, found, (stream){0});
        for (; content < next; content++)
            BW_PUSH(scratch, found.items[number], *content);
    }
    return found;
}

void bw_read_document(bw_arena *arena, const char *name, const char *data, size_t bytes,
                      bw_report *report) {
    bw_arena scratch = {0};
    const char *problem = to_utf8(&scratch, &data, &bytes);
    streams parts = {0};
    if (!problem && bytes && label_bytes(data, data + bytes))
        parts = unlabel(&scratch, data, data + bytes);
    if (!problem && !parts.count)
        BW_PUSH(&scratch, parts, ((stream){(char *)bw_or(data, ""), bytes, bytes}));
    json_set_alloc_funcs(take, give_back);
    BW_EACH (part, parts) {
        budget.ran_out = false;
        budget.most = 0;
        const char *cause = parse(arena, name, part->items, part->items + part->count, report);
        problem = bw_or(problem, cause);
    }
    json_set_alloc_funcs(malloc, free);
    bw_arena_free(&scratch);
    if (problem)
        refuse(arena, name, problem, report);
}

/* The caller frees *data. Something endless that is clearly no JSON is read no further. */
static const char *slurp(int file, char **data, size_t *bytes) {
    static const char too_large[] = "it is larger than 1 GiB, the most that is read";
    struct stat status;
    if (fstat(file, &status) != 0)
        return strerror(errno);
    if (S_ISDIR(status.st_mode))
        return "it is a directory with no .json or .jsonl file";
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
