#include "run/runner.h"

#include "judge/health/checks.h"

#include "device/unseen.h"
#include "run/discovery.h"
#include "run/dispatch.h"
#include "run/plan.h"

static void record_machine(bw_arena *arena, const bw_request *options, const bw_machine *machine,
                           const char *why_unfinished, bw_run *run) {
    run->backends.count = run->devices.count = 0;
    BW_EACH (module, machine->modules)
        if (bw_backend_wanted(options, module))
            BW_PUSH(arena, run->backends,
                    ((bw_backend_record){module->name, module->path, module->status == BW_OK,
                                         module->message}));
    BW_EACH (module, machine->modules)
        run->could_not_ask |=
            module->cut_short ||
            (module->tried && (module->status == BW_STOPPED || module->status == BW_UNSUPPORTED));
    BW_EACH (device, machine->devices) {
        if (!(*device)->selected)
            continue;
        bw_device_record record = bw_record_device(arena, *device);
        record.unfinished = (*device)->jobs_left ? why_unfinished : NULL;
        BW_PUSH(arena, run->devices, record);
    }
    bw_group_cards(arena, run);
}

static bool is_whole(const bw_request *options, const bw_machine *machine) {
    BW_EACH (module, machine->modules)
        if ((module->status != BW_OK && bw_contains(&options->backends, module->name)) ||
            (module->incomplete && bw_backend_wanted(options, module) &&
             !(module->is_fallback && options->command == BW_DO_LIST)))
            return false;
    BW_EACH (device, machine->devices)
        if ((*device)->lost.id)
            return false;
    return true;
}

typedef struct {
    const bw_request *options;
    const bw_machine *machine;
    const bw_run *run;
    bw_saver saver;
} snapshots;

static void save_snapshot(void *context, const bw_rows *unfinished) {
    const snapshots *s = context;
    bw_arena scratch = {0};
    bw_run so_far;
    bw_clone(&scratch, &bw_run_shape, s->run, &so_far);
    so_far.complete = false;
    record_machine(&scratch, s->options, s->machine,
                   "the run was cut short, or had not ended when this was saved", &so_far);
    BW_EACH (row, *unfinished)
        BW_PUSH(&scratch, so_far.results, **row);
    s->saver.save(s->saver.context, &scratch, &so_far);
    bw_arena_free(&scratch);
}

/* MIG slices have no paths. */
static void note_untried_paths(bw_arena *arena, bw_run *run) {
    BW_EACH (card, run->cards) {
        bool tried = bw_count_gpus(run) < 2 || !bw_is_gpu(card->first) || card->first->platform.mig;
        BW_EACH (row, run->results)
            tried |= row->peer && (row->verdict != BW_SKIPPED || row->no_direct_path) &&
                     (bw_row_of_card(run, row, card->first) ||
                      bw_same_card(bw_find_device(run, row->peer), card->first));
        if (!tried)
            BW_PUSH(arena, run->untried_paths, card->first->card);
    }
}

/* The devices of one GPU follow each other. */
static int64_t count_listed_gpus(const bw_machine *machine) {
    int64_t count = 0;
    BW_EACH (device, machine->devices)
        count += (*device)->card->gpu &&
                 (device == machine->devices.items || device[-1]->card != (*device)->card);
    return count;
}

/* Many machines have no direct path at all, which is no news. */
static void drop_absent_paths(bw_run *run) {
    size_t kept = 0;
    BW_EACH (row, run->results)
        if (bw_is_path_check(row) && row->verdict != BW_SKIPPED)
            return;
    BW_EACH (row, run->results) {
        run->no_direct_paths |=
            bw_is_path_check(row) && row->no_direct_path && !run->untried_paths.count;
        if (!bw_is_path_check(row))
            run->results.items[kept++] = *row;
    }
    run->results.count = kept;
}

static const char *measure(bw_supervisor *s, const bw_machine *machine, bw_run *run,
                           bw_saver saver) {
    bw_plan plan = bw_make_plan(s->arena, s->options, machine);
    if (plan.jobs.count == 0)
        return "the selection holds no test: it is excluded, or these backends have no such method; see METHODS in `man bwtest`";
    BW_EACH (note, plan.notes)
        BW_PUSH(s->arena, run->notes, *note);
    run->complete =
        bw_dispatch(s, machine, &plan, run,
                    (bw_checkpoint){save_snapshot, &(snapshots){s->options, machine, run, saver}});
    record_machine(s->arena, s->options, machine,
                   s->past_deadline ? "the run was cut short by its deadline"
                                    : "the run was cut short by a signal",
                   run);
    if (!bw_selects_every_card(run) && s->options->command != BW_DO_PROFILE)
        run->listed_gpus = count_listed_gpus(machine);
    if (s->options->check)
        note_untried_paths(s->arena, run);
    drop_absent_paths(run);
    return NULL;
}

bw_run_outcome bw_run_all(bw_arena *arena, const bw_request *options, bw_run *run, bw_saver saver) {
    bw_supervisor supervisor = {.arena = arena, .options = options, .notes = &run->notes};
    bw_run_outcome outcome = {0};
    bw_machine machine;
    if (bw_open_supervisor(&supervisor) &&
        !(outcome.usage_error = bw_discover(&supervisor, &machine))) {
        record_machine(arena, options, &machine, NULL, run);
        if (!*supervisor.stop && options->command != BW_DO_PROFILE)
            bw_find_unseen(arena, options, &machine, run);
        run->complete = run->devices.count && !*supervisor.stop;
        if (run->complete && options->command != BW_DO_LIST && !options->only_cards)
            outcome.usage_error = measure(&supervisor, &machine, run, saver);
        run->complete &= is_whole(options, &machine);
        outcome.interrupted = *supervisor.stop;
        outcome.past_deadline = supervisor.past_deadline;
    }
    run->could_not_ask |= !run->backends.count;
    bw_close_supervisor(&supervisor);
    return outcome;
}
