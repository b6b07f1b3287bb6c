/* The accounting of idle time, on made-up events. Times are in milliseconds. */
#include "program/advice/advisor.h"
#include "program/advice/known_work.h"
#include "program/idle_list.h"
#include "unit.h"

#include <string.h>

static bw_arena arena;
static bw_idle *idle;
static bw_site_finder *sites;
static uint64_t now;

static uint64_t nanoseconds(double milliseconds) {
    return (uint64_t)(milliseconds * 1e6);
}

static void begin(void) {
    bw_arena_free(&arena);
    sites = bw_alloc(&arena, 1, sizeof *sites);
    sites->arena = &arena;
    sites->stacks = bw_new_stacks(&arena, bw_find_known_work);
    idle = bw_new_idle(&arena, sites->stacks, NULL, NULL);
    now = nanoseconds(1000);
}

/* A line of the user's, and a function of PyTorch's below it if one is named. */
static uint32_t stack_at(int line, const char *function) {
    bw_frame frames[] = {{bw_add_function(sites->stacks, "/site-packages/torch/a.py",
                                          bw_or(function, ""), bw_or(function, "")),
                          1},
                         {bw_add_function(sites->stacks, "train.py", "main", "main"), line}};
    return function ? bw_add_python_stack(sites->stacks, frames, 2)
                    : bw_add_python_stack(sites->stacks, frames + 1, 1);
}

static void kernel(double length) {
    bw_add_to_idle(idle, &(bw_program_event){now, now + nanoseconds(length), .launcher = 1}, 0);
    now += nanoseconds(length);
}

static void work(int length, uint32_t stack) {
    for (; length > 0; length--, now += nanoseconds(1))
        bw_add_to_idle(idle,
                       &(bw_program_event){now + nanoseconds(0.5), .thread = 1, .kind = BW_SAMPLE},
                       stack);
}

static bw_program settle(void) {
    bw_run run = {.program.framework = BW_PYTORCH};
    bw_list_idle_time(&arena, idle, sites, &run.program);
    bw_advise_program(&arena, bw_new_advisor(&arena), &(bw_profiled_gpus){0}, NULL, &run);
    return run.program;
}

TEST(a_gap_of_hours_is_shared_out_in_bounded_memory) {
    begin(), kernel(1);
    work(3000000, stack_at(1, NULL)), work(1000000, stack_at(2, NULL)), kernel(1);
    bw_program program = settle();
    assert_near(program.idle_seconds, 4000);
    assert_in_range(program.idle.items[0].seconds, 2970, 3030);
    assert_int_equal(program.idle.items[1].count, 1);
}

TEST(the_first_call_of_a_line_is_start_up_and_the_first_of_two_checkpoints_is_not) {
    begin(), kernel(1), work(3000, stack_at(1, NULL));
    for (int i = 0; i < 100; i++)
        kernel(10), work(i % 10 ? 0 : 2, stack_at(1, NULL));
    bw_program program = settle();
    assert_true(!program.idle.items[0].recurs && program.idle.items[1].recurs);
    assert_int_equal(program.advice.count, 0);
    begin(), kernel(1);
    for (int i = 0; i < 2; i++)
        work(1000, stack_at(1, "save")), kernel(500);
    assert_near(settle().advice.items->seconds_saved, 2);
}

TEST(gaps_that_are_spread_over_the_period_recur_before_any_work_is_done) {
    begin();
    for (int i = 0; i < 50; i++)
        kernel(0.01), work(100, stack_at(1, NULL));
    kernel(100);
    assert_int_equal(settle().advice.count, 1);
    begin();
    for (int i = 0; i < 8; i++)
        kernel(0.01), work(100, stack_at(1, NULL));
    kernel(100);
    bw_program warm_up = settle();
    assert_true(warm_up.idle.items->recurs && !warm_up.advice.count);
}

TEST(the_rank_that_works_is_followed_and_not_the_one_that_waits_for_it) {
    for (int waited = 105; waited <= 150; waited += 45) {
        begin();
        for (uint16_t rank = 0; rank < 2; rank++) {
            for (uint64_t step = 0, at = now; step < 9;
                 step++, at += nanoseconds(rank ? 100 : waited)) {
                bw_add_to_idle(
                    idle, &(bw_program_event){at, at + 1000, .launcher = 1, .process = rank}, 0);
                bw_add_to_idle(idle,
                               &(bw_program_event){at + 2000, .thread = 1, .process = rank,
                                                   .kind = BW_SAMPLE, .blocks = !rank},
                               stack_at(1, NULL));
            }
        }
        assert_int_equal(settle().idle.items->cause, waited == 105 ? BW_ON_CPU : BW_BLOCKED);
    }
}

TEST(the_launch_after_a_request_is_no_work_to_move) {
    for (int working = 1; working <= 3; working += 2) {
        begin();
        for (int i = 0; i < 100; i++) {
            kernel(5);
            bw_add_to_idle(idle,
                           &(bw_program_event){now + nanoseconds(49.5), .thread = 1,
                                               .kind = BW_SAMPLE, .blocks = true},
                           stack_at(1, NULL));
            now += nanoseconds(50), work(working, stack_at(2, NULL));
        }
        assert_int_equal(settle().advice.count, working > 1);
    }
}

/* Each step's 20 kernels are of one graph, of two that run side by side, or launched singly. */
TEST(a_graph_is_one_launch) {
    static const int launches[] = {1, 2, 20};
    for (size_t kind = 0; kind < BW_COUNT(launches); kind++) {
        begin(), kernel(0.001);
        for (int step = 0; step < 100; step++) {
            uint64_t first = now += nanoseconds(0.2);
            for (int i = 0; i < 20; i++, now += 2000) {
                uint64_t launch = first + (uint64_t)(i % launches[kind]) * 2000;
                bw_add_to_idle(idle,
                               &(bw_program_event){now + 1000, now + 2000, .queued_at = launch},
                               stack_at(1, NULL));
            }
        }
        bw_program program = settle();
        assert_int_equal(program.advice.count, 1);
        assert_non_null(strstr(program.advice.items->cause,
                               bw_format(&arena, "of %d kernels", 100 * launches[kind])));
    }
}

/* Profiling itself adds 4 us to the launch of a graph. */
TEST(gaps_that_profiling_puts_between_graphs_are_no_saving) {
    for (int microseconds = 3; microseconds <= 9; microseconds += 6) {
        begin(), kernel(0.001);
        for (int i = 0; i < 100000; i++, now += 1000) {
            now += (uint64_t)microseconds * 1000;
            bw_add_to_idle(idle,
                           &(bw_program_event){now, now + 1000, .queued_at = now, .is_graph = true},
                           stack_at(1, NULL));
        }
        bw_program program = settle();
        assert_int_equal(program.advice.count, microseconds > 4);
        if (microseconds > 4)
            assert_near(program.advice.items->seconds_saved, 0.5);
    }
}

TEST(more_places_than_fit_still_add_up) {
    begin();
    for (int line = 1; line < 80000; line++)
        kernel(1), work(2, stack_at(line, "f"));
    kernel(1);
    bw_program program = settle();
    double seconds = 0;
    BW_EACH (entry, program.idle)
        seconds += entry->seconds;
    assert_near(seconds, 2 * 79.999);
}

TEST(the_parts_always_add_up_and_no_saving_exceeds_them) {
    static const char *const functions[] = {NULL, "save", "forward", "wrapper", "load_batch", "f"};
    for (uint64_t seed = 1, round = 0; round < 200; round++) {
        uint64_t first = 0, last = 0, busy = 0, busy_until = 0;
        begin();
        for (int i = 0; i < 500; i++) {
            now += random_below(&seed, UINT64_C(1) << (10 + random_below(&seed, 15)));
            bw_program_event event = {now,
                                      now + random_below(&seed, 3000000),
                                      .queued_at = now,
                                      .launcher = (uint32_t)random_below(&seed, 3),
                                      .thread = (uint32_t)random_below(&seed, 3),
                                      .kind = (uint8_t)random_below(&seed, BW_EVENT_KINDS),
                                      .blocks = (uint8_t)random_below(&seed, 2)};
            uint32_t stack = stack_at((int)random_below(&seed, 4),
                                      functions[random_below(&seed, BW_COUNT(functions))]);
            bw_add_to_idle(idle, &event, random_below(&seed, 5) ? stack : 0);
            if (event.kind > BW_COPY_RAN)
                continue;
            first = first ? first : event.start;
            last = BW_MAX(last, event.end);
            if (event.kind == BW_KERNEL_RAN && event.end > busy_until) {
                busy += event.end - BW_MAX(event.start, busy_until);
                busy_until = event.end;
            }
        }
        bw_program program = settle();
        double seconds = 0, recurring = 0;
        BW_EACH (entry, program.idle) {
            assert_true(entry->seconds > 0 && entry->count > 0);
            seconds += entry->seconds;
            recurring += entry->recurs ? entry->seconds : 0;
        }
        assert_near(program.kernel_seconds * 1e9, (double)busy);
        assert_near(seconds * 1e3, (double)(last - first - busy) / 1e6);
        assert_true(program.advice.count <= 3);
        BW_EACH (advice, program.advice)
            assert_true(advice->seconds_saved <= recurring && advice->sites.count > 0);
    }
}

MAIN(CASE(a_gap_of_hours_is_shared_out_in_bounded_memory),
     CASE(the_first_call_of_a_line_is_start_up_and_the_first_of_two_checkpoints_is_not),
     CASE(gaps_that_are_spread_over_the_period_recur_before_any_work_is_done),
     CASE(the_rank_that_works_is_followed_and_not_the_one_that_waits_for_it),
     CASE(the_launch_after_a_request_is_no_work_to_move), CASE(a_graph_is_one_launch),
     CASE(gaps_that_profiling_puts_between_graphs_are_no_saving),
     CASE(more_places_than_fit_still_add_up),
     CASE(the_parts_always_add_up_and_no_saving_exceeds_them))
