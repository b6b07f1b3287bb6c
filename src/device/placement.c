#include "device/placement.h"

#include "config.h"

#ifdef HAVE_NUMA
#include "util/system.h"

#include <numa.h>
#include <numaif.h>
#include <string.h>

static const char *bind_thread(const cpu_set_t *allowed, int node) {
    cpu_set_t near;
    CPU_ZERO(&near);
    struct bitmask *cpus = numa_allocate_cpumask();
    if (numa_node_to_cpus(node, cpus) == 0)
        for (unsigned cpu = 0; cpu < CPU_SETSIZE; cpu++)
            if (CPU_ISSET(cpu, allowed) && numa_bitmask_isbitset(cpus, cpu))
                CPU_SET(cpu, &near);
    numa_free_cpumask(cpus);
    if (CPU_COUNT(&near) == 0)
        return "the job has no CPU on it";
    return sched_setaffinity(0, sizeof near, &near) == 0 ? NULL : "its CPUs were refused";
}

/* The kernel cuts a request for every CPU down to the cpuset. */
static bool narrower_than_cpuset(const cpu_set_t *cpus) {
    cpu_set_t widest;
    memset(&widest, 0xFF, sizeof widest);
    bool read = sched_setaffinity(0, sizeof widest, &widest) == 0 &&
                sched_getaffinity(0, sizeof widest, &widest) == 0;
    return sched_setaffinity(0, sizeof *cpus, cpus) == 0 && read && !CPU_EQUAL(cpus, &widest);
}

bw_placement bw_inherited_placement(void) {
    bw_placement inherited = {0};
    if (get_mempolicy(&inherited.policy, inherited.nodes, BW_MOST_NODES + 1, NULL, 0) != 0)
        inherited.policy = MPOL_DEFAULT;
    inherited.chosen = inherited.policy != MPOL_DEFAULT;
    if (sched_getaffinity(0, sizeof inherited.cpus, &inherited.cpus) ==
        0) /* else every binding is refused */
        inherited.chosen |= narrower_than_cpuset(&inherited.cpus);
    return inherited;
}

const char *bw_bind(const bw_placement *inherited, int node) {
    enum { BITS = CHAR_BIT * sizeof(long) };
    bool policies = set_mempolicy(inherited->policy, inherited->nodes, BW_MOST_NODES + 1) == 0;
    if (sched_setaffinity(0, sizeof inherited->cpus, &inherited->cpus) != 0)
        return "the kernel refused to change the binding";
    if (node < 0)
        return NULL;
    if (node > numa_max_node() || node >= BW_MOST_NODES)
        return "there is no such node";
    const char *refusal = bind_thread(&inherited->cpus, node);
    /* Where a container forbids policies, a page lands on the node that first touches it. */
    if (!policies)
        return refusal;
    /* Preferred, not strict: a full node then costs speed, and the row says where the pages are. */
    bw_placement wanted = {0};
    wanted.nodes[node / BITS] = 1UL << node % BITS;
    return set_mempolicy(MPOL_PREFERRED, wanted.nodes, BW_MOST_NODES + 1) == 0
               ? refusal
               : "the job may not use its memory";
}

int bw_page_node(const void *memory, uint64_t bytes) {
    enum { PROBES = 15 };
    void *pages[PROBES];
    int nodes[PROBES], best = -1, most = 0;
    for (uint64_t i = 0; i < PROBES; i++) {
        const char *at = (const char *)memory + bytes / PROBES * i;
        pages[i] = (void *)(at - (uintptr_t)at % bw_page_bytes());
    }
    if (move_pages(0, PROBES, pages, NULL, nodes, 0) != 0)
        return -1;
    for (int i = 0; i < PROBES; i++) {
        int votes = 0;
        for (int j = 0; j < PROBES; j++)
            votes += nodes[j] == nodes[i];
        if (nodes[i] >= 0 && votes > most) {
            most = votes;
            best = nodes[i];
        }
    }
    return best;
}

#else

bw_placement bw_inherited_placement(void) {
    return (bw_placement){0};
}

const char *bw_bind(const bw_placement *inherited, int node) {
    (void)inherited, (void)node;
    return "this bwtest was built without libnuma";
}

int bw_page_node(const void *memory, uint64_t bytes) {
    (void)memory, (void)bytes;
    return -1;
}

#endif
