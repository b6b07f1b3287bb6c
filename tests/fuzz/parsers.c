#include "parsers.h"

#include "cli/units.h"
#include "compat/compat.h"
#include "judge/fleet/baseline.h"
#include "judge/health/health.h"
#include "link/sysfs.h"
#include "report/formats/formats.h"
#include "report/read.h"

#include <ftw.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REQUIRE(promise) require(promise, #promise)

static void require(bool kept, const char *promise) {
    if (kept)
        return;
    fprintf(stderr, "broken: %s\n", promise);
    abort();
}

static void try_values(bw_arena *arena, const char *text) {
    uint64_t bytes = 0, again = 0;
    double number = 0;
    bw_link link;
    bw_address address, same;
    if (!bw_parse_size(text, &bytes))
        REQUIRE(bytes >= 1 && bytes <= BW_MAX_BYTES &&
                !bw_parse_size(bw_size_text(arena, bytes), &again) && again == bytes);
    if (!bw_parse_rate(text, &number))
        REQUIRE(number > 0 && bw_known(number));
    if (!bw_parse_duration(text, &number))
        REQUIRE(number >= 1 && number <= 30 * 86400);
    if (!bw_parse_percent(text, &number))
        REQUIRE(number >= 0 && number <= 100);
    if (!bw_parse_link(text, &link))
        REQUIRE(link.kind == BW_LINK_UNKNOWN || link.limit_gb_per_s > 0);
    if (bw_parse_address(text, &address))
        REQUIRE(bw_parse_address(address.text, &same) && bw_is(address.text, same.text));
    json_t *clean = json_string(bw_utf8(arena, text));
    REQUIRE(clean != NULL);
    json_decref(clean);
}

static void try_options(bw_arena *arena, const bw_texts *words) {
    bw_request options;
    bw_compat compat;
    const char *problem = bw_parse_command_line(arena, words, NULL, &options, &compat);
    REQUIRE(problem ? *problem != '\0' : options.sizes.count <= BW_MAX_SIZES);
    BW_EACH (size, options.sizes)
        REQUIRE(problem || (*size >= 1 && *size <= BW_MAX_BYTES));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void put_file(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    REQUIRE(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void try_sysfs(bw_arena *arena, const bw_texts *lines) {
    static const char *const files[] = {"current_link_speed", "current_link_width", "vendor",
                                        "max_link_speed",     "max_link_width",     "class",
                                        "removable",          "numa_node"};
    static const char *const directories[] = {"bus", "bus/pci", "bus/pci/devices"};
    char *root = bw_format(arena, "%s/bwtest-XXXXXX", bw_or(getenv("TMPDIR"), "/tmp"));
    const char *below = "hops";
    bw_address address = {""};
    REQUIRE(mkdtemp(root) && mkdir(bw_format(arena, "%s/%s", root, below), 0700) == 0);
    for (size_t i = 0; i < BW_COUNT(directories); i++)
        REQUIRE(mkdir(bw_format(arena, "%s/%s", root, directories[i]), 0700) == 0);
    for (size_t i = 0; i < lines->count && i < 40 * BW_COUNT(files); i++) {
        if (i % BW_COUNT(files) == 0) {
            address = bw_make_address(0, (unsigned)(i / BW_COUNT(files)), 0, 0);
            below = bw_format(arena, "%s/%s", below, address.text);
            REQUIRE(mkdir(bw_format(arena, "%s/%s", root, below), 0700) == 0);
        }
        if (*lines->items[i])
            put_file(bw_format(arena, "%s/%s/%s", root, below, files[i % BW_COUNT(files)]),
                     lines->items[i]);
    }
    REQUIRE(symlink(bw_format(arena, "../../../%s", below),
                    bw_format(arena, "%s/bus/pci/devices/%s", root, address.text)) == 0);
    bw_path path;
    REQUIRE(bw_sysfs_path(root, &address, &path) && bw_sysfs_numa_node(root, &address) >= -1);
    bw_link link = bw_path_link(arena, &path);
    REQUIRE(link.kind == BW_LINK_PCIE ? link.limit_gb_per_s >= 0.25 && link.limited_by
                                      : !bw_known(link.limit_gb_per_s));
    REQUIRE(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
}

static void write_all(const bw_report *report) {
    static bw_writer *const writers[] = {bw_write_table,     bw_write_csv,   bw_write_html,
                                         bw_write_json,      bw_write_trace, bw_write_check,
                                         bw_write_prometheus};
    FILE *out = fopen("/dev/null", "w");
    REQUIRE(out != NULL);
    for (size_t i = 0; i < BW_COUNT(writers); i++)
        REQUIRE(writers[i](out, report));
    REQUIRE(fclose(out) == 0);
}

static void try_results(bw_arena *arena, const char *data, size_t bytes) {
    bw_report report = {0};
    for (int copies = 0; copies < 2; copies++) {
        bw_read_document(arena, "input", data, bytes, &report);
        REQUIRE(report.runs.count || report.unreadable.count);
        if (!report.runs.count)
            return;
        BW_EACH (run, report.runs) {
            bw_judge_health(arena, run);
            bw_check_health(arena, run);
        }
        bw_baseline baseline = bw_index_baseline(arena, &report, copies);
        bw_check_baseline(arena, report.runs.items, &baseline, 5);
        bw_check_minimum(arena, report.runs.items, NAN, 80);
        write_all(&report);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0)
        return 0;
    bw_arena arena = {0};
    char *text = memcpy(bw_alloc(&arena, size, 1), data + 1, size - 1);
    bw_texts lines = bw_split(&arena, text, '\n');
    if (data[0] % FUZZ_KINDS == FUZZ_VALUES)
        try_values(&arena, text);
    else if (data[0] % FUZZ_KINDS == FUZZ_OPTIONS)
        try_options(&arena, &lines);
    else if (data[0] % FUZZ_KINDS == FUZZ_SYSFS)
        try_sysfs(&arena, &lines);
    else
        try_results(&arena, text, size - 1);
    bw_arena_free(&arena);
    return 0;
}
