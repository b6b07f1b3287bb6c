#include "device/placement.h"

#include "config.h"

#ifdef HAVE_NUMA
#include "util/system.h"

#include <limits.h>
#include <numa.h>
#include <numaif.h>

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

const char *bw_bind(const cpu_set_t *allowed, int node) {
    enum { BITS = CHAR_BIT * sizeof(long), NODES = 1024 };
    if (numa_available() < 0)
        return "the kernel or the container allows no NUMA policy";
    if (sched_setaffinity(0, sizeof *allowed, allowed) != 0 ||
        set_mempolicy(MPOL_DEFAULT, NULL, 0) != 0)
        return "the kernel refused to change the binding";
    if (node < 0)
        return NULL;
    if (node > numa_max_node() || node >= NODES)
        return "there is no such node";
    /* Preferred, not strict: a full node then costs speed, and the row says where the pages are. */
    unsigned long nodes[NODES / BITS + 1] = {0};
    nodes[node / BITS] = 1UL << node % BITS;
    const char *refusal = bind_thread(allowed, node);
    if (set_mempolicy(MPOL_PREFERRED, nodes, NODES + 1) != 0)
        return "the job may not use its memory";
    return refusal;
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

const char *bw_bind(const cpu_set_t *allowed, int node) {
    (void)allowed, (void)node;
    return "this bwtest was built without libnuma";
}

int bw_page_node(const void *memory, uint64_t bytes) {
    (void)memory, (void)bytes;
    return -1;
}

#endif
