/* The tests. Each is one file, which exports one descriptor. */
#ifndef BW_SUITES_H
#define BW_SUITES_H

#include "suites/job.h"

/* The selected devices that a test is given at a time. */
typedef enum { BW_ONE_DEVICE, BW_ONE_BACKEND, BW_WHOLE_MACHINE } bw_scope;

typedef struct {
    enum {
        BW_IN_ALL, /* a value of --test, and part of "all" */
        BW_ONLY_BY_NAME,
        BW_OWN_OPTION, /* no value of --test */
    } choice;
    bw_scope scope;
    void (*plan)(bw_plan *plan, const bw_devices *devices);
} bw_suite;

#define BW_DECLARE_SUITE(id, suite, name) extern const bw_suite bw_##suite##_suite;
BW_TESTS(BW_DECLARE_SUITE)

/* `test` is one that this release knows. */
const bw_suite *bw_suite_of(bw_test test);

#endif
