#include "device/block.h"

#include "device/rig.h"
#include "util/system.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

static bool stays_mapped(const bw_block *block) {
    return block->kind == BW_MEM_PAGEABLE || block->kind == BW_MEM_PINNED;
}

static bool may_migrate(const bw_block *block) {
    return block->migrates || block->kind == BW_MEM_MANAGED || block->kind == BW_MEM_SVM;
}

static bw_status check_allowed(const bw_rig *rig, const bw_block *block, bw_error *error) {
    const bw_options *options = rig->bench->options;
    bw_memory memory = bw_memory_of(block->kind);
    /* Every open device needs a little pageable memory for itself. */
    if (memory != BW_PAGEABLE && BW_EXCLUDED(options, memory, memory))
        return BW_FAIL(error, BW_UNSUPPORTED, "it needs %s memory, which is excluded",
                       BW_WORD(memory, memory));
    if (block->kind == BW_MEM_SVM && BW_EXCLUDED(options, method, BW_BY_SVM))
        return BW_FAIL(error, BW_UNSUPPORTED, "it needs svm memory, which is excluded");
    return bw_device_supports(rig->device, block->kind, error);
}

static bw_status fits(uint64_t bytes, uint64_t room, const char *where, bw_error *error) {
    if (bytes <= room)
        return BW_OK;
    return BW_FAIL(error, BW_NO_MEMORY,
                   "a buffer of %.0f MiB does not fit %s (%.0f MiB); use a smaller --size",
                   ceil((double)bytes / BW_MIB), where, floor((double)room / BW_MIB));
}

static bw_status check_device_room(bw_rig *rig, const bw_block *block, bw_error *error) {
    uint64_t room = 0;
    if (block->kind != BW_MEM_PAGEABLE && block->kind != BW_MEM_REGISTERED)
        BW_TRY(fits(block->bytes, rig->device->info.max_buffer_bytes, "the device's largest buffer",
                    error));
    if ((block->kind != BW_MEM_DEVICE && !may_migrate(block)) || block == &rig->answer)
        return BW_OK;
    BW_TRY(bw_rig_free_bytes(rig, &room, error));
    if (!may_migrate(block))
        return fits(block->bytes, room, "the device's free memory", error);
    /* Oversubscription can hang a GPU. */
    return fits(block->bytes, room / 2 - BW_MIN(room / 2, rig->migrating_bytes),
                "half of the device's free memory, the most that migrating pages may take", error);
}

/* What is allocated but not yet touched is still counted as free by the kernel, so the bench keeps
 * its own account as well. A tenth is left for the drivers and for everyone else. */
static bw_status check_host_room(const bw_bench *bench, uint64_t bytes, bw_error *error) {
    bw_room room = bw_host_room("/proc", "/sys");
    uint64_t left = bench->room.bytes - BW_MIN(bench->room.bytes, bench->held_bytes);
    if (left < room.bytes)
        room = (bw_room){left, bench->room.holder};
    return fits(bytes, room.bytes / 10 * 9,
                bw_is(room.holder, "host") ? "the host's free memory" : "the cgroup's free memory",
                error);
}

static void touch_piece(void *memory, uint64_t offset, uint64_t bytes) {
    bw_touch((char *)memory + offset, bytes);
}

/* A page lands on the NUMA node of the thread that first touches it. */
static void touch_near(bw_rig *rig, void *memory, uint64_t bytes) {
    bw_rig_enter(rig);
    bw_team_share(rig->team, bytes, touch_piece, memory);
}

static bw_status map_own_memory(bw_rig *rig, bw_block *block, bw_error *error) {
    void *memory =
        mmap(NULL, block->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return BW_FAIL(error, BW_NO_MEMORY, "mmap failed: %s", strerror(errno));
    block->own = memory;
    if (block->bare)
        return BW_OK;
    /* Huge pages pin faster. They would speed up a pageable copy, which must stay typical. Where
     * the kernel has none, ordinary pages do. */
    if (block->kind == BW_MEM_REGISTERED)
        (void)madvise(memory, block->bytes, MADV_HUGEPAGE);
    size_t parts = BW_MAX(block->user_count, 1);
    for (size_t i = 0; i < parts; i++)
        touch_near(block->users ? block->users[i] : rig, block->own + block->bytes / parts * i,
                   block->bytes / parts);
    return BW_OK;
}

static bool in_host_memory(const bw_rig *rig, const bw_block *block) {
    return block->kind != BW_MEM_DEVICE || bw_rig_monitor(rig)->attachment == BW_ATTACH_SHARED;
}

bw_status bw_block_admit(bw_rig *rig, bw_block *block, bw_error *error) {
    BW_TRY(check_allowed(rig, block, error));
    BW_TRY(check_device_room(rig, block, error));
    if (in_host_memory(rig, block))
        BW_TRY(check_host_room(rig->bench, block->bytes, error));
    block->rig = rig;
    block->numa_node = -1;
    return BW_OK;
}

bw_status bw_block_obtain(bw_block *block, bw_error *error) {
    bw_rig *rig = block->rig;
    bw_rig_enter(rig);
    if (block->kind == BW_MEM_PAGEABLE || block->kind == BW_MEM_REGISTERED)
        BW_TRY(map_own_memory(rig, block, error));
    bw_buffer *buffer = NULL;
    BW_TRY(rig->api->allocate(rig->context, block->kind, block->bytes, block->own, &buffer, error));
    block->buffer = buffer;
    block->held_bytes = in_host_memory(rig, block) ? block->bytes : 0;
    rig->bench->held_bytes += block->held_bytes;
    rig->migrating_bytes += may_migrate(block) ? block->bytes : 0;
    return stays_mapped(block) ? bw_block_map(block, block->bytes, BW_MAP_UPDATE, error) : BW_OK;
}

bw_status bw_block_allocate(bw_rig *rig, bw_block *block, bw_error *error) {
    bw_status status = bw_block_admit(rig, block, error);
    if (status == BW_OK)
        status = bw_block_obtain(block, error);
    if (status != BW_OK)
        bw_block_release(block);
    return status;
}

static bw_status give_back(bw_block *block, bw_error *error) {
    const bw_rig *rig = block->rig;
    void *pointer = block->pointer;
    block->pointer = NULL;
    BW_TRY(rig->api->unmap(rig->queues[0], block->buffer, pointer, error));
    return rig->api->wait(rig->queues[0], error);
}

void bw_block_release(bw_block *block) {
    bw_rig *rig = block->rig;
    bw_error error;
    if (block->pointer)
        bw_rig_tidy(rig, give_back(block, &error), &error);
    if (block->buffer) {
        bw_rig_tidy(rig, rig->api->release(block->buffer, &error), &error);
        rig->bench->held_bytes -= block->held_bytes;
        rig->migrating_bytes -= may_migrate(block) ? block->bytes : 0;
    }
    if (block->own && munmap(block->own, block->bytes) != 0)
        bw_rig_tidy(rig, BW_FAIL(&error, BW_FAILED, "munmap failed: %s", strerror(errno)), &error);
    *block = (bw_block){0};
}

bw_status bw_block_map(bw_block *block, uint64_t bytes, bw_map_mode mode, bw_error *error) {
    const bw_rig *rig = block->rig;
    void *pointer = block->pointer;
    if (!pointer)
        BW_TRY(rig->api->map(rig->queues[0], block->buffer, 0, bytes, mode, &pointer, error));
    block->pointer = pointer;
    return BW_OK;
}

bw_status bw_block_unmap(bw_block *block, bw_error *error) {
    return block->pointer && !stays_mapped(block) ? give_back(block, error) : BW_OK;
}
