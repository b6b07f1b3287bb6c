#include "judge/fleet/claims.h"

#include <inttypes.h>
#include <string.h>

static const char *key_of(bw_arena *arena, bw_claim claim) {
    const char *subject = bw_or(claim.subject, "");
    return bw_format(arena, "%d/%" PRIx64 "/%zu/%s%s", claim.kind, (uint64_t)claim.number,
                     strlen(subject), subject, bw_or(claim.detail, ""));
}

/* An older run makes the newer ones needless, unless they show more. */
void bw_add_claim(bw_claims *claims, bw_claim claim, double extent, const bw_run *run) {
    const char *key = key_of(&claims->scratch, claim);
    size_t number;
    if (!bw_known(extent))
        return;
    if (!bw_index_find(&claims->keys, key, &number))
        number = bw_index_add(&claims->arena, &claims->keys, bw_format(&claims->arena, "%s", key));
    if (number >= claims->witnesses.count)
        BW_PUSH(&claims->arena, claims->witnesses, (bw_witnesses){0});
    bw_witnesses *known = &claims->witnesses.items[number];
    while (known->count && known->items[known->count - 1].extent <= extent)
        known->count--;
    BW_PUSH(&claims->arena, *known, ((bw_witness){extent, run}));
}

const bw_run *bw_find_claim(bw_claims *claims, bw_claim claim, double extent) {
    size_t number;
    if (!claims->witnesses.items ||
        !bw_index_find(&claims->keys, key_of(&claims->scratch, claim), &number))
        return NULL;
    const bw_witnesses *known = &claims->witnesses.items[number];
    for (size_t i = known->count; i > 0; i--)
        if (known->items[i - 1].extent >= extent)
            return known->items[i - 1].run;
    return NULL;
}

void bw_free_claims(bw_claims *claims) {
    bw_arena_free(&claims->scratch);
    bw_arena_free(&claims->arena);
}
