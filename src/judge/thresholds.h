/* Every number that decides a finding or a state, with its reason. */
#ifndef BW_THRESHOLDS_H
#define BW_THRESHOLDS_H

#include "util/system.h"

/* Shares of the link's limit. */

/* Links fail by halves: the next narrower or older one delivers under half of this one's limit. */
#define BW_HEALTHY_SHARE 0.5
/* Healthy hosts give 57 to 88%, and a busy one can hold one direction under half, but not this low.
 */
#define BW_FAULTY_SHARE (1.0 / 3)
/* Packet headers take 8 to 25% of a link. Below this, the host takes a share too. */
#define BW_USUAL_SHARE 0.65
/* Kernels pay more for headers than copy engines do, and get less on a healthy link. */
#define BW_KERNEL_SHARE 0.5
/* Of twice the limit. Each direction also carries the other's requests: healthy hosts give 48% and
 * up. */
#define BW_BIDIRECTIONAL_SHARE 0.4
/* The directions of most healthy hosts are within 13% of each other. */
#define BW_LOPSIDED_RATIO 0.85
/* Both directions together should at least match the slower direction alone, but for noise. */
#define BW_BIDIRECTIONAL_RATIO 0.95
/* A passing disturbance is over after a pause; a fault is not. */
#define BW_TRIES 3
#define BW_PAUSE_SECONDS 0.3
/* From here on, a transfer's fixed cost is a few percent at most, even at Gen5. */
#define BW_LARGE_BYTES ((int64_t)(16 * BW_MIB))

/* How low a bandwidth each known bottleneck explains. */

/* A remote NUMA node or a busy memory: a tenth of the link, to the nearest percent. */
#define BW_BOTTLENECK_SHARE 0.095
/* Thunderbolt 3 carries about 2.8 GB/s, and a display on the same cable takes some of that. */
#define BW_TUNNEL_LEAST_GB_PER_S 1.5
/* The same, as a share of what its cable carries. */
#define BW_TUNNEL_SHARE 0.3
/* A copy that the host's memory holds back lies between these shares of what the CPUs read. */
#define BW_MEMORY_LEAST_RATIO 0.6
#define BW_MEMORY_MOST_RATIO 1.25
/* Fewer threads than this cannot load the memory of a host. */
#define BW_MEMORY_LEAST_THREADS 4
/* This fits the cache of any CPU with a fast slot, and its fixed cost is a few percent. */
#define BW_CACHED_BYTES (4 * BW_MIB)
/* A link at half its speed or width has at least this much of its limit. */
#define BW_HALF_LINK_RATIO 0.49

/* Link errors. */

/* PCIe allows one bad bit in 10^12, which is eight errors a terabyte. This is an order above. */
#define BW_FAULTY_ERRORS_PER_TB 100
/* In a short run, one or two are a high bandwidth by chance. */
#define BW_FAULTY_LEAST_ERRORS 3

/* Settings that cost bandwidth. */

/* At this size, headers take a sixth of the link. */
#define BW_SMALL_PACKET_BYTES 128
/* Peers reach a GPU through this window, which is this small without Resizable BAR. */
#define BW_SMALL_BAR_BYTES ((int64_t)(256 * BW_MIB))

/* The two clocks. The host's span encloses the device's, and exceeds it by a launch and a wake-up.
 */

/* The clocks run on different crystals, and events have a resolution of a microsecond or two. */
#define BW_CLOCK_DRIFT 1.02
#define BW_CLOCK_RESOLUTION_SECONDS 5e-6
/* What timestamps round the whole of the work cover of the host's span, beyond these fixed costs.
 */
#define BW_STAMPED_SHARE 0.95
#define BW_UNSTAMPED_LAUNCHES 3
#define BW_WAKE_UP_SECONDS 50e-6
/* A launch is at most a few hundred times the shortest real command. Made-up timestamps are 1 ns
 * apart.
 */
#define BW_MOST_CLOCK_RATIO 1000
/* A pipeline's timestamps leave out the issuing of, and the waiting for, its many commands. */
#define BW_PIPELINE_STAMPED_SHARE 0.5

/* Flows ran together if all were under way for this much of their window; their tails cover the
 * remainder. */
#define BW_TOGETHER_SHARE 0.87

/* The GPU's byte counters. */

/* Over less than this, the driver's own traffic could hide a missing transfer. */
#define BW_COUNTER_WINDOW_BYTES (64 * BW_MIB)
/* Headers put an honest transfer above 1, and a false one is near 0. */
#define BW_COUNTER_LOW_RATIO 0.5
/* Counters that lag miss one window now and then, so it takes this many in succession. */
#define BW_COUNTER_LOW_WINDOWS 2
/* A pinned copy that moves them this far shows that they work. */
#define BW_COUNTER_WORKING_RATIO 0.9

/* Other findings. */

/* Idle machines stay under 5%. */
#define BW_NOISY_PERCENT 10
/* Below these, streams are not worth their complexity. */
#define BW_LEAST_OVERLAP_PERCENT 10
#define BW_WORTHWHILE_SPEEDUP 1.1
/* Cached kinds of memory read within a factor of two; uncached ones are a hundred times slower. */
#define BW_UNCACHED_SPEEDUP 0.2
/* A smaller gain is noise, and would give a break-even point that is noise too. */
#define BW_MEASURABLE_SPEEDUP 1.05

/* Profiled programs. */

/* A change that saves less of a GPU's working time, or less time than this, is not worth making.
 */
#define BW_WORTHWHILE_SHARE 0.02
#define BW_WORTHWHILE_SECONDS 0.01
/* Where pinned copies lead by less, as on a CPU, the lead is noise. */
#define BW_PINNING_GAIN 1.25
/* A longer gap in a GPU's use is an import or a prompt, and no part of its working time. */
#define BW_LONGEST_GAP_SECONDS 1.0
/* A host needs less than this to issue the next command, and than this after a blocking one. */
#define BW_ISSUING_SECONDS 30e-6
#define BW_BLOCKING_ISSUE_SECONDS 100e-6
/* A GPU that is busy for this long without a gap has work queued, so its host is ahead of it. */
#define BW_LONG_BUSY_SECONDS 0.05
/* What happens less often is a program's start or end, and no loop. */
#define BW_LEAST_REPEATS 4
/* A thread that is off the CPU for more of the time after its waits has nothing to run ahead with.
 */
#define BW_RUNNING_SHARE 0.5
/* Layers differ in size, so a copy may hide behind the kernels of this many turns. */
#define BW_CARRIED_STEPS 4
/* Less than this is loaded in no time by any method. */
#define BW_LEAST_LOADED_BYTES (128.0 * BW_MIB)
/* Even one thread loads faster, and pauses less. Otherwise the host is making the data. */
#define BW_LEAST_LOADING_GB_PER_S 0.5
#define BW_LOADING_GAP_SECONDS 0.5
/* Converting what is loaded takes kernels for less than this share of the time. */
#define BW_HARDLY_COMPUTING_SHARE 0.05
/* Kernels that take this long between two uploads are a step of a loop. */
#define BW_STEP_SECONDS 1e-3
#define BW_IDLE_LINK_SHARE 0.5
/* Copies at this share of the pinned bandwidth gain little from any other way of copying. */
#define BW_FULL_RATE_SHARE 0.75
/* In this share of an upload's time, the host cannot even have read its data. */
#define BW_UNTOUCHED_SHARE 0.1
/* What profiling adds to a small copy, in seconds and as the most of its time. Batching copies
 * does not save that. */
#define BW_PROFILED_COPY_SECONDS 2e-6
#define BW_PROFILED_COPY_SHARE (1.0 / 3)
/* What a pinned copy reaches of a healthy link, where it cannot be measured. */
#define BW_ESTIMATED_SHARE 0.8
/* No link to a host is faster, so a map at this bandwidth has moved nothing. */
#define BW_FASTEST_LINK_GB_PER_S 1000
/* A site is named from this share of the costliest one's time, and a wait from this of its count.
 */
#define BW_WEIGHTY_SITE_SHARE 0.1
#define BW_SAME_STEP_SHARE 0.25
/* A shorter gap between a GPU's operations is the cost of launching them. */
#define BW_LONG_GAP_SECONDS 1e-3
/* A kernel takes up to this long from its launch to its start, even on an idle GPU. */
#define BW_LAUNCH_LATENCY_SECONDS 10e-6
/* What profiling adds to a launch, in seconds and as the most of its gap. */
#define BW_PROFILED_LAUNCH_SECONDS 2e-6
#define BW_PROFILED_LAUNCH_SHARE 0.5
/* What it adds to the launch of a CUDA graph. */
#define BW_PROFILED_GRAPH_SECONDS 4e-6
/* From this share of its launches, a program already has its step in a CUDA graph. */
#define BW_GRAPH_LAUNCH_SHARE 0.1
/* A library function gets an entry of its own from this share of the period. */
#define BW_OWN_ENTRY_SHARE 0.05
/* Start-up and shutdown each take this share of the busy time, and less than this of the period. */
#define BW_PHASE_SHARE 0.1
#define BW_SPREAD_SHARE 0.5
/* Of processes that are idle for about as long, the one that is not blocked is followed. */
#define BW_BLOCKED_WEIGHT 0.8
/* CPU work that gets about one sample in each gap needs this share of the idle time to matter. */
#define BW_SLIVER_SECONDS 1.5e-3
#define BW_SLIVER_SHARE 0.1
/* A first call, which loads libraries, has a few gaps before hardly any of the work is done. */
#define BW_WARM_UP_SHARE 0.01
#define BW_WARM_UP_GAPS 32
/* Where this much of a line's idle time is at start-up, its first call does something else than the
 * later ones. One of two checkpoints has only half. */
#define BW_MOSTLY_START_UP_SHARE 0.6

/* Loading a file. */

/* A stage that reaches this share of the next is not what holds it back. */
#define BW_KEEPS_UP_SHARE 0.8

/* Soaks. */

/* Other tenants of a healthy host take 10 to 15% now and then. */
#define BW_UNSTEADY_RATIO 0.8
/* No neighbour takes this much. */
#define BW_COLLAPSE_RATIO 0.5
/* A fall lasts if it holds this long, or for a quarter of a shorter soak, but for no less than
 * this. */
#define BW_LASTING_SECONDS 30
#define BW_LEAST_LASTING_SECONDS 3

/* Sweeps. */

/* Fewer sizes make no curve. */
#define BW_SWEEP_SIZES 5
/* Without sizes this much smaller than the largest, the fixed cost drowns in noise. */
#define BW_SWEEP_RANGE 64
/* A curve that rises by more over its last doubling has no plateau. */
#define BW_PLATEAU_RISE 1.25

/* Many GPUs. */

/* A pair is odd if this share of the comparable pairs is better. Meshes that mix single and double
 * NVLinks stay below it. */
#define BW_ODD_PAIR_MAJORITY 0.75
/* Losing one NVLink of four costs more than this, and noise far less. */
#define BW_ODD_PAIR_RATIO 0.8
/* A path that loses to the host by less than this does so by noise. */
#define BW_THROUGH_HOST_GAIN 1.1
/* The slowest healthy CPUs pass a fifth of a link between their slots. */
#define BW_FAULTY_PATH_SHARE 0.1
/* GPUs of one model on similar hosts differ by a few percent. */
#define BW_DEFAULT_TOLERANCE_PERCENT 5
/* However noisy two runs are, a drop beyond this is no noise. */
#define BW_MOST_NOISE_PERCENT 15
/* A quartile of fewer results says nothing about their scatter. */
#define BW_SCATTER_LEAST_CARDS 8
/* Three deviations of normal scatter are this many times the way from the median to a quartile. */
#define BW_SCATTER_QUARTILES 4.4
/* However wide a group is, a GPU at half its bandwidth is an outlier. */
#define BW_SCATTER_MOST_PERCENT 40
/* The tasks of one job start within this time of each other, and a GPU takes longer to move. */
#define BW_SAME_JOB_SECONDS 600
/* Normal scatter stays within this many times its median step from one run to the next. */
#define BW_HISTORY_STEPS 4
/* A counter keeps growing if it rose in two of the last three gaps between runs, by this much in
 * all. One burst, or an error now and then, is common on healthy links. */
#define BW_GROWING_GAPS 3
#define BW_GROWING_RISES 2
#define BW_GROWING_LEAST_ERRORS 10
/* A fleet is not measured all in one day, so a result is old only this far behind the others. */
#define BW_OLD_RESULT_SECONDS (2 * 86400)
/* A clock that says it is before 2020, or over ten minutes ahead, is wrong. */
#define BW_EARLIEST_SECONDS 1577836800
#define BW_MOST_AHEAD_SECONDS 600
/* A repair is confirmed in the reports of this long after it, so that the next day's has it. */
#define BW_CLEARED_SECONDS (2 * 86400)
/* The newest runs of a GPU that its baseline is taken from. */
#define BW_BASELINE_RUNS 32

#endif
