#include "program/timeline/blame.h"

#include <string.h>

size_t bw_end_of_round(const bw_samples *samples, size_t first) {
    size_t end = first;
    while (end < samples->count && samples->items[end].moment == samples->items[first].moment)
        end++;
    return end;
}

/* Keeps every other round, and from then on takes as few. */
static void thin_out(bw_samples *samples) {
    size_t kept = 0, rounds = 0;
    uint64_t length = samples->items[samples->count - 1].moment - samples->items->moment;
    for (size_t first = 0, end; first < samples->count; first = end) {
        end = bw_end_of_round(samples, first);
        if (rounds++ % 2)
            continue;
        memmove(samples->items + kept, samples->items + first, (end - first) * sizeof(bw_sample));
        kept += end - first;
    }
    samples->count = kept;
    samples->spacing = 2 * length / rounds;
}

void bw_keep_sample(bw_samples *samples, bw_sample sample) {
    uint64_t latest = samples->count ? samples->items[samples->count - 1].moment : 0;
    if (sample.moment != latest) {
        if (sample.moment < latest + samples->spacing)
            return;
        if (samples->count + BW_MOST_SAMPLED_THREADS > BW_MOST_KEPT_SAMPLES)
            thin_out(samples);
    }
    if (samples->count < BW_MOST_KEPT_SAMPLES)
        samples->items[samples->count++] = sample;
}

void bw_drop_samples_before(bw_samples *samples, uint64_t moment) {
    size_t dropped = 0;
    while (dropped < samples->count && samples->items[dropped].moment < moment)
        dropped++;
    samples->count -= dropped;
    memmove(samples->items, samples->items + dropped, samples->count * sizeof(bw_sample));
    samples->spacing = samples->count ? samples->spacing : 0;
}

/* A helper, such as autograd's thread, runs none of the user's code. It works for the owner, so the
 * two count as one thread, at the owner's line. */
bw_blame bw_blame_round(bw_samples *samples, const bw_stacks *stacks, size_t first,
                        uint32_t feeder) {
    const bw_sample *fed = NULL, *owner = NULL,
                    *end = samples->items + bw_end_of_round(samples, first);
    bool helper_runs = false;
    for (const bw_sample *s = samples->items + first; s < end; s++) {
        bool is_own = bw_stack_node_of(stacks, s->stack)->is_own;
        if (s->thread == feeder)
            fed = s;
        if (is_own && (!owner || s->thread == samples->owner ||
                       (owner->thread != samples->owner && s->thread < owner->thread)))
            owner = s;
        if (!is_own && (s->thread == feeder || s->thread == samples->latest_feeder))
            helper_runs |= s->runs;
    }
    if (fed && bw_stack_node_of(stacks, fed->stack)->is_own) {
        owner = fed;
        samples->owner = feeder;
    }
    if (owner)
        return (bw_blame){owner->runs || helper_runs ? BW_ON_CPU : BW_BLOCKED, owner->stack};
    if (fed)
        return (bw_blame){fed->runs ? BW_ON_CPU : BW_BLOCKED, fed->stack};
    return (bw_blame){BW_NO_CAUSE, 0};
}
