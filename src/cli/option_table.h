/* The one table of options, from which the parser, --help and completion all work. */
#ifndef BW_OPTION_TABLE_H
#define BW_OPTION_TABLE_H

#include "cli/options.h"

typedef struct bw_option {
    const char *name;
    const char *value; /* its name in --help; NULL for a flag */
    /* Returns NULL, or what would have been accepted. */
    const char *(*set)(bw_arena *arena, const struct bw_option *option, const char *value,
                       bw_request *options);
    size_t offset;       /* of the member that it sets */
    const char *choices; /* comma-separated; for a flag, the value that it stands for */
    bool list;           /* `set` is called for each comma-separated piece */
    int64_t most;        /* of a count */
    const char *help;
    const bw_vocabulary *words; /* if set, the choices come from it */
    const char *heading;        /* of the group that starts here */
} bw_option;

typedef struct {
    const bw_option *items;
    size_t count;
} bw_option_list;

extern const bw_option_list bw_option_table;

/* NULL if there is none of that name. */
const bw_option *bw_find_option(const char *name);

/* The values that it takes; none if they are not a fixed set. */
bw_texts bw_option_choices(bw_arena *arena, const bw_option *option);

void bw_print_help(FILE *out);
/* Prints the words that can complete `word`, one a line; "FILE" or "DIR" asks for paths. */
void bw_print_completions(FILE *out, const char *word);

#endif
