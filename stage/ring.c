/* A copy is cut into chunks, each of which crosses the link through one slot of the ring. Threads
 * move a chunk between its slot and the program's memory in grains. Only the caller talks to the
 * driver. */
#include "stage/ring.h"

#include "stage/helpers.h"

#include <methods/stream_copy.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>

enum {
    RINGS = 4,
    RING_BYTES = 16 << 20,
    SLOTS = 8,
    LEAST_GRAIN_BYTES = 64 << 10,
    MOST_GRAINS = 16,              /* of a chunk */
    LEAST_CHUNK_BYTES = 512 << 10, /* smaller ones leave the link idle between them */
    LEAST_CHUNKS = 8,              /* nothing overlaps the first chunk or the last */
    SPINS_BEFORE_YIELDING = 2000,
};

typedef enum { UNUSED, TAKEN, FREE, BROKEN } ring_state;

struct bw_ring {
    _Atomic ring_state state;
    char *memory; /* it is ours, so it stays mapped when its context is destroyed */
    _Atomic unsigned long long context_id;
    bool is_broken;
    cu_word events[SLOTS];

    /* These hold while any grain is unfinished. */
    bw_staged_copy copy;
    size_t chunk_bytes, grain_bytes;
    uint64_t first_grain;
    char *laps[2]; /* the memory that the chunks go round: its own, and a partner's or its own again
                    */
    size_t start;  /* of the first chunk in those; each copy goes on where the last one ended */

    /* Grains are numbered on from one copy to the next, so a slow helper cannot claim a stale one.
     */
    _Alignas(64) _Atomic uint64_t next_grain;
    _Alignas(64) _Atomic uint64_t open_grains;
    struct {
        _Alignas(64) _Atomic size_t bytes;
    } moved[SLOTS];
};

static bw_ring rings[RINGS];

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

/* A context that is destroyed or reset takes its registrations and events with it. */
static bool is_gone(const bw_driver *driver, const bw_ring *ring) {
    bw_pointer_facts facts;
    return !ring->memory ||
           (bw_ask_about_pointer(driver, (cu_word)ring->memory, &facts) && !facts.type);
}

static bool set_up(const bw_driver *driver, bw_ring *ring) {
    if (!ring->memory) {
        void *memory =
            mmap(NULL, RING_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (memory == MAP_FAILED)
            return false;
        ring->memory = memory;
        (void)madvise(memory, RING_BYTES, MADV_HUGEPAGE); /* small pages only take longer to pin */
    }
    bool ready = madvise(ring->memory, RING_BYTES, MADV_DONTFORK) == 0 &&
                 driver->register_memory(ring->memory, RING_BYTES, CU_PORTABLE) == CU_OK;
    for (size_t i = 0; ready && i < SLOTS; i++)
        ready = driver->create_event(&ring->events[i], CU_EVENT_WITHOUT_TIMES) == CU_OK;
    return ready;
}

static bool take(bw_ring *ring, ring_state state) {
    return atomic_compare_exchange_strong(&ring->state, &state, TAKEN);
}

/* The context's own ring is best, then one whose context is gone, and last a new one. */
bw_staging_outcome bw_take_ring(const bw_driver *driver, unsigned long long context_id,
                                bw_ring **ring, bool *is_new) {
    bw_ring *found = NULL;
    size_t broken = 0;
    for (int own = 1; own >= 0 && !found; own--) {
        for (bw_ring *r = rings; r < rings + RINGS && !found; r++) {
            if ((r->context_id == context_id) != own || !take(r, FREE))
                continue;
            *is_new = is_gone(driver, r);
            if (*is_new || r->context_id == context_id)
                found = r;
            else
                r->state = FREE;
        }
    }
    for (bw_ring *r = rings; r < rings + RINGS && !found; r++) {
        broken += r->state == BROKEN;
        if ((*is_new = take(r, UNUSED)))
            found = r;
    }
    if (!found)
        return broken == RINGS ? BW_SET_UP_FAILED : BW_NO_FREE_RING;
    found->context_id = context_id;
    if (*is_new && !set_up(driver, found)) {
        found->state = BROKEN;
        return BW_SET_UP_FAILED;
    }
    *ring = found;
    return BW_STAGED;
}

void bw_give_ring_back(bw_ring *ring) {
    ring->state = ring->is_broken ? BROKEN : FREE;
}

bool bw_has_busy_neighbour(const bw_ring *ring) {
    for (const bw_ring *other = rings; other < rings + RINGS; other++)
        if (other != ring && other->state == TAKEN && other->context_id == ring->context_id)
            return true;
    return false;
}

cu_word bw_spare_event(const bw_ring *ring) {
    return ring->events[0];
}

static char *slot_of(const bw_ring *ring, size_t chunk) {
    size_t at = ring->start + chunk * ring->chunk_bytes;
    return ring->laps[at / RING_BYTES % 2] + at % RING_BYTES;
}

static size_t bytes_of(const bw_ring *ring, size_t chunk) {
    return least(ring->chunk_bytes, ring->copy.bytes - chunk * ring->chunk_bytes);
}

/* Streaming stores need an aligned destination, and the program's may have any address. */
static void move_bytes(char *to, const char *from, size_t bytes) {
    size_t lead = least(-(uintptr_t)to % 64, bytes);
    memcpy(to, from, lead);
    bw_stream_copy(to + lead, from + lead, bytes - lead);
}

/* False if there is none to claim. */
static bool move_grain(bw_ring *ring) {
    uint64_t grain = ring->next_grain;
    do {
        if (grain >= ring->open_grains)
            return false;
    } while (!atomic_compare_exchange_weak(&ring->next_grain, &grain, grain + 1));
    size_t at = (grain - ring->first_grain) * ring->grain_bytes, chunk = at / ring->chunk_bytes,
           bytes = least(ring->grain_bytes, ring->copy.bytes - at);
    char *pinned = slot_of(ring, chunk) + at % ring->chunk_bytes, *host = ring->copy.host + at;
    if (ring->copy.uploads)
        move_bytes(pinned, host, bytes);
    else
        move_bytes(host, pinned, bytes);
    ring->moved[chunk % SLOTS].bytes += bytes;
    return true;
}

bool bw_rings_have_work(void) {
    for (const bw_ring *ring = rings; ring < rings + RINGS; ring++)
        if (ring->next_grain < ring->open_grains)
            return true;
    return false;
}

void bw_help_rings(unsigned helper) {
    for (unsigned i = 0; i < RINGS && !move_grain(&rings[(helper + i) % RINGS]); i++)
        continue;
}

/* Counts of chunks. The threads get a chunk when it is opened, and the link when it is sent. */
typedef struct {
    size_t all, opened, moved, sent, arrived;
} progress;

static void open_chunk(bw_ring *ring, progress *p) {
    size_t end = p->opened * ring->chunk_bytes + bytes_of(ring, p->opened);
    ring->moved[p->opened++ % SLOTS].bytes = 0;
    ring->open_grains = ring->first_grain + (end + ring->grain_bytes - 1) / ring->grain_bytes;
    bw_wake_helpers(ring->copy.helpers);
}

static bool is_moved(const bw_ring *ring, const progress *p) {
    return p->moved < p->opened && ring->moved[p->moved % SLOTS].bytes == bytes_of(ring, p->moved);
}

static bool send_chunk(const bw_driver *driver, const bw_ring *ring, progress *p) {
    const bw_staged_copy *copy = &ring->copy;
    size_t chunk = p->sent++, bytes = bytes_of(ring, chunk);
    cu_word device = copy->device + chunk * ring->chunk_bytes;
    int result = copy->uploads
                     ? driver->upload(device, slot_of(ring, chunk), bytes, copy->stream)
                     : driver->download(slot_of(ring, chunk), device, bytes, copy->stream);
    return result == CU_OK &&
           driver->record_event(ring->events[chunk % SLOTS], copy->stream) == CU_OK;
}

/* An upload's chunk is opened, moved, sent and arrives. A download's is sent, arrives, is opened
 * and moved. A slot is free for its next chunk after the last of those. False after a failure. */
static bool pump(const bw_driver *driver, bw_ring *ring, progress *p) {
    bool uploads = ring->copy.uploads;
    for (unsigned spins = 0; p->moved < p->all || p->arrived < p->all;) {
        size_t may_open = uploads ? least(p->arrived + SLOTS, p->all) : p->arrived;
        size_t may_send = uploads ? p->moved : least(p->moved + SLOTS, p->all);
        int state = CU_NOT_READY;
        if (p->sent < may_send) {
            if (!send_chunk(driver, ring, p))
                return false;
        } else if (p->opened < may_open) {
            open_chunk(ring, p);
        } else if (is_moved(ring, p)) {
            p->moved++;
        } else if (p->arrived < p->sent &&
                   (state = driver->query_event(ring->events[p->arrived % SLOTS])) !=
                       CU_NOT_READY) {
            if (state != CU_OK)
                return false;
            p->arrived++;
        } else if (move_grain(ring)) {
            spins = 0;
        } else if (++spins % SPINS_BEFORE_YIELDING) {
            bw_relax();
        } else {
            (void)sched_yield(); /* a helper may be waiting for this CPU */
        }
    }
    return true;
}

/* The GPU writes at half speed to lines that a core still has in its own cache. So a download does
 * best in a ring that is larger than all of those caches together. */
bool bw_copy_through_ring(const bw_driver *driver, bw_ring *ring, bw_ring *partner,
                          const bw_staged_copy *copy) {
    size_t slot_bytes = RING_BYTES / SLOTS;
    ring->start += (ring->copy.bytes + slot_bytes - 1) / slot_bytes * slot_bytes;
    ring->laps[0] = ring->memory;
    ring->laps[1] = partner ? partner->memory : ring->memory;
    ring->copy = *copy;
    ring->first_grain = ring->open_grains;
    ring->chunk_bytes = slot_bytes;
    while (ring->chunk_bytes > LEAST_CHUNK_BYTES && ring->chunk_bytes * LEAST_CHUNKS > copy->bytes)
        ring->chunk_bytes /= 2;
    ring->grain_bytes = ring->chunk_bytes / MOST_GRAINS;
    ring->grain_bytes =
        ring->grain_bytes > LEAST_GRAIN_BYTES ? ring->grain_bytes : LEAST_GRAIN_BYTES;
    progress p = {.all = (copy->bytes + ring->chunk_bytes - 1) / ring->chunk_bytes};
    if (pump(driver, ring, &p))
        return true;
    while (p.moved < p.opened)
        if (is_moved(ring, &p))
            p.moved++;
        else if (!move_grain(ring))
            (void)sched_yield(); /* as above */
    /* A ring that the GPU may still use is never used again. */
    ring->is_broken = driver->synchronize_stream(copy->stream) != CU_OK;
    if (partner)
        partner->is_broken = ring->is_broken;
    return false;
}
