/* Stands in for other tools: takes their options, and prints what their callers parse. */
#ifndef BW_COMPAT_H
#define BW_COMPAT_H

#include "cli/option_table.h"
#include "model/exit_status.h"

typedef struct bw_compat bw_compat;

/* One tool. Its output holds only usable results, since a script takes any number for a result. */
typedef struct {
    const char *name;
    const void *details;
    bool fails_with_1;    /* it has no other exit status for a failure */
    bool word_is_verdict; /* its callers take "error" anywhere in the output for a failure */
    /* Rewrites the arguments as bwtest's own. Returns NULL, or one line on what is wrong. */
    const char *(*translate)(bw_arena *arena, bw_compat *compat, bw_texts *arguments,
                             bw_request *options);
    /* Applies the tool's defaults to the options that were read. It may be NULL. */
    void (*adjust)(bw_arena *arena, bw_compat *compat, bw_request *options);
    /* Whether every result that was asked for is there. */
    bool (*is_whole)(const bw_compat *compat, const bw_run *run);
    /* False if it could not write. */
    bool (*write)(FILE *out, const bw_compat *compat, const bw_request *options, const bw_run *run,
                  bool passed);
} bw_tool;

struct bw_compat {
    const bw_tool *tool;   /* NULL when bwtest is itself */
    void *choices;         /* those that only the tool's output needs */
    void (*print)(FILE *); /* if set, it answers the command line, and nothing is measured */
};

/* bwtest's own options, and --compat. */
bw_option_list bw_all_options(bw_arena *arena);
/* Reads the arguments as those of the tool that the program's name or --compat asks for, or else as
 * bwtest's own. `exclude` is BWTEST_EXCLUDE's value, or NULL. Returns NULL, or what is wrong. */
const char *bw_parse_command_line(bw_arena *arena, const bw_texts *given, const char *exclude,
                                  bw_request *options, bw_compat *compat);
/* Prints the run as the tool would, and its findings on standard error. `written` says whether the
 * output files were. */
bw_exit bw_deliver_as_tool(const bw_compat *compat, const bw_request *options, const bw_run *run,
                           bool written);
/* A message for a run that may pass, without the word that the tool's callers take for a failure.
 */
const char *bw_harmless_text(bw_arena *arena, const bw_compat *compat, const char *text);
/* Turns bwtest's exit status into the tool's, and says so if it is a failure. */
bw_exit bw_exit_as_tool(const bw_compat *compat, bw_exit status);

#endif
