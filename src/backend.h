/* The bwtest plugin ABI: the only header that a backend sees.
 *
 * A backend is a module named bwtest-NAME.so that exports one constant bw_backend called
 * bwtest_backend. It offers primitives. It never prints, exits, samples or calls the frontend.
 *
 * Growth: members are only ever appended to these structs, and enumerators keep their values. The
 * frontend treats members beyond a module's struct_bytes as NULL, and asks a module only for the
 * features that it declares. BW_ABI changes only if that promise cannot be kept.
 *
 * Threads: different queues may be used from different threads at once. Handles are created and
 * destroyed by one thread at a time. Every handle is destroyed before the one that it came from.
 */
#ifndef BWTEST_BACKEND_H
#define BWTEST_BACKEND_H

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

#define BW_ABI 1
#define BW_EXPORT __attribute__((visibility("default")))

typedef enum {
    BW_OK = 0,
    BW_FAILED = 1,      /* the runtime reported an error */
    BW_UNSUPPORTED = 2, /* this device cannot do it; the row is skipped */
    BW_NO_MEMORY = 3,
    BW_NO_DEVICE = 4,    /* nothing is broken: the machine has no such driver or device */
    BW_STOPPED = 5,      /* the frontend's own: the user interrupted the run */
    BW_BAD_FILE = 6,     /* the frontend's own: a file could not be read or made */
    BW_SEES_NOTHING = 7, /* as BW_NO_DEVICE, though the driver is installed */
} bw_status;

/* Filled in whenever a call returns anything but BW_OK: one line with the cause and any remedy. */
typedef struct {
    char message[512];
} bw_error;

__attribute__((format(printf, 2, 3))) static inline void bw_explain(bw_error *error,
                                                                    const char *format, ...) {
    va_list args;
    va_start(args, format);
    if (vsnprintf(error->message, sizeof error->message, format, args) < 0)
        error->message[0] = '\0';
    va_end(args);
}

#define BW_FAIL(error, status, ...) (bw_explain(error, __VA_ARGS__), status)
#define BW_TRY(call)                                                                               \
    do {                                                                                           \
        bw_status tried_ = (call);                                                                 \
        if (tried_ != BW_OK)                                                                       \
            return tried_;                                                                         \
    } while (0)

/* Kinds of buffer (BW_MEM_*) and optional operations (BW_OP_*). */
typedef enum {
    BW_MEM_DEVICE = 0,
    BW_MEM_PAGEABLE = 1,   /* wraps the frontend's memory as it is */
    BW_MEM_PINNED = 2,     /* page-locked, for copies */
    BW_MEM_MAPPED = 3,     /* page-locked, used by kernels in place; must stay on the host */
    BW_MEM_REGISTERED = 4, /* the frontend's memory, page-locked and usable by kernels */
    BW_MEM_WRITE_COMBINED = 5,
    BW_MEM_MANAGED = 6,
    BW_MEM_SVM = 7,
    BW_MEM_HOST_HINT = 8, /* asked for on the host, but the runtime is free to move it */
    BW_MEM_BAR = 9,       /* device memory that `map` shows to the CPU in place */

    BW_OP_KERNELS = 32,         /* load_kernels and launch */
    BW_OP_MAP_DEVICE = 33,      /* map and unmap accept BW_MEM_DEVICE */
    BW_OP_MIGRATE = 34,         /* migrate; managed pages also move on demand, during kernels */
    BW_OP_PAGEABLE_ACCESS = 35, /* kernels accept BW_MEM_PAGEABLE */
    BW_OP_SLICE = 36,           /* slice */
    BW_OP_PEER = 37,            /* enable_peer */
    BW_OP_GATHER = 38,          /* launch accepts BW_KERNEL_GATHER */
    BW_OP_COPY_BATCH = 39,      /* copy_batch */
    BW_OP_LAUNCH_PAIR = 40,     /* launch_pair */
    BW_OP_OPEN_APART = 41,      /* devices that were opened one by one work as if opened together */
    BW_OP_BOUNCE =
        42, /* the runtime copies no pageable memory; the backend passes it through a buffer */
    BW_OP_SLOWEST_FILL = 43, /* slowest_fill; the driver may move device buffers to the host */
    BW_OP_GRAPHICS = 44,     /* once started, the driver lists this process among those that draw */
    BW_OP_UNTUNED_COPY = 45, /* kernels reach pinned buffers, and may load the link better */
} bw_feature;

#define BW_BIT(feature) (UINT64_C(1) << (feature))

typedef enum {
    BW_TYPE_GPU = 0,
    BW_TYPE_CPU = 1,
    BW_TYPE_OTHER = 2, /* an accelerator or an emulator */
} bw_device_type;

typedef enum {
    BW_ATTACH_UNKNOWN = 0, /* probably PCIe, but this runtime cannot tell */
    BW_ATTACH_PCIE = 1,
    BW_ATTACH_NVLINK = 2,
    BW_ATTACH_SHARED = 3, /* the device uses the host's memory */
    BW_ATTACH_FABRIC = 4, /* AMD's Infinity Fabric */
} bw_attachment;

/* The frontend zeroes this, sets struct_bytes and sets the pci_* members to -1. The backend fills
 * in what it knows, and writes nothing beyond struct_bytes. */
typedef struct {
    uint32_t struct_bytes;
    bw_device_type type;
    bw_attachment attachment;
    uint32_t vendor_id; /* PCI vendor */
    int32_t pci_domain, pci_bus, pci_device, pci_function;
    uint8_t uuid[16];
    int32_t group; /* devices with equal groups can be opened together */
    int32_t compute_units;
    int32_t copy_engines;
    uint64_t memory_bytes;
    uint64_t max_buffer_bytes;
    char name[256];
    char driver_version[128];
    char runtime_version[128];
    uint64_t bar_bytes; /* of BW_MEM_BAR, in all */
} bw_device_info;

/* Defined by each backend. */
typedef struct bw_runtime bw_runtime;
typedef struct bw_context bw_context;
typedef struct bw_buffer bw_buffer;
typedef struct bw_queue bw_queue;
typedef struct bw_mark bw_mark;

/* Marks that take the device's time when a command starts and ends. Either may be NULL. */
typedef struct {
    bw_mark *start, *end;
} bw_stamps;

/* What a copy, kernel or migration works on. */
typedef struct {
    bw_buffer *dst, *src;
    uint64_t dst_offset, src_offset;
    uint64_t bytes;
    bw_stamps stamps;
} bw_command;

/* backends/kernels.h in the source distribution defines what each does with its parameters. */
typedef enum {
    BW_KERNEL_COPY = 0,
    BW_KERNEL_FILL = 1,
    BW_KERNEL_CHECK = 2,
    BW_KERNEL_COMPUTE = 3,
    BW_KERNEL_CHASE = 4,
    BW_KERNEL_GATHER = 5,
} bw_kernel;

typedef enum {
    BW_MAP_READ = 0,
    BW_MAP_OVERWRITE = 1, /* the old contents are not needed */
    BW_MAP_UPDATE = 2,
} bw_map_mode;

/* A call that fails leaves nothing to destroy. A destroying call frees its handle even when it
 * fails. Queues run in order; commands are queued and may return before they have run. */
typedef struct {
    uint32_t abi;          /* BW_ABI */
    uint32_t struct_bytes; /* sizeof(bw_backend) */
    const char *name;
    uint64_t features; /* BW_BIT of all that some device of this backend can do */

    /* Finds at least one device; GPUs come first. On BW_OK, `error` may carry advice.
     * BW_UNSUPPORTED: the libraries do not fit the driver, which says nothing about the GPUs. */
    bw_status (*start)(bw_runtime **runtime, int *device_count, bw_error *error);
    void (*stop)(bw_runtime *runtime);
    bw_status (*describe)(bw_runtime *runtime, int device, bw_device_info *info, bw_error *error);
    /* BW_OK, or BW_UNSUPPORTED with the reason. Asked only about declared features. */
    bw_status (*supports)(bw_runtime *runtime, int device, bw_feature feature, bw_error *error);

    /* Opens `count` devices of one group, which can then share host buffers and marks. */
    bw_status (*open)(bw_runtime *runtime, const int *devices, int count, bw_context **contexts,
                      bw_error *error);
    /* Lets go of the device, so that another process can have it alone. */
    bw_status (*close)(bw_context *context, bw_error *error);
    bw_status (*free_bytes)(bw_context *context, uint64_t *bytes, bw_error *error);

    /* `memory` is page-aligned for BW_MEM_PAGEABLE and BW_MEM_REGISTERED, and otherwise NULL. */
    bw_status (*allocate)(bw_context *context, bw_feature kind, uint64_t bytes, void *memory,
                          bw_buffer **buffer, bw_error *error);
    bw_status (*release)(bw_buffer *buffer, bw_error *error);
    /* Blocks until the CPU may use the range. Pageable and pinned buffers may stay mapped while
     * commands use them; all others are unmapped first. */
    bw_status (*map)(bw_queue *queue, bw_buffer *buffer, uint64_t offset, uint64_t bytes,
                     bw_map_mode mode, void **pointer, bw_error *error);
    /* Queued, like a command. */
    bw_status (*unmap)(bw_queue *queue, bw_buffer *buffer, void *pointer, bw_error *error);

    bw_status (*queue_create)(bw_context *context, bw_queue **queue, bw_error *error);
    bw_status (*queue_destroy)(bw_queue *queue, bw_error *error);
    /* At least one side is a device buffer. */
    bw_status (*copy)(bw_queue *queue, const bw_command *command, bw_error *error);
    /* Hands what is queued to the device, without waiting. */
    bw_status (*flush)(bw_queue *queue, bw_error *error);
    /* Blocks until all that is queued has finished. */
    bw_status (*wait)(bw_queue *queue, bw_error *error);

    bw_status (*mark_create)(bw_context *context, bw_mark **mark, bw_error *error);
    bw_status (*mark_destroy)(bw_mark *mark, bw_error *error);
    /* Makes the queue's later commands wait for an end mark of another, flushed, queue. */
    bw_status (*await)(bw_queue *queue, bw_mark *mark, bw_error *error);
    /* Blocks until both marks of one device are reached. The result may be negative.
     * BW_UNSUPPORTED: the device gave no timestamps. */
    bw_status (*elapsed)(bw_mark *from, bw_mark *to, double *seconds, bw_error *error);

    /* The rest is needed only with the feature that names it. */

    /* Called once for a context, before any launch. BW_UNSUPPORTED leaves copies working. */
    bw_status (*load_kernels)(bw_context *context, bw_error *error);
    bw_status (*launch)(bw_queue *queue, bw_kernel kernel, const bw_command *command,
                        const uint64_t parameters[3], bw_error *error);
    /* Moves the pages of the command's source to the queue's device, or to the host. */
    bw_status (*migrate)(bw_queue *queue, const bw_command *command, int to_device,
                         bw_error *error);
    /* A page-aligned part of a mapped or registered buffer, for a device opened with its owner.
     * It serves only for `map` and BW_KERNEL_COPY. */
    bw_status (*slice)(bw_context *context, bw_buffer *whole, uint64_t offset, uint64_t bytes,
                       bw_buffer **part, bw_error *error);
    /* Lets the context's copies and kernels use the peer's device buffers directly, or answers
     * BW_UNSUPPORTED. */
    bw_status (*enable_peer)(bw_context *context, bw_context *peer, bw_error *error);
    /* Queues copies in one call, to run in any order. All are between the same pinned buffer and
     * the same device buffer, and have no timestamps. */
    bw_status (*copy_batch)(bw_queue *queue, const bw_command *commands, uint64_t count,
                            bw_error *error);
    /* Undoes a successful enable_peer, once no command uses it. It may be NULL. */
    bw_status (*disable_peer)(bw_context *context, bw_context *peer, bw_error *error);
    /* Runs BW_KERNEL_COPY for two commands of one size at once, sharing the device evenly. */
    bw_status (*launch_pair)(bw_queue *queue, const bw_command commands[2], bw_error *error);
    /* Overwrites each large device buffer of the queue's context, which is idle, and gives the
     * lowest bandwidth, or HUGE_VAL without such a buffer. It tries again while a bandwidth is not
     * above `enough_gb_per_s`. */
    bw_status (*slowest_fill)(bw_queue *queue, const bw_stamps *stamps, double enough_gb_per_s,
                              double *gb_per_s, bw_error *error);
} bw_backend;

extern BW_EXPORT const bw_backend bwtest_backend;

#endif
