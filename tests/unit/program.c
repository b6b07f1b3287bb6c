/* The analysis of a profiled program, on made-up events. Times are in milliseconds. */
#include "judge/thresholds.h"
#include "model/fields.h"
#include "program/transfers.h"
#include "unit.h"

static bw_arena arena;
static bw_order *order;
static bw_program_timeline *timeline;
static bw_advisor *advisor;
static bw_program_event common; /* the GPU, the process and the place of the next events */
static double now;

enum { MB = 1000000, PINNED_GB_PER_S = 50 };

static void begin(void) {
    bw_arena_free(&arena);
    advisor = bw_new_advisor(&arena);
    timeline = bw_new_timeline(&arena, bw_read_step, advisor);
    order = bw_new_order(&arena, bw_add_to_timeline, timeline);
    common = (bw_program_event){.call_site = 1, .stream = 1};
    now = 1000;
}

static void add(bw_event_kind kind, double start, double length) {
    bw_program_event event = common;
    event.kind = (uint8_t)kind;
    event.start = (uint64_t)(start * 1e6);
    event.end = (uint64_t)((start + length) * 1e6);
    bw_add_to_order(order, &event);
}

static void kernel(double length) {
    add(BW_KERNEL_RAN, now, length);
    now += length;
}

/* A copy, whose call began so long before it. */
static void copy(bw_direction direction, bw_memory memory, double bytes, double length,
                 double waited) {
    common.id++;
    common.blocks = waited >= 0;
    common.address = 0;
    add(BW_COPY_CALL, now - fmax(waited, 0), waited >= 0 ? waited + length : 0);
    common.direction = (uint8_t)direction;
    common.memory = (uint8_t)memory;
    common.bytes = (uint64_t)bytes;
    add(BW_COPY_RAN, now, length);
    common.asleep = 0;
    now += length;
}

static void call(bw_event_kind kind, double length) {
    common.memory = BW_PINNED;
    add(kind, now, length);
    now += length;
}

static bw_profiled_gpu gpu_number(size_t index) {
    bw_profiled_gpu gpu = {.index = index, .timeline = bw_timeline_of_gpu(timeline, index)};
    assert_non_null(gpu.timeline);
    bw_blank(&bw_device_shape, &gpu.device);
    return gpu;
}

static bw_estimates savings_at(double link_share) {
    bw_settle_order(order, UINT64_MAX);
    bw_profiled_gpu gpu = gpu_number(0);
    bw_link_speeds speeds = {
        .pinning = 2e9, .ring = 40e9, .link_share = link_share, .link = &gpu.device.link};
    for (size_t size = 0; size < BW_SIZE_CLASSES; size++) {
        speeds.copies[BW_H2D][size] = (struct bw_copy_speeds){PINNED_GB_PER_S * 1e9, 10e9, NAN};
        speeds.copies[BW_D2H][size] = (struct bw_copy_speeds){PINNED_GB_PER_S * 1e9, 10e9, 2e9};
    }
    bw_estimates found = bw_estimate_changes(&arena, advisor, &gpu, &speeds);
    for (bw_change change = BW_PIN_MEMORY; change < BW_CHANGE_END; change++)
        found.of[change].seconds *=
            bw_is_worth_saving(found.of[change].seconds, gpu.timeline->working_seconds);
    return found;
}

static const bw_program_site *line_seven(void *context, size_t call_site) {
    static const bw_program_site site = {.file = "a.py", .line = 7};
    return call_site == 1 ? &site : context;
}

/* That change saves so many milliseconds, and only those in `others` are advised beside it. */
static void expect(bw_change change, double milliseconds, bw_word_set others) {
    bw_estimates found = savings_at(1);
    for (bw_change other = BW_PIN_MEMORY; other < BW_CHANGE_END; other++)
        if (other == change)
            assert_in_range(found.of[other].seconds * 1e3, 0.97 * milliseconds,
                            1.03 * milliseconds);
        else if (!(others & BW_BIT(other)))
            assert_int_equal(found.of[other].seconds > 0 ? other : 0, 0);
}

static void expect_nothing(void) {
    expect(BW_NO_CHANGE, 0, 0);
}

static void read_losses(int steps, double computing, double waited, double preparing,
                        double asleep) {
    for (int i = 0; i < steps; i++) {
        now += preparing;
        kernel(computing);
        common.asleep = (int64_t)(asleep * 1e6);
        copy(BW_D2H, BW_PINNED, 4, 0.001, waited);
    }
}

TEST(a_wait_costs_what_the_host_could_have_run_ahead) {
    begin(), read_losses(101, 5, 5, 4, 0), expect(BW_AVOID_WAIT, 400, 0);
    begin(), read_losses(101, 2, 2, 4, 0), expect(BW_AVOID_WAIT, 200, 0);
    begin(), read_losses(101, 5, 5, 4, 1), expect(BW_AVOID_WAIT, 300, 0);
    begin(), read_losses(101, 5, 5, 4, 0), now += 25000, read_losses(1, 5, 5, 0, 0);
    expect(BW_AVOID_WAIT, 400, 0);
}

TEST(harmless_waits) {
    begin(), read_losses(100, 5, 5, 0.02, 0), expect_nothing();  /* nothing to prepare */
    begin(), read_losses(100, 5, 0.01, 4, 0), expect_nothing();  /* the launches are the limit */
    begin(), read_losses(100, 5, 5, 4, 3.5), expect_nothing();   /* a server between requests */
    begin(), read_losses(3, 100, 100, 100, 0), expect_nothing(); /* no loop */
}

TEST(small_copies_are_joined_only_without_kernels_between) {
    for (int blocks = 0; blocks < 2; blocks++) {
        begin();
        for (int i = 0; i < 10000; i++)
            copy(BW_H2D, BW_PINNED, 100, 0.002, blocks - 1), now += 0.008;
        expect(BW_JOIN_COPIES, 80, 0);
    }
    begin(), read_losses(10000, 0.01, 0.01, 0, 0), expect_nothing();
    begin();
    for (int i = 0; i < 10000; i++)
        copy(BW_H2D, BW_PINNED, 100, 0.0001, -1), now += 0.031;
    expect_nothing();
}

static void take_turns(bw_memory memory, double copying, double computing, double pause) {
    for (int i = 0; i < 100; i++) {
        copy(BW_H2D, memory, copying * MB * (memory == BW_PINNED ? PINNED_GB_PER_S : 10), copying,
             -1);
        kernel(computing);
        now += pause;
    }
}

TEST(copies_that_take_turns_with_kernels) {
    begin(), take_turns(BW_PINNED, 4, 5, 0), expect(BW_OVERLAP_COPIES, 400, 0);
    begin(), take_turns(BW_PINNED, 9, 1, 0), expect(BW_OVERLAP_COPIES, 100, BW_BIT(BW_MOVE_LESS));
    expect(BW_MOVE_LESS, 900, BW_BIT(BW_OVERLAP_COPIES));
    assert_near(savings_at(0.25).of[BW_FASTER_LINK].seconds, 0.675);
    begin(), take_turns(BW_PAGEABLE, 15, 20, 0),
        expect(BW_PIN_MEMORY, 1125, BW_BIT(BW_OVERLAP_COPIES));
    begin(), take_turns(BW_PINNED, 2, 2, 10), expect_nothing(); /* the host never waits */
}

TEST(copies_beside_kernels_cost_nothing) {
    begin();
    for (int i = 0; i < 100; i++) {
        add(BW_KERNEL_RAN, now, 5);
        copy(BW_H2D, BW_PAGEABLE, 50 * MB, 5, 0);
    }
    expect_nothing();
}

TEST(downloads_into_new_pages_are_told_by_their_rate) {
    for (int fresh = 0; fresh < 2; fresh++) {
        begin();
        for (int i = 0; i < 10; i++)
            copy(BW_D2H, BW_PAGEABLE, 100 * MB, fresh ? 50 : 10, 0);
        expect(fresh ? BW_REUSE_PINNED : BW_PIN_MEMORY, fresh ? 430 : 30, 0);
    }
}

TEST(data_that_comes_straight_back) {
    for (uint64_t other = 0; other < 2; other++) {
        begin();
        for (int i = 0; i < 20; i++) {
            common = (bw_program_event){.id = common.id + 1,
                                        .direction = i % 2 ? BW_H2D : BW_D2H,
                                        .memory = BW_PAGEABLE,
                                        .blocks = true,
                                        .address = 4096 + (i % 2 ? other : 0)};
            add(BW_COPY_CALL, now, 10);
            common.bytes = 100 * (uint64_t)MB;
            add(BW_COPY_RAN, now, 10);
            now += 10;
        }
        expect(BW_MOVE_LESS, other ? 0 : 200, BW_BIT(BW_PIN_MEMORY));
    }
}

TEST(buffers_count_when_they_are_obtained_again) {
    for (int releases = 0; releases < 2; releases++) {
        begin();
        for (int i = 0; i < 51; i++) {
            call(BW_ALLOCATE_CALL, 3);
            kernel(5);
            call(releases ? BW_FREE_CALL : BW_ALLOCATE_CALL, 1);
        }
        expect(BW_KEEP_BUFFERS, 200 * releases, 0);
    }
}

TEST(loading_leaves_the_link_idle) {
    for (int slow = 0; slow < 2; slow++) {
        begin();
        for (int i = 0; i < 40; i++)
            copy(BW_H2D, BW_PINNED, 50 * MB, 1, -1), now += slow ? 400 : 9;
        expect(BW_LOAD_FASTER, slow ? 0 : 341, 0); /* at 0.1 GB/s, the host is making the data */
    }
}

TEST(frames_and_batches_are_no_loading) {
    begin();
    for (int i = 0; i < 100; i++) {
        common.asleep = 25000000;
        copy(BW_H2D, BW_PINNED, 24 * MB, 0.5, -1), kernel(0.1), now += 25;
    }
    expect_nothing();
    begin();
    for (int i = 0; i < 100; i++) {
        for (int image = 0; image < 8; image++)
            copy(BW_H2D, BW_PINNED, 10 * MB, 0.2, -1), now += 8;
        kernel(2);
    }
    expect_nothing();
}

TEST(copies_that_overlap_are_counted_once) {
    for (int inner_end = 6; inner_end <= 12; inner_end += 6) {
        begin();
        copy(BW_H2D, BW_PINNED, 100 * MB, 10, -1), now -= 6;
        copy(BW_D2H, BW_PINNED, 10 * MB, inner_end - 4, -1);
        bw_settle_order(order, UINT64_MAX);
        assert_near(gpu_number(0).timeline->transfer_seconds * 1e3, fmax(inner_end, 10));
    }
}

TEST(a_copy_at_shutdown_ranks_last) {
    bw_profiled_gpus gpus = {0};
    bw_run run = {.program.framework = BW_PLAIN_CUDA};
    begin(), read_losses(101, 5, 5, 1, 0);
    common.call_site = 2;
    for (int i = 0; i < 20000; i++)
        copy(BW_D2H, BW_PINNED, 100, 0.002, 0), now += 0.008;
    bw_settle_order(order, UINT64_MAX);
    BW_PUSH(&arena, gpus, gpu_number(0));
    bw_advise_program(&arena, advisor, &gpus, &(bw_site_source){line_seven, NULL}, &run);
    const bw_advice *advice = run.program.advice.items;
    assert_true(run.program.advice.count == 2 && advice[0].id == BW_AVOID_WAIT &&
                advice[1].seconds_saved > advice[0].seconds_saved);
}

TEST(processes_that_share_a_card_save_its_time_once) {
    begin();
    for (uint16_t process = 0; process < 4; process++) {
        common.process = process;
        common.stream = process + 1U;
        now = 1000;
        read_losses(101, 5, 5, 4, 0);
    }
    expect(BW_AVOID_WAIT, 400, 0);
    begin(), read_losses(101, 5, 5, 4, 0);
    common.process = 1;
    add(BW_KERNEL_RAN, 1000, now - 1000);
    expect_nothing();
}

TEST(of_several_cards_the_one_that_gains_most_counts) {
    bw_profiled_gpus cards = {0};
    bw_run run = {.program.framework = BW_PLAIN_CUDA};
    begin();
    for (; common.card < 2; common.card++, common.stream++)
        read_losses(common.card ? 101 : 51, 5, 5, 4, 0);
    bw_settle_order(order, UINT64_MAX);
    for (size_t i = 0; i < 2; i++)
        BW_PUSH(&arena, cards, gpu_number(i));
    bw_site_source sites = {line_seven, NULL};
    bw_add_transfers(&arena, &cards, &sites, &run);
    bw_advise_program(&arena, advisor, &cards, &sites, &run);
    assert_int_equal(run.program.advice.count, 1);
    assert_near(run.program.advice.items->seconds_saved, 0.4);
    assert_int_equal(run.program.blocking_sites.items->count, 152);
}

TEST(no_events_give_a_saving_beyond_the_time_there_is) {
    for (uint64_t seed = 1, round = 0; round < 20; round++) {
        begin();
        for (int i = 0; i < 2000; i++) {
            common = (bw_program_event){
                .id = (uint32_t)random_below(&seed, 500),
                .stream = (uint32_t)random_below(&seed, 3),
                .call_site = (uint16_t)random_below(&seed, 5),
                .direction =
                    (uint8_t)(random_below(&seed, 3) ? BW_H2D + random_below(&seed, 2) : BW_D2D),
                .memory = (uint8_t)(BW_PAGEABLE + random_below(&seed, 4)),
                .blocks = (uint8_t)random_below(&seed, 2),
                .bytes = UINT64_C(1) << random_below(&seed, 30)};
            add((bw_event_kind)random_below(&seed, BW_EVENT_KINDS),
                1 + (double)random_below(&seed, 2000), (double)random_below(&seed, 3000) / 1000);
            if (!random_below(&seed, 500))
                bw_settle_order(order, random_below(&seed, 2000000000));
        }
        bw_estimates found = savings_at(0.5);
        for (bw_change change = BW_PIN_MEMORY; change < BW_CHANGE_END; change++)
            assert_true(found.of[change].seconds >= 0 &&
                        found.of[change].seconds <= found.waiting_seconds &&
                        found.waiting_seconds <= 2.003);
    }
}

MAIN(CASE(a_wait_costs_what_the_host_could_have_run_ahead), CASE(harmless_waits),
     CASE(small_copies_are_joined_only_without_kernels_between),
     CASE(copies_that_take_turns_with_kernels), CASE(copies_beside_kernels_cost_nothing),
     CASE(downloads_into_new_pages_are_told_by_their_rate), CASE(data_that_comes_straight_back),
     CASE(buffers_count_when_they_are_obtained_again), CASE(loading_leaves_the_link_idle),
     CASE(frames_and_batches_are_no_loading), CASE(copies_that_overlap_are_counted_once),
     CASE(a_copy_at_shutdown_ranks_last), CASE(processes_that_share_a_card_save_its_time_once),
     CASE(of_several_cards_the_one_that_gains_most_counts),
     CASE(no_events_give_a_saving_beyond_the_time_there_is))
