/* What the files of the OpenCL recorder share. */
#ifndef BW_WATCH_OPENCL_H
#define BW_WATCH_OPENCL_H

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS

#include "watch/threads.h"

#include <CL/cl_icd.h>

/* Every OpenCL object begins with its driver's table of functions, through which the loader calls.
 * This gives that table as it was before the recorder entered its own. */
const cl_icd_dispatch *bw_driver_of(const void *object);
#define REAL(name, object) (__extension__(__typeof__(&(name))) bw_driver_of(object)->name)

/* Enters the recorder's functions in a table that has those of this major version. */
void bw_install_wrappers(cl_icd_dispatch *table, int version);
void bw_install_queue_wrappers(cl_icd_dispatch *table, int version);
#define ENTER(name)                                                                                \
    table->name = table->name ? __extension__(__typeof__(table->name)) watched_##name : NULL

typedef struct {
    uint8_t index;      /* in the event buffer */
    bool shares_memory; /* with the host, so that a map moves nothing */
} bw_opencl_card;

bw_opencl_card bw_card_of_queue(cl_command_queue queue);
/* Of its first device. */
bw_opencl_card bw_card_of_context(cl_context context);

/* Records a command once its event is complete, and then releases that. `command.start` is when it
 * was queued. */
void bw_record_later(cl_command_queue queue, cl_event event, bw_program_event command);
/* Leaves the commands of a queue to the driver's callbacks. Held here, their events would keep the
 * context alive. */
void bw_let_go_of_queue(cl_command_queue queue);
/* Records the commands that are complete by now. */
void bw_record_complete(void);
/* False if the process could not be set up for that. */
bool bw_prepare_commands(void);

/* A range of host memory that the program has mapped, or has allocated as SVM. */
typedef struct {
    const char *start;
    size_t bytes;
    bw_memory memory;
    bool written;
} bw_mapping;

void bw_add_mapping(bw_mapping mapping);
/* Zeroed if none starts there. */
bw_mapping bw_take_mapping(const void *start);
bw_memory bw_memory_kind_at(const void *pointer);

#endif
