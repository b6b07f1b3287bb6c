/* Each threshold from both sides. The numbers are spelt out, so that changing one fails here. */
#include "judge/fleet/cluster.h"
#include "judge/health/paths.h"
#include "judge/rows/sweep.h"
#include "judge/rows/verdict.h"
#include "run/timeouts.h"
#include "run/worker_failure.h"
#include "sampling/byte_counter.h"
#include "sampling/window.h"
#include "unit.h"

#include <sys/wait.h>

static bw_arena arena;

static bw_result usable_row(bw_test test, bw_memory memory, bw_method_id method, double rate) {
    bw_result row = bw_blank_result();
    row.test = test;
    row.device = "x:0";
    row.memory = memory;
    row.method = method;
    row.direction = BW_H2D;
    row.bytes = 16 << 20;
    row.verdict = BW_VALID;
    row.gb_per_s = rate;
    row.seconds = 1 / rate;
    row.limit_gb_per_s = 100;
    return row;
}

static bw_result pinned(double rate) {
    return usable_row(BW_TEST_BANDWIDTH, BW_PINNED, BW_BY_COPY, rate);
}

static bool diagnosed(bw_result row, bw_finding_id id) {
    bw_link link = bw_blank_link(BW_LINK_PCIE);
    bw_evidence evidence = bw_no_evidence();
    evidence.link = &link;
    bw_diagnose(&arena, &row, &evidence);
    return bw_find_finding(&row, id);
}

TEST(slow) {
    bw_result small = pinned(10);
    small.bytes--;
    assert_true(diagnosed(pinned(64.9), BW_SLOW));
    assert_false(diagnosed(pinned(65.1), BW_SLOW));
    for (int low = 0; low < 2; low++) {
        bw_result both = pinned(low ? 39.9 : 40.1), kernel = pinned(low ? 49.9 : 50.1);
        both.direction = BW_BIDIR;
        kernel.method = BW_BY_KERNEL;
        assert_int_equal(diagnosed(both, BW_SLOW), low);
        assert_int_equal(diagnosed(kernel, BW_SLOW), low);
    }
    assert_false(diagnosed(small, BW_SLOW));
}

TEST(another_try) {
    bw_result with_errors = pinned(10), other_test = pinned(10), pageable = pinned(10),
              invalid = pinned(10);
    with_errors.link_errors = 1;
    other_test.test = BW_TEST_CONCURRENT;
    pageable.memory = BW_PAGEABLE;
    invalid.verdict = BW_INVALID;
    const bw_result *kept[] = {&with_errors, &other_test, &pageable, &invalid};
    bw_result low = pinned(10), healthy = pinned(80);
    for (size_t i = 0; i < BW_COUNT(kept); i++)
        assert_false(bw_worth_retrying(kept[i], 50, NAN));
    assert_true(bw_worth_retrying(&low, NAN, NAN));
    assert_false(bw_worth_retrying(&healthy, 79, NAN) || bw_worth_retrying(&healthy, NAN, 79));
    assert_true(bw_worth_retrying(&healthy, 81, NAN) && bw_worth_retrying(&healthy, NAN, 81));
}

TEST(noisy) {
    bw_result row = pinned(80);
    row.spread_percent = 9.9;
    assert_false(diagnosed(row, BW_NOISY));
    row.spread_percent = 10.1;
    assert_true(diagnosed(row, BW_NOISY));
}

static bool at_odds(double device, double host, double launch) {
    bw_evidence evidence = bw_no_evidence();
    BW_PUSH(&arena, evidence.device_seconds, device);
    BW_PUSH(&arena, evidence.host_seconds, host);
    evidence.launch_seconds = launch;
    return bw_clock_fault(&evidence);
}

TEST(the_clocks) {
    assert_false(at_odds(1.019, 1, 0));
    assert_true(at_odds(1.021, 1, 0));
    assert_false(at_odds(5.9e-6, 1e-6, 0));
    assert_true(at_odds(6.1e-6, 1e-6, 0));
    assert_false(at_odds(0.951, 1, 0));
    assert_true(at_odds(0.949, 1, 0));
    assert_false(at_odds(0.651, 1, 0.1));
    assert_true(at_odds(0.649, 1, 0.1));
    assert_false(at_odds(46e-6, 100e-6, 0));
    assert_true(at_odds(44e-6, 100e-6, 0));
    assert_false(at_odds(10.1e-9, 10e-6, 0));
    assert_true(at_odds(9.9e-9, 10e-6, 0));
}

static bw_result related(bw_result earlier, bw_result row) {
    bw_run run = {0};
    BW_PUSH(&arena, run.results, earlier);
    bw_relate(&arena, &run, &row);
    return row;
}

static bool overlaps(double speedup, double percent) {
    bw_result serial = usable_row(BW_TEST_OVERLAP, BW_PINNED, BW_BY_COPY, 10), row = serial;
    serial.variant = "one-stream";
    row.variant = "by-stage";
    row.streams = 8;
    row.seconds /= speedup;
    row.overlap_percent = percent;
    return related(serial, row).findings.count == 0;
}

TEST(overlap) {
    assert_true(overlaps(1.11, 10.1));
    assert_false(overlaps(1.09, 50));
    assert_false(overlaps(2, 9.9));
}

TEST(uncached) {
    bw_result plain = usable_row(BW_TEST_HOST, BW_PAGEABLE, BW_CPU_READ, 10);
    assert_int_equal(
        related(plain, usable_row(BW_TEST_HOST, BW_MAPPED, BW_CPU_READ, 2.01)).findings.count, 0);
    assert_int_equal(
        related(plain, usable_row(BW_TEST_HOST, BW_MAPPED, BW_CPU_READ, 1.99)).findings.count, 1);
}

static bool pays(double speedup) {
    bw_run run = {0};
    for (bw_memory memory = BW_PAGEABLE; memory <= BW_PINNED; memory++) {
        bw_result cost = usable_row(BW_TEST_HOST, memory, BW_ALLOCATE, 1);
        cost.direction = BW_NO_DIRECTION;
        BW_PUSH(&arena, run.results, cost);
    }
    BW_PUSH(&arena, run.results, usable_row(BW_TEST_HOST, BW_PAGEABLE, BW_BY_COPY, 1));
    bw_result row = usable_row(BW_TEST_HOST, BW_PINNED, BW_BY_COPY, speedup);
    bw_relate(&arena, &run, &row);
    return bw_known(row.break_even_transfers);
}

TEST(breaking_even) {
    assert_true(pays(1.051));
    assert_false(pays(1.049));
}

static bool has_plateau(int sizes, int64_t smallest, double rise) {
    bw_run run = {0};
    for (int i = 0; i < sizes; i++) {
        bw_result row = pinned(i == 0 ? 10 * rise : 10);
        row.bytes = i == sizes - 1 ? smallest : 6400 >> i;
        BW_PUSH(&arena, run.results, row);
    }
    bw_advise(&run);
    return run.results.items && bw_known(run.results.items[0].plateau_gb_per_s);
}

TEST(sweeps) {
    assert_true(has_plateau(5, 100, 1.24));
    assert_false(has_plateau(4, 100, 1));
    assert_false(has_plateau(5, 101, 1));
    assert_false(has_plateau(5, 100, 1.26));
}

/* Among GPUs whose median is 70 and whose upper quartile is `quartile`. */
static bool stands_out(double rate, int cards, double quartile) {
    bw_report report = {.tolerance_percent = 5};
    for (int i = 0; i < cards; i++) {
        bw_run run = {.complete = true};
        BW_PUSH(&arena, run.results, pinned(i == 0 ? rate : i < cards - 3 ? 70 : quartile));
        BW_PUSH(&arena, report.runs, run);
    }
    return bw_outliers_among(bw_survey(&arena, &report).problems).count;
}

TEST(outliers) {
    assert_false(stands_out(70 * 0.781, 8, 73.5));
    assert_true(stands_out(70 * 0.779, 8, 73.5));
    assert_false(stands_out(70 * 0.951, 7, 73.5));
    assert_true(stands_out(70 * 0.949, 7, 73.5));
    assert_false(stands_out(70 * 0.601, 8, 99));
    assert_true(stands_out(70 * 0.599, 8, 99));
}

/* One pair against 100 rows of another, of which `faster` reach 50 GB/s and the rest its own
 * bandwidth.
 */
static bool is_odd(double rate, int faster) {
    static const char *const ids[] = {"x:0", "x:1", "x:2", "x:3"};
    bw_run run = {0};
    for (int i = 0; i < 4; i++)
        BW_PUSH(&arena, run.devices,
                ((bw_device_record){.id = ids[i], .card = i, .backend = "x", .name = "x"}));
    for (int i = 0; i <= 100; i++) {
        bw_result row =
            usable_row(BW_TEST_PEER, BW_DEVICE_MEMORY, BW_BY_COPY, i && i <= faster ? 50 : rate);
        row.direction = BW_D2D;
        row.device = ids[i ? 2 : 0];
        row.peer = ids[i ? 3 : 1];
        row.path = BW_DIRECT;
        BW_PUSH(&arena, run.results, row);
    }
    bw_group_cards(&arena, &run);
    bw_mark_odd_pairs(&arena, &run);
    return bw_find_finding(run.results.items, BW_ODD_PAIR);
}

TEST(odd_pairs) {
    assert_true(is_odd(39.9, 75));
    assert_false(is_odd(40.1, 75));
    assert_false(is_odd(39.9, 74));
}

static bool read_counted(void *counted, bw_reading reading, uint64_t *value) {
    (void)reading;
    *value = *(uint64_t *)counted;
    return true;
}

static bw_byte_counter counted(int windows, uint64_t bytes, double ratio) {
    static const bw_telemetry_source source = {.read = read_counted};
    static bw_monitor monitor;
    static uint64_t total;
    monitor = (bw_monitor){.telemetry = {&source, &total},
                           .run = {.count = 1, .hops = {{.max = {1, 1}}}}};
    bw_byte_counter counter = {.monitor = &monitor};
    for (int i = 0; i < windows; i++) {
        bw_counter_before(&counter);
        total += (uint64_t)((double)bytes * ratio);
        bw_counter_after(&counter, bytes);
    }
    return counter;
}

TEST(byte_counters) {
    assert_true(counted(2, 64 << 20, 0.49).missed);
    assert_false(counted(2, 64 << 20, 0.51).missed);
    assert_false(counted(1, 64 << 20, 0).missed);
    assert_false(counted(2, (64 << 20) - 1, 0).missed);
    bw_byte_counter working = counted(2, 64 << 20, 0.91), doubtful = counted(2, 64 << 20, 0.89);
    assert_true(bw_counter_works(&working));
    assert_false(bw_counter_works(&doubtful));
}

/* Two flows time some of their 1000 bytes. The first takes a second, and the other ends sooner. */
static double joint_rate(double other_seconds, uint64_t timed_bytes) {
    bw_process process = {0};
    bw_open_device opened = {.process = &process};
    bw_flow flows[2];
    for (int i = 0; i < 2; i++) {
        flows[i] = (bw_flow){.spec = {.mover = &opened, .bytes = 1000, .batch = 1},
                             .state.timed_bytes = timed_bytes};
        BW_PUSH(&process.scratch, flows[i].state.beginnings, 0);
        BW_PUSH(&process.scratch, flows[i].evidence.host_seconds,
                (i ? other_seconds : 1) * 1000 / (double)timed_bytes);
    }
    double rate = 2000 / bw_window_seconds(flows, 2, (bool[]){true, true}).items[0];
    bw_arena_free(&process.scratch);
    return rate;
}

TEST(rates_add_up_only_if_they_ran_together) {
    assert_near(joint_rate(0.871, 800), 800 + 800 / 0.871);
    assert_near(joint_rate(0.869, 800), 1600);
    assert_near(joint_rate(0.9, 1000), 2000); /* no tail kept the link loaded */
}

TEST(a_deadline_leaves_time_to_write) {
    assert_near(bw_alarm_seconds(&(bw_request){.deadline_seconds = 50}), 49.5);
    assert_near(bw_alarm_seconds(&(bw_request){.deadline_seconds = 1}), 0.75);
}

TEST(only_a_driver_ends_a_worker_with_another_status_than_1) {
    assert_int_equal(bw_blame_ending(&arena, "x", W_EXITCODE(1, 0)).id, BW_CUT_SHORT);
    assert_int_equal(bw_blame_ending(&arena, "x", W_EXITCODE(3, 0)).id, BW_CRASHED);
}

MAIN(CASE(slow), CASE(another_try), CASE(noisy), CASE(the_clocks), CASE(overlap), CASE(uncached),
     CASE(breaking_even), CASE(sweeps), CASE(outliers), CASE(odd_pairs), CASE(byte_counters),
     CASE(rates_add_up_only_if_they_ran_together), CASE(a_deadline_leaves_time_to_write),
     CASE(only_a_driver_ends_a_worker_with_another_status_than_1))
