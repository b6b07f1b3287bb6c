#include "program/advice/known_work.h"

/* clang-format off */
static const bw_known_work known[] = {
    {BW_FEED_FASTER, "*/torch/utils/data/dataloader.py", "@(__next__|__iter__)", .covers_user = true},
    {BW_FEED_FASTER, "*/@(datasets|webdataset|grain|tensorflow/python/data|nvidia/dali)/*", "@(__next__|__iter__|__getitem?(s)__)", .covers_user = true},
    {BW_FEED_FASTER, "*", "@(load|next|get|read)_batch", .covers_user = true},

    {BW_SAVE_IN_BACKGROUND, "*", "?(_)save?(_@(checkpoint|ckpt|pretrained|model|file|state|weights|snapshot|image|result)*)", .covers_user = true},
    {BW_SAVE_IN_BACKGROUND, "*/@(numpy|matplotlib|pandas|imageio|json|joblib)/*", "@(savez*|savetxt|savefig|to_@(csv|parquet|pickle)|imwrite|dump)",
     .source = "*@(pickle.dump|.tofile|.imwrite|fsync)[(]*"},

    {BW_HOST_WORK, "*", BW_GARBAGE_COLLECTION, "*gc.collect[(]*",
     .what = "Python collects garbage",
     .fix = "Call `gc.freeze()` once your long-lived objects exist, and remove any `gc.collect()` from the loop"},
    {BW_HOST_WORK, "*/torch/@(_dynamo|_inductor)/*", "@(_compile|compile_fx*|bw_compiler|autotune_to_one_config)",
     .what = "`torch.compile` compiles",
     .fix = "If the shapes change, pass `dynamic=True`, or pad the inputs to a few fixed shapes. `TORCH_LOGS=recompiles` tells why it compiles again"},
    {BW_HOST_WORK, "*/jax/_src/*", "@(_pjit_lower|trace_to_jaxpr*|_create_pjit_jaxpr|compile_or_get_cached)",
     .what = "JAX compiles",
     .fix = "If the shapes change, pad the inputs to a few fixed ones. Call `jax.jit` once, outside the loop. `JAX_LOG_COMPILES=1` tells what it compiles"},
    {BW_HOST_WORK, "*/@(triton|numba*|cupy|pyopencl)/*", "@(compile|_compile_for_args|_compile_with_cache*|build)",
     .what = "kernels are compiled",
     .fix = "Compile each kernel once, before the loop, and pass sizes that change as arguments"},
    {BW_HOST_WORK, "*", "sdpa_attention_forward", "*scaled_dot_product_attention[(]*",
     .what = "attention is planned, which cuDNN does again for each new sequence length",
     .fix = "Call `torch.backends.cuda.enable_cudnn_sdp(False)`, or pad to a few fixed lengths"},
    {BW_HOST_WORK, "<frozen importlib._bootstrap>", "_find_and_load",
     .what = "Python imports modules",
     .fix = "Import them once, before the loop"},

    /* Profiling a graph's kernels is what makes its launch slow. */
    {BW_NO_CHANGE, "*/torch/cuda/graphs.py", "replay", .source = NULL},
    {BW_NO_CHANGE, "*", "@(?(_)poll*|get_nowait|sched_yield|acquire_read|barrier)",
     .source = "*@(.@(poll|get_nowait|is_set|exists|sched_yield|[Ii]probe)[(]|.@(empty|Test|query)[(][)]|select.select[(]|NOBLOCK)*"},
};
/* clang-format on */

bw_landmark bw_find_known_work(const char *file, const char *function) {
    for (unsigned i = 0; i < BW_COUNT(known); i++)
        if (bw_matches(known[i].function, function) && bw_matches(known[i].file, file))
            return (bw_landmark){i + 1, known[i].covers_user};
    return (bw_landmark){0};
}

const bw_known_work *bw_known_work_of(const bw_idle_entry *entry) {
    if (entry->landmark)
        return &known[entry->landmark - 1];
    for (size_t i = 0; i < BW_COUNT(known) && !entry->within && !entry->previous_site.file; i++)
        if (known[i].source && bw_matches(known[i].source, entry->site.source))
            return &known[i];
    return NULL;
}

bool bw_calls_for(const bw_idle_entry *entry, bw_change change) {
    const bw_known_work *work = bw_known_work_of(entry);
    return entry->recurs && work && work->change == change;
}
