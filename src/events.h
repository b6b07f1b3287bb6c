/* What a profiled program's processes record, in memory that they share with bwtest. Its size is
 * fixed, nobody waits for anybody, and what has been recorded survives a crash. */
#ifndef BWTEST_EVENTS_H
#define BWTEST_EVENTS_H

#include "model/vocabulary.h"
#include "python_frames.h"

#include <stdatomic.h>
#include <stdint.h>

/* Names the file to map. */
#define BW_EVENT_BUFFER_VARIABLE "BWTEST_CHANNEL"

typedef enum {
    BW_KERNEL_RAN, /* on a GPU; so does whatever else keeps it busy without its link */
    BW_COPY_RAN,
    BW_COPY_CALL, /* these four are calls of the host */
    BW_SYNC_CALL,
    BW_ALLOCATE_CALL, /* allocates or pins memory */
    BW_FREE_CALL,
    BW_THREAD_RAN, /* on a CPU for this long, before it first used a GPU */
    BW_SAMPLE,     /* of a thread; only bwtest makes these */
    BW_EVENT_KINDS
} bw_event_kind;

/* Its times are nanoseconds of CLOCK_REALTIME. */
typedef struct {
    uint64_t start, end;
    union {
        uint64_t bytes;     /* of a copy */
        uint64_t address;   /* of its call: where it lies on the host, if that is known */
        uint64_t queued_at; /* of a kernel; 0 if unknown */
    };
    union {
        int64_t asleep;    /* of a call: its thread's time off the CPU since its last call */
        uint32_t launcher; /* the thread that queued a kernel or a copy; 0 if unknown */
    };
    union {
        uint32_t id;    /* the same for a copy and its call */
        uint32_t stack; /* of a sample; 0 if it has none */
    };
    union {
        uint32_t stream; /* of a kernel or a copy */
        uint32_t thread; /* of the rest */
    };
    union {
        uint32_t batch; /* the copies that a copy stands for, if more than one */
        uint32_t name;  /* of a kernel, if a trace is wanted */
    };
    uint16_t call_site; /* in the program; 0 if unknown */
    uint16_t process;   /* this and the GPU are indices into the event buffer */
    uint8_t kind, card;
    uint8_t direction, memory; /* of a copy; an allocation has only its kind of memory */
    uint8_t blocks;            /* a call returns only when its copy has ended; a sample waits */
    union {
        uint8_t site_is_guess; /* of a call: it is that of an earlier one */
        uint8_t is_graph;      /* of a kernel: it is a CUDA graph, or part of one */
    };
} bw_program_event;

static inline bool bw_is_call(const bw_program_event *event) {
    return event->kind >= BW_COPY_CALL && event->kind <= BW_FREE_CALL;
}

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
    BW_USES_UNKNOWN_PYTHON = 1 << 9,
};

typedef enum { BW_CUDA_RECORDER, BW_OPENCL_RECORDER, BW_RECORDERS } bw_recorder;

enum {
    BW_MOST_USED_CARDS = 64,
    BW_MOST_PROCESSES = 1024,
    BW_MOST_CALL_SITES = 1 << 14,
    BW_MOST_NAMES = 1 << 15,
    BW_MOST_SAMPLED_THREADS = 256,
    BW_TEXT_BYTES = 8 << 20,
    BW_RING_EVENTS = 1 << 18,
};

/* A call site's text is 64-bit words: one of these, and then its frames, the innermost first. */
enum {
    BW_PYTHON_STACK, /* up to the first frame that is not installed; numbers are lines */
    BW_NATIVE_STACK, /* files are modules, and numbers are addresses in them */
};

/* A frame has its number below this bit, and its name above. That name's text is a file, a function
 * and the function's qualified name, each of which ends in a zero byte. */
enum { BW_FRAME_NAME_SHIFT = 48 };

typedef struct {
    _Atomic uint64_t key; /* 0 while the entry is free */
    _Atomic uint32_t offset, bytes;
} bw_text_entry;

/* A thread that uses a GPU, and that bwtest therefore samples. */
typedef struct {
    _Alignas(64) _Atomic int32_t id; /* 0 while the entry is free, and -1 while it is filled */
    _Atomic uint32_t process;
    _Atomic uint32_t waiting;      /* it is in a call that may spin */
    _Atomic uint64_t python_state; /* the address of its PyThreadState, or 0 */
} bw_shared_thread;

typedef struct {
    /* Events are numbered from 0. A slot is free for the event n while its turn is n less its own
     * index, and holds that event while it is one more. */
    _Atomic uint64_t turn;
    bw_program_event event;
} bw_slot;

typedef struct {
    _Atomic uint64_t claimed; /* the count of events that have got a slot */
    _Atomic int64_t lost, pending;
    _Atomic uint32_t uses, process_count, call_site_count, name_count, text_bytes, has_problem;
    uint32_t wants_trace;
    char problem[256]; /* the first */
    struct {
        _Atomic int32_t pid, rank;
        _Atomic uint32_t open; /* it has yet to hand in its last records */
        /* Records that are still held back begin no earlier than this; 0 if there are none. */
        _Atomic uint64_t held_since[BW_RECORDERS];
        _Atomic uint32_t is_sampled; /* bwtest reads its stacks, so launches need no call site */
        bw_python_build python;
    } processes[BW_MOST_PROCESSES];
    struct {
        _Atomic uint64_t key; /* 0 while the entry is free */
        bw_card_name name;
        char pci[32];
        int32_t number; /* in the first process that used it */
    } cards[BW_MOST_USED_CARDS];
    bw_shared_thread threads[BW_MOST_SAMPLED_THREADS];
    bw_text_entry call_sites[BW_MOST_CALL_SITES], names[BW_MOST_NAMES];
    char text[BW_TEXT_BYTES];
    _Alignas(64) bw_slot ring[BW_RING_EVENTS];
} bw_event_buffer;

#endif
