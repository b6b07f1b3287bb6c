/* What the tests are made of: jobs, each of which yields one row. */
#ifndef BW_JOB_H
#define BW_JOB_H

#include "methods/methods.h"

typedef struct bw_job {
    bw_result row;        /* what is known before it runs */
    bw_devices devices;   /* these become the process's open devices */
    size_t first, second; /* the open devices that it is about */
    bool every_card;      /* it is about all of them, or as many as still work */
    int round; /* if above 0, it runs beside the other jobs of that round, each in a worker of its
                  own */
    bool optional;        /* it is dropped, with no row, if one of its GPUs is lost */
    bool keeps_contexts;  /* of the GPUs that it does not need, for a later job */
    bool is_last;         /* of one of its devices, for now */
    double stall_seconds; /* if above 0, it has hung after so long without progress */
    bool may_use_host;    /* through the host, between GPUs that have no direct path */

    uint64_t needs; /* BW_BIT of features, beyond those of its kind and method */
    bw_feature kind;
    const bw_method *method;
    bw_flow_spec spec; /* what its flows have in common, apart from the method and the size */
    double min_gb_per_s, min_percent; /* below these, a pinned copy gets another try */
    int detail;                       /* the test's own, such as a node or the index of a pattern */
    const char *skip;                 /* why it cannot run */
    /* Fills in and judges the row. BW_UNSUPPORTED skips it. */
    bw_status (*run)(bw_process *process, const struct bw_job *job, bw_result *row,
                     bw_error *error);
} bw_job;

typedef struct {
    bw_arena *arena;
    const bw_request *options;
    bw_room room;
    BW_LIST(bw_job) jobs;
    bw_texts notes;
} bw_plan;

/* A job of one device, or of several, with a blank row and the parameters that the options give. */
bw_job bw_new_job(const bw_request *options, bw_test test, const bw_devices *devices);
/* A plain copy of the bandwidth test, without its size. */
bw_job bw_copy_job(const bw_request *options, bw_device **device, bw_feature kind,
                   bw_direction direction);
/* Adds it, unless it is excluded or its backend has no such thing at all. */
void bw_plan_add(bw_plan *plan, bw_job job);
/* Adds it for each size that the user gave, or else for the default, up to `usual_bytes`. */
void bw_plan_sizes(bw_plan *plan, bw_job job, uint64_t usual_bytes);
/* Likewise, but leaves out larger sizes. If none is left, it takes the largest that it may. */
void bw_plan_sizes_up_to(bw_plan *plan, bw_job job, uint64_t most_bytes);
/* A flow of the job that moves its row's bytes between a GPU and its host, or within either. */
bw_flow bw_job_flow(const bw_job *job, bw_open_device *device, bw_direction direction);
/* Runs a job that needs no more than that, in its row's direction or in both. */
bw_status bw_run_transfer(bw_process *process, const bw_job *job, bw_result *row, bw_error *error);

typedef struct {
    const bw_feature *items;
    size_t count;
} bw_kind_list;
/* The kinds of host buffer, pageable first. Of managed memory's two, a backend has one at most. */
extern const bw_kind_list bw_host_kinds;

#endif
