#include "script.h"

#include <execinfo.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t routes[1 << 16];
static long route_count;
static atomic_long held;

static const char *find(const char *key, char follower) {
    size_t length = strlen(key);
    for (const char *at = getenv("BWTEST_SIM"); at; at = strchr(at, ',')) {
        at += *at == ',';
        if (strncmp(at, key, length) == 0 &&
            (at[length] == follower || (follower == ',' && !at[length])))
            return at + length;
    }
    return NULL;
}

bool sim_flag(const char *name) {
    return find(name, ',');
}

double sim_number(const char *key, double usual) {
    const char *value = find(key, '=');
    return value ? strtod(value + 1, NULL) : usual;
}

void sim_log(const char *key, const char *text) {
    const char *path = getenv("BWTEST_SIM_LOG");
    if (!path)
        return;
    FILE *log = fopen(path, "a");
    if (!log || fprintf(log, "%s %s\n", key, text) < 0 || fclose(log) != 0)
        abort();
}

void sim_log_number(const char *key, long number) {
    char text[32];
    snprintf(text, sizeof text, "%ld", number);
    sim_log(key, text);
}

bool sim_fails(const char *call) {
    enum { SLOTS = sizeof routes / sizeof *routes };
    void *frames[64];
    long victim = (long)sim_number("fail", -1);
    if (victim < 0)
        return false;
    uint64_t route = 1;
    for (int i = backtrace(frames, (int)sim_number("depth", 12) % 64); i-- > 0;)
        route = (route ^ (uintptr_t)frames[i]) * UINT64_C(0x100000001b3);
    pthread_mutex_lock(&lock);
    size_t slot = (route >> 20) % SLOTS;
    while (routes[slot] && routes[slot] != route)
        slot = (slot + 1) % SLOTS;
    bool fails = !routes[slot] && ++route_count == victim;
    routes[slot] = route;
    pthread_mutex_unlock(&lock);
    if (fails)
        sim_log("failed", call);
    return fails;
}

void sim_hold(int change) {
    held += change;
}

__attribute__((destructor)) static void report(void) {
    sim_log_number("calls", route_count);
    sim_log_number("leaks", held);
}
