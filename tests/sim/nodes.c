/* The simulator's NUMA nodes. Without nodes=N, every call reaches the real machine. */
#include "config.h"
#include "sim.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Thread_local int preferred = -2; /* not yet set */

static int node_count(void) {
    return (int)sim_number("nodes", 0);
}

static int policy_node(void) {
    return preferred == -2 ? (int)sim_number("policy", -1) : preferred;
}

int sim_touch_node(void) {
    cpu_set_t cpus;
    if (!node_count() || sched_getaffinity(0, sizeof cpus, &cpus) != 0)
        return 0;
    int last = CPU_SETSIZE - 1;
    while (!CPU_ISSET((size_t)last, &cpus))
        last--;
    return policy_node() >= 0 ? policy_node() : last % node_count();
}

int sim_node_of_card(int card) {
    return card * node_count() / (int)sim_number("cards", 1);
}

#ifdef HAVE_NUMA
#include <dlfcn.h>
#include <numa.h>
#include <numaif.h>

static bool forbidden(void) {
    errno = EPERM;
    return sim_flag("no-policies");
}

SIM_EXPORT long get_mempolicy(int *mode, unsigned long *nmask, unsigned long maxnode, void *addr,
                              unsigned flags) {
    if (!node_count() || !mode || !nmask)
        return syscall(SYS_get_mempolicy, mode, nmask, maxnode, addr, flags);
    *mode = policy_node() >= 0 ? MPOL_BIND : MPOL_DEFAULT;
    *nmask = policy_node() >= 0 ? 1UL << policy_node() : 0;
    return forbidden() ? -1 : 0;
}

SIM_EXPORT long set_mempolicy(int mode, const unsigned long *nmask, unsigned long maxnode) {
    if (!node_count())
        return syscall(SYS_set_mempolicy, mode, nmask, maxnode);
    if (forbidden())
        return -1;
    preferred = mode == MPOL_DEFAULT ? -1 : __builtin_ctzl(*nmask);
    return 0;
}

SIM_EXPORT long move_pages(int pid, unsigned long count, void **pages, const int *nodes,
                           int *status, int flags) {
    if (!node_count())
        return syscall(SYS_move_pages, pid, count, pages, nodes, status, flags);
    SIM_LOCKED;
    for (unsigned long i = 0; i < count; i++)
        status[i] = sim_node_of(pages[i]);
    return forbidden() ? -1 : 0;
}

SIM_EXPORT int numa_max_node(void) {
    int (*real)(void);
    void *address = dlsym(RTLD_NEXT, __func__);
    memcpy(&real, &address, sizeof real);
    return node_count() ? node_count() - 1 : real();
}

SIM_EXPORT int numa_node_to_cpus(int node, struct bitmask *mask) {
    int (*real)(int, struct bitmask *);
    void *address = dlsym(RTLD_NEXT, __func__);
    memcpy(&real, &address, sizeof real);
    if (!node_count())
        return real(node, mask);
    for (unsigned long cpu = (unsigned long)node; cpu < mask->size;
         cpu += (unsigned long)node_count())
        mask->maskp[cpu / (8 * sizeof(long))] |= 1UL << cpu % (8 * sizeof(long));
    return 0;
}
#endif
