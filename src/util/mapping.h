/* Mapped files. */
#ifndef BW_MAPPING_H
#define BW_MAPPING_H

#include <stdbool.h>
#include <stdint.h>

/* Maps one file at a time for reading. It may shrink meanwhile without ending the process. What can
 * no longer be read then reads as zeros. NULL, with errno, if it fails. */
void *bw_map_file(int file, uint64_t bytes);
/* False if some of it could not be read, or it could not be unmapped. */
bool bw_unmap_file(void);

/* Zeroed memory of a fixed size, which other processes can map through the descriptor. NULL, with
 * errno, if it fails. */
void *bw_share_memory(const char *name, uint64_t bytes, int *descriptor);

#endif
