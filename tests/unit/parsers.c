/* Sizes, bandwidths and addresses by example; and all parsers on seeded random input. */
#include "tests/fuzz/parsers.h"
#include "cli/units.h"
#include "compat/compat.h"
#include "unit.h"

#include <string.h>

TEST(sizes) {
    static const struct {
        const char *text;
        uint64_t bytes; /* 0: refused */
    } cases[] = {{"4096", 4096},
                 {"64k", 65536},
                 {"256MiB", 268435456},
                 {"1.5G", 3U << 29},
                 {"32MB", 32000000},
                 {"5gib", UINT64_C(5) << 30},
                 {"0.001KB", 1},
                 {"4 096", 4096},
                 {"2 mebibytes", 2 << 20},
                 {"1 GByte", 1000000000},
                 {"8 bytes ", 8},
                 {"1 gigabit", 0},
                 {"4 96", 0},
                 {"0", 0},
                 {"1e3", 0},
                 {"0x10", 0},
                 {"1.1K", 0},
                 {"K", 0},
                 {"1,5G", 0},
                 {"1025T", 0},
                 {"18446744073709551617", 0}};
    for (size_t i = 0; i < BW_COUNT(cases); i++) {
        uint64_t bytes = 0;
        const char *problem = bw_parse_size(cases[i].text, &bytes);
        assert_int_equal(problem ? 0 : bytes, cases[i].bytes);
    }
}

TEST(rates) {
    double rate = 0;
    assert_null(bw_parse_rate("12540.5MB/s", &rate));
    assert_near(rate, 12.5405);
    assert_null(bw_parse_rate("1gib/s", &rate));
    assert_near(rate, 1.0737);
    static const char *const refused[] = {"8Gb/s", "8", "8GB", "0GB/s", "nanGB/s", "-1GB/s"};
    for (size_t i = 0; i < BW_COUNT(refused); i++)
        assert_non_null(bw_parse_rate(refused[i], &rate));
}

TEST(addresses) {
    bw_address address;
    assert_true(bw_parse_address("00000000:3B:00.0", &address));
    assert_string_equal(address.text, "0000:3b:00.0");
    assert_true(bw_parse_address("10000:e1:1f.7", &address));
    assert_string_equal(address.text, "10000:e1:1f.7");
    assert_false(bw_parse_address("00:20.0", &address));
    assert_false(bw_parse_address("00:01.0/..", &address));
}

TEST(a_printed_size_parses_to_itself) {
    uint64_t seed = 1, again = 0;
    bw_arena arena = {0};
    for (int i = 0; i < 20000; i++) {
        uint64_t bytes = (1 + random_below(&seed, 3000)) << random_below(&seed, 30);
        bytes *= i % 3 ? 1 : 125;
        assert_null(bw_parse_size(bw_size_text(&arena, bytes), &again));
        assert_int_equal(again, bytes);
    }
    bw_arena_free(&arena);
}

static const char *pick(bw_arena *arena, uint64_t *seed, const char *words) {
    bw_texts list = bw_split(arena, words, '|');
    return list.items[random_below(seed, list.count)];
}

static const char *random_value(bw_arena *arena, uint64_t *seed) {
    const char *text = "";
    for (uint64_t pieces = 1 + random_below(seed, 3); pieces > 0; pieces--)
        text = bw_format(arena, "%s%s", text,
                         pick(arena, seed,
                              "0|1|16|999999999|.|,|-|:|%|=|K|GiB|MB|/s|gen4x|all|pinned|range|"
                              "shmoo|bandwidthTest|00:01.0|\xC3|\xED\xA0\x80"));
    return text;
}

static const char *random_hop(bw_arena *arena, uint64_t *seed) {
    static const char speeds[] = "2.5 GT/s|2.5 GT/s PCIe|16.0 GT/s PCIe|Unknown||1e999 GT/s";
    static const char widths[] = "1|4|16|0|255|-1|99999999999999999999";
    const char *columns[] = {speeds,       widths,           "0x8086|0x1b36|0x10de|0x",
                             speeds,       widths,           "0x060400|0x030000|",
                             "removable|", "0|-1|4294967296"};
    const char *text = "";
    for (size_t i = 0; i < BW_COUNT(columns); i++)
        text = bw_format(arena, "%s%s\n", text, pick(arena, seed, columns[i]));
    return text;
}

/* The target itself holds the properties. */
TEST(random_input_breaks_no_promise) {
    uint64_t seed = 2;
    for (int i = 0; i < 20000; i++) {
        bw_arena arena = {0};
        bw_option_list table = bw_all_options(&arena);
        int kind = i % 40 ? i % 2 : FUZZ_SYSFS;
        const char *text = kind == FUZZ_VALUES ? random_value(&arena, &seed) : "";
        for (uint64_t n = kind == FUZZ_VALUES ? 0 : 1 + random_below(&seed, 5); n > 0; n--) {
            const bw_option *option = &table.items[random_below(&seed, table.count)];
            text = kind == FUZZ_SYSFS ? bw_format(&arena, "%s%s", random_hop(&arena, &seed), text)
                                      : bw_format(&arena, "%s\n--%s%s%s", text, option->name,
                                                  option->value ? "=" : "",
                                                  option->value ? random_value(&arena, &seed) : "");
        }
        text = bw_format(&arena, "%c%s", '0' + kind, text);
        assert_int_equal(LLVMFuzzerTestOneInput((const uint8_t *)text, strlen(text)), 0);
        bw_arena_free(&arena);
    }
}

MAIN(CASE(sizes), CASE(rates), CASE(addresses), CASE(a_printed_size_parses_to_itself),
     CASE(random_input_breaks_no_promise))
