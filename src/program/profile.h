/* Reads the events of a profiled program as they come, and makes its record from them. */
#ifndef BW_PROFILE_H
#define BW_PROFILE_H

#include "model/request.h"

typedef struct bw_profile bw_profile;

/* Makes the memory that the program's processes share with this one, and gives the descriptor
 * through which they reach it. NULL, with errno set, if that failed. */
bw_profile *bw_begin_profile(bw_arena *arena, bool traces, int *descriptor);
/* Samples the program, and takes the events that have come. Returns the seconds until the next call
 * is due. With `ended`, no event is to follow. */
double bw_read_events(bw_profile *profile, bool ended);
/* The GPUs that the program has used, with their transfers. */
bw_used_cards bw_cards_used(bw_arena *arena, bw_profile *profile);
/* Fills in the run's program, and adds notes on what may be missing. `used` is from the call above.
 */
void bw_describe_program(bw_arena *arena, bw_profile *profile, const bw_used_cards *used,
                         bw_run *run);
/* Its blocking sites by the rule of release 1.3, in which no installed package is the user's own.
 */
bw_site_list bw_blocking_sites_of_scripts(bw_arena *arena, bw_profile *profile);
void bw_end_profile(bw_profile *profile);

#endif
