#include "judge/fleet/retest.h"

#include "judge/fleet/run_claims.h"

#include <inttypes.h>
#include <string.h>

/* The options of a saved command. Those that are dropped would overwrite the run's file, or pass
 * without testing a GPU that is in use. */
static const char checks[] = "expect-link,min,min-peer,baseline,tolerance",
                  settings[] = "backend,host,sysfs,link,numa,exclude,timeout",
                  tests[] =
                      "device,test,duration,file,memory,access,direction,peer,size,mode,start,end,"
                      "increment,samples,threads,streams,pieces,deadline",
                  test_flags[] = "htod,dtoh,dtod", dropped[] = "output,format,trace,expect-cards",
                  dropped_flags[] = "check,spare-busy,json,csv";

typedef struct {
    const char *name, *value; /* the value may be NULL */
} option;

typedef BW_LIST(option) options;

static bool is_among(bw_arena *arena, const char *list, const char *name) {
    return strcasestr(bw_format(arena, ",%s,", list), bw_format(arena, ",%s,", name));
}

static bool takes_value(bw_arena *arena, const char *name) {
    return is_among(arena, checks, name) || is_among(arena, settings, name) ||
           is_among(arena, tests, name) || is_among(arena, dropped, name);
}

static options options_of(bw_arena *arena, const bw_texts *command) {
    options found = {0};
    for (size_t i = 1; i < command->count && !bw_is(command->items[i], "--"); i++) {
        const char *word = command->items[i] + strspn(command->items[i], "-"),
                   *equals = strchrnul(word, '=');
        if (word == command->items[i])
            continue;
        option o = {bw_format(arena, "%.*s", (int)(equals - word), word),
                    *equals ? equals + 1 : NULL};
        if (!o.value && takes_value(arena, o.name) && i + 1 < command->count)
            o.value = command->items[++i];
        BW_PUSH(arena, found, o);
    }
    return found;
}

static void add_word(bw_arena *arena, bw_texts *words, const char *name, const char *value) {
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_=,.:/%+@";
    const char *word = bw_format(arena, "--%s%s%s", name, value ? "=" : "", bw_or(value, ""));
    if (word[strspn(word, plain)]) {
        char *quoted = bw_alloc(arena, strlen(word) + 1, 4), *end = quoted;
        for (const char *c = word; *c; c++)
            end = *c == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, c, 1);
        word = bw_format(arena, "'%s'", quoted);
    }
    bw_add_once(arena, words, word);
}

static void add_options(bw_arena *arena, bw_texts *words, const options *saved, const char *list) {
    BW_EACH (o, *saved)
        if (is_among(arena, list, o->name))
            add_word(arena, words, o->name, o->value);
}

/* A profile's tests are chosen by bwtest, and another tool's options mean other things. */
static bool chose_its_tests(bw_arena *arena, const bw_run *run, const options *saved) {
    BW_EACH (o, *saved)
        if (!takes_value(arena, o->name) && !is_among(arena, test_flags, o->name) &&
            !is_among(arena, dropped_flags, o->name))
            return false;
    return !run->program.framework && run->command.count &&
           strstr(basename(run->command.items[0]), "bwtest");
}

static void add_failed_tests(bw_arena *arena, bw_texts *words, const bw_run *run) {
    BW_EACH (row, run->results) {
        if (!bw_shows_fault(run, row) || bw_is_path_check(row))
            continue;
        add_word(arena, words, "test", BW_NAME(row, test));
        if (row->test == BW_TEST_PEER)
            add_word(arena, words, "peer", "all");
        if (row->memory && row->memory != BW_DEVICE_MEMORY)
            add_word(arena, words, "memory", BW_NAME(row, memory));
        if (row->access)
            add_word(arena, words, "access", BW_NAME(row, access));
        if (row->direction)
            add_word(arena, words, "direction", BW_NAME(row, direction));
        if (row->bytes > 0)
            add_word(arena, words, "size", bw_format(arena, "%" PRId64, row->bytes));
    }
}

/* %t never names a file that exists. */
static const char *new_file_beside(bw_arena *arena, const char *file) {
    size_t length = file ? (size_t)(basename(file) - file) : 0;
    char *directory = bw_alloc(arena, length + 1, 2), *end = directory;
    for (size_t i = 0; i < length; i++)
        end = file[i] == '%' ? stpcpy(end, "%%") : mempcpy(end, &file[i], 1);
    return bw_format(arena, "%s%%h-%%t.json", directory);
}

const char *bw_retest_command(bw_arena *arena, const bw_report *report, const bw_run *run,
                              size_t least_gpus) {
    bw_arena scratch = {0};
    bw_texts words = {0};
    options saved = options_of(&scratch, &run->command),
            reported = options_of(&scratch, &report->command);
    int64_t least = BW_MAX((int64_t)least_gpus, run->expected.cards), asked = 0;
    BW_PUSH(&scratch, words, "bwtest --check");
    add_options(&scratch, &words, &saved, settings);
    if (chose_its_tests(&scratch, run, &saved)) {
        add_options(&scratch, &words, &saved, tests);
        add_options(&scratch, &words, &saved, test_flags);
        add_options(&scratch, &words, &saved, checks);
    } else {
        add_failed_tests(&scratch, &words, run);
    }
    add_options(&scratch, &words, &reported, checks);
    BW_EACH (o, reported)
        if (is_among(&scratch, "expect-cards", o->name) &&
            bw_parse_count(bw_or(o->value, ""), 1, INT32_MAX, &asked))
            least = BW_MAX(least, asked);
    if (least > 0)
        add_word(&scratch, &words, "expect-cards", bw_format(&scratch, "%" PRId64, least));
    add_word(&scratch, &words, "output", new_file_beside(&scratch, run->file));
    const char *command = bw_join(arena, &words, " ");
    bw_arena_free(&scratch);
    return command;
}
