/* What a profiled program's processes record, in memory that they share with bwtest. Its size is
 * fixed, nobody waits for anybody, and what has been recorded survives a crash. */
#ifndef BWTEST_EVENTS_H
#define BWTEST_EVENTS_H

#include "model/vocabulary.h"

#include <stdatomic.h>
#include <stdint.h>

/* Names the file to map. */
#define BW_EVENT_BUFFER_VARIABLE "BWTEST_CHANNEL"

typedef enum {
    BW_KERNEL_RAN, /* on a GPU; so does whatever else keeps it busy without its link */
    BW_COPY_RAN,
    BW_COPY_CALL, /* this and the rest are calls of the host */
    BW_SYNC_CALL,
    BW_ALLOCATE_CALL, /* allocates or pins memory */
    BW_FREE_CALL,
    BW_EVENT_KINDS
} bw_event_kind;

/* Its times are nanoseconds of CLOCK_REALTIME, which is CUPTI's clock. */
typedef struct {
    uint64_t start, end;
    union {
        uint64_t bytes;   /* of a copy */
        uint64_t address; /* of its call: where it lies on the host, if that is known */
    };
    int64_t asleep; /* of a call: its thread's time off the CPU since its last call */
    uint32_t id;    /* the same for a copy and its call */
    union {
        uint32_t stream; /* of a kernel or a copy */
        uint32_t thread; /* of a call */
    };
    uint32_t batch;     /* the copies that it stands for, if more than one */
    uint16_t call_site; /* in the program; 0 if unknown */
    uint16_t process;   /* this and the GPU are indices into the event buffer */
    uint8_t kind, card;
    uint8_t direction, memory; /* of a copy; an allocation has only its kind of memory */
    uint8_t blocks;            /* the call returns only when its copy has ended */
} bw_program_event;

/* How a GPU is known in every process. It has no padding, so it can be compared as bytes. */
typedef struct {
    char backend[16];
    uint8_t uuid[16]; /* zero if unknown */
    char name[256];
} bw_card_name;

/* What the program was seen to use. */
enum {
    BW_USES_PYTORCH = 1 << 0,
    BW_USES_CUPY = 1 << 1,
    BW_USES_JAX = 1 << 2,
    BW_USES_PYOPENCL = 1 << 3,
    BW_USES_VULKAN = 1 << 4,
    BW_USES_HIP = 1 << 5,
    BW_USES_LEVEL_ZERO = 1 << 6,
    BW_USES_MANAGED = 1 << 7,
    BW_USES_NCCL = 1 << 8,
};

typedef enum { BW_CUDA_RECORDER, BW_OPENCL_RECORDER, BW_RECORDERS } bw_recorder;

enum {
    BW_MOST_USED_CARDS = 64,
    BW_MOST_PROCESSES = 1024,
    BW_MOST_CALL_SITES = 1 << 14,
    BW_CALL_SITE_TEXT_BYTES = 8 << 20,
    BW_RING_EVENTS = 1 << 18,
};

/* A call site's text is one of these letters, and then its frames. Each is a file, a function and a
 * number, and each of those ends in a zero byte, as does the whole. */
enum {
    BW_PYTHON_STACK = 'p', /* the user's own frame, and any innermost one; numbers are lines */
    BW_NATIVE_STACK = 'n', /* the innermost first; files are modules, and numbers their addresses */
};

typedef struct {
    /* Events are numbered from 0. A slot is free for the event n while its turn is n less its own
     * index, and holds that event while it is one more. */
    _Atomic uint64_t turn;
    bw_program_event event;
} bw_slot;

typedef struct {
    _Atomic uint64_t claimed; /* the count of events that have got a slot */
    _Atomic int64_t lost, pending;
    _Atomic uint32_t uses, process_count, text_bytes, has_problem;
    char problem[256]; /* the first */
    struct {
        _Atomic int32_t pid, rank;
        _Atomic uint32_t open; /* it has yet to hand in its last records */
        /* Records that are still held back begin no earlier than this; 0 if there are none. */
        _Atomic uint64_t held_since[BW_RECORDERS];
    } processes[BW_MOST_PROCESSES];
    struct {
        _Atomic uint64_t key; /* 0 while the entry is free */
        bw_card_name name;
        char pci[32];
        int32_t number; /* in the first process that used it */
    } cards[BW_MOST_USED_CARDS];
    struct {
        _Atomic uint64_t key;
        _Atomic uint32_t offset, bytes; /* of its text */
    } call_sites[BW_MOST_CALL_SITES];
    char text[BW_CALL_SITE_TEXT_BYTES];
    _Alignas(64) bw_slot ring[BW_RING_EVENTS];
} bw_event_buffer;

#endif
