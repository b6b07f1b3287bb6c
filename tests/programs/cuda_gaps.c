/* Leaves the simulated GPU idle: by work and by sleep, or as a library with a thread of its own. */
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <time.h>

enum { STEPS = 8, KERNEL_NANOSECONDS = 2000000 };

static void (*launch)(long nanoseconds, int count, bool overlaps, long upload_nanoseconds);
static void (*synchronize)(void);

static void *find(const char *library, const char *name) {
    void *handle = library ? dlopen(library, RTLD_NOW) : NULL;
    void *address = handle ? dlsym(handle, name) : NULL;
    if (!address)
        abort();
    return address;
}

static void find_driver(void) {
    launch = __extension__(__typeof__(launch)) find("libcuda.so.1", "sim_launch");
    synchronize = __extension__(__typeof__(synchronize)) find("libcuda.so.1", "sim_synchronize");
}

static void work(void) {
    for (clock_t end = clock() + CLOCKS_PER_SEC / 25; clock() < end;)
        continue;
}

#ifdef HELPER
static void *feed(void *argument) {
    for (int i = 0; i < STEPS; i++) {
        launch(KERNEL_NANOSECONDS, 1, false, 0);
        work();
    }
    return argument;
}

int backward(void);
int backward(void) {
    pthread_t thread;
    find_driver();
    return pthread_create(&thread, NULL, feed, NULL) || pthread_join(thread, NULL);
}
#else
int main(void) {
    find_driver();
    (void)find("libcupti.so.13", "cuptiSubscribe");
    (__extension__(int (*)(void)) find(getenv("CUDA_INJECTION64_PATH"), "InitializeInjection"))();
    for (int i = 0; i < STEPS; i++) {
        synchronize(); /* a */
        work();
        launch(KERNEL_NANOSECONDS, 1, false, 0); /* b */
        synchronize();                           /* c */
        (void)poll(NULL, 0, 15);
        launch(KERNEL_NANOSECONDS, 1, false, 0); /* d */
    }
    return 0;
}
#endif
