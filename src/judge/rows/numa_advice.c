/* What the numa test advises. */
#include "judge/rows/advice.h"
#include "judge/thresholds.h"

#include <inttypes.h>

static const char *variant(bw_arena *arena, const bw_result *row) {
    (void)arena;
    return row->variant;
}

static bool landed(bw_arena *arena, const bw_result *row) {
    return bw_is(row->variant, bw_format(arena, BW_VARIANT_NODE "%" PRId64, row->numa_node));
}

/* The mean of one node's rows; NaN unless each is usable and its pages are known to be there. */
static double node_rate(bw_arena *arena, const bw_rows *rows) {
    double sum = 0;
    BW_EACH (row, *rows)
        sum += bw_usable(*row) && landed(arena, *row) ? (*row)->gb_per_s : NAN;
    return sum / (double)rows->count;
}

const char *bw_numa_advice(bw_arena *arena, const bw_rows *rows) {
    bw_row_groups nodes = bw_group_rows(arena, rows, variant);
    if (nodes.count == 1)
        return "there is one NUMA node, so there is nothing to choose";
    double best = 0, worst = INFINITY;
    int64_t choice = -1;
    size_t compared = 0;
    BW_EACH (node, nodes) {
        double rate = node_rate(arena, node);
        compared += bw_known(rate);
        choice = rate > best ? node->items[0]->numa_node : choice;
        best = fmax(best, rate);
        worst = fmin(worst, rate);
    }
    if (compared < 2)
        return "the nodes cannot be compared, because too few gave a result with pages known to be on that node";
    const char *scope = compared < nodes.count
                            ? bw_format(arena, " of the %zu that could be compared", compared)
                            : "";
    if (best < BW_MEASURABLE_SPEEDUP * worst)
        return bw_format(arena, "any node%s will do, because they give the same bandwidth", scope);
    return bw_format(arena,
                     "use node %" PRId64 " (`numactl -N %" PRId64 " -m %" PRId64
                     "`), which is %.0f%% faster than the slowest%s",
                     choice, choice, choice, 100 * (best / worst - 1), scope);
}
