#include "suites/suites.h"

#define SUITE(id, suite, name) [BW_TEST_##id] = &bw_##suite##_suite,

const bw_suite *bw_suite_of(bw_test test) {
    static const bw_suite *const suites[] = {BW_TESTS(SUITE)};
    return suites[test];
}
