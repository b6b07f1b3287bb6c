/* What the unit tests share. */
#ifndef BW_UNIT_H
#define BW_UNIT_H

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)
#define CASE cmocka_unit_test
#define MAIN(...)                                                                                  \
    int main(void) {                                                                               \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                           \
        cmocka_set_message_output(CM_OUTPUT_TAP);                                                  \
        return cmocka_run_group_tests(tests, NULL, NULL);                                          \
    }
#define assert_near(a, b) assert_true(fabs((double)(a) - (b)) < 5e-4)

/* Seeded by its caller, so that a failure repeats. */
static inline uint64_t random_below(uint64_t *seed, uint64_t bound) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (*seed >> 20) % bound;
}

#endif
