/* A job in the hands of a worker. */
#ifndef BW_TASK_H
#define BW_TASK_H

#include "device/cards.h"
#include "run/supervisor.h"

typedef struct {
    bw_job job;
    bw_worker *worker;
    bw_result row; /* without a verdict until it has ended */
    /* If it has an id, the job ended its worker, and the row is an error. */
    bw_finding incident;
    bool opened; /* the incident came after the devices were opened */
} bw_task;

/* Gives the job to a worker, once every other has let go of its cards. */
void bw_start_task(bw_supervisor *supervisor, bw_task *task);
/* Takes in its worker's last answer, or its loss. */
void bw_end_task(bw_supervisor *supervisor, bw_task *task, const bw_news *news);
/* Both, with the wait between them. */
bw_task bw_run_task(bw_supervisor *supervisor, const bw_job *job);

#endif
