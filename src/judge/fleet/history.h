/* Tells the runs that describe a fleet as it is from those that are its past. Pure functions. */
#ifndef BW_HISTORY_H
#define BW_HISTORY_H

#include "judge/fleet/open_faults.h"

/* All runs of one host, oldest first. */
typedef BW_LIST(bw_remains *) bw_host_runs;

/* One GPU in one run. */
typedef struct {
    const bw_run *run;
    const bw_device_record *card;
    double seconds; /* the run's start; 0 if it is not believed */
} bw_sighting;

/* Every run of one GPU, on whatever host, oldest first. */
typedef BW_LIST(bw_sighting) bw_card_history;

/* What lies behind one run of the present. */
typedef struct {
    const bw_run *whole;           /* with its outdated GPUs */
    const bw_card_history **cards; /* one for each device that is left */
    bool describes_host;           /* no newer run has looked at all of the host's GPUs */
    bool newest;                   /* of its host */
    size_t most_gpus;              /* that any run of the host has found */
} bw_past;

/* The report without what later runs have replaced or cleared. One run gives each GPU its state,
 * and any other that keeps the GPU marks it as past. A run is left out if nothing remains. */
typedef struct {
    bw_report report;
    BW_LIST(bw_past) pasts; /* one for each run */
    BW_LIST(bw_host_runs) hosts;
} bw_present;

/* The health must have been judged. The result points into `report`. */
bw_present bw_find_present(bw_arena *arena, const bw_report *report);

#endif
