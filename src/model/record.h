/* The record of a run: what measuring fills in, judging marks and every format prints. It mirrors
 * the JSON key for key. Unknown is NULL for text, NaN for reals and -1 for integers. */
#ifndef BW_RECORD_H
#define BW_RECORD_H

#include "model/findings.h"
#include "model/memory.h"
#include "model/program.h"

#include <math.h>

#define BW_SCHEMA 1

/* Variants of rows that more than one layer knows. A push between two GPUs has none. */
#define BW_VARIANT_CHASE "pointer-chase"
#define BW_VARIANT_CHECK "check" /* the short copy between two GPUs that --check makes */
#define BW_VARIANT_TRIAL "trial" /* of one GPU alone, after a job of several had failed */
#define BW_VARIANT_CACHE "page-cache"
#define BW_VARIANT_DISK "disk"
#define BW_VARIANT_HUGE "huge-pages"
#define BW_VARIANT_NODE "node-" /* and its number */
#define BW_VARIANT_PULL "pull"
#define BW_VARIANT_TOGETHER "together"
#define BW_VARIANT_PUSH_OUT "one-to-all"
#define BW_VARIANT_PULL_OUT "one-to-all-pull"
#define BW_VARIANT_PUSH_IN "all-to-one"
#define BW_VARIANT_PULL_IN "all-to-one-pull"
/* The names of the counters that health reads. */
#define BW_COUNTER_NVLINK_REPLAYS "nvlink-replays"
#define BW_COUNTER_NVLINK_RECOVERIES "nvlink-recoveries"
#define BW_COUNTER_ECC_UNCORRECTED "uncorrected"

typedef struct {
    const char *address, *id;
    int64_t generation, width, max_generation, max_width;
    bw_doubt left_out;
    BW_FOREIGN_NAMES(*left_out);
} bw_hop;

typedef struct {
    bw_link_kind kind;
    int64_t generation, width;
    double limit_gb_per_s;
    bw_source source;
    BW_FOREIGN_NAMES(*kind, *source);
    bool upper_bound;                    /* a hop was left out, so the true limit may be lower */
    bool guest;                          /* it was seen from inside a virtual machine */
    const char *limited_by;              /* the port above the slowest link */
    int64_t path_generation, path_width; /* what both ends of the slowest link can do */
    int64_t card_generation, card_width;
    BW_LIST(bw_hop) hops; /* from the root port down */
} bw_link;

/* Settings round a GPU that can hold its transfers back. */
typedef struct {
    bw_setting iommu;
    bw_setting aspm, acs; /* anywhere on the path */
    bw_fabric_state fabric;
    BW_FOREIGN_NAMES(*iommu, *aspm, *acs, *fabric);
    int64_t bar_bytes, largest_bar_bytes; /* as it is, and as it could be */
    int64_t payload_bytes, read_request_bytes;
    bool confidential, mig;
} bw_platform;

/* An error counter, which runs from boot or from the GPU's making. */
typedef struct {
    const char *name;
    int64_t before, after; /* the run */
} bw_error_counter;

typedef BW_LIST(bw_error_counter) bw_error_counters;

typedef struct {
    int64_t index;
    bool up;
    double gb_per_s; /* each way */
    bw_far_end far_end;
    const char *far_pci; /* of a GPU */
    BW_FOREIGN_NAMES(*far_end);
} bw_nvlink;

typedef BW_LIST(bw_nvlink) bw_nvlinks;

/* What tells a GPU from others of its model, and where it sits. */
typedef struct {
    const char *serial, *part_number, *vbios, *slot;
    int64_t module; /* its place on an SXM board */
} bw_board;

/* An event that NVIDIA's driver reported during the run. */
typedef struct {
    int64_t xid;
    int64_t watts;    /* as last read before it */
    int64_t recovery; /* that the driver asked for afterwards, as NVML numbers them */
} bw_xid;

typedef BW_LIST(bw_xid) bw_xids;

/* A GPU that --spare-busy left alone, and only watched. */
typedef struct {
    const char *reason; /* NULL if it was not spared */
    double seconds;
    int64_t link_errors; /* their rise meanwhile */
} bw_spared;

/* A fault and what to do about it, each in a few words for a table. */
typedef struct {
    const char *problem, *action;
} bw_brief;

typedef BW_LIST(bw_finding_id) bw_causes; /* the root cause first */

typedef struct {
    bw_state state;
    BW_FOREIGN_NAMES(*state);
    const char *reason, *advice;
    bw_causes causes;
    const char *proven_by; /* the device whose uploads were fastest */
    /* These are not saved. */
    bw_brief brief;         /* of a fault */
    bool of_path;           /* a path that the GPU is to blame for gave the state */
    bw_word_set own_faults; /* the causes of its faults that are of no one row or path */
} bw_health;

typedef struct {
    const char *id;
    int64_t card;
    const char *no_pci_reason; /* why a GPU has no address */
    bw_type type;
    BW_FOREIGN_NAMES(*type);
    const char *backend, *name, *pci, *uuid, *driver_version, *runtime_version;
    int64_t memory_bytes, copy_engines, numa_node;
    bw_texts capabilities;
    bw_link link;
    bw_link detected_link; /* without a kind, unless --link has replaced it */
    bw_platform platform;
    bw_error_counters error_counters;
    bw_board board;
    bw_nvlinks nvlinks;
    bw_error_counters ecc_counters;
    bw_xids xids;
    bw_spared spared;
    const char *unfinished; /* why some of its jobs did not end */
    bw_health health;       /* its GPU's; a CPU's has no state */

    /* In a report of many runs; not saved. */
    bool past; /* another run gives its GPU's state */
    bool gone; /* a later run of its host lacks it */
} bw_device_record;

/* One command of an overlap job, in device time from the job's start. */
typedef struct {
    bw_stage stage;
    int64_t chunk, stream;
    double start_seconds, end_seconds;
    BW_FOREIGN_NAMES(*stage);
} bw_span;

typedef BW_LIST(bw_span) bw_timeline;

/* A stretch of a soak: one second, or several once the series has been thinned. */
typedef struct {
    double seconds, span_seconds; /* from the start to its end; its length */
    double gb_per_s, h2d_gb_per_s, d2h_gb_per_s;
    double min_gb_per_s, max_gb_per_s; /* of its single seconds */
    int64_t generation, width;         /* the lowest */
    int64_t link_errors;               /* since the start */
    int64_t celsius, watts;            /* the highest */
    bw_throttling throttled;
    BW_FOREIGN_NAMES(*throttled);
} bw_point;

/* Something that happened during a soak. */
typedef struct {
    double seconds;
    bw_finding_id id;
    const char *message;
    bw_direction direction; /* these three are of a wrong transfer */
    int64_t offset, wrong_bits;
    BW_FOREIGN_NAMES(*id, *direction);
} bw_event;

/* What one GPU's link carried during a row, warm-ups and further tries included. */
typedef struct {
    const char *device;
    int64_t bytes, link_errors; /* of PCIe */
    int64_t nvlink_bytes;
} bw_link_traffic;

typedef struct bw_result {
    bw_test test;
    const char *device;
    bw_memory memory;
    bw_access access;
    bw_method_id method;
    bw_direction direction;
    BW_FOREIGN_NAMES(*test, *memory, *access, *method, *direction, *verdict, *path, *clock);
    const char *variant; /* tells apart rows that differ in nothing above */
    const char *peer;
    bw_peer_path path;   /* the sum over a link that GPUs share has its address as a foreign name */
    bool no_direct_path; /* it was skipped for that alone */
    int64_t bytes, batch, threads, streams, pieces;
    int64_t chunk_bytes; /* of the staged method */
    bw_clock clock;
    double gb_per_s, spread_percent;
    bw_reals samples_gb_per_s;
    double seconds, p99_seconds; /* for one transfer */
    double host_gb_per_s;
    double link_bytes_ratio; /* the GPU's counters over the payload */
    double limit_gb_per_s;
    int64_t link_errors; /* their rise, if they rose; in a soak, if they could be read */
    BW_LIST(bw_link_traffic) link_traffic;
    bw_reals earlier_gb_per_s; /* low results, after which it was measured again */
    /* Of a copy that stayed low: the same copy from the CPU's cache, and how fast the CPUs read. */
    double cached_gb_per_s, host_memory_gb_per_s;
    double kernel_gb_per_s;     /* of a low pinned copy: the same transfer by a kernel */
    double relay_gb_per_s;      /* of a low copy between GPUs: the same through the host */
    int64_t graphics_processes; /* on the GPU, if there were any */
    int64_t numa_node;
    bool verified;
    int64_t first_bad_offset;
    bw_verdict verdict;
    const char *reason;
    BW_LIST(bw_finding) findings;
    bw_finding_id
        implied_failure; /* of an error row from before there were such findings; not saved */
    BW_LIST(struct bw_result) parts;

    double speedup, ideal_speedup, overlap_percent;
    bw_timeline timeline;
    double break_even_transfers;
    double alone_gb_per_s, load_gb_per_s;
    double true_gb_per_s;
    double baseline_gb_per_s, change_percent;

    int64_t checked_bytes, wrong_transfers;
    BW_LIST(bw_point) series;
    BW_LIST(bw_event) events;

    /* On the largest size of a sweep. */
    double fixed_seconds, plateau_gb_per_s;
    int64_t half_plateau_bytes, near_plateau_bytes; /* reach 50% and 90% of it */
} bw_result;

typedef BW_LIST(const bw_result *) bw_rows;

typedef struct {
    const char *name, *module;
    bool usable;
    const char *message;
} bw_backend_record;

/* A GPU that sysfs shows and no backend does. */
typedef struct {
    const char *pci, *id, *reason, *slot;
    bool hidden;  /* on purpose, or of no interest to this run */
    bool present; /* its driver still has it, so it is only unproven */
    bw_link link; /* as sysfs shows it, with no load; it may have no kind */
} bw_unseen;

typedef struct {
    const char *kernel, *cpu, *hypervisor;
    bw_setting iommu;
    BW_FOREIGN_NAMES(*iommu);
    int64_t chassis;    /* its type, as SMBIOS numbers them */
    int64_t nvswitches; /* that sysfs shows */
} bw_system;

/* What the operator knows, and health may rest on. */
typedef struct {
    int64_t generation, width;
    double min_gb_per_s, min_percent;
    int64_t cards; /* of the run's own --expect-cards */
} bw_expectations;

/* The direct path from one GPU to another. */
typedef struct {
    int64_t from, to;
    bw_state state;
    BW_FOREIGN_NAMES(*state);
    const char *reason, *advice;
    bw_causes causes;
    bw_brief brief;                  /* of a fault; not saved */
    const bw_device_record *culprit; /* if the record shows one end to be the cause; not saved */
} bw_path_health;

/* A check that the user asked for, and that failed. */
typedef struct {
    bw_check_kind check;
    const char *device; /* the id of the device that it is about, or NULL */
    const char *unseen; /* or the address of a GPU that no backend shows */
    const char *message;
    BW_FOREIGN_NAMES(*check);
} bw_failure;

/* One GPU, and the devices through which the backends show it. */
typedef struct {
    bw_device_record *first; /* which speaks for it */
    BW_LIST(bw_device_record *) devices;
} bw_card_record;

typedef struct {
    bool complete;
    bw_health health; /* the worst of its GPUs' */
    BW_LIST(bw_path_health) paths;
    BW_LIST(int64_t) untried_paths; /* the GPUs whose paths a check could not try */
    bool no_direct_paths;           /* a check tried them all, and the driver offers none */
    bool could_not_ask;             /* bwtest's own trouble kept a backend from listing its GPUs */
    bw_program program;
    const char *version, *host, *time;
    int64_t rank;
    bw_texts command, excluded;
    bw_texts selection;  /* the values of --device */
    int64_t listed_gpus; /* under --device: all that the backends list */
    double soak_seconds; /* as asked for */
    int64_t file_bytes;  /* of --file */
    bw_chooser sizes_chosen_by;
    BW_FOREIGN_NAMES(*sizes_chosen_by);
    bw_system system;
    bw_expectations expected;
    BW_LIST(bw_backend_record) backends;
    BW_LIST(bw_device_record) devices;
    BW_LIST(bw_unseen) unseen;
    BW_LIST(bw_result) results;
    bw_texts notes;
    BW_LIST(bw_failure) failures;
    bw_texts failed_checks, failed_check_kinds; /* in files only: the failures, for older scripts */

    /* These are not saved. */
    BW_LIST(bw_card_record) cards; /* set by bw_group_cards */
    const char *file;              /* where it was read from */
    bw_texts other_files;          /* that hold it too */
    bool copied;                   /* that file is a report of several runs */
    bool reduced;                  /* what later runs have replaced is left out */
} bw_run;

/* All that one invocation reports. */
typedef struct {
    BW_LIST(bw_run) runs;
    bw_texts unreadable; /* each "FILE: cause" */
    bool damaged;        /* the reader has refused something, and not only found that in a report */
    bw_texts missing_hosts;   /* that were expected, and gave no result */
    const char *trouble;      /* why an output could not be written, or NULL */
    double tolerance_percent; /* below GPUs of the same model, before one counts as an outlier */
    bw_texts command;         /* of --report, whose checks a retest has to pass */
    double now;               /* in seconds since 1970, or 0 if unknown */
    const char *output;       /* the name of the file that is being written, or NULL */
} bw_report;

/* Records with every value unknown. */
bw_result bw_blank_result(void);
bw_link bw_blank_link(bw_link_kind kind);

static inline bool bw_known(double value) {
    return isfinite(value);
}

/* A share as it is shown everywhere: rounded down, so that 49.9% does not read as half. */
static inline double bw_percent(double share) {
    return floor(100 * share + 1e-6);
}

/* Whether the error counter of that name stays still on a healthy GPU. */
bool bw_counts_faults(const char *name);

/* Whether the row is a mistake made on purpose, which says nothing about the machine. */
bool bw_deliberate(const bw_result *row);
/* Whether it is invalid, and not on purpose. */
bool bw_is_invalid(const bw_result *row);
/* Whether the row's result may enter a summary, comparison or threshold. */
bool bw_usable(const bw_result *row);
/* What the row shows that the link can carry: a kernel may beat a slow copy engine. */
static inline double bw_link_gb_per_s(const bw_result *row) {
    return fmax(row->gb_per_s, row->kernel_gb_per_s);
}
/* Whether it is the row that says most about a link: a pinned, one-way copy by itself. */
bool bw_is_pinned_copy(const bw_result *row);
/* Whether it is the bandwidth from one GPU to one other. */
bool bw_is_pair_rate(const bw_result *row);
/* Whether it is one of the short copies between GPUs that --check makes. They show what is broken,
 * and are too short to compare by a few percent. */
bool bw_is_path_check(const bw_result *row);
/* NULL if there is none. */
bw_device_record *bw_find_device(const bw_run *run, const char *id);
const bw_finding *bw_find_finding(const bw_result *row, bw_finding_id id);
bool bw_has_cause(const bw_causes *causes, bw_finding_id id);
/* Why an error row failed, if its GPU or driver is to blame. */
bw_finding_id bw_failure_of(const bw_result *row);
bool bw_has_finding_that(const bw_result *row, bw_finding_trait trait);
size_t bw_count_verdict(const bw_run *run, bw_verdict verdict);

/* Whether it is a transfer between the host and a GPU, in one direction or both. */
bool bw_crosses_link(const bw_result *row);
bool bw_is_gpu(const bw_device_record *device);
/* Whether two devices of one run are one GPU. */
bool bw_same_card(const bw_device_record *a, const bw_device_record *b);
/* Sets the run's GPUs. Whoever changes its list of devices calls this. */
void bw_group_cards(bw_arena *arena, bw_run *run);
/* NULL if the device is NULL. */
bw_card_record *bw_card_of(const bw_run *run, const bw_device_record *device);
/* Whether the row is of that GPU, through whichever backend. */
bool bw_row_of_card(const bw_run *run, const bw_result *row, const bw_device_record *card);
/* Whether --spare-busy left the GPU of this device alone. */
bool bw_was_spared(const bw_run *run, const char *id);
/* The link that is really there, as far as the record tells. */
const bw_link *bw_real_link(const bw_device_record *device);
/* "GPU 0 (0000:01:00.0)". */
const char *bw_card_label(bw_arena *arena, const bw_device_record *device);
/* "Gen4 x8". */
const char *bw_pcie_text(bw_arena *arena, int64_t generation, int64_t width);

/* What a row measures, apart from the device and the size, as words: "pinned copy h2d". */
const char *bw_row_name(bw_arena *arena, const bw_result *row);
/* The name with the device and the size. */
const char *bw_row_label(bw_arena *arena, const bw_result *row);
/* "PCIe 5.0 x16", or NULL for a link of another kind. */
const char *bw_link_name(bw_arena *arena, const bw_link *link);
/* Equal for rows that measure the same thing, on whatever device. */
const char *bw_row_key(bw_arena *arena, const bw_result *row);
/* Equal for the rows of one sweep on one device. */
const char *bw_series_key(bw_arena *arena, const bw_result *row);
/* When it started, in seconds since 1970; NaN if it does not say so readably. */
double bw_run_seconds(const bw_run *run);
/* Equal for the copies of one run. Without `results`, also for those saved before it ended. */
const char *bw_run_key(bw_arena *arena, const bw_run *run, bool with_results);
/* By host, and then the newest first, whatever the order of their files. */
int bw_compare_runs(const bw_run *a, const bw_run *b);
/* The host, with the rank if there is one. */
const char *bw_run_name(bw_arena *arena, const bw_run *run);

#endif
