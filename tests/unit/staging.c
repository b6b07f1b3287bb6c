/* The choice between staging and the driver, on a clock that the test sets. The library keeps one
 * history for each direction and size, so each test has a size of its own. */
#include "stage/choice.h"
#include "stage/helpers.h"
#include "unit.h"

enum { MIB = 1 << 20 };

static uint64_t now;

uint64_t bw_stage_time(void) {
    return now;
}

typedef struct {
    double driver, staged; /* GB/s */
} speeds;

static void copy(bool is_staged, size_t whole, size_t bytes, double gb_per_s,
                 bw_staging_totals *totals) {
    bw_timing timing = bw_begin_timing(is_staged, true, whole);
    now += (uint64_t)((double)bytes / gb_per_s);
    bw_end_timing(&timing, bytes, totals);
}

/* Returns the speed-up over the driver alone. */
static double upload(int count, size_t bytes, speeds gb_per_s, bw_staging_totals *totals) {
    uint64_t began = now;
    for (int i = 0; i < count; i++) {
        size_t for_driver = bw_bytes_for_driver(true, bytes);
        assert_true(for_driver <= bytes);
        if (for_driver)
            copy(false, bytes, for_driver, gb_per_s.driver, totals);
        if (for_driver < bytes)
            copy(true, bytes, bytes - for_driver, gb_per_s.staged, totals);
    }
    return count * (double)bytes / gb_per_s.driver / (double)(now - began);
}

TEST(faster_staging_gets_the_bytes_and_reports_its_real_saving) {
    bw_staging_totals totals = {0};
    double speed_up = upload(500, 64 * (size_t)MIB, (speeds){10, 50}, &totals);
    double alone = 500.0 * 64 * MIB / 10, saved = alone - alone / speed_up;
    assert_true(speed_up > 4.8);
    assert_near(((double)totals.driver_nanoseconds - (double)totals.nanoseconds) / saved, 1);
}

TEST(slower_staging_is_hardly_used_and_reports_a_loss) {
    bw_staging_totals totals = {0};
    assert_true(upload(1000, 16 * (size_t)MIB, (speeds){10, 4}, &totals) > 0.95);
    assert_true(totals.driver_nanoseconds < (int64_t)totals.nanoseconds);
}

TEST(a_slight_gain_is_not_worth_the_threads) {
    bw_staging_totals totals = {0};
    upload(1000, 8 * (size_t)MIB, (speeds){10, 11}, &totals);
    assert_true(totals.bytes < 800 * (size_t)MIB);
}

TEST(the_choice_follows_a_host_that_gets_busy_and_quiet_again) {
    const speeds quiet = {10, 40}, busy = {10, 4};
    bw_staging_totals totals = {0};
    assert_true(upload(1000, 32 * (size_t)MIB, quiet, &totals) > 3.8);
    assert_true(upload(1000, 32 * (size_t)MIB, busy, &totals) > 0.95);
    assert_true(upload(1000, 32 * (size_t)MIB, quiet, &totals) > 2);
}

MAIN(CASE(faster_staging_gets_the_bytes_and_reports_its_real_saving),
     CASE(slower_staging_is_hardly_used_and_reports_a_loss),
     CASE(a_slight_gain_is_not_worth_the_threads),
     CASE(the_choice_follows_a_host_that_gets_busy_and_quiet_again))
