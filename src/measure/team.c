#include "measure/team.h"

#include <pthread.h>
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

size_t bw_team_size(const bw_team *team) {
    return team->started + 1;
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

void bw_team_stop(bw_team *team) {
    if (!team)
        return;
    announce(team, NULL, NULL);
    for (size_t i = 0; i < team->started; i++)
        pthread_join(team->threads[i], NULL);
    free(team);
}
