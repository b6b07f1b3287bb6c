/* The rules of health on made-up facts: each fault beside the healthy case that is most like it. */
#include "judge/health/rules.h"
#include "judge/health/path_rules.h"
#include "judge/health/paths.h"
#include "judge/health/xids.h"
#include "run/timeouts.h"
#include "unit.h"

static bw_arena arena;

static bw_direction_facts way(double gb_per_s) {
    return (bw_direction_facts){"copies", gb_per_s, gb_per_s, gb_per_s, .fair = true};
}

static bw_card_facts healthy_card(void) {
    bw_link link = bw_blank_link(BW_LINK_PCIE);
    return (bw_card_facts){.link = bw_find_link_facts(&arena, &link, (bw_installation){0}),
                           .limit_gb_per_s = 100,
                           .certainty = BW_VISIBLE_LIMIT,
                           .loaded = true,
                           .link_bytes = 1e9,
                           .kept_share = 1,
                           .up = way(80),
                           .down = way(80)};
}

/* The arguments after `cause` change a healthy GPU, which is called `c`. */
#define CARD(expected, cause, ...)                                                                 \
    do {                                                                                           \
        bw_card_facts c = healthy_card();                                                          \
        __VA_ARGS__;                                                                               \
        bw_health health = bw_apply_rules(&arena, &c);                                             \
        assert_int_equal(health.state, expected);                                                  \
        assert_int_equal(health.causes.count ? health.causes.items[0] : BW_NO_FINDING, cause);     \
    } while (0)

TEST(rates) {
    CARD(BW_HEALTHY, BW_NO_FINDING, c.busy = true);
    CARD(BW_HEALTHY, BW_SLOW, c.up = c.down = way(51));
    CARD(BW_FAULTY, BW_SLOW, c.up = c.down = way(49));
    CARD(BW_LIMITED, BW_SLOW, c.up = way(40));
    CARD(BW_FAULTY, BW_SLOW, c.down = way(25));
    CARD(BW_UNPROVEN, BW_SLOW, c.up = c.down = way(49), c.certainty = BW_UPPER_BOUND);
    CARD(BW_UNPROVEN, BW_SLOW, c.up = c.down = way(49), c.graphics = true);
    CARD(BW_UNPROVEN, BW_DEVICE_BUSY, c.up = way(20), c.up.fair = false);
    CARD(BW_LIMITED, BW_HOST_BOUND, c.up = way(35), c.up.host_bound = true);
    CARD(BW_LIMITED, BW_DEVICE_BUSY, c.up = way(35), c.up.host_bound = true, c.up.fair = false);
    CARD(BW_UNPROVEN, BW_NO_FINDING, c.down = way(0));
    CARD(BW_UNPROVEN, BW_NO_FINDING, c.link.given = true);
}

TEST(events) {
    CARD(BW_FAULTY, BW_DATA_MISMATCH, c.corruption = (bw_incident){BW_DATA_MISMATCH, "a row"});
    CARD(BW_FAULTY, BW_HUNG, c.failure = (bw_incident){BW_HUNG, "a row"});
    CARD(BW_FAULTY, BW_ECC_ERROR, c.uncorrected_ecc_errors = 1, c.spared = "in use");
    CARD(BW_UNPROVEN, BW_DEVICE_BUSY, c.spared = "in use");
    CARD(BW_FAULTY, BW_LINK_RETRAINED, c.retrained = true);
    CARD(BW_HEALTHY, BW_LINK_ERRORS, c.link_errors = 1);
    CARD(BW_HEALTHY, BW_LINK_ERRORS, c.link_errors = 1000, c.link_bytes = 1e18);
    CARD(BW_FAULTY, BW_LINK_ERRORS, c.link_errors = 1000);
    CARD(BW_FAULTY, BW_UNSTEADY, c.unsteady = true, c.kept_share = 0.2);
    CARD(BW_LIMITED, BW_UNSTEADY, c.unsteady = true, c.kept_share = 0.2, c.busy = true);
}

TEST(nvlinks) {
    CARD(BW_HEALTHY, BW_NO_FINDING, c.nvlinks.sibling_up = 12);
    CARD(BW_FAULTY, BW_NVLINK_DOWN, c.nvlinks.expected = true);
    CARD(BW_FAULTY, BW_NVLINK_DOWN, c.nvlinks.up = 11, c.nvlinks.sibling_up = 12);
    CARD(BW_FAULTY, BW_NVLINK_DOWN, c.nvlinks.up = 17, c.nvlinks.built_with = 18);
    CARD(BW_HEALTHY, BW_NO_FINDING, c.nvlinks.up = c.nvlinks.built_with = 18);
    CARD(BW_FAULTY, BW_NVLINK_DOWN, c.nvlinks.up = 6, c.nvlinks.per_bridge = 4);
    CARD(BW_HEALTHY, BW_NO_FINDING, c.nvlinks.up = 8, c.nvlinks.per_bridge = 4);
    CARD(BW_FAULTY, BW_LINK_ERRORS, c.nvlinks.recoveries = 1);
}

TEST(an_xid_where_the_driver_says_nothing_or_only_drains_peers) {
    assert_true(bw_xid_is_fault((bw_xid){145, .recovery = -1}));
    assert_false(bw_xid_is_fault((bw_xid){94, .recovery = -1}));
    assert_false(bw_xid_is_fault((bw_xid){154, .recovery = 3}));
    assert_false(bw_xid_is_fault((bw_xid){13, .recovery = 1}));
}

static bw_run four_cards(void) {
    static const char *const ids[] = {"x:0", "x:1", "x:2", "x:3"};
    bw_run run = {0};
    for (int i = 0; i < 4; i++)
        BW_PUSH(&arena, run.devices,
                ((bw_device_record){.id = ids[i], .card = i, .name = "GPU", .type = BW_GPU}));
    bw_group_cards(&arena, &run);
    return run;
}

/* The path from GPU 0 to 1, changed as `p`, beside one from 2 to 3 at 80% of its limit, as
 * `other`. */
#define PATH(expected, ...)                                                                        \
    do {                                                                                           \
        bw_device_record *cards = four_cards().devices.items;                                      \
        bw_path_facts both[2], *p = both, *other = both + 1;                                       \
        *p = *other = (bw_path_facts){cards,                                                       \
                                      cards + 1,                                                   \
                                      .kind = BW_OVER_PCIE,                                        \
                                      .copied = true,                                              \
                                      .gb_per_s = 80,                                              \
                                      .limit_gb_per_s = 100,                                       \
                                      .narrowest_gb_per_s = 100,                                   \
                                      .same_node = true};                                          \
        other->from += 2, other->to += 2;                                                          \
        __VA_ARGS__;                                                                               \
        assert_int_equal(bw_apply_path_rules(&arena, &(bw_paths){both, 2, 2}, p).state, expected); \
    } while (0)

TEST(only_like_paths_are_compared) {
    PATH(BW_HEALTHY, p->gb_per_s = 41);
    PATH(BW_FAULTY, p->gb_per_s = 39);
    PATH(BW_HEALTHY, p->gb_per_s = 39, p->same_node = false);
    PATH(BW_HEALTHY, p->gb_per_s = 39, other->common_hops = 2);
    PATH(BW_HEALTHY, p->gb_per_s = 39, p->narrowest_gb_per_s = 50);
    PATH(BW_HEALTHY, p->gb_per_s = 39, other->kind = BW_OVER_NVLINK);
    PATH(BW_HEALTHY, p->gb_per_s = 39, cards[2].name = "another");
    PATH(BW_FAULTY, p->missing = true, p->copied = false);
}

TEST(paths_that_are_all_slow) {
    PATH(BW_HEALTHY, p->gb_per_s = other->gb_per_s = 9);
    PATH(BW_FAULTY, p->gb_per_s = other->gb_per_s = 9, p->relay_gb_per_s = 40);
    PATH(BW_LIMITED, p->gb_per_s = other->gb_per_s = 11, p->relay_gb_per_s = 40);
    PATH(BW_LIMITED, p->gb_per_s = other->gb_per_s = 9, p->relay_gb_per_s = 40, p->guest = true);
    PATH(BW_LIMITED, p->gb_per_s = other->gb_per_s = 9, p->relay_gb_per_s = 40,
         p->same_node = false);
    PATH(BW_FAULTY, p->gb_per_s = other->gb_per_s = 20, p->one_switch = true);
}

TEST(a_narrow_uplink_explains_only_a_rate_that_fits_it) {
    for (int fits = 0; fits < 2; fits++) {
        bw_device_record *cards = four_cards().devices.items;
        bw_path_facts path = {cards,
                              cards + 1,
                              .kind = BW_OVER_PCIE,
                              .copied = true,
                              .gb_per_s = fits ? 9 : 8,
                              .limit_gb_per_s = 100,
                              .relay_gb_per_s = 20,
                              .narrowest_gb_per_s = 25,
                              .uplink = "a port",
                              .below_uplink = cards};
        assert_ptr_equal(bw_apply_path_rules(&arena, &(bw_paths){&path, 1, 1}, &path).culprit,
                         fits ? cards : NULL);
    }
}

TEST(one_fast_pair_does_not_make_the_rest_faulty) {
    bw_device_record *cards = four_cards().devices.items;
    bw_paths all = {0};
    for (int i = 0; i < 4; i++)
        for (int j = i + 1; j < 4; j++)
            BW_PUSH(&arena, all,
                    ((bw_path_facts){cards + i, cards + j, .kind = BW_OVER_PCIE, .copied = true,
                                     .gb_per_s = i == 2 ? 90 : 40, .limit_gb_per_s = 100}));
    assert_int_equal(bw_apply_path_rules(&arena, &all, all.items).state, BW_HEALTHY);
}

static unsigned blamed(const bw_run *run) {
    unsigned cards = 0;
    BW_EACH (card, run->devices)
        cards |= bw_path_blamed_on(run, card) ? 1U << card->card : 0;
    return cards;
}

TEST(the_card_that_bad_paths_share_is_blamed_alone) {
    bw_run run = four_cards();
    BW_PUSH(&arena, run.paths, ((bw_path_health){0, 1, BW_FAULTY, .reason = "bad"}));
    assert_int_equal(blamed(&run), 1 | 2);
    BW_PUSH(&arena, run.paths, ((bw_path_health){2, 1, BW_FAULTY, .reason = "bad"}));
    assert_int_equal(blamed(&run), 2);
    run.paths.items[0].culprit = run.devices.items;
    assert_int_equal(blamed(&run), 1 | 2);
}

TEST(a_stall_at_the_deadline_is_a_hang) {
    bw_timeouts waited = {.allowed_seconds = 120, .busy_seconds = 6, .idle_seconds = 5};
    assert_int_equal(bw_overdue(&arena, &waited, true).id, BW_HUNG);
    assert_int_equal(bw_overdue(&arena, &waited, false).id, BW_NO_FINDING);
    waited.idle_seconds = 4.9;
    assert_int_equal(bw_overdue(&arena, &waited, true).id, BW_NO_FINDING);
}

MAIN(CASE(rates), CASE(events), CASE(nvlinks),
     CASE(an_xid_where_the_driver_says_nothing_or_only_drains_peers),
     CASE(only_like_paths_are_compared), CASE(paths_that_are_all_slow),
     CASE(a_narrow_uplink_explains_only_a_rate_that_fits_it),
     CASE(one_fast_pair_does_not_make_the_rest_faulty),
     CASE(the_card_that_bad_paths_share_is_blamed_alone), CASE(a_stall_at_the_deadline_is_a_hang))
