/* save-in-background: the thread that feeds the GPU writes a checkpoint or results. */
#include "program/advice/kind.h"
#include "program/advice/known_work.h"

static void estimate(bw_arena *arena, const bw_idle_list *idle, bw_estimate_list *found) {
    bw_estimate all = {.cause = "The GPU is idle while a checkpoint or results are saved."};
    BW_EACH (entry, *idle)
        if (bw_calls_for(entry, BW_SAVE_IN_BACKGROUND))
            bw_add_idle_time(arena, &all, entry, entry->seconds);
    BW_PUSH(arena, *found, all);
}

const bw_advice_kind bw_save_in_background = {
    .id = BW_SAVE_IN_BACKGROUND,
    .estimate_idle = estimate,
    .change = "Save less often, or copy the data once and write it from another thread",
    .code =
        {.pytorch =
             "use `torch.distributed.checkpoint.async_save`, or call `torch.save` on a pinned copy in a `threading.Thread`",
         .jax = "use Orbax's `AsyncCheckpointer`"},
};
