/* What is wrong in a report. The exit status, the last line and the page all read this list. */
#ifndef BW_PROBLEMS_H
#define BW_PROBLEMS_H

#include "model/exit_status.h"
#include "model/record.h"

/* The worst first. */
typedef enum {
    BW_FAULTY_CARD,
    BW_MISSING_CARD,
    BW_MISSING_HOST,
    BW_FAILED_CHECK,
    BW_NOT_PROVEN,
    BW_OWN_TROUBLE, /* a file that could not be read or written */
    BW_OUTLIER,     /* it stands out in a fleet, which by itself fails nothing */
    BW_PROBLEM_KINDS
} bw_problem_kind;

typedef struct {
    bw_problem_kind kind;
    bw_exit status; /* that it gives by itself */
    const char *text;

    /* What it is about. Any of these may be NULL. */
    const char *host;
    const bw_run *run;
    const bw_device_record *card;
    const char *pci;
    const bw_result *row;      /* that shows it */
    const bw_failure *failure; /* of a check */

    bool implied; /* by an earlier problem of its run, which tells the story better */

    /* Of an outlier. */
    const char *cause;     /* as a sentence, where it is known */
    double change_percent; /* against its group's median; NaN where that is not the problem */
    double severity;       /* for sorting */
    bool grave;            /* a fault or a failure, and not a mere difference */
    BW_LIST(bw_finding) findings; /* of all the GPU's results, one for each id */
} bw_problem;

typedef BW_LIST(bw_problem) bw_problems;

/* The failed checks, then the rows, then the run as a whole. */
bw_problems bw_problems_of_run(bw_arena *arena, const bw_run *run);
/* Of a report without outdated runs. The worst come first, and the implied ones last. */
bw_problems bw_list_problems(bw_arena *arena, const bw_report *report);
/* The end of a survey's list. */
bw_problems bw_outliers_among(bw_problems all);
/* The start of a list, without the implied problems and the outliers. */
bw_problems bw_main_problems(bw_problems all);
bw_exit bw_exit_status(const bw_problems *all);

#endif
