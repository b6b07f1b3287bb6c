#include "program/profile.h"

#include "device/device.h"
#include "model/fields.h"
#include "program/advice/known_work.h"
#include "program/idle_list.h"
#include "program/process/event_buffer.h"
#include "program/process/sampler.h"
#include "program/trace.h"
#include "program/transfers.h"
#include "util/system.h"

#include <inttypes.h>
#include <string.h>

/* No text in the event buffer is taken to end. */
#define TEXT(arena, array) bw_format(arena, "%.*s", (int)sizeof(array), array)
#define SETTLING_SECONDS 0.25

struct bw_profile {
    bw_event_reader reader;
    bw_sampler *sampler;
    bw_order *order;
    bw_program_timeline *timeline;
    bw_idle *idle;
    bw_advisor *advisor;
    bw_trace *trace; /* NULL unless it is wanted */
    bw_site_finder sites;
    double settled_at;
    bool ended;
    uint64_t first_copy, last_copy;
};

static void take(void *context, const bw_program_event *event, bool at_end) {
    bw_profile *profile = context;
    bool is_of_thread = event->kind >= BW_THREAD_RAN;
    if (!is_of_thread)
        bw_add_to_timeline(profile->timeline, event, at_end);
    if (event->kind == BW_COPY_RAN) {
        profile->first_copy = profile->first_copy ? profile->first_copy : event->start;
        profile->last_copy = BW_MAX(profile->last_copy, event->end);
    }
    if (event->kind == BW_COPY_RAN && at_end)
        return;
    bw_add_to_idle(profile->idle, event,
                   event->kind == BW_SAMPLE
                       ? event->stack
                       : bw_stack_of_call_site(&profile->sites, event->call_site));
    if (profile->trace && !is_of_thread)
        bw_trace_event(profile->trace, event);
}

bw_profile *bw_begin_profile(bw_arena *arena, bool traces, int *descriptor) {
    bw_profile *profile = bw_alloc(arena, 1, sizeof *profile);
    if ((*descriptor = bw_create_event_buffer(&profile->reader)) < 0)
        return NULL;
    bw_stacks *stacks = profile->sites.stacks = bw_new_stacks(arena, bw_find_known_work);
    profile->sites.arena = arena;
    profile->sites.shared = profile->reader.shared;
    profile->reader.shared->wants_trace = traces;
    profile->sampler = bw_new_sampler(arena, profile->reader.shared, stacks);
    profile->order = bw_new_order(arena, take, profile);
    profile->advisor = bw_new_advisor(arena);
    profile->timeline = bw_new_timeline(arena, bw_read_step, profile->advisor);
    profile->trace = traces ? bw_new_trace(arena, &profile->sites) : NULL;
    profile->idle = bw_new_idle(arena, stacks, traces ? bw_trace_gap : NULL, profile->trace);
    return profile;
}

double bw_read_events(bw_profile *profile, bool ended) {
    double pause = ended ? 0 : bw_sample_threads(profile->sampler, profile->order);
    bool due = bw_wall_seconds() - profile->settled_at > SETTLING_SECONDS;
    uint64_t horizon = due ? bw_event_horizon(&profile->reader) : 0;
    bw_program_event event;
    bw_look_for_events(&profile->reader);
    for (size_t i = 0; i < BW_RING_EVENTS && bw_next_event(&profile->reader, ended, &event); i++)
        bw_add_to_order(profile->order, &event);
    if (due || ended) {
        bw_settle_order(profile->order, ended ? UINT64_MAX : horizon);
        profile->settled_at = bw_wall_seconds();
    }
    profile->ended = ended;
    return pause;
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
        note(
            arena, run, false,
            "JAX synchronizes without calling the driver, so its reads are not among the blocking copies.");
    if (shared->uses & BW_USES_NCCL)
        note(arena, run, false,
             "NCCL's kernels wait on the GPU and look like work, so a saving may be overstated.");
    if (profile->sites.needed_symbols && !profile->sites.symbols)
        note(arena, run, false, "With libdw installed, native code gets source lines.");
}

static void note_missing_stacks(bw_arena *arena, const bw_profile *profile, size_t process,
                                bw_run *run) {
    const char *reason = "Stacks are sampled only in Python";
    int refusal = bw_sampling_refusal(profile->sampler);
    bool has_long_gaps = false;
    BW_EACH (entry, run->program.idle)
        has_long_gaps |= entry->cause >= BW_ON_CPU;
    if (!has_long_gaps || (bw_has_sampled_stacks(profile->idle, process) && !refusal))
        return;
    if (refusal)
        reason = bw_format(arena, "Python's stacks could not be read (process_vm_readv: %s)",
                           strerror(refusal));
    else if (profile->reader.shared->uses & BW_USES_UNKNOWN_PYTHON)
        reason = "The stacks of this version of Python cannot be read";
    else if (profile->reader.shared->processes[process].python.layout)
        reason = "No Python stack was sampled";
    note(arena, run, false, "%s, so each gap is placed by the GPU calls before and after it.",
         reason);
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

static void add_processes(bw_arena *arena, const bw_profile *profile, size_t followed,
                          bw_program *program) {
    const bw_event_buffer *shared = profile->reader.shared;
    for (uint32_t i = 0; i < bw_count_processes(shared); i++) {
        double computing = bw_kernel_seconds_of(profile->timeline, i),
               waiting = bw_waiting_seconds_of(profile->advisor, i);
        if (computing > 0 || waiting > 0 || (i == followed && program->idle.count))
            BW_PUSH(arena, program->processes,
                    ((bw_profiled_process){shared->processes[i].pid, shared->processes[i].rank,
                                           computing,
                                           fmin(fmax(waiting, 0), program->waiting_seconds)}));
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
    size_t followed = bw_list_idle_time(arena, profile->idle, &profile->sites, program);
    if (used->count)
        program->idle_pid = profile->reader.shared->processes[followed].pid;
    bw_advise_program(arena, profile->advisor, &gpus, &sites, run);
    add_processes(arena, profile, followed, program);
    note_missing_stacks(arena, profile, followed, run);
    if (profile->ended && profile->trace)
        bw_add_trace(profile->trace, used, run);
    note_gaps(arena, profile, run);
}

bw_site_list bw_blocking_sites_of_scripts(bw_arena *arena, bw_profile *profile) {
    bw_site_finder *finder = bw_alloc(arena, 1, sizeof *finder);
    BW_LIST(const bw_site_totals *) tables = {0};
    finder->arena = arena;
    finder->shared = profile->reader.shared;
    finder->stacks = profile->sites.stacks;
    finder->scripts_only = true;
    for (size_t i = 0; i < BW_MOST_USED_CARDS; i++) {
        const bw_gpu_timeline *gpu = bw_timeline_of_gpu(profile->timeline, i);
        if (gpu)
            BW_PUSH(arena, tables, &gpu->blocking_copies);
    }
    bw_site_list sites =
        bw_list_sites(arena, &(bw_site_source){bw_find_site, finder}, tables.items, tables.count);
    bw_close_symbols(finder->symbols);
    return sites;
}

void bw_end_profile(bw_profile *profile) {
    bw_close_sampler(profile->sampler);
    bw_close_symbols(profile->sites.symbols);
}
