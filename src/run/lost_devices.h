/* GPUs that drop out of a run, and what becomes of the jobs that need them. */
#ifndef BW_LOST_DEVICES_H
#define BW_LOST_DEVICES_H

#include "run/task.h"

typedef BW_LIST(bw_result) bw_result_list;

/* Takes the lost and the spared devices out of a task's job. False if it cannot run without them;
 * the task then has an error row, or none at all. */
bool bw_leave_out_absent(bw_arena *arena, bw_task *task);
/* Whether one of the job's GPUs has been spared. */
bool bw_has_spared_card(const bw_job *job);
/* Marks the device that is to blame for a task's incident. If several were open, each first tries a
 * copy alone; the result has the rows of those that failed. */
bw_result_list bw_find_lost(bw_supervisor *supervisor, const bw_machine *machine,
                            const bw_task *task);

#endif
