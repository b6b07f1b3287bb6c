/* What a GPU's link can do, and how a program's copies compare with that. */
#ifndef BW_LINK_SPEEDS_H
#define BW_LINK_SPEEDS_H

#include "model/record.h"
#include "program/timeline/timeline.h"

/* Speeds are in bytes a second, and NaN if unknown. */
typedef struct {
    struct bw_copy_speeds {
        double pinned, pageable, untouched;
    } copies[BW_D2H + 1][BW_SIZE_CLASSES];
    double pinning, ring;
    double link_share; /* of what the GPU's full link could carry */
    const bw_link *link;
} bw_link_speeds;

/* Takes them from the run's results. If it has none, they are estimated from the link. */
bw_link_speeds bw_find_link_speeds(const bw_run *run, const bw_device_record *device,
                                   const bw_gpu_timeline *gpu);
/* Of the pinned copy that is nearest in size, on a GPU of the same model. */
double bw_measured_pinned_speed(const bw_run *run, const bw_device_record *device,
                                bw_direction direction, double bytes);
/* Of large pinned copies, in the faster direction. */
double bw_top_speed(const bw_link_speeds *speeds);

/* What pinned memory would save of the pageable copies in one direction: either of those that go to
 * pages that had never been touched, or of the others. */
double bw_pinning_saves(const bw_gpu_timeline *gpu, const bw_link_speeds *speeds,
                        bw_direction direction, bool new_pages);
/* The idle time during copies that already run at about the speed of pinned ones. */
double bw_full_speed_seconds(const bw_gpu_timeline *gpu, const bw_link_speeds *speeds);

#endif
