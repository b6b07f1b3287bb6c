#include "cli/option_table.h"

#include <string.h>

void bw_print_help(FILE *out) {
    enum { INDENT = 24 };
    bw_arena arena = {0};
    fputs("Usage: bwtest [OPTION]...\n"
          "       bwtest --report FILE... [OPTION]...\n"
          "Measure host-GPU transfer bandwidth, and hold each result against the link.\n",
          out);
    BW_EACH (option, bw_option_table) {
        if (option->heading)
            fprintf(out, "\n%s:\n", option->heading);
        fprintf(out, "%-*s", INDENT,
                bw_format(&arena, "  --%s%s%s", option->name, option->value ? "=" : "",
                          bw_or(option->value, "")));
        bw_put_wrapped(out, option->help, INDENT, INDENT);
        bw_texts choices = bw_option_choices(&arena, option);
        if (!option->value || !choices.count)
            continue;
        fprintf(out, "%*s", INDENT, "");
        bw_put_wrapped(out, bw_format(&arena, "[%s]", bw_join(&arena, &choices, ", ")), INDENT,
                       INDENT + 1);
    }
    fputs("\nExit status: 0 fine, 1 a test failed to run, 2 usage, 3 a result is invalid,\n"
          "4 below a threshold. See 'man bwtest' for methods, verdicts and findings.\n",
          out);
    bw_arena_free(&arena);
}

static void complete_value(FILE *out, const bw_option *option, const char *typed) {
    if (bw_is(option->value, "FILE") || bw_is(option->value, "DIR"))
        fprintf(out, "%s\n", option->value);
    if (!option->value)
        return;
    bw_arena arena = {0};
    const char *comma = option->list ? strrchr(typed, ',') : NULL;
    const char *last = comma ? comma + 1 : typed;
    bw_texts choices = bw_option_choices(&arena, option);
    BW_EACH (choice, choices)
        if (strncasecmp(*choice, last, strlen(last)) == 0)
            fprintf(out, "%.*s%s\n", (int)(last - typed), typed, *choice);
    bw_arena_free(&arena);
}

void bw_print_completions(FILE *out, const char *word) {
    word += strspn(word, "-");
    size_t length = strcspn(word, "=");
    BW_EACH (option, bw_option_table) {
        if (strncasecmp(option->name, word, length) != 0)
            continue;
        if (!word[length])
            fprintf(out, "--%s%s\n", option->name, option->value ? "=" : "");
        else if (!option->name[length])
            complete_value(out, option, word + length + 1);
    }
}
