#include "util/team.h"
#include "util/arena.h"
#include "util/system.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

struct bw_team {
    pthread_mutex_t lock;
    pthread_cond_t begun, finished;
    void (*work)(void *, size_t); /* NULL tells the threads to end */
    void *argument;
    size_t round, busy, numbered, started;
    pthread_t threads[];
};

static void *serve(void *argument) {
    bw_team *team = argument;
    pthread_mutex_lock(&team->lock);
    size_t member = ++team->numbered;
    for (size_t round = 0;; round++) {
        while (team->round == round)
            pthread_cond_wait(&team->begun, &team->lock);
        if (!team->work)
            break;
        pthread_mutex_unlock(&team->lock);
        team->work(team->argument, member);
        pthread_mutex_lock(&team->lock);
        if (--team->busy == 0)
            pthread_cond_signal(&team->finished);
    }
    pthread_mutex_unlock(&team->lock);
    return NULL;
}

bw_status bw_team_start(size_t members, bw_team **out, bw_error *error) {
    bw_team *team = malloc(sizeof *team + members * sizeof(pthread_t));
    if (!team)
        return BW_FAIL(error, BW_NO_MEMORY, "out of host memory");
    *team = (bw_team){.lock = PTHREAD_MUTEX_INITIALIZER,
                      .begun = PTHREAD_COND_INITIALIZER,
                      .finished = PTHREAD_COND_INITIALIZER};
    for (; team->started + 1 < members; team->started++) {
        int code = pthread_create(&team->threads[team->started], NULL, serve, team);
        if (code != 0) {
            bw_team_stop(team);
            return BW_FAIL(error, BW_NO_MEMORY, "cannot start %zu threads: %s", members,
                           strerror(code));
        }
    }
    *out = team;
    return BW_OK;
}

static void announce(bw_team *team, void (*work)(void *, size_t), void *argument) {
    pthread_mutex_lock(&team->lock);
    team->work = work;
    team->argument = argument;
    team->busy = team->started;
    team->round++;
    pthread_mutex_unlock(&team->lock);
    pthread_cond_broadcast(&team->begun);
}

void bw_team_run(bw_team *team, void (*work)(void *argument, size_t member), void *argument) {
    announce(team, work, argument);
    work(argument, 0);
    pthread_mutex_lock(&team->lock);
    while (team->busy)
        pthread_cond_wait(&team->finished, &team->lock);
    pthread_mutex_unlock(&team->lock);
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

void bw_team_share(bw_team *team, uint64_t bytes,
                   void (*work)(void *argument, uint64_t offset, uint64_t bytes), void *argument) {
    shared_work shared = {.work = work, .argument = argument, .bytes = bytes};
    if (bytes > PIECE_BYTES)
        bw_team_run(team, take_pieces, &shared);
    else
        take_pieces(&shared, 0);
}

void bw_team_stop(bw_team *team) {
    if (!team)
        return;
    announce(team, NULL, NULL);
    for (size_t i = 0; i < team->started; i++)
        pthread_join(team->threads[i], NULL);
    free(team);
}
