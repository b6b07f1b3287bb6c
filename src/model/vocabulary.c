#include "model/vocabulary.h"

#define VOCABULARY(kind, offered_end)                                                              \
    const bw_vocabulary bw_##kind##_words = {kind##_names, BW_COUNT(kind##_names), offered_end}
#define WORDS(kind, ...)                                                                           \
    static const char *const kind##_names[] = {__VA_ARGS__};                                       \
    VOCABULARY(kind, BW_COUNT(kind##_names))

#define TEST_NAME(id, suite, name) [BW_TEST_##id] = (name),
static const char *const test_names[] = {BW_TESTS(TEST_NAME)};
VOCABULARY(test, BW_TEST_END);

WORDS(verdict, [BW_VALID] = "valid", [BW_INVALID] = "invalid", [BW_UNCHECKED] = "unchecked",
      [BW_SKIPPED] = "skipped", [BW_ERROR] = "error", [BW_PLAUSIBLE] = "plausible");

WORDS(direction, [BW_H2D] = "h2d", [BW_D2H] = "d2h", [BW_BIDIR] = "bidir", [BW_D2D] = "d2d");

static const char *const memory_names[] = {
    [BW_PAGEABLE] = "pageable",     [BW_PINNED] = "pinned",
    [BW_MAPPED] = "mapped",         [BW_MANAGED] = "managed",
    [BW_REGISTERED] = "registered", [BW_WRITE_COMBINED] = "write-combined",
    [BW_UNTOUCHED] = "untouched",   [BW_BAR] = "bar",
    [BW_DEVICE_MEMORY] = "device",
};
VOCABULARY(memory, BW_DEVICE_MEMORY);

WORDS(access, [BW_ACCESS_DIRECT] = "direct", [BW_ACCESS_MAPPED] = "mapped",
      [BW_ACCESS_STAGED] = "staged");

static const char *const method_names[] = {
    [BW_BY_COPY] = "copy",         [BW_BY_KERNEL] = "kernel",    [BW_BY_MAP] = "map",
    [BW_BY_PREFETCH] = "prefetch", [BW_BY_FAULT] = "fault",      [BW_BY_SVM] = "svm",
    [BW_BY_STAGING] = "staged",    [BW_BY_BATCH] = "batch",      [BW_BY_GATHER] = "gather",
    [BW_BY_READ] = "read",         [BW_BY_MMAP] = "mmap",        [BW_BY_RING] = "ring",
    [BW_CPU_READ] = "cpu-read",    [BW_CPU_WRITE] = "cpu-write", [BW_ALLOCATE] = "allocate",
};
VOCABULARY(method, BW_CPU_READ);

WORDS(state, [BW_FAULTY] = "faulty", [BW_UNPROVEN] = "unproven", [BW_LIMITED] = "limited",
      [BW_HEALTHY] = "healthy");

WORDS(link_kind, [BW_LINK_PCIE] = "pcie", [BW_LINK_C2C] = "nvlink", [BW_LINK_FABRIC] = "fabric",
      [BW_LINK_SHARED] = "shared", [BW_LINK_CUSTOM] = "custom", [BW_LINK_UNKNOWN] = "unknown");
WORDS(source, [BW_FROM_SYSFS] = "sysfs", [BW_FROM_NVML] = "nvml", [BW_FROM_AMDGPU] = "amdgpu",
      [BW_FROM_OPTION] = "option");
WORDS(left_out, [BW_HOP_TUNNEL] = "a tunnel, whose speed is nominal",
      [BW_HOP_EMULATED] = "emulated, with an invented link",
      [BW_HOP_INSIDE] = "inside the card, with a nominal link",
      [BW_HOP_CONTRADICTS] = "contradicts the other end of its link",
      [BW_HOP_SILENT] = "reports no link");
WORDS(setting, [BW_OFF] = "off", [BW_ON] = "on", [BW_REDIRECTS] = "redirects",
      [BW_TRANSLATED] = "translated", [BW_PASSTHROUGH] = "passthrough");
WORDS(fabric, [BW_FABRIC_NOT_STARTED] = "not-started", [BW_FABRIC_IN_PROGRESS] = "in-progress",
      [BW_FABRIC_COMPLETED] = "completed", [BW_FABRIC_FAILED] = "failed");
WORDS(far_end, [BW_TO_GPU] = "gpu", [BW_TO_CPU] = "cpu", [BW_TO_SWITCH] = "switch");
WORDS(type, [BW_GPU] = "gpu", [BW_CPU] = "cpu", [BW_OTHER_DEVICE] = "other");
WORDS(path, [BW_THROUGH_HOST] = "host", [BW_DIRECT] = "direct", [BW_THROUGH_NVLINK] = "nvlink");
WORDS(clock, [BW_DEVICE_CLOCK] = "device", [BW_HOST_CLOCK] = "host");
WORDS(stage, [BW_UPLOAD] = "upload", [BW_COMPUTE] = "compute", [BW_DOWNLOAD] = "download");
WORDS(throttled, [BW_BY_POWER] = "power", [BW_BY_HEAT] = "heat", [BW_BY_HARDWARE] = "hardware");
WORDS(check, [BW_CHECK_MIN] = "min", [BW_CHECK_MIN_PEER] = "min-peer",
      [BW_CHECK_BASELINE] = "baseline", [BW_CHECK_PRESENCE] = "presence",
      [BW_CHECK_CARDS] = "expect-cards", [BW_CHECK_LINK] = "expect-link",
      [BW_CHECK_HEALTH] = "check");
WORDS(chooser, [BW_BY_USER] = "user", [BW_BY_DEFAULT] = "default");
WORDS(framework, [BW_PYTORCH] = "pytorch", [BW_CUPY] = "cupy", [BW_JAX] = "jax",
      [BW_PYOPENCL] = "pyopencl", [BW_PLAIN_CUDA] = "cuda", [BW_PLAIN_OPENCL] = "opencl",
      [BW_NO_CARD_USED] = "none");
WORDS(change, [BW_PIN_MEMORY] = "pin-memory", [BW_REUSE_PINNED] = "reuse-pinned",
      [BW_JOIN_COPIES] = "join-copies", [BW_AVOID_WAIT] = "avoid-wait",
      [BW_OVERLAP_COPIES] = "overlap-copies", [BW_KEEP_BUFFERS] = "keep-buffers",
      [BW_LOAD_FASTER] = "load-faster", [BW_FASTER_LINK] = "faster-link",
      [BW_MOVE_LESS] = "move-less", [BW_FEED_FASTER] = "feed-faster",
      [BW_SAVE_IN_BACKGROUND] = "save-in-background", [BW_FEWER_LAUNCHES] = "fewer-launches",
      [BW_HOST_WORK] = "host-work");
WORDS(cause, [BW_IN_TRANSFER] = "transfer", [BW_IN_LAUNCH] = "launch", [BW_ON_CPU] = "cpu",
      [BW_BLOCKED] = "blocked");
WORDS(phase, [BW_START_UP] = "start-up", [BW_SHUTDOWN] = "shutdown");

const char *bw_word_name(const bw_vocabulary *words, unsigned word, const char *foreign) {
    return word == BW_FOREIGN ? foreign : words->names[word];
}

unsigned bw_find_word(const bw_vocabulary *words, const char *name) {
    for (unsigned word = BW_FIRST_WORD; word < words->end; word++)
        if (bw_is(words->names[word], name))
            return word;
    return BW_FOREIGN;
}
