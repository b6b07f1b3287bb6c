/* A job in the hands of a worker. */
#ifndef BW_TASK_H
#define BW_TASK_H

#include "device/cards.h"
#include "run/supervisor.h"

typedef struct {
    bw_job job;
    bw_worker *worker;
    bw_result row;    /* without a verdict until it has ended */
    bw_result so_far; /* without a verdict until there is one */
    bw_arena so_far_arena;
    /* If it has an id, the job ended its worker, and the row is an error. */
    bw_finding incident;
    bool opened; /* the incident came after the devices were opened */
} bw_task;

typedef BW_LIST(bw_task *) bw_tasks;

/* Gives the job to an idle worker. */
void bw_start_task(bw_supervisor *supervisor, bw_task *task);
/* Takes in the row so far, and with it the arena that holds it. */
void bw_update_task(bw_supervisor *supervisor, bw_task *task, const bw_message *interim,
                    bw_arena *arena);
/* Takes in its worker's last answer, or its loss. */
void bw_end_task(bw_supervisor *supervisor, bw_task *task, const bw_news *news);
/* For a task whose worker will not answer: the row so far, if there is one, becomes its row. */
void bw_cut_task_short(bw_supervisor *supervisor, bw_task *task);
/* Starts it once every other worker has let go of its GPUs. */
void bw_start_task_alone(bw_supervisor *supervisor, bw_task *task);
/* Waits for the end of such a task. False if it has stalled, and is set aside until the next call.
 */
bool bw_await_task(bw_supervisor *supervisor, bw_task *task);

#endif
