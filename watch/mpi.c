/* MPI's blocking calls spin. Standing in front of them tells that waiting from work. */
#include "watch/libraries.h"
#include "watch/threads.h"

#include <dlfcn.h>
#include <link.h>

enum { MPI_ERR_OTHER = 16 };

typedef struct {
    size_t left;
    const char *path;
} countdown;

static int count_down(struct dl_phdr_info *info, size_t bytes, void *argument) {
    countdown *c = argument;
    (void)bytes;
    c->path = info->dlpi_name;
    return c->left-- == 0;
}

static bool is_in_this_module(const void *address) {
    static const char here = 0;
    Dl_info own, other;
    return dladdr(&here, &own) && dladdr(address, &other) && own.dli_fbase == other.dli_fbase;
}

/* The library may have been opened privately, as by mpi4py. It stays open, so that the address
 * stays good. */
static bool look_up_next(const char *name, void *slot) {
    if (bw_look_up(RTLD_NEXT, name, slot))
        return true;
    for (size_t number = 1;; number++) {
        countdown c = {number, NULL};
        void *address = NULL;
        if (!dl_iterate_phdr(count_down, &c))
            return false;
        void *library = dlopen(c.path, RTLD_LAZY | RTLD_NOLOAD);
        if (library && bw_look_up(library, name, (void *)&address) && !is_in_this_module(address))
            return bw_look_up(library, name, slot);
        if (!library || dlclose(library) != 0)
            (void)dlerror(); /* as above */
    }
}

/* Every parameter of these is an integer or a pointer, and none has more than twelve. */
#define PARAMETERS                                                                                 \
    void *a, void *b, void *c, void *d, void *e, void *f, void *g, void *h, void *i, void *j,      \
        void *k, void *l
typedef int mpi_call(PARAMETERS);

#define WAITS(name)                                                                                \
    BW_EXPORT mpi_call name;                                                                       \
    int name(PARAMETERS) {                                                                         \
        static mpi_call *_Atomic known;                                                            \
        mpi_call *next = known;                                                                    \
        if (!next && !look_up_next(#name, &next))                                                  \
            return MPI_ERR_OTHER;                                                                  \
        known = next;                                                                              \
        bw_set_waiting(true);                                                                      \
        int result = next(a, b, c, d, e, f, g, h, i, j, k, l);                                     \
        bw_set_waiting(false);                                                                     \
        return result;                                                                             \
    }

WAITS(MPI_Allgather)
WAITS(MPI_Allreduce)
WAITS(MPI_Alltoall)
WAITS(MPI_Barrier)
WAITS(MPI_Bcast)
WAITS(MPI_Gather)
WAITS(MPI_Mprobe)
WAITS(MPI_Probe)
WAITS(MPI_Recv)
WAITS(MPI_Reduce)
WAITS(MPI_Scatter)
WAITS(MPI_Send)
WAITS(MPI_Sendrecv)
WAITS(MPI_Wait)
WAITS(MPI_Waitall)
WAITS(MPI_Waitany)
