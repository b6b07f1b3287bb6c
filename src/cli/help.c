#include "cli/option_table.h"

#include <string.h>

static const char exit_statuses[] =
    "Exit status: 0 success, 1 a test failed to run, 2 bad command line, 3 a result\n"
    "is invalid, 4 a check failed. `man bwtest` explains the results.\n";

void bw_print_help(FILE *out) {
    fputs("Usage: bwtest [OPTION]... [-- PROGRAM [ARGUMENT]...]\n"
          "Measure host-GPU bandwidth, check PCIe links, and profile GPU programs.\n\n"
          "  bwtest                                  measure each kind of host memory\n"
          "  bwtest --memory=pinned --access=mapped  compare the backends on zero-copy\n"
          "  bwtest --test=concurrent,peer           measure all GPUs at once, and P2P\n"
          "  bwtest --check                          check every GPU's link; exit 4 if bad\n"
          "  bwtest --check --duration=10m           run a soak test for rare errors\n"
          "  bwtest --report DIRECTORY --check       list the faults in saved results\n"
          "  bwtest -- python train.py               find the lines that leave the GPU idle\n"
          "  bwtest --access=staged -- PROGRAM       speed up its pageable copies\n\n"
          "  --list          show the GPUs and backends\n"
          "  --device=N      measure only that GPU\n"
          "  --size=SIZE     bytes per transfer, such as 64K or 1G\n"
          "  --output=FILE   also write a .json, .csv, .html or .prom file\n"
          "  --help=all      show every option\n\n",
          out);
    fputs(exit_statuses, out);
}

void bw_print_all_options(FILE *out, const bw_option_list *table) {
    enum { INDENT = 24 };
    bw_arena arena = {0};
    fputs("Usage: bwtest [OPTION]...\n"
          "       bwtest [OPTION]... -- PROGRAM [ARGUMENT]...\n"
          "       bwtest --report FILE... [OPTION]...\n"
          "Measure host-GPU bandwidth, check PCIe links, and profile GPU programs.\n",
          out);
    BW_EACH (option, *table) {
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
    fprintf(out, "\n%s", exit_statuses);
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

void bw_print_completions(FILE *out, const bw_option_list *table, const char *word) {
    word += strspn(word, "-");
    size_t length = strcspn(word, "=");
    BW_EACH (option, *table) {
        if (strncasecmp(option->name, word, length) != 0)
            continue;
        if (!word[length])
            fprintf(out, "--%s%s\n", option->name, option->value ? "=" : "");
        else if (!option->name[length])
            complete_value(out, option, word + length + 1);
    }
}
