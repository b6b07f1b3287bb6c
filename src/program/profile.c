#include "program/profile.h"

#include "device/device.h"
#include "model/fields.h"
#include "program/process/call_sites.h"
#include "program/process/event_buffer.h"
#include "program/transfers.h"
#include "util/system.h"

#include <inttypes.h>

/* No text in the event buffer is taken to end. */
#define TEXT(arena, array) bw_format(arena, "%.*s", (int)sizeof(array), array)
#define SETTLING_SECONDS 0.25

struct bw_profile {
    bw_arena *arena;
    bw_event_reader reader;
    bw_order *order;
    bw_program_timeline *timeline;
    bw_advisor *advisor;
    bw_site_finder sites;
    double settled_at;
    bool traces, ended;
    uint64_t first_copy, last_copy;
    size_t event_count;
    BW_LIST(bw_program_event) traced;
};

static void take(void *context, const bw_program_event *event, bool at_end) {
    bw_profile *profile = context;
    bw_add_to_timeline(profile->timeline, event, at_end);
    if (event->kind == BW_COPY_RAN) {
        profile->first_copy = profile->first_copy ? profile->first_copy : event->start;
        profile->last_copy = BW_MAX(profile->last_copy, event->end);
    }
    if (profile->traces && at_end == (event->kind >= BW_COPY_CALL) &&
        profile->event_count++ < BW_MOST_TRACED)
        BW_PUSH(profile->arena, profile->traced, *event);
}

bw_profile *bw_begin_profile(bw_arena *arena, bool traces, int *descriptor) {
    bw_profile *profile = bw_alloc(arena, 1, sizeof *profile);
    if ((*descriptor = bw_create_event_buffer(&profile->reader)) < 0)
        return NULL;
    profile->arena = profile->sites.arena = arena;
    profile->sites.shared = profile->reader.shared;
    profile->order = bw_new_order(arena, take, profile);
    profile->advisor = bw_new_advisor(arena);
    profile->timeline = bw_new_timeline(arena, bw_read_step, profile->advisor);
    profile->traces = traces;
    return profile;
}

bool bw_read_events(bw_profile *profile, bool ended) {
    bool due = bw_wall_seconds() - profile->settled_at > SETTLING_SECONDS;
    uint64_t horizon = due ? bw_event_horizon(&profile->reader) : 0;
    size_t count = 0;
    for (bw_program_event event;
         count < BW_RING_EVENTS && bw_next_event(&profile->reader, ended, &event); count++)
        bw_add_to_order(profile->order, &event);
    if (due || ended) {
        bw_settle_order(profile->order, ended ? UINT64_MAX : horizon);
        profile->settled_at = bw_wall_seconds();
    }
    profile->ended = ended;
    return count;
}

static bw_profiled_gpu describe_gpu(const bw_profile *profile, const bw_used_card *card) {
    bw_profiled_gpu gpu = {.index = card->index,
                           .timeline = bw_timeline_of_gpu(profile->timeline, card->index)};
    bw_blank(&bw_device_shape, &gpu.device);
    gpu.device.id = card->device;
    gpu.device.link = card->link;
    return gpu;
}

static bool needs_ring(bw_arena *arena, bw_profile *profile, const bw_used_card *card) {
    bw_profiled_gpu gpu = describe_gpu(profile, card);
    bw_link_speeds speeds = bw_find_link_speeds(&(bw_run){0}, &gpu.device, gpu.timeline);
    return bw_estimate_changes(arena, profile->advisor, &gpu, &speeds)
        .of[BW_LOAD_FASTER]
        .needs_ring;
}

bw_used_cards bw_cards_used(bw_arena *arena, bw_profile *profile) {
    bw_used_cards cards = {0};
    for (size_t i = 0; i < BW_MOST_USED_CARDS; i++) {
        const __typeof__(*profile->reader.shared->cards) *card = &profile->reader.shared->cards[i];
        const bw_gpu_timeline *timeline = bw_timeline_of_gpu(profile->timeline, i);
        if (!timeline)
            continue;
        bw_used_card used = {.index = i,
                             .backend = TEXT(arena, card->name.backend),
                             .uuid = bw_uuid_text(arena, card->name.uuid),
                             .name = TEXT(arena, card->name.name),
                             .link = bw_blank_link(BW_LINK_UNKNOWN)};
        if (!bw_parse_address(TEXT(arena, card->pci), &used.address))
            used.address = (bw_address){0};
        used.device = bw_format(arena, "%s:%d", used.backend, card->number);
        used.transfers = bw_list_transfers(arena, timeline, used.device);
        used.loads = needs_ring(arena, profile, &used);
        BW_PUSH(arena, cards, used);
    }
    return cards;
}

__attribute__((format(printf, 4, 5))) static void note(bw_arena *arena, bw_run *run, bool gap,
                                                       const char *format, ...) {
    va_list args;
    va_start(args, format);
    BW_PUSH(arena, run->notes, bw_vformat(arena, format, args));
    va_end(args);
    run->program.partial |= gap;
}

static void note_gaps(bw_arena *arena, const bw_profile *profile, bw_run *run) {
    static const struct {
        uint32_t use;
        const char *what;
    } unseen[] = {{BW_USES_VULKAN, "loaded Vulkan, whose transfers"},
                  {BW_USES_HIP, "loaded HIP, whose transfers"},
                  {BW_USES_LEVEL_ZERO, "loaded Level Zero, whose transfers"},
                  {BW_USES_MANAGED, "used managed memory or SVM, whose page migrations"}};
    const bw_event_buffer *shared = profile->reader.shared;
    int64_t dropped = shared->lost & INT64_MAX >> 8,
            pending = profile->ended ? shared->pending & INT32_MAX : 0;
    size_t open = 0;
    run->program.lost_records = dropped + pending + profile->reader.lost;
    for (uint32_t i = 0; profile->ended && i < bw_count_processes(shared); i++)
        open += shared->processes[i].open != 0;
    if (shared->has_problem)
        note(arena, run, true, "While profiling: %s.", TEXT(arena, shared->problem));
    if (run->program.lost_records)
        note(
            arena, run, true,
            "The records of %" PRId64
            " kernels, copies or calls were lost. They are not counted, and the GPU seems idle in their place.",
            run->program.lost_records);
    if (open)
        note(arena, run, true,
             "%zu process%s did not exit normally, so the last kernels and copies may be missing.",
             open, open == 1 ? "" : "es");
    for (size_t i = 0; i < BW_COUNT(unseen); i++)
        if (shared->uses & unseen[i].use)
            note(arena, run, true, "The program %s were not seen.", unseen[i].what);
    if ((shared->uses & (BW_USES_JAX | BW_USES_PYTORCH | BW_USES_CUPY)) == BW_USES_JAX)
        note(arena, run, true,
             "JAX waits for its results without calling the driver, so those waits were not seen.");
    if (shared->uses & BW_USES_NCCL)
        note(arena, run, false,
             "NCCL's kernels wait on the GPU and look like work, so a saving may be overstated.");
    if (profile->sites.needed_symbols && !profile->sites.symbols)
        note(arena, run, false, "With libdw installed, native code gets source lines.");
    if (profile->ended && profile->event_count > BW_MOST_TRACED)
        note(arena, run, false, "The trace holds the first %d of %zu events.", BW_MOST_TRACED,
             profile->event_count);
}

static bw_framework framework_of(uint32_t uses, const bw_used_cards *used) {
    if (!used->count)
        return BW_NO_CARD_USED;
    if (bw_is(used->items->backend, "opencl"))
        return uses & BW_USES_PYOPENCL ? BW_PYOPENCL : BW_PLAIN_OPENCL;
    if (uses & BW_USES_PYTORCH)
        return BW_PYTORCH;
    if (uses & BW_USES_CUPY)
        return BW_CUPY;
    return uses & BW_USES_JAX ? BW_JAX : BW_PLAIN_CUDA;
}

static void add_processes(bw_arena *arena, const bw_profile *profile, bw_program *program) {
    const bw_event_buffer *shared = profile->reader.shared;
    for (uint32_t i = 0; i < bw_count_processes(shared); i++) {
        double computing = bw_kernel_seconds_of(profile->timeline, i),
               waiting = bw_waiting_seconds_of(profile->advisor, i);
        if (computing > 0 || waiting > 0)
            BW_PUSH(arena, program->processes,
                    ((bw_profiled_process){shared->processes[i].pid, shared->processes[i].rank,
                                           computing,
                                           fmin(fmax(waiting, 0), program->waiting_seconds)}));
    }
}

static void add_trace(bw_arena *arena, bw_profile *profile, const bw_used_cards *used,
                      bw_program *program) {
    BW_EACH (event, profile->traced) {
        bw_traced_event traced = {
            event, .pid = profile->reader.shared->processes[event->process].pid,
            .site = event->call_site ? bw_find_site(&profile->sites, event->call_site) : NULL};
        BW_EACH (card, *used)
            traced.device = card->index == event->card ? card->device : traced.device;
        BW_PUSH(arena, program->trace, traced);
    }
}

void bw_describe_program(bw_arena *arena, bw_profile *profile, const bw_used_cards *used,
                         bw_run *run) {
    bw_program *program = &run->program;
    bw_profiled_gpus gpus = {0};
    bw_site_source sites = {bw_find_site, &profile->sites};
    BW_EACH (card, *used) {
        bw_profiled_gpu gpu = describe_gpu(profile, card);
        const bw_device_record *measured = bw_find_device(run, card->device);
        if (measured)
            gpu.device = *measured;
        BW_PUSH(arena, gpus, gpu);
    }
    program->framework = framework_of(profile->reader.shared->uses, used);
    program->working_seconds = program->computing_seconds = program->waiting_seconds = 0;
    program->active_seconds =
        profile->first_copy
            ? fmin((double)(profile->last_copy - profile->first_copy) * 1e-9, program->seconds)
            : NAN;
    bw_add_transfers(arena, &gpus, &sites, run);
    bw_advise_program(arena, profile->advisor, &gpus, &sites, run);
    add_processes(arena, profile, program);
    if (profile->ended)
        add_trace(arena, profile, used, program);
    note_gaps(arena, profile, run);
}

void bw_end_profile(bw_profile *profile) {
    bw_close_symbols(profile->sites.symbols);
}
