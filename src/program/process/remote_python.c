#include "program/process/remote_python.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>

enum { BLOCK_BYTES = 1024, BLOCKS = 256, CACHED_FRAMES = 1 << 15, TRIES = 3 };

struct bw_remote_python {
    bw_stacks *stacks;
    pid_t thread;
    int refusal;      /* an errno that says more than that an address is bad */
    uint64_t attempt; /* blocks are good only within one */
    struct {
        uint64_t address, attempt;
        char bytes[BLOCK_BYTES];
    } blocks[BLOCKS];
    struct {
        uint64_t key;
        bw_frame frame;
    } known[CACHED_FRAMES];
    bw_python_frame raw[BW_MOST_PYTHON_FRAMES];
    bw_frame frames[1 + BW_MOST_PYTHON_FRAMES];
    bw_python_place place;
};

bw_remote_python *bw_new_remote_python(bw_arena *arena, bw_stacks *stacks) {
    bw_remote_python *reader = bw_alloc(arena, 1, sizeof *reader);
    reader->stacks = stacks;
    return reader;
}

static const char *block_at(bw_remote_python *reader, uint64_t address) {
    __typeof__(*reader->blocks) *block = &reader->blocks[bw_mix(0, address) % BLOCKS];
    if (block->address == address && block->attempt == reader->attempt)
        return block->bytes;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    struct iovec there = {(void *)(uintptr_t)address, BLOCK_BYTES};
    struct iovec here = {block->bytes, BLOCK_BYTES};
    ssize_t bytes = process_vm_readv(reader->thread, &here, 1, &there, 1, 0);
    if (bytes < 0 && errno != EFAULT)
        reader->refusal = errno;
    block->address = address;
    block->attempt = bytes == BLOCK_BYTES ? reader->attempt : 0;
    return bytes == BLOCK_BYTES ? block->bytes : NULL;
}

static bool read_remote(void *reader, uint64_t address, void *out, size_t bytes) {
    for (size_t done = 0, part; done < bytes; done += part) {
        size_t within = (address + done) % BLOCK_BYTES;
        const char *block = block_at(reader, address + done - within);
        if (!block)
            return false;
        part = BW_MIN(bytes - done, BLOCK_BYTES - within);
        memcpy((char *)out + done, block + within, part);
    }
    return true;
}

/* Its function is NULL if it is no frame of Python code. */
static bw_frame find_frame(bw_remote_python *reader, const bw_python_memory *memory,
                           const bw_python_frame *raw) {
    uint64_t key = bw_identify_python_frame(memory, raw);
    __typeof__(*reader->known) *known = &reader->known[key / 2 % CACHED_FRAMES];
    const bw_python_place *place = &reader->place;
    if (key && known->key == key)
        return known->frame;
    if (!key || !bw_read_python_place(memory, raw, &reader->place))
        return (bw_frame){0};
    known->key = key;
    known->frame = (bw_frame){
        bw_add_function(reader->stacks, place->file, place->name, place->qualified), place->line};
    return known->frame;
}

/* A frame that has just returned is overwritten by the next call, and then leads nowhere. */
static bool try_to_read(bw_remote_python *reader, const bw_python_memory *memory,
                        uint64_t thread_state, uint32_t *stack) {
    size_t count = 0;
    reader->attempt++;
    int raw_count = bw_read_python_frames(memory, thread_state, reader->raw);
    if (raw_count <= 0)
        return raw_count == 0;
    if (bw_is_collecting_garbage(memory, thread_state))
        reader->frames[0] =
            (bw_frame){bw_add_function(reader->stacks, "<frozen gc>", BW_GARBAGE_COLLECTION,
                                       BW_GARBAGE_COLLECTION),
                       0};
    else
        reader->frames[0].function = NULL;
    count += reader->frames[0].function != NULL;
    size_t first = count;
    for (int i = 0; i < raw_count; i++) {
        reader->frames[count] = find_frame(reader, memory, &reader->raw[i]);
        count += reader->frames[count].function != NULL;
    }
    if (count == first)
        return false;
    *stack = bw_add_python_stack(reader->stacks, reader->frames, count);
    return true;
}

int bw_read_remote_stack(bw_remote_python *reader, pid_t thread, bw_python_build build,
                         uint64_t thread_state, uint32_t *stack) {
    bw_python_memory memory = {build, read_remote, reader};
    reader->thread = thread;
    reader->refusal = 0;
    *stack = 0;
    for (int i = 0; i < TRIES && !reader->refusal; i++)
        if (try_to_read(reader, &memory, thread_state, stack))
            return 0;
    return reader->refusal ? reader->refusal : EAGAIN;
}
