/* faster-link: copies fill a link that is slower than the GPU supports. */
#include "program/advice/kind.h"

static bw_estimate estimate(const bw_subject *subject, void *no_state) {
    bw_arena *arena = subject->arena;
    const bw_link_speeds *speeds = subject->speeds;
    const bw_link *link = speeds->link;
    (void)no_state;
    if (!bw_known(speeds->link_share))
        return (bw_estimate){0};
    return (bw_estimate){
        .seconds = bw_full_speed_seconds(subject->gpu, speeds) * (1 - speeds->link_share),
        .cause = bw_format(arena, "The GPU waits for copies over %s, and is capable of %s.",
                           bw_pcie_text(arena, link->generation, link->width),
                           bw_pcie_text(arena, link->card_generation, link->card_width)),
        .sites = &subject->gpu->host_copies};
}

const bw_advice_kind bw_faster_link = {
    .id = BW_FASTER_LINK,
    .needs_cpu_wait = true,
    .estimate = estimate,
    .change =
        "Put the GPU in a slot with its full link; `bwtest --check` says what limits this one",
};
