#include "judge/health/health.h"

#include "judge/health/checks.h"
#include "judge/health/paths.h"
#include "judge/health/rules.h"

#include <inttypes.h>

static void judge_card(bw_arena *arena, const bw_card_record *card, const bw_card_facts *facts) {
    bw_health health = bw_is_gpu(card->first) ? bw_apply_rules(arena, facts) : (bw_health){0};
    health.proven_by = health.state && facts->copies[BW_H2D] ? facts->copies[BW_H2D]->device : NULL;
    BW_EACH (device, card->devices)
        (*device)->health = health;
}

/* A spared GPU is unproven on purpose, so any other that is no better speaks for the run. */
static bool is_worse(const bw_device_record *card, const bw_device_record *than) {
    return card->health.state && (!than || card->health.state < than->health.state ||
                                  (card->health.state == than->health.state &&
                                   than->spared.reason && !card->spared.reason));
}

static bw_health judge_run(bw_arena *arena, const bw_run *run) {
    const bw_device_record *worst = NULL;
    BW_EACH (card, run->devices)
        worst = is_worse(card, worst) ? card : worst;
    bw_health health = worst ? worst->health : (bw_health){0};
    BW_EACH (gpu, run->unseen)
        if (health.state != BW_FAULTY && bw_is_missing(run, gpu))
            return (bw_health){.state = BW_UNPROVEN,
                               .reason =
                                   bw_format(arena, "GPU %s is unseen: %s", gpu->pci, gpu->reason)};
    if (health.of_path)
        return health;
    if (health.state == BW_HEALTHY)
        return (bw_health){.state = BW_HEALTHY, .reason = "every GPU is healthy"};
    if (worst)
        health.reason = bw_format(arena, "GPU %" PRId64 ": %s", worst->card, health.reason);
    return health;
}

/* A GPU that is faulty by itself explains its bad paths, so the GPUs are judged before the paths,
 * and those that are to blame for one again after them. */
void bw_judge_health(bw_arena *arena, bw_run *run) {
    bw_arena scratch = {0};
    bw_card_facts *facts = bw_alloc(&scratch, run->cards.count, sizeof *facts);
    for (size_t i = 0; i < run->cards.count; i++) {
        facts[i] = bw_find_card_facts(&scratch, run, run->cards.items[i].first);
        judge_card(arena, &run->cards.items[i], &facts[i]);
    }
    bw_judge_paths(arena, run);
    for (size_t i = 0; i < run->cards.count; i++)
        facts[i].path = bw_path_blamed_on(run, run->cards.items[i].first);
    for (size_t i = 0; i < run->cards.count; i++)
        if (facts[i].path)
            judge_card(arena, &run->cards.items[i], &facts[i]);
    run->health = judge_run(arena, run);
    bw_arena_free(&scratch);
}
