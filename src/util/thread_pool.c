#include "util/thread_pool.h"
#include "util/arena.h"
#include "util/system.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

struct bw_thread_pool {
    pthread_mutex_t lock;
    pthread_cond_t begun, finished;
    void (*work)(void *, size_t); /* NULL tells the threads to end */
    void *argument;
    size_t round, busy, numbered, started;
    pthread_t threads[];
};

static void *serve(void *argument) {
    bw_thread_pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    size_t member = ++pool->numbered;
    for (size_t round = 0;; round++) {
        while (pool->round == round)
            pthread_cond_wait(&pool->begun, &pool->lock);
        if (!pool->work)
            break;
        pthread_mutex_unlock(&pool->lock);
        pool->work(pool->argument, member);
        pthread_mutex_lock(&pool->lock);
        if (--pool->busy == 0)
            pthread_cond_signal(&pool->finished);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

bw_status bw_pool_start(size_t members, bw_thread_pool **out, bw_error *error) {
    bw_thread_pool *pool = malloc(sizeof *pool + members * sizeof(pthread_t));
    if (!pool)
        return BW_FAIL(error, BW_NO_MEMORY, "out of host memory");
    *pool = (bw_thread_pool){.lock = PTHREAD_MUTEX_INITIALIZER,
                             .begun = PTHREAD_COND_INITIALIZER,
                             .finished = PTHREAD_COND_INITIALIZER};
    for (; pool->started + 1 < members; pool->started++) {
        int code = pthread_create(&pool->threads[pool->started], NULL, serve, pool);
        if (code != 0) {
            bw_pool_stop(pool);
            return BW_FAIL(error, BW_NO_MEMORY, "cannot start %zu threads: %s", members,
                           strerror(code));
        }
    }
    *out = pool;
    return BW_OK;
}

static void announce(bw_thread_pool *pool, void (*work)(void *, size_t), void *argument) {
    pthread_mutex_lock(&pool->lock);
    pool->work = work;
    pool->argument = argument;
    pool->busy = pool->started;
    pool->round++;
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_broadcast(&pool->begun);
}

void bw_pool_run(bw_thread_pool *pool, void (*work)(void *argument, size_t member),
                 void *argument) {
    announce(pool, work, argument);
    work(argument, 0);
    pthread_mutex_lock(&pool->lock);
    while (pool->busy)
        pthread_cond_wait(&pool->finished, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

#define PIECE_BYTES (2 * BW_MIB)

typedef struct {
    void (*work)(void *, uint64_t, uint64_t);
    void *argument;
    uint64_t bytes;
    _Atomic uint64_t claimed_bytes;
} shared_work;

static void take_pieces(void *argument, size_t member) {
    shared_work *s = argument;
    (void)member;
    for (uint64_t at; (at = atomic_fetch_add(&s->claimed_bytes, PIECE_BYTES)) < s->bytes;)
        s->work(s->argument, at, BW_MIN(PIECE_BYTES, s->bytes - at));
}

void bw_pool_share(bw_thread_pool *pool, uint64_t bytes,
                   void (*work)(void *argument, uint64_t offset, uint64_t bytes), void *argument) {
    shared_work shared = {.work = work, .argument = argument, .bytes = bytes};
    if (bytes > PIECE_BYTES)
        bw_pool_run(pool, take_pieces, &shared);
    else
        take_pieces(&shared, 0);
}

void bw_pool_stop(bw_thread_pool *pool) {
    if (!pool)
        return;
    announce(pool, NULL, NULL);
    for (size_t i = 0; i < pool->started; i++)
        pthread_join(pool->threads[i], NULL);
    free(pool);
}
