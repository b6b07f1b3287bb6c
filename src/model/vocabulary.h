/* The words of the record, as enums, each with one table of names.
 *
 * In every enum 0 means that there is no such word, and BW_FOREIGN stands for one from a later
 * release, whose name the record keeps in its `foreign` member. */
#ifndef BW_VOCABULARY_H
#define BW_VOCABULARY_H

#include "backend.h"
#include "util/text.h"

enum { BW_FOREIGN = 1, BW_FIRST_WORD };

/* clang-format off */
/* In the order in which they run. The second column names the descriptor, bw_NAME_suite. */
#define BW_TESTS(X) \
    X(BANDWIDTH, bandwidth, "bandwidth") \
    X(LATENCY, latency, "latency") \
    X(OVERLAP, overlap, "overlap") \
    X(HOST, host, "host") \
    X(SCATTER, scatter, "scatter") \
    X(CONTENTION, contention, "contention") \
    X(LOAD, load, "load") \
    X(NUMA, numa, "numa") \
    X(SELF_CHECK, self_check, "self-check") \
    X(CONCURRENT, concurrent, "concurrent") \
    X(PEER, peer, "peer") \
    X(SOAK, soak, "soak")
/* clang-format on */

#define BW_TEST_ENUMERATOR(id, suite, name) BW_TEST_##id,
typedef enum { BW_NO_TEST, BW_FOREIGN_TEST, BW_TESTS(BW_TEST_ENUMERATOR) BW_TEST_END } bw_test;

typedef enum {
    BW_NO_VERDICT,
    BW_VALID = BW_FIRST_WORD,
    BW_INVALID,
    BW_UNCHECKED,
    BW_SKIPPED,
    BW_ERROR,
    BW_PLAUSIBLE, /* only of a result from elsewhere */
} bw_verdict;

typedef enum {
    BW_NO_DIRECTION, /* the work stays on the host */
    BW_H2D = BW_FIRST_WORD,
    BW_D2H,
    BW_BIDIR,
    BW_D2D,
} bw_direction;

typedef enum {
    BW_NO_MEMORY_KIND,
    BW_PAGEABLE = BW_FIRST_WORD,
    BW_PINNED,
    BW_MAPPED,
    BW_MANAGED,
    BW_REGISTERED,
    BW_WRITE_COMBINED,
    BW_UNTOUCHED,
    BW_BAR,
    BW_DEVICE_MEMORY,
} bw_memory;

typedef enum {
    BW_NO_ACCESS,
    BW_ACCESS_DIRECT = BW_FIRST_WORD,
    BW_ACCESS_MAPPED,
    BW_ACCESS_STAGED,
} bw_access;

typedef enum {
    BW_NO_METHOD,
    BW_BY_COPY = BW_FIRST_WORD,
    BW_BY_KERNEL,
    BW_BY_MAP,
    BW_BY_PREFETCH,
    BW_BY_FAULT,
    BW_BY_SVM,
    BW_BY_STAGING,
    BW_BY_BATCH,
    BW_BY_GATHER,
    BW_BY_READ,
    BW_BY_MMAP,
    BW_BY_RING,
    BW_CPU_READ,
    BW_CPU_WRITE,
    BW_ALLOCATE,
} bw_method_id;

/* Of a GPU, from the worst to the best. */
typedef enum {
    BW_NO_STATE,
    BW_FAULTY = BW_FIRST_WORD,
    BW_UNPROVEN,
    BW_LIMITED,
    BW_HEALTHY,
} bw_state;

typedef enum {
    BW_NO_LINK_KIND,
    BW_LINK_PCIE = BW_FIRST_WORD,
    BW_LINK_C2C,
    BW_LINK_FABRIC,
    BW_LINK_SHARED,
    BW_LINK_CUSTOM,
    BW_LINK_UNKNOWN
} bw_link_kind;

/* Who told the state of a link. */
typedef enum {
    BW_NO_SOURCE,
    BW_FROM_SYSFS = BW_FIRST_WORD,
    BW_FROM_NVML,
    BW_FROM_AMDGPU,
    BW_FROM_OPTION
} bw_source;

/* Why a hop's result is not believed. */
typedef enum {
    BW_BELIEVED,
    BW_HOP_TUNNEL = BW_FIRST_WORD,
    BW_HOP_EMULATED,
    BW_HOP_INSIDE,
    BW_HOP_CONTRADICTS,
    BW_HOP_SILENT
} bw_doubt;

/* Of an IOMMU, of ASPM or of ACS. */
typedef enum {
    BW_NO_SETTING,
    BW_OFF = BW_FIRST_WORD,
    BW_ON,
    BW_REDIRECTS,
    BW_TRANSLATED,
    BW_PASSTHROUGH
} bw_setting;

/* Of a GPU's registration with the Fabric Manager. */
typedef enum {
    BW_NO_FABRIC,
    BW_FABRIC_NOT_STARTED = BW_FIRST_WORD,
    BW_FABRIC_IN_PROGRESS,
    BW_FABRIC_COMPLETED,
    BW_FABRIC_FAILED
} bw_fabric_state;

/* Of an NVLink. */
typedef enum { BW_NO_FAR_END, BW_TO_GPU = BW_FIRST_WORD, BW_TO_CPU, BW_TO_SWITCH } bw_far_end;

typedef enum { BW_NO_TYPE, BW_GPU = BW_FIRST_WORD, BW_CPU, BW_OTHER_DEVICE } bw_type;

/* How bytes get from one GPU to another. */
typedef enum {
    BW_NO_PATH,
    BW_THROUGH_HOST = BW_FIRST_WORD,
    BW_DIRECT,
    BW_THROUGH_NVLINK
} bw_peer_path;

typedef enum { BW_NO_CLOCK, BW_DEVICE_CLOCK = BW_FIRST_WORD, BW_HOST_CLOCK } bw_clock;

/* Of the overlap test, in order. */
typedef enum { BW_NO_STAGE, BW_UPLOAD = BW_FIRST_WORD, BW_COMPUTE, BW_DOWNLOAD } bw_stage;

/* What holds a GPU's clocks down. */
typedef enum {
    BW_FULL_CLOCKS,
    BW_BY_POWER = BW_FIRST_WORD,
    BW_BY_HEAT,
    BW_BY_HARDWARE
} bw_throttling;

/* What a user can ask to be checked. */
typedef enum {
    BW_NO_CHECK,
    BW_CHECK_MIN = BW_FIRST_WORD,
    BW_CHECK_MIN_PEER,
    BW_CHECK_BASELINE,
    BW_CHECK_PRESENCE,
    BW_CHECK_CARDS,
    BW_CHECK_LINK,
    BW_CHECK_HEALTH
} bw_check_kind;

typedef enum { BW_NO_CHOOSER, BW_BY_USER = BW_FIRST_WORD, BW_BY_DEFAULT } bw_chooser;

typedef enum {
    BW_NO_PROGRAM,
    BW_PYTORCH = BW_FIRST_WORD,
    BW_CUPY,
    BW_JAX,
    BW_PYOPENCL,
    BW_PLAIN_CUDA,
    BW_PLAIN_OPENCL,
    BW_NO_CARD_USED
} bw_framework;

/* What a profiled program can be advised. */
typedef enum {
    BW_NO_CHANGE,
    BW_PIN_MEMORY = BW_FIRST_WORD,
    BW_REUSE_PINNED,
    BW_JOIN_COPIES,
    BW_AVOID_WAIT,
    BW_OVERLAP_COPIES,
    BW_KEEP_BUFFERS,
    BW_LOAD_FASTER,
    BW_FASTER_LINK,
    BW_MOVE_LESS,
    BW_FEED_FASTER,
    BW_SAVE_IN_BACKGROUND,
    BW_FEWER_LAUNCHES,
    BW_HOST_WORK,
    BW_CHANGE_END
} bw_change;

/* Why a profiled program's GPU is idle. */
typedef enum {
    BW_NO_CAUSE,
    BW_IN_TRANSFER = BW_FIRST_WORD,
    BW_IN_LAUNCH,
    BW_ON_CPU,
    BW_BLOCKED,
    BW_CAUSE_END
} bw_cause;

/* When something happens that does not recur. */
typedef enum { BW_RECURS, BW_START_UP = BW_FIRST_WORD, BW_SHUTDOWN, BW_PHASE_END } bw_phase;

typedef struct {
    const char *const *names;
    unsigned end;
    unsigned offered_end; /* a user can ask for the words before this one */
} bw_vocabulary;

extern const bw_vocabulary bw_test_words, bw_verdict_words, bw_direction_words, bw_memory_words,
    bw_access_words, bw_method_words, bw_state_words, bw_link_kind_words, bw_source_words,
    bw_left_out_words, bw_setting_words, bw_far_end_words, bw_type_words, bw_path_words,
    bw_clock_words, bw_stage_words, bw_throttled_words, bw_check_words, bw_chooser_words,
    bw_framework_words, bw_change_words, bw_cause_words, bw_phase_words, bw_fabric_words;

/* NULL for no word, and `foreign` for BW_FOREIGN. */
const char *bw_word_name(const bw_vocabulary *words, unsigned word, const char *foreign);
/* BW_FOREIGN for a name that this release does not know. */
unsigned bw_find_word(const bw_vocabulary *words, const char *name);

/* The name of a known word: BW_WORD(memory, BW_PINNED). */
#define BW_WORD(kind, word) bw_word_name(&bw_##kind##_words, word, NULL)
/* The name of a record's word: BW_NAME(row, memory). */
#define BW_NAME(record, member)                                                                    \
    bw_word_name(&bw_##member##_words, (record)->member, (record)->foreign.member)

/* Where a record keeps the names of words that a later release has added. */
#define BW_FOREIGN_NAMES(...)                                                                      \
    struct {                                                                                       \
        const char __VA_ARGS__;                                                                    \
    } foreign

/* A set of one vocabulary's words, as BW_BIT of each. */
typedef uint64_t bw_word_set;

#endif
