/* The command line of bandwidthTest and its relatives, as bwtest's own options. */
#include "compat/bandwidth_test.h"

#include <string.h>

#define BINARY_SHMOO                                                                               \
    {                                                                                              \
        {1024, 20480, 1024}, {22528, 51200, 2048}, {61440, 102400, 10240},                         \
            {204800, 1126400, 102400}, {2174976, 16855040, 1048576},                               \
            {18952192, 33632256, 2097152}, {                                                       \
            37826560, 67186688, 4194304                                                            \
        }                                                                                          \
    }

static const bw_dialect dialects[] = {
    {.tag = "bandwidthTest",
     .backend = "cuda",
     .memory = "pinned",
     .quick_bytes = 32000000,
     .shmoo = {{1000, 20000, 1000},
               {22000, 50000, 2000},
               {60000, 100000, 10000},
               {200000, 1000000, 100000},
               {2000000, 16000000, 1000000},
               {18000000, 32000000, 2000000},
               {36000000, 68000000, 4000000}},
     .unit = "GB/s",
     .unit_bytes = 1e9,
     .timed_unit_bytes = 1e9,
     .bytes_word = "bytes",
     .passed = "Result = PASS",
     .failed = "Result = FAIL"},
    {.tag = "oclBandwidthTest",
     .backend = "opencl",
     .memory = "pageable",
     .has_access = true,
     .quick_bytes = 33554432,
     .shmoo = BINARY_SHMOO,
     .unit = "MB/s",
     .unit_bytes = 1048576,
     .timed_unit_bytes = 1048576,
     .bytes_word = "Bytes",
     .passed = "PASSED",
     .failed = "FAILED"},
    /* It divides by 1000 milliseconds and then by 1024, and works the time out from a true MiB. */
    {.tag = "bandwidthTest",
     .backend = "cuda",
     .memory = "pinned",
     .quick_bytes = 33554432,
     .shmoo = BINARY_SHMOO,
     .unit = "MB/s",
     .unit_bytes = 1024000,
     .timed_unit_bytes = 1048576,
     .bytes_word = "bytes",
     .passed = "Result = PASS",
     .failed = "Result = FAIL"},
};

/* The choices that these tools make once for a run, and that take their own defaults. */
typedef struct {
    const bw_dialect *dialect;
    const char *backend, *device, *memory, *access;
    bool direction, write_combined;
} run_choices;

static bool among(bw_arena *arena, const char *names, const char *name) {
    bw_texts list = bw_split(arena, names, ',');
    BW_EACH (item, list)
        if (strcasecmp(*item, name) == 0)
            return true;
    return false;
}

/* Returns false for a word that bwtest's own parser should see. */
static bool absorb(bw_arena *arena, const char *name, const char *value, run_choices *choices,
                   bw_request *options) {
    bool has_access = choices->dialect->has_access;
    choices->direction |= among(arena, "htod,dtoh,dtod", name);
    if (value && among(arena, "backend", name))
        choices->backend = value;
    else if (value && among(arena, "device", name))
        choices->device = value;
    else if (value && among(arena, "memory", name))
        choices->memory = value;
    else if (value && among(arena, "access", name))
        choices->access = value;
    else if (!has_access && among(arena, "wc", name))
        choices->write_combined = true;
    else if (!has_access && among(arena, "cputiming", name))
        options->host_clock = true;
    else
        return has_access && among(arena, "noprompt,prompt,qatest", name);
    return true;
}

static const char *spell_out(bw_arena *arena, const run_choices *choices, bw_texts *arguments,
                             bw_request *options) {
    const char *accesses = choices->dialect->has_access ? "direct,mapped" : "direct";
    if (!among(arena, "pinned,pageable", choices->memory))
        return bw_format(arena, "--memory: bad value '%s'; expected pinned or pageable",
                         choices->memory);
    if (!among(arena, accesses, choices->access))
        return bw_format(arena, "--access: bad value '%s'; expected %s", choices->access, accesses);
    if (strchr(choices->backend, ',') || among(arena, "all", choices->backend))
        return "--backend takes one backend with --compat";
    bool combined = choices->write_combined && among(arena, "pinned", choices->memory);
    bool index = choices->device[strspn(choices->device, "-0123456789")] == '\0';
    options->method = among(arena, "mapped", choices->access) ? BW_BY_MAP : BW_BY_COPY;
    BW_PUSH(arena, *arguments, bw_format(arena, "--backend=%s", choices->backend));
    BW_PUSH(arena, *arguments,
            bw_format(arena, "--device=%s%s%s", index ? choices->backend : "", index ? ":" : "",
                      choices->device));
    BW_PUSH(arena, *arguments,
            bw_format(arena, "--memory=%s", combined ? "write-combined" : choices->memory));
    BW_PUSH(arena, *arguments, bw_format(arena, "--access=%s", choices->access));
    if (!choices->direction)
        BW_PUSH(arena, *arguments, "--direction=h2d,d2h,d2d");
    return NULL;
}

static const char *translate(bw_arena *arena, bw_compat *compat, bw_texts *arguments,
                             bw_request *options) {
    const bw_dialect *dialect = compat->tool->details;
    run_choices choices = {dialect, dialect->backend, "0", dialect->memory, "direct", false, false};
    bw_option_list table = bw_all_options(arena);
    bw_texts own = {0};
    BW_PUSH(arena, own, arguments->items[0]);
    for (size_t i = 1; i < arguments->count; i++) {
        const char *word = arguments->items[i] + strspn(arguments->items[i], "-");
        const char *name = bw_format(arena, "%.*s", (int)strcspn(word, "="), word);
        const char *value = word[strlen(name)] ? word + strlen(name) + 1 : NULL;
        const bw_option *option = bw_find_option(&table, name);
        if (!value && option && option->value && i + 1 < arguments->count)
            value = arguments->items[++i];
        if (among(arena, "test,duration,direction,format,json,peer,min-peer", name))
            return bw_format(arena, "--%s does not apply to %s", name, compat->tool->name);
        if (absorb(arena, name, value, &choices, options))
            continue;
        if (!option && !value && arguments->items[i][0] != '-')
            BW_PUSH(arena, options->warnings,
                    bw_format(arena, "'%s' is not an option, and is ignored", word));
        else
            BW_PUSH(arena, own,
                    bw_format(arena, "--%s%s%s", name, value ? "=" : "", bw_or(value, "")));
    }
    *arguments = own;
    return spell_out(arena, &choices, arguments, options);
}

/* These tools have sizes of their own, and a CSV that is no format of bwtest's. */
static void adjust(bw_arena *arena, bw_compat *compat, bw_request *options) {
    const bw_dialect *dialect = compat->tool->details;
    bw_bandwidth_test_choices *choices = compat->choices = bw_alloc(arena, 1, sizeof *choices);
    choices->csv = bw_is(options->format, "csv");
    options->format = NULL;
    if (options->sizes.count || options->start || options->end || options->increment ||
        bw_is(options->mode, "range"))
        return;
    choices->shmoo = bw_is(options->mode, "shmoo");
    options->mode = NULL;
    for (size_t i = 0; choices->shmoo && i < BW_COUNT(dialect->shmoo); i++)
        for (uint64_t bytes = dialect->shmoo[i][0]; bytes <= dialect->shmoo[i][1];
             bytes += dialect->shmoo[i][2])
            BW_PUSH(arena, options->sizes, bytes);
    if (!choices->shmoo)
        BW_PUSH(arena, options->sizes, dialect->quick_bytes);
}

static bool is_whole(const bw_compat *compat, const bw_run *run) {
    (void)compat;
    BW_EACH (row, run->results)
        if (!bw_usable(row))
            return false;
    return true;
}

#define TOOL(name, dialect)                                                                        \
    { name, dialect, false, true, translate, adjust, is_whole, bw_write_bandwidth_test }
const bw_tool bw_bandwidth_test = TOOL("bandwidthTest", &dialects[0]);
const bw_tool bw_ocl_bandwidth_test = TOOL("oclBandwidthTest", &dialects[1]);
const bw_tool bw_bandwidth_test_demo = TOOL("bandwidthTest-demo", &dialects[2]);
